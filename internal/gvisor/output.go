package gvisor

import (
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

// outputs puts a pipe in front of each of a command's output streams. The stand-in does so to keep
// gVisor off the stream itself. The guest's init does so again, since only gVisor's own pipes raise SIGPIPE.
type outputs struct {
	pipes   []*os.File
	copying sync.WaitGroup
}

// add returns the descriptor to write to. It calls done when the copy ends, with nil if every writer has closed that.
func (o *outputs) add(stream io.Writer, done func(error)) (int, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return -1, err
	}
	// So that it can have a deadline.
	if err := unix.SetNonblock(ends[0], true); err != nil {
		linux.CloseAll(ends[:])
		return -1, err
	}
	pipe := os.NewFile(uintptr(ends[0]), "output")
	o.pipes = append(o.pipes, pipe)
	o.copying.Go(func() {
		// If the stream's reader has gone, the writers then find that out.
		defer pipe.Close()
		done(copyOutput(stream, pipe))
	})
	return ends[1], nil
}

func copyOutput(stream io.Writer, pipe *os.File) error {
	// Without their types, since splice(2) would keep the pipe locked while it waits.
	_, err := io.Copy(struct{ io.Writer }{stream}, struct{ io.Reader }{pipe})
	if !os.IsTimeout(err) {
		return err
	}
	// The command has ended, and a child may go on writing. One read takes all that the pipe holds.
	const largestPipe = 1 << 20
	rest := make([]byte, largestPipe)
	conn, err := pipe.SyscallConn()
	if err != nil {
		return err
	}
	var n int
	_ = conn.Control(func(fd uintptr) { n, _ = unix.Read(int(fd), rest) })
	if n > 0 {
		_, err = stream.Write(rest[:n])
	}
	return err
}

// finish returns when all that the command wrote has been passed on.
func (o *outputs) finish() {
	for _, pipe := range o.pipes {
		_ = pipe.SetReadDeadline(time.Now())
	}
	o.copying.Wait()
}
