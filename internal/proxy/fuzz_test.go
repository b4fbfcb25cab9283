package proxy

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"cordon/internal/state/runlog"

	"cordon/internal/proxy/policy"
)

func ignore(runlog.Kind, string, ...string) {}

func FuzzResolver(f *testing.F) {
	for _, name := range []string{"A.example.com.", "b.example.com.", "a.example.com\x00.evil.", "x.localhost.", "."} {
		for _, kind := range []dnsmessage.Type{dnsmessage.TypeA, dnsmessage.TypeAAAA, dnsmessage.TypeTXT} {
			m := dnsmessage.Message{Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName(name), Type: kind, Class: dnsmessage.ClassINET}}}
			query, _ := m.Pack()
			f.Add(query)
		}
	}
	f.Fuzz(func(t *testing.T, query []byte) {
		var log bytes.Buffer
		p := &Proxy{denials: denials{file: func() io.Writer { return &log }, record: ignore, standing: map[string]bool{}}}
		p.rules.Store(rulesOf(t, "a.example.com"))
		reply := p.respond(query)
		if i := bytes.IndexFunc(log.Bytes(), func(c rune) bool { return c < ' ' }); i != log.Len()-1 {
			t.Fatalf("the log is not one plain line: %q", &log)
		}
		var m dnsmessage.Message
		if reply == nil {
			return
		} else if err := m.Unpack(reply); err != nil || !m.Response || !bytes.Equal(reply[:2], query[:2]) || len(reply) > 512 {
			t.Fatalf("%q: %v", reply, err)
		}
		if m.RCode == dnsmessage.RCodeSuccess {
			name := bytes.ToLower([]byte("." + m.Questions[0].Name.String()))
			if string(name) != ".a.example.com." && !bytes.HasSuffix(name, []byte(".localhost.")) {
				t.Fatalf("%q exists", name)
			}
		}
	})
}

func FuzzPreamble(f *testing.F) {
	client, server := net.Pipe()
	go func() {
		_ = tls.Client(client, &tls.Config{ServerName: "a.example.com", CurvePreferences: []tls.CurveID{tls.X25519}}).Handshake()
	}()
	hello := make([]byte, 4096)
	n, _ := server.Read(hello)
	server.Close()
	for _, prefix := range []string{"", "\x15\x03\x01\x00\x02\x01\x5a", "\x15\x01\x01\x00\x02\x01\x5a", "\x16\x03\x01\x00\x00", "\x14\x03\x01\x00\x01\x01", "GET /"} {
		f.Add(append([]byte(prefix), hello[:n]...))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		// What a server would take the name for.
		var name string
		_ = tls.Server(readOnly{rewound{reader: bytes.NewReader(stream)}}, &tls.Config{GetConfigForClient: func(h *tls.ClientHelloInfo) (*tls.Config, error) {
			name = h.ServerName
			return nil, io.EOF
		}}).Handshake()
		for _, cut := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.DataErrReader} {
			reader := cut(bytes.NewReader(stream))
			pre, err := readPreamble(reader)
			rest, _ := io.ReadAll(reader)
			if !bytes.Equal(append(pre.data, rest...), stream) {
				t.Fatal("bytes were lost or changed")
			}
			if err == nil && pre.serverName != name {
				t.Fatalf("passed as %q, and is for %q", pre.serverName, name)
			}
		}
	})
}

func TestALengthIsNotTakenForTLS(t *testing.T) {
	// MongoDB's header: 278 bytes, and request 300.
	message := append([]byte{0x16, 1, 0, 0, 44, 1}, make([]byte, 272)...)
	if pre, err := readPreamble(bytes.NewReader(message)); err != nil || pre.isTLS {
		t.Errorf("%+v, %v", pre, err)
	}
}

func TestSyntheticAddressesAreNotSoonReused(t *testing.T) {
	var table syntheticAddresses
	isRule := func(addr netip.Addr) bool { return addr == policy.IPv4.Address(3) }
	first, second := table.add("first", isRule), table.add("second", isRule)
	table.touch(first)
	if table.removeOldest() != second || table.removeOldest() != nil || second.number == 3 || table.add("third", isRule).number <= second.number {
		t.Errorf("%+v", table)
	}
	if table.last = policy.LastNumber; table.add("wrapped", isRule).number == first.number {
		t.Error("an address stands for two names")
	}
}

// Each query on a connection gets the reply that it would get as a datagram.
func FuzzResolverOverTCP(f *testing.F) {
	const query = "\x00\x07\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x09localhost\x00\x00\x01\x00\x01"
	f.Add([]byte(query), []byte(query+strings.Repeat("x", 2*maxQuery)))
	f.Add([]byte{}, []byte(query))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		p := &Proxy{denials: denials{file: func() io.Writer { return io.Discard }, record: ignore, standing: map[string]bool{}}}
		p.rules.Store(rulesOf(t, ""))
		framed := func(message []byte) []byte {
			return append(binary.BigEndian.AppendUint16(nil, uint16(len(message))), message...)
		}
		var sent, want []byte
		answering := true
		for _, query := range [][]byte{first, second} {
			query = query[:min(len(query), 1<<16-1)]
			sent = append(sent, framed(query)...)
			reply := p.respond(query[:min(len(query), maxQuery)])
			if answering = answering && reply != nil; answering {
				want = append(want, framed(reply)...)
			}
		}
		var got bytes.Buffer
		p.serveNamesTCP(struct {
			io.Reader
			io.Writer
		}{iotest.OneByteReader(bytes.NewReader(sent)), &got})
		if !bytes.Equal(got.Bytes(), want) {
			t.Errorf("%q, not %q", got.Bytes(), want)
		}
	})
}

func FuzzHostsFile(f *testing.F) {
	for _, seed := range []string{"", "192.0.2.1 b.test # a.test", "192.0.2.1\txa.test A.TEST.", "a.test a.test", "192.0.2.1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, before string) {
		got := listedIn(before+"\n 192.0.2.7\tother A.test\r\n192.0.2.8 b.test #a.test", "a.test")
		if len(got) == 0 || got[len(got)-1].String() != "192.0.2.7" || len(got) > 1 && !strings.Contains(strings.ToUpper(before), "A.TEST") {
			t.Errorf("%q: %v", before, got)
		}
	})
}

func FuzzResetPacket(f *testing.F) {
	f.Add([]byte("\x45" + strings.Repeat("\x00", 19) + "\x01\xbb"))
	f.Add([]byte("\x4f\x01\xbb"))
	f.Fuzz(func(t *testing.T, packet []byte) {
		at, ok := refusedAt(packet, &unix.SockaddrInet4{Addr: [4]byte{192, 0, 2, 7}})
		if ok && (at.Addr().String() != "192.0.2.7" || at.Port() != binary.BigEndian.Uint16(packet[4*(packet[0]&15):])) {
			t.Errorf("%q: %v", packet, at)
		}
	})
}
