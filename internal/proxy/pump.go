package proxy

import (
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// side is one of the two connections of a stream.
type side struct {
	net.Conn
	// The kernel tells of a reset once. If a write hears of it, reads find a plain end.
	writing  sync.Mutex
	wasReset bool
}

func (s *side) endedByReset() bool {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.wasReset
}

// pump carries one direction to its end, and passes on how it ended.
func (p *pumps) pump(dst, src *side) {
	// What the other direction still holds gets this long to be read.
	const grace = 10 * time.Second
	switch readErr, writeErr := p.copy(dst, src); {
	case readErr != nil, writeErr == nil && src.endedByReset():
		reset(dst.Conn)
	case writeErr != nil:
		_ = src.SetWriteDeadline(time.Now().Add(grace))
	default:
		if half, ok := dst.Conn.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	}
}

func (p *pumps) copy(dst, src *side) (readErr, writeErr error) {
	from, to := raw(src.Conn), raw(dst.Conn)
	if from == nil || to == nil {
		return copyBuffered(dst, src)
	}
	var c *carrier
	var bulk bool
	take := func(fd uintptr, bulk bool) {
		c = p.get(bulk)
		if readErr = c.fill(int(fd)); c.held == 0 {
			p.put(c)
			c = nil
		}
	}
	fill := func(fd uintptr) bool {
		// splice stops at an urgent byte as if it were the end. read steps over it.
		if take(fd, bulk); c == nil && bulk && (readErr == nil || errors.Is(readErr, unix.EAGAIN)) {
			take(fd, false)
		}
		if c != nil {
			bulk = c.held >= bufferSize
		}
		return !errors.Is(readErr, unix.EAGAIN)
	}
	drain := func(fd uintptr) bool {
		dst.writing.Lock()
		defer dst.writing.Unlock()
		writeErr = c.drain(int(fd))
		dst.wasReset = errors.Is(writeErr, unix.ECONNRESET)
		return !errors.Is(writeErr, unix.EAGAIN)
	}
	for writeErr == nil {
		if err := from.Read(fill); err != nil {
			return err, nil
		} else if c == nil {
			return readErr, nil
		}
		if err := to.Write(drain); err != nil {
			writeErr = err
		}
		p.put(c)
	}
	return nil, writeErr
}

// raw returns nil for what is not a plain socket, such as a TLS connection.
func raw(socket io.Closer) (conn syscall.RawConn) {
	if plain, ok := socket.(syscall.Conn); ok {
		conn, _ = plain.SyscallConn()
	}
	return conn
}

func copyBuffered(dst io.Writer, src io.Reader) (readErr, writeErr error) {
	for buffer := make([]byte, bufferSize); readErr == nil && writeErr == nil; {
		var n int
		if n, readErr = src.Read(buffer); n > 0 {
			_, writeErr = dst.Write(buffer[:n])
		}
	}
	if errors.Is(readErr, io.EOF) {
		readErr = nil
	}
	return readErr, writeErr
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
