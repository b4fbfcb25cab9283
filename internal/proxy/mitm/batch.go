package mitm

import (
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// The TLS library makes a system call for each record of 16 KiB, which costs more than the cipher.
// The two connections here go beneath it, and move a download or an upload in batches.
const batchSize = 128 << 10

// large is the size from which a read or a write is taken for a part of a download.
const large = 4000

// batches are not held by a connection that carries only small messages.
var batches = sync.Pool{New: func() any { return new([batchSize]byte) }}

// batchReader reads ahead for as long as there is more than its caller asks for.
type batchReader struct {
	net.Conn
	batch  *[batchSize]byte
	unread []byte
	// isBehind is true if the last read left the socket with more, for all that is known.
	isBehind bool
}

func (c *batchReader) Read(p []byte) (n int, err error) {
	if c.batch == nil && !c.isBehind {
		n, err = c.Conn.Read(p)
		c.isBehind = n == len(p) && n >= large
		return n, err
	}
	if c.batch == nil {
		c.batch = batches.Get().(*[batchSize]byte)
		// A socket returns bytes or an error. A proxy's TLS may return both, and repeats the error.
		if n, err = c.Conn.Read(c.batch[:]); n > 0 {
			err = nil
		}
		c.unread = c.batch[:n]
		c.isBehind = n >= len(p)
	}
	n = copy(p, c.unread)
	c.unread = c.unread[n:]
	if len(c.unread) == 0 {
		batches.Put(c.batch)
		c.batch = nil
	}
	return n, err
}

// batchWriter gathers the records of a download while a reply is under way.
type batchWriter struct {
	net.Conn
	// isMultiplexed is true of HTTP/2. It is set before the first reply.
	isMultiplexed bool
	replies       atomic.Int32

	mu       sync.Mutex
	batch    *[batchSize]byte
	gathered int
	timer    *time.Timer
	err      error
}

// forUploads gathers at all times. It is for a server's connection, which is closed only when nothing more is to arrive there.
func forUploads(server net.Conn) net.Conn {
	c := &batchWriter{Conn: server}
	c.replies.Add(1)
	return c
}

// patience is how long bytes wait if nothing follows them after all.
const patience = time.Millisecond

// during gathers while reply runs, and leaves nothing behind for a close to lose.
func (c *batchWriter) during(reply func()) {
	defer c.release()
	c.replies.Add(1)
	defer c.replies.Add(-1)
	reply()
}

// continues reports whether more is likely to follow a record at once.
func (c *batchWriter) continues(size int) bool {
	const fullRecord = 16 << 10
	if c.isMultiplexed {
		// A shorter one ends a frame, and the next may have to wait until the client has seen this one.
		return size >= fullRecord
	}
	return size >= large || c.gathered > 0
}

func (c *batchWriter) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.gathered+len(p) > batchSize {
		c.flush()
	}
	if c.err != nil {
		return 0, c.err
	}
	waits := c.replies.Load() > 0 && c.continues(len(p))
	if c.batch == nil && (!waits || len(p) > batchSize) {
		return c.Conn.Write(p)
	}
	if c.batch == nil {
		c.batch = batches.Get().(*[batchSize]byte)
		c.timer = time.AfterFunc(patience, c.release)
	}
	c.gathered += copy(c.batch[c.gathered:], p)
	if !waits {
		c.flush()
	}
	return len(p), c.err
}

func (c *batchWriter) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flush()
}

// flush is called with mu held.
func (c *batchWriter) flush() {
	if c.batch == nil {
		return
	}
	c.timer.Stop()
	_, c.err = c.Conn.Write(c.batch[:c.gathered])
	batches.Put(c.batch)
	c.batch = nil
	c.gathered = 0
}
