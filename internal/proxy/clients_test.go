package proxy

import (
	"context"
	"net"
	"net/netip"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"cordon/test/fixture"
)

// halfClosedClient connects from a port, which may be in use, to a server of its own at an address.
func halfClosedClient(t *testing.T, cs *clients, from int, to netip.AddrPort) (*net.TCPConn, *client) {
	server, err := net.Listen("tcp", to.String())
	fixture.Must(t, err)
	defer server.Close()
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{Port: from}, Control: func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEADDR, 1) })
	}}
	dialed, err := dialer.Dial("tcp", server.Addr().String())
	fixture.Must(t, err)
	t.Cleanup(func() { dialed.Close() })
	c := &client{procDir: ownProcDir}
	c.conn, err = server.Accept()
	fixture.Must(t, err)
	t.Cleanup(func() { c.conn.Close() })
	c.ctx, c.cancel = context.WithCancel(t.Context())
	conn, _ := dialed.(*net.TCPConn)
	fixture.Must(t, conn.CloseWrite())
	_, _ = c.conn.Read(make([]byte, 1)) // It waits for the end of the stream.
	cs.open[c] = true
	return conn, c
}

func TestClientThatHasGoneIsToldFromOneWithTheSamePorts(t *testing.T) {
	cs := &clients{open: map[*client]bool{}}
	_, waiting := halfClosedClient(t, cs, 0, netip.MustParseAddrPort("127.0.0.1:0"))
	from, port := addrPort(waiting.conn.RemoteAddr()).Port(), addrPort(waiting.conn.LocalAddr()).Port()
	conn, gone := halfClosedClient(t, cs, int(from), netip.AddrPortFrom(netip.MustParseAddr("127.0.0.2"), port))
	if cs.closeAbandoned() {
		t.Fatal("a client that awaits its reply was taken for gone")
	}
	conn.Close()
	cs.closeAbandoned()
	if waiting.ctx.Err() != nil || gone.ctx.Err() == nil {
		t.Errorf("the waiting client: %v; the one that has gone: %v", waiting.ctx.Err(), gone.ctx.Err())
	}
}

func TestSocketTableHasEachFamilysAddresses(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		server, err := net.Listen("tcp", address)
		if err != nil {
			t.Skip(err)
		}
		defer server.Close()
		conn, err := net.Dial("tcp", server.Addr().String())
		fixture.Must(t, err)
		defer conn.Close()
		held, err := heldSockets(ownProcDir, ownProcDir)
		fixture.Must(t, err)
		if !held[socketPair{plainAddrPort(addrPort(conn.LocalAddr())), plainAddrPort(addrPort(conn.RemoteAddr()))}] {
			t.Errorf("the table lacks the connection to %s", server.Addr())
		}
	}
}
