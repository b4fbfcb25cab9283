package gvisor

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/linux/terminal"
	"cordon/internal/spec"
)

// streams are a command's standard streams, on the stand-in's side.
//
// gVisor makes each descriptor that it gets non-blocking, and keeps its own offset in a file. Both would
// upset whoever shares it. So output passes through a pipe, and input is opened anew. Input is copied only
// from a socket, since what the command leaves unread belongs to the next reader.
type streams struct {
	// given are for the guest: the streams that are not the terminal, and then the command's other pipes.
	given   []int
	outputs outputs
	// input is the pipe that a socket is copied to, if any.
	input *os.File
	// flags are those of the streams that could not be opened anew.
	flags  map[int]int
	isFile bool
}

func prepareStreams(c *spec.GuestCommand) (*streams, error) {
	s := &streams{flags: map[int]int{}}
	if err := s.sendTerminal(c); err != nil {
		return s, err
	}
	c.InputOffset = -1
	for fd := range 3 {
		var given int
		var err error
		switch {
		case c.OnTerminal&(1<<fd) != 0:
			continue
		case fd == unix.Stdin:
			given, err = s.openInput(c)
		case fd == unix.Stderr && isSameFile(unix.Stdout, unix.Stderr):
			c.SharesOutput = true
			continue
		default:
			given, err = s.openOutput(fd)
		}
		if err != nil {
			return s, err
		}
		s.given = append(s.given, given)
	}
	s.given = append(s.given, c.Pipes...)
	return s, nil
}

func isSameFile(a, b int) bool {
	var x, y unix.Stat_t
	if unix.Fstat(a, &x) != nil || unix.Fstat(b, &y) != nil {
		return false
	}
	return x.Dev == y.Dev && x.Ino == y.Ino
}

// sendTerminal takes the first stream that is one.
func (s *streams) sendTerminal(c *spec.GuestCommand) error {
	first := terminal.None
	for fd := range 3 {
		if first == terminal.None && terminal.Is(fd) {
			first = fd
		}
		if first != terminal.None && isSameFile(first, fd) {
			c.OnTerminal |= 1 << fd
		}
	}
	if first == terminal.None {
		return nil
	}
	fd, err := s.reopen(first, unix.O_RDWR)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return importTerminal(c.Sandbox, fd)
}

// reopen falls back on sharing the stream, as when another user has made it.
func (s *streams) reopen(stream, access int) (int, error) {
	fd, err := unix.Open(linux.FDPath(stream), access|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err == nil {
		return fd, unix.SetNonblock(fd, false)
	}
	if s.flags[stream], err = unix.FcntlInt(uintptr(stream), unix.F_GETFL, 0); err != nil {
		return -1, err
	}
	return unix.FcntlInt(uintptr(stream), unix.F_DUPFD_CLOEXEC, 0)
}

func (s *streams) openInput(c *spec.GuestCommand) (int, error) {
	var stat unix.Stat_t
	if err := unix.Fstat(unix.Stdin, &stat); err != nil {
		return -1, err
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		s.isFile = true
		c.InputOffset, _ = unix.Seek(unix.Stdin, 0, io.SeekCurrent)
		return unix.FcntlInt(0, unix.F_DUPFD_CLOEXEC, 0)
	case unix.S_IFIFO, unix.S_IFCHR:
		return s.reopen(unix.Stdin, unix.O_RDONLY)
	}
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return -1, err
	}
	s.input = os.NewFile(uintptr(ends[1]), "input")
	return ends[0], nil
}

func (s *streams) openOutput(fd int) (int, error) {
	return s.outputs.add([]*os.File{os.Stdin, os.Stdout, os.Stderr}[fd], func(err error) {
		if err != nil && !errors.Is(err, unix.EPIPE) {
			_, _ = os.Stderr.WriteString("cordon: error: some of the command's output is lost: " + linux.Cause(err).Error() + "\n")
		} else if fd == unix.Stdout {
			release(fd)
		}
	})
}

// start is for when the command runs.
func (s *streams) start() {
	if s.input != nil {
		go func() {
			defer s.input.Close()
			_, _ = io.Copy(s.input, os.Stdin)
		}()
	} else if _, shared := s.flags[unix.Stdin]; !shared && terminal.IsPipe(unix.Stdin) {
		release(unix.Stdin)
	}
}

// release lets the other end of a pipe see that the command has closed it.
func release(stream int) {
	if null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0); err == nil {
		_ = unix.Dup3(null, stream, 0)
		unix.Close(null)
	}
}

// finish returns when all that the command wrote has been passed on.
func (s *streams) finish(inputOffset int64) {
	s.outputs.finish()
	if s.isFile && inputOffset >= 0 {
		_, _ = unix.Seek(unix.Stdin, inputOffset, io.SeekStart)
	}
	s.restoreFlags()
}

func (s *streams) restoreFlags() {
	for stream, flags := range s.flags {
		_, _ = unix.FcntlInt(uintptr(stream), unix.F_SETFL, flags)
	}
}
