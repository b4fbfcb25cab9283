package network

import (
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// pumps move bytes between connections. io.Copy would hold a pipe for each direction
// of each idle connection, which uses up descriptors, and then the user's allowance of
// pipe memory for every other program. Here only bytes in transit hold anything.
type pumps struct {
	mu    sync.Mutex
	idle  []*carrier
	pipes int
	// buffers take over when every pipe waits on a slow reader.
	buffers sync.Pool
}

const (
	maxPipes   = 8
	pipeSize   = 512 << 10
	bufferSize = 16 << 10
)

// carrier holds bytes in transit, in a pipe or else in a buffer.
type carrier struct {
	pipe   [2]int
	buffer []byte
	// held is how many, and offset is where they start in the buffer.
	held, offset int
}

func (p *pumps) get() *carrier {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		c := p.idle[last]
		p.idle = p.idle[:last]
		return c
	}
	if c := new(carrier); p.pipes < maxPipes && unix.Pipe2(c.pipe[:], unix.O_CLOEXEC|unix.O_NONBLOCK) == nil {
		_, _ = unix.FcntlInt(uintptr(c.pipe[0]), unix.F_SETPIPE_SZ, pipeSize)
		p.pipes++
		return c
	}
	if c, ok := p.buffers.Get().(*carrier); ok {
		return c
	}
	return &carrier{buffer: make([]byte, bufferSize)}
}

// put never lets one stream's bytes pass to another.
func (p *pumps) put(c *carrier) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case c.buffer != nil:
		p.buffers.Put(c)
	case c.held == 0:
		p.idle = append(p.idle, c)
	default:
		c.close()
		p.pipes--
	}
}

// close is for when nothing is pumped any more.
func (p *pumps) close() {
	for _, c := range p.idle {
		c.close()
	}
}

func (c *carrier) close() {
	unix.Close(c.pipe[0])
	unix.Close(c.pipe[1])
}

func splice(from, to, size int) (int, error) {
	n, err := unix.Splice(from, nil, to, nil, size, unix.SPLICE_F_NONBLOCK)
	return int(n), err
}

func (c *carrier) fill(fd int) (err error) {
	if c.offset = 0; c.buffer != nil {
		c.held, err = unix.Read(fd, c.buffer)
	} else {
		c.held, err = splice(fd, c.pipe[1], pipeSize)
	}
	c.held = max(c.held, 0)
	return err
}

func (c *carrier) drain(fd int) (err error) {
	for n := 0; c.held > 0; c.held, c.offset = c.held-n, c.offset+n {
		if c.buffer != nil {
			n, err = unix.Write(fd, c.buffer[c.offset:][:c.held])
		} else {
			n, err = splice(c.pipe[0], fd, c.held)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// pump carries one direction to its end, and passes on how it ended.
func (p *pumps) pump(dst, src net.Conn) {
	// What the other direction still holds gets this long to be read.
	const grace = 10 * time.Second
	switch readErr, writeErr := p.copy(dst, src); {
	case readErr != nil:
		reset(dst)
	case writeErr != nil:
		_ = src.SetWriteDeadline(time.Now().Add(grace))
	default:
		if half, ok := dst.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	}
}

func (p *pumps) copy(dst, src net.Conn) (readErr, writeErr error) {
	from, to := raw(src), raw(dst)
	if from == nil || to == nil {
		return copyBuffered(dst, src)
	}
	var c *carrier
	fill := func(fd uintptr) bool {
		c = p.get()
		if readErr = c.fill(int(fd)); c.held == 0 {
			p.put(c)
			c = nil
		}
		return !errors.Is(readErr, unix.EAGAIN)
	}
	drain := func(fd uintptr) bool {
		writeErr = c.drain(int(fd))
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

// raw returns nil for a connection that is not plain TCP.
func raw(conn net.Conn) syscall.RawConn {
	if tcp, ok := conn.(*net.TCPConn); ok {
		if r, err := tcp.SyscallConn(); err == nil {
			return r
		}
	}
	return nil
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
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	conn.Close()
}
