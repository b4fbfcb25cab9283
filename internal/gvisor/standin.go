package gvisor

import (
	"errors"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/spec"
	"cordon/internal/wire"
)

// news is a message from the guest's init to a stand-in. The first only says that gVisor is up.
type news struct {
	spec.Event
	// inputOffset is where the command has read a file on its standard input to.
	inputOffset int64
}

// Fields implements wire.Message.
func (n *news) Fields(c *wire.Codec) {
	n.Event.Fields(c)
	wire.Int(c, &n.inputOffset)
}

// runStandIn leaves init to explain a sandbox that never came up.
func runStandIn() error {
	init, session := os.NewFile(spec.ControlFD, "init"), os.NewFile(spec.SessionFD, "session")
	unix.CloseOnExec(spec.ControlFD)
	unix.CloseOnExec(spec.SessionFD)
	var c spec.GuestCommand
	if wire.Read(init, &c) != nil {
		return nil //nolint:nilerr // Init reports it.
	}
	c.Umask = unix.Umask(0)
	signals := catchSignals(&c)
	var answer news
	if wire.Read(session, &answer) != nil {
		return nil //nolint:nilerr // Init reports it.
	}
	s, err := sendCommand(session, &c)
	if err != nil {
		answer.Event = spec.Failure(spec.StepGVisor.Failed(err))
	} else if wire.Read(session, &answer) != nil {
		return nil //nolint:nilerr // Init reports it.
	}
	if wire.Write(init, &answer.Event) != nil || answer.Kind != spec.Started {
		s.restoreFlags()
		return nil //nolint:nilerr // Init reports it.
	}
	init.Close()

	s.start()
	go func() {
		for sig := range signals {
			_ = wire.Write(session, &spec.GuestRequest{Kind: spec.GuestSignalGroup, Signal: sig.(unix.Signal)})
		}
	}()
	return imitate(session, s)
}

// catchSignals leaves out those that only ever concern this process.
func catchSignals(c *spec.GuestCommand) <-chan os.Signal {
	const lastSignal = 64
	signals := make(chan os.Signal, lastSignal)
	for sig := unix.Signal(1); sig <= lastSignal; sig++ {
		switch {
		case sig == unix.SIGCHLD, sig == unix.SIGURG:
		case sig == unix.SIGPIPE:
			linux.DropSignals(sig)
		case signal.Ignored(sig):
			c.Ignored = append(c.Ignored, sig)
		default:
			signal.Notify(signals, sig)
		}
	}
	return signals
}

func sendCommand(session *os.File, c *spec.GuestCommand) (*streams, error) {
	s, err := prepareStreams(c)
	if err != nil {
		return s, err
	}
	defer linux.CloseAll(s.given)
	if c.PipeDir != "" {
		if err := servePipes(c.PipeDir); err != nil {
			return s, err
		}
	}
	return s, linux.WriteRights(session, wire.Encode(c), s.given)
}

// imitate does as the command does.
func imitate(session *os.File, s *streams) error {
	for {
		var n news
		if wire.Read(session, &n) != nil {
			// If init is ending the jail, this process is next, and there is nothing to tell.
			time.Sleep(time.Second)
			s.finish(-1)
			return errors.New("gVisor ended before the command did, as when it runs out of memory")
		}
		if n.Status.Stopped() {
			stopWith(n.Status.StopSignal())
			continue
		}
		s.finish(n.inputOffset)
		if n.Status.Signaled() {
			_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
			linux.Raise(n.Status.Signal())
		}
		unix.Exit(n.Status.ExitStatus())
	}
}

func stopWith(sig unix.Signal) {
	if isStop(sig) {
		linux.Raise(sig)
	}
}

func isStop(sig unix.Signal) bool {
	return sig == unix.SIGSTOP || sig == unix.SIGTSTP || sig == unix.SIGTTIN || sig == unix.SIGTTOU
}
