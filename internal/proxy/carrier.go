package proxy

import (
	"sync"

	"golang.org/x/sys/unix"
)

// pumps move bytes between connections. io.Copy would hold a pipe for each direction
// of each idle connection, which uses up descriptors, and then the user's allowance of
// pipe memory for every other program. Here only bytes in transit hold anything.
type pumps struct {
	mu    sync.Mutex
	idle  []*carrier
	pipes int
	// buffers are for small amounts, and for when every pipe waits on a slow reader.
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

func (p *pumps) get(bulk bool) *carrier {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; bulk && last >= 0 {
		c := p.idle[last]
		p.idle = p.idle[:last]
		return c
	}
	if pipe := [2]int{}; bulk && p.pipes < maxPipes && unix.Pipe2(pipe[:], unix.O_CLOEXEC|unix.O_NONBLOCK) == nil {
		_, _ = unix.FcntlInt(uintptr(pipe[0]), unix.F_SETPIPE_SZ, pipeSize)
		p.pipes++
		return &carrier{pipe: pipe}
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
