// Package attach is the client of "cordon exec". It joins this process's streams and signals
// to a command in a running jail.
//
// The jail outlives the command, and any process in it can keep what the command was given. So it is
// given neither the user's terminal, from which it could go on reading, nor a file of the host's.
package attach

import (
	"cmp"
	"os"
	"os/signal"
	"slices"

	"golang.org/x/sys/unix"

	"cordon/internal/control"
	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/linux/terminal"
)

// session is what stands between this process's streams and the command's.
type session struct {
	// streams are the command's. made are those of them that are not this process's own.
	streams [3]int
	made    []int
	pty     *pty
	outputs []*output
	input   *input
}

// Run returns when the command has ended, and what it wrote has been passed on.
func Run(j control.Jail, c control.Command, warn func(...string)) (unix.WaitStatus, error) {
	s := &session{streams: [3]int{unix.Stdin, unix.Stdout, unix.Stderr}}
	c.Terminal = terminal.None
	if err := s.prepare(j, &c); err != nil {
		return 0, err
	}
	if s.pty == nil {
		c.Shown = pipelinesTerminal()
	}
	p, err := j.Start(c, s.streams)
	linux.CloseAll(s.made)
	if err != nil {
		return 0, err
	}
	go forwardSignals(p)
	s.releasePipes()
	if s.input != nil {
		go s.input.copy()
	}
	if s.pty != nil {
		s.pty.start()
	}
	status, err := p.Wait()
	lost := s.finish(warn)
	if s.pty != nil {
		s.pty.passOnInterrupt(status)
	}
	return status, cmp.Or(err, lost)
}

// prepare hands over pipes, the sockets that serve as such, and /dev/null as they are.
func (s *session) prepare(j control.Jail, c *control.Command) error {
	var stats [3]unix.Stat_t
	for fd := range s.streams {
		if err := unix.Fstat(fd, &stats[fd]); err != nil {
			return err
		}
		var err error
		switch stat := &stats[fd]; {
		case stat.Mode&unix.S_IFMT == unix.S_IFDIR:
			return fault.New("redirect it to a file; tar can carry a directory", "descriptor %d is a directory", fd)
		case terminal.IsPipe(fd) && !linux.CanChangePeer(fd), isNull(stat):
		case terminal.Is(fd):
			err = s.useTerminal(j, c, fd)
		case fd == unix.Stdin:
			err = s.relayInput(stat)
		case fd == unix.Stderr && stat.Dev == stats[unix.Stdout].Dev && stat.Ino == stats[unix.Stdout].Ino:
			// One pipe keeps the two in order.
			s.streams[fd] = s.streams[unix.Stdout]
		default:
			err = s.relayOutput(fd)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func isNull(stat *unix.Stat_t) bool {
	return stat.Mode&unix.S_IFMT == unix.S_IFCHR && stat.Rdev == unix.Mkdev(1, 3)
}

// releasePipes lets the neighbours in a pipeline see it when the command closes its input or output.
func (s *session) releasePipes() {
	for _, fd := range []int{unix.Stdin, unix.Stdout} {
		if s.streams[fd] == fd {
			_ = unix.Dup3(unix.Stderr, fd, 0)
		}
	}
}

// forwardSignals need not be in time: until then a signal ends this process, and the command is hung up on.
func forwardSignals(p *control.Process) {
	caught := make(chan os.Signal, 8)
	forwarded := []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2}
	signal.Notify(caught, slices.DeleteFunc(forwarded, signal.Ignored)...)
	for sig := range caught {
		if number, ok := sig.(unix.Signal); ok {
			p.Signal(number)
		}
	}
}

// finish returns an error if some of the input or output was lost.
func (s *session) finish(warn func(...string)) (lost error) {
	inUse := false
	for _, o := range s.outputs {
		open, err := o.finish()
		inUse = inUse || open
		lost = cmp.Or(lost, err)
	}
	if s.pty != nil {
		s.pty.restore()
	}
	if inUse {
		warn("the command has left a process running that still has its output; what that writes from now on is lost, " +
			"so redirect it to a file in the jail")
	}
	if s.input != nil {
		lost = cmp.Or(lost, s.input.finish())
	}
	return lost
}
