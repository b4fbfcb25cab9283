package test

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func (w *world) allowing(rules ...string) *world {
	for _, rule := range rules {
		w = w.withFlags("--allow", rule)
	}
	return w
}

// reaches and misses are for a world that is onInternet.

func (w *world) reaches(address, at string) result {
	w.t.Helper()
	return w.probe("talk", address).shows("reached " + at + "\n")
}

func (w *world) misses(address string) result {
	w.t.Helper()
	return w.probe("talk", address).succeeds().omits("reached ")
}

func TestRules(t *testing.T) {
	w := newWorld(t).onInternet("80,443,22").withProfile(`
network.allow = ["Exact.Test.", "*.example.test", "ssh.test:22", "198.51.100.5:22", "[2001:db8::5]:22", "2001-db8--6.v6.test"]
network.deny = ["ads.example.test", "plain.example.test:80", "192.0.2.66"]`)
	for address, at := range map[string]string{
		"exact.test:80": "192.0.2.7:80", "EXACT.test.:443": "192.0.2.7:443", "a.b.example.test:443": "192.0.2.7:443",
		"ssh.test:22": "192.0.2.7:22", "198.51.100.5:22": "198.51.100.5:22", "[2001:db8::5]:22": "[2001:db8::5]:22",
		"2001-db8--6.v6.test:443": "[2001:db8::6]:443", "plain.example.test:443": "192.0.2.7:443",
	} {
		w.reaches(address, at).omits("denied")
		w.cordon("why", "--host", address).shows("allowed ").shows(".toml:4")
	}
	for _, network := range []string{"tcp4", "tcp6"} {
		w.probe("talk", "exact.test:443", network).shows("reached 192.0.2.7:443")
	}
	for address, hint := range map[string]string{
		"other.test:443": "--allow other.test", "a.exact.test:443": "--allow a.exact.test", "example.test:443": "--allow example.test",
		"notexample.test:443": "--allow notexample.test", "exact.test.other.test:443": "--allow exact.test.other.test",
		"exact.test:22": "--allow exact.test:22", "ssh.test:443": "--allow ssh.test", "192.0.2.7:443": "--allow 192.0.2.7",
		"198.51.100.5:80": "--allow 198.51.100.5", "[2001:db8::6]:22": "--allow '[2001:db8::6]:22'",
		"ads.example.test:443": "network.deny has", "plain.example.test:80": "network.deny has",
	} {
		w.bareProbe("talk", address).shows("reached")
		w.misses(address).says("denied ", hint)
		r := w.cordon("why", "--host", address)
		r.check(strings.HasPrefix(r.stdout, "denied "), "the first word to be denied")
	}
	w.misses("192-0-2-66.example.test:443").says("it leads to 192.0.2.66, and network.deny has")
	w.withFlags("--net", "none").misses("exact.test:443")
}

func TestPublicMode(t *testing.T) {
	w := newWorld(t).onInternet("80,443,22").withProfile("network.mode = 'public'\nnetwork.deny = ['*.ads.test']")
	w.reaches("any.test:443", "192.0.2.7:443")
	w.reaches("198.51.100.9:80", "198.51.100.9:80")
	w.reaches("[2001:db8::9]:443", "[2001:db8::9]:443")
	for _, address := range []string{
		"any.test:22", "x.ads.test:443", "10.1.2.3:80", "[fd00::3]:443", "localhost:80", "127.0.0.2:80", "203.0.113.1:443", "intranet:80",
		"10-1-2-3.any.test:443", "127-0-0-1.any.test:443", "listed.example.test:443", "[2001:db8:ffff::2]:443",
	} {
		w.bareProbe("talk", address).shows("reached")
		w.misses(address).says("denied ")
	}
	w.allowing("any.test:22").reaches("any.test:22", "192.0.2.7:22")
	w.allowing("10.1.2.3").reaches("10.1.2.3:80", "10.1.2.3:80")
	w.withFlags("--host-port", "80").reaches("localhost:80", "127.0.0.1:80")
}

func TestGuarantee16TheProxyIsTheOnlyWayOut(t *testing.T) {
	w := newWorld(t).onInternet("443").allowing("a.test")
	w.reaches("a.test:443", "192.0.2.7:443")
	w.bareProbe("talk", "192.0.2.7:443").shows("reached")
	w.probe("talk", "192.0.2.7:443").prints("ECONNREFUSED")
	for _, address := range []string{"a.test:443", "192.0.2.7:53", "[2001:db8::7]:443"} {
		w.probe("datagram", address).prints("ENETUNREACH")
	}
	w.probe("datagram", "127.0.0.1:9").prints("ok")
	w.probe("loop", "tcp", ":8080").prints("ok")

	// With its supervisor the jail loses the connections that it has.
	ended := make(chan struct{})
	port := w.server(func(conn *net.TCPConn) {
		fmt.Fprintln(conn, "hello")
		_, _ = io.Copy(io.Discard, conn)
		close(ended)
	})
	direct := *w
	direct.host = nil
	b := direct.withFlags("--host-port", port).bridge()
	if !b.greeted("localhost:" + port) {
		t.Fatal("no connection")
	}
	must(t, b.Process.Kill())
	b.awaitEOF()
	<-ended
}

// helloFor returns the first bytes of a TLS client.
func helloFor(name string) []byte {
	client, server := net.Pipe()
	defer server.Close()
	go func() { _ = tls.Client(client, &tls.Config{ServerName: name, InsecureSkipVerify: true}).Handshake() }()
	hello := make([]byte, 16<<10)
	n, _ := server.Read(hello)
	return hello[:n]
}

func TestGuarantee17ANameIsParsedOnce(t *testing.T) {
	w := newWorld(t).withNames("a.test", "b.test", "a.test.b.test")
	port, _ := w.greeter()
	b := w.allowing("a.test:"+port, "b.test:"+port).bridge()
	echoed := func(data []byte) bool {
		conn := b.connect("a.test:" + port)
		firstLine(conn)
		_, _ = conn.Write(data)
		_ = conn.CloseWrite()
		back, _ := io.ReadAll(conn)
		if len(back) > 0 && !bytes.Equal(back, data) {
			t.Errorf("%d of %d bytes came back", len(back), len(data))
		}
		return len(back) > 0
	}
	inRecords := func(hello []byte) (cut []byte) {
		for _, b := range hello[5:] {
			cut = append(cut, 22, 3, 1, 0, 1, b)
		}
		return cut
	}
	afterWarning := func(hello []byte) []byte { return append([]byte{21, 3, 1, 0, 2, 1, 90}, hello...) }
	for name, want := range map[string]bool{"a.test": true, "A.TEST": true, "": true, "b.test": false, "a.test.b.test": false, "a.test\x00.b.test": false} {
		for i, hello := range [][]byte{helloFor(name), inRecords(helloFor(name)), afterWarning(helloFor(name))} {
			if echoed(hello) != want {
				t.Errorf("hello %d for %q: passed is %v", i, name, !want)
			}
		}
	}
	if echoed(helloFor("a.test")[:200]) || !echoed([]byte("\x16not TLS")) {
		t.Error("a broken hello must be refused, and another protocol must not")
	}
	b.end().says(`its TLS hello names another host, "b.test"`).omits("\x00")
}

func TestGuarantee18AnAllowedNameCannotLeadInward(t *testing.T) {
	w := newWorld(t).onInternet("443")
	wild := w.allowing("*.example.test")
	wild.reaches("198-51-100-1.example.test:443", "198.51.100.1:443")
	wild.reaches("listed.example.test:443", "127.0.0.1:443")
	wild.misses("blocked.example.test:443").says("no host's address")
	for label, at := range map[string]string{"10-0-0-5": "10.0.0.5:443", "fd00--5": "[fd00::5]:443", "0--ffff-a00-5": "10.0.0.5:443"} {
		name := label + ".example.test"
		wild.misses(name+":443").says("private address", "--allow "+name)
		wild.allowing(name).reaches(name+":443", at)
	}
	for label, at := range map[string]string{"127-0-0-1": "127.0.0.1:443", "0--1": "[::1]:443", "203-0-113-1": "203.0.113.1:443", "0--ffff-7f00-1": "127.0.0.1:443"} {
		name := label + ".example.test"
		w.allowing(name).misses(name + ":443").says("on this machine")
		w.allowing(name, at).reaches(name+":443", at)
	}
}

func TestGuarantee19ADeniedNameCausesNoQuery(t *testing.T) {
	w := newWorld(t).onInternet("443").withProfile("network.allow = ['good.test', 'registry', '*.wild.test']\nnetwork.deny = ['bad.wild.test']")
	for _, mode := range []string{"allowlist", "none"} {
		w.withFlags("--net", mode).sh("probe talk bad.test:443; probe resolve bad.wild.test; getent hosts bad.good.test; probe talk good.test:22").succeeds()
	}
	w.withHost("hostname=box.wild.test").sh("getent hosts bad.test || probe talk bad.test:443").omits("wild")
	w.holds(w.root+"/asked", "")
	w.reaches("good.test:443", "192.0.2.7:443")
	w.reaches("registry:443", "192.0.2.7:443")
	w.bare("sort -u ../../asked").prints("good.test.\nregistry.corp.test.")
}

func TestGuarantee20TheProxyIsBounded(t *testing.T) {
	w := newWorld(t).withNames("a.wild.test")
	port, _ := w.greeter()
	address := "a.wild.test:" + port
	// So few descriptors bring the limits down to (656 - 256) / 4.
	limited := func(script string) result {
		return w.finish(w.command("sh", "-c", `ulimit -n 656 && exec cordon run -q --allow "*.wild.test:$0" sh -c "$1"`, port, script))
	}
	untilServed := "for try in $(seq 1000); do probe talk " + address + " | grep hello && break; done"
	limited("probe flood 300 " + address + "; " + untilServed).shows("100\n").shows("hello").says("the jail has 100 open, which is the limit")
	limited("probe flood 300 n%d.wild.test; test $(cat /proc/net/tcp* | grep -c ' 0A ') -le 100 && " + untilServed).shows("hello")

	r := limited("probe flood 1100 n%d.denied.test; wc -l <$CORDON_DENIALS; tail -1 $CORDON_DENIALS; " + untilServed)
	r.shows("1001\nthis list is full").shows("hello").says("more; while a jail runs")
	r.check(strings.Count(r.stderr, "\n") == 12, "a short summary")
}

func TestStreams(t *testing.T) {
	w := newWorld(t).withNames("a.test")
	port, _ := w.greeter()
	b := w.allowing("a.test:" + port).bridge()
	// More stalled streams than the proxy has pipes, and each must keep its own bytes.
	var conns []*net.UnixConn
	var sent [][]byte
	for range 12 {
		conn, data := b.connect("a.test:"+port), make([]byte, 12<<20)
		_, _ = rand.Read(data[1:])
		conns, sent = append(conns, conn), append(sent, data)
		go func() {
			_, _ = conn.Write(data)
			_ = conn.CloseWrite()
		}()
	}
	for i, conn := range conns {
		firstLine(conn)
		if back, err := io.ReadAll(conn); err != nil || !bytes.Equal(back, sent[i]) {
			t.Errorf("stream %d: %d bytes, %v", i, len(back), err)
		}
	}
	b.end().omits("denied")

	cut := w.server(func(conn *net.TCPConn) {
		firstLine(conn)
		_ = conn.SetLinger(0)
	})
	w.allowing("a.test:"+cut).probe("get", "http://a.test:"+cut).prints("ECONNRESET")

	urgent := w.server(func(conn *net.TCPConn) {
		_, _ = conn.Write(make([]byte, 1<<20))
		raw, _ := conn.SyscallConn()
		_ = raw.Write(func(fd uintptr) bool { return unix.Sendto(int(fd), []byte{1}, unix.MSG_OOB, nil) == nil })
		_, _ = conn.Write(make([]byte, 1<<20))
	})
	if data, err := io.ReadAll(w.allowing("a.test:" + urgent).bridge().connect("a.test:" + urgent)); len(data) != 2<<20 {
		t.Errorf("around an urgent byte: %d bytes, %v", len(data), err)
	}
}

// fill writes until the other end has stopped reading for a while.
func fill(conn net.Conn) {
	for stalls := 0; stalls < 10; stalls++ {
		_ = conn.SetWriteDeadline(time.Now().Add(200 * time.Millisecond))
		if n, _ := conn.Write(make([]byte, 1<<20)); n > 0 {
			stalls = 0
		}
	}
}

func TestAStalledServerDoesNotHoldUpTheEnd(t *testing.T) {
	over, ending := make(chan struct{}), make(chan error, 1)
	a := newAPI(t, func(http.ResponseWriter, *http.Request) { <-over })
	port := a.server(func(conn *net.TCPConn) {
		<-over
		_, err := io.Copy(io.Discard, conn)
		ending <- err
	})
	b := a.withSecret().withFlags("--host-port", port).bridge()
	upload := tls.Client(b.connect(a.host), b.trusting("api.test"))
	fmt.Fprintf(upload, "PUT / HTTP/1.1\r\nHost: %s\r\nContent-Length: 1000000000\r\n\r\n", a.host)
	fill(upload)
	plain := b.connect("localhost:" + port)
	fill(plain)
	r := b.end()
	close(over)
	if err := <-ending; !errors.Is(err, unix.ECONNRESET) {
		t.Errorf("the server takes the stream for whole: %v", err)
	}
	r.says("last bytes")
}

func TestLastBytesLeaveAfterTheCommandEnds(t *testing.T) {
	w := newWorld(t)
	got := make(chan string, 1)
	// The command is gone before the proxy has answered.
	ended := make(chan struct{})
	proxy := w.server(func(conn *net.TCPConn) {
		for firstLine(conn) != "" {
			continue
		}
		<-ended
		time.Sleep(30 * time.Millisecond)
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
		got <- firstLine(conn)
	})
	p := w.start(w.withEnv("HTTPS_PROXY=127.0.0.1:"+proxy).allowing("192.0.2.7").jailed("sh", "-c", "echo ready; probe send 192.0.2.7:443 goodbye"))
	p.expect("ok")
	close(ended)
	p.exits(0)
	eventually(t, "the connection", func() bool { return len(got) > 0 })
	if line := <-got; line != "goodbye" {
		t.Errorf("got %q", line)
	}
}

func TestDenialsAreExplained(t *testing.T) {
	w := newWorld(t).withNames("a.test", "down.test")
	w.sh(`probe talk a.test:443; cat "$CORDON_DENIALS"`).shows("no such host").shows("denied a.test").shows("cordon allow a.test").
		says("--allow a.test", `network.allow = ["a.test"]`)
	w.sh(`for op in write truncate chmod unlink; do probe $op "$CORDON_DENIALS"; done; probe talk a.test:443 >/dev/null; probe write "$CORDON_DENIALS"`).
		prints(strings.TrimSpace(strings.Repeat("EROFS\n", 5)))
	w.run("true").omits("denied")

	port, connections := w.greeter()
	w.allowing("a.test").probe("talk", "localhost:"+port).prints("ECONNREFUSED").says("--host-port "+port, "network.host_ports = ["+port+"]")
	w.allowing("a.test").probe("talk", "localhost:"+w.freePort()).prints("ECONNREFUSED").omits("denied")
	if connections.Load() != 0 {
		t.Error("the host's server was reached")
	}
	down := "down.test:" + w.freePort()
	w.allowing(down).probe("talk", down).prints("ECONNRESET").says("could not reach " + down + ": connection refused")

	// A server in the jail must not be taken for the allowed host.
	w.allowing("a.test:"+port).probe("serve", ":"+port, "a.test:"+port).omits("reached ").says("bind it to localhost")
	w.allowing("a.test:"+port).probe("serve", "localhost:"+port, "a.test:"+port).shows("hello")
}

func TestPorts(t *testing.T) {
	w := newWorld(t)
	granted, _ := w.greeter()
	other, _ := w.greeter()
	for _, flags := range [][]string{{"--host-port", granted}, {"--allow", "localhost:" + granted}} {
		for _, host := range []string{"localhost", "127.0.0.1", "[::1]"} {
			w.withFlags(flags...).probe("talk", host+":"+granted).shows("hello")
		}
		w.withFlags(flags...).probe("talk", "localhost:"+other).prints("ECONNREFUSED")
	}
	w.allowing("127.0.0.1:"+granted).probe("talk", "localhost:"+granted).shows("hello")
	w.withFlags("--host-port", granted, "--net", "none").probe("talk", "localhost:"+granted).prints("ECONNREFUSED").says("no effect")
	w.withProfile("network.host_ports = ["+granted+"]\nnetwork.deny = ['localhost']").probe("talk", "localhost:"+granted).prints("ECONNREFUSED")

	for _, inside := range []string{"127.0.0.1", "[::1]", ""} {
		port := w.freePort()
		p := w.start(w.withFlags("--publish", port).jailed("probe", "serve", inside+":"+port))
		w.bareProbe("talk", "127.0.0.1:"+port).shows("reached")
		w.bareProbe("talk", "[::1]:"+port).shows("reached")
		w.bareProbe("talk", "127.0.0.2:"+port).prints("ECONNREFUSED")
		w.withFlags("--publish", port).refuses("publish port "+port, "in use")
		p.proceed()
		p.exits(0)
		w.bareProbe("talk", "127.0.0.1:"+port).prints("ECONNREFUSED")
	}
	w.withFlags("--publish", granted, "--host-port", granted).refuses("both")
}

func TestHostWithoutIPv6(t *testing.T) {
	w := newWorld(t).onInternet("443").withoutIPv6()
	w.bareProbe("dial", "tcp6", "[::1]:443").prints("EAFNOSUPPORT")
	w = w.allowing("a.test", "[2001:db8::1]").withFlags("--host-port", "443", "--publish", "3000")
	w.reaches("a.test:443", "192.0.2.7:443")
	w.reaches("localhost:443", "127.0.0.1:443")
	w.probe("resolve", "a.test").prints("[198.18.0.2]\nok")
}

func TestTheHostReplacesItsResolverSettings(t *testing.T) {
	w := newWorld(t).onInternet("443").allowing("a.test")
	p := w.start(w.jailed("sh", "-c", "echo ready; read x; for try in $(seq 3000); do grep -qx 'nameserver 127.0.0.1' /etc/resolv.conf && break; sleep 0.01; done; probe talk a.test:443"))
	w.write(w.root+"/etc/new", "nameserver 127.0.0.77\n")
	must(t, os.Rename(w.root+"/etc/new", w.root+"/etc/resolv.conf"))
	p.proceed()
	p.expect("reached 192.0.2.7:443")

	// As systemd-resolved leaves it.
	must(t, os.Remove(w.root+"/etc/resolv.conf"))
	w.symlink("/run/resolv.conf", w.root+"/etc/resolv.conf")
	linked := w.withHost("tmpfs=/run", "file=/run/resolv.conf=nameserver 127.0.0.77\n")
	linked.reaches("a.test:443", "192.0.2.7:443")
	linked.sh("head -1 /etc/resolv.conf").prints("nameserver 127.0.0.1")
}

func TestPrivateCA(t *testing.T) {
	w := newWorld(t).withNames("a.test")
	certificate, ca := w.certify("a.test")
	port := w.https(certificate, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "served") })
	w = w.allowing("a.test:" + port)
	w.probe("get", "https://a.test:"+port).shows("unknown authority")
	w.withEnv("SSL_CERT_FILE="+ca).probe("get", "https://a.test:"+port).shows("served")

	w.write(w.home+"/both.pem", "-----BEGIN PRIVATE KEY-----\n"+secret)
	w.withEnv("SSL_CERT_FILE=" + w.home + "/both.pem").sh("cat ~/both.pem").fails().omits(secret)
}

func TestProxyThatCannotBeBuiltStopsTheStart(t *testing.T) {
	w := newWorld(t).allowing("192.0.2.7")
	w.failing(unix.EPERM, syscall.SYS_LISTEN).refuses("set up the jail's network", "--net none")
}

func TestDNSOverTCP(t *testing.T) {
	w := newWorld(t).onInternet("443").allowing("a.test")
	overTCP := w.withFlags("--env", "RES_OPTIONS=use-vc")
	overTCP.sh("getent ahostsv4 a.test").shows("198.18.0.2")
	overTCP.sh("getent ahostsv4 b.test").fails().says("denied b.test")
	w.holds(w.root+"/asked", "")

	// One connection serves many queries, and a long one is read to its end.
	b := w.bridge()
	conn := b.connect("127.0.0.1:53")
	for _, padding := range []int{0, 60000, 0} {
		query := "\x00\x07\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x01a\x04test\x00\x00\x01\x00\x01" + strings.Repeat("\x00", padding)
		_, err := conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(query))), query...))
		must(t, err)
		var size uint16
		must(t, binary.Read(conn, binary.BigEndian, &size))
		if reply, _ := io.ReadAll(io.LimitReader(conn, int64(size))); !bytes.HasSuffix(reply, []byte{198, 18, 0, 2}) {
			t.Errorf("with %d bytes of padding: %q", padding, reply)
		}
	}
	b.end().omits("denied")
}

func TestPort53CanStillBeAllowed(t *testing.T) {
	w := newWorld(t).onInternet("53")
	w.allowing("a.test:53").reaches("a.test:53", "192.0.2.7:53")
	w.allowing("192.0.2.9:53").reaches("192.0.2.9:53", "192.0.2.9:53")
	w.withFlags("--host-port", "53").reaches("127.0.0.1:53", "127.0.0.1:53")
	w.allowing("a.test").misses("a.test:53").says("denied a.test:53")
}
