package proxy

import (
	"context"
	"io"
	"net"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/proxy/endpoint"
)

// raw returns nil for what is not a plain socket, such as a TLS connection.
func raw(socket io.Closer) (conn syscall.RawConn) {
	if plain, ok := socket.(syscall.Conn); ok {
		conn, _ = plain.SyscallConn()
	}
	return conn
}

// ready polls a socket without waiting. It is true for one that has failed, too.
func ready(socket io.Closer, events int16) (yes bool) {
	if conn := raw(socket); conn != nil {
		_ = conn.Control(func(fd uintptr) { yes = polls(fd, events) })
	}
	return yes
}

func polls(fd uintptr, events int16) bool {
	n, _ := linux.Retry(func() (int, error) { return unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: events}}, 0) })
	return n > 0
}

// reset ends a connection so that its peer cannot take the end for a complete stream.
func reset(conn net.Conn) {
	if tcp, ok := underlying(conn).(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	underlying(conn).Close()
}

// underlying looks through TLS, whose own close says that the stream is whole.
func underlying(conn net.Conn) net.Conn {
	if secure, ok := conn.(interface{ NetConn() net.Conn }); ok {
		return secure.NetConn()
	}
	return conn
}

// closeWith closes a connection when ctx is done, or when the result is called.
func closeWith(ctx context.Context, conn io.Closer) func() {
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	return func() {
		stop()
		conn.Close()
	}
}

func addrPort(addr net.Addr) netip.AddrPort {
	tcp, _ := addr.(*net.TCPAddr)
	return tcp.AddrPort()
}

func portOf(addr net.Addr) endpoint.Port { return endpoint.Port(addrPort(addr).Port()) }
