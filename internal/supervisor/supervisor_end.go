package supervisor

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"cordon/internal/child"
	"cordon/internal/fault"
	"cordon/internal/spec"
	"cordon/internal/wire"
)

// follow runs until the jail has ended.
func (s *supervisor) follow() {
	defer close(s.finished)
	events := make(chan spec.Event)
	go func() {
		defer close(events)
		for e := (spec.Event{}); wire.Read(s.control, &e) == nil; {
			if events <- e; e.IsExit() {
				return
			}
		}
	}()
	var signals chan os.Signal
	if s.job != nil {
		signals = s.job.Signals
	}
	for {
		select {
		case sig := <-signals:
			s.job.Handle(sig)
		case e, open := <-events:
			switch {
			case !open:
				s.finish(s.lostInit(s.end(false)))
				return
			case e.IsExit():
				if s.timedOut = e.TimedOut; e.TimedOut {
					s.limitHit("timeout", fmt.Sprintf("the command was stopped after %v", s.resources.plan.spec.timeout))
				}
				s.finish(outcome(e.Status, s.end(true)))
				return
			case e.Kind == spec.Failed:
				s.Abort(diagnose(e, s.resources.plan))
			case e.Kind == spec.Denied:
				s.denials = append(s.denials, e.Denial)
			case s.job != nil:
				s.mirror(e)
			}
		}
	}
}

// finish puts a failure of the jail's protection before the command's own status.
func (s *supervisor) finish(result error) {
	if s.result = result; s.aborted.Load() != nil {
		s.result = *s.aborted.Load()
	} else if exit, ok := errors.AsType[*ExitError](result); s.timedOut && ok {
		exit.timedOut = true
	} else if s.timedOut {
		s.result = &ExitError{timedOut: true}
	}
	s.endRecord(s.result)
}

func (s *supervisor) mirror(e spec.Event) {
	switch {
	case e.Kind == spec.Typed:
		s.job.Typed(e.Signal)
	case e.Status.Stopped():
		s.job.Stopped(e.Status.StopSignal(), e.HoldsTerminal)
	default:
		s.job.Continued()
	}
}

// end returns when init is gone. If the jail is not known to be empty, the guard must
// wait for that: the kernel kills and reaps every other process first.
func (s *supervisor) end(empty bool) child.Ended {
	if kills := s.group.Kills(); kills > 0 {
		s.limitHit("memory", fmt.Sprintf("the jail ran out of memory, and the kernel killed %d of its processes", kills))
	}
	s.stopInit()
	s.init.Feed(false)
	reaped := sync.OnceValue(func() child.Ended { return <-s.reaped })
	var closing sync.WaitGroup
	if s.job != nil {
		closing.Go(s.job.Close)
	}
	if s.resources != nil {
		if s.resources.stop(); !empty {
			_ = reaped()
		}
	}
	summary := s.endProxy()
	if s.resources != nil {
		s.resources.sweep(s.mayHaveRun, s.record)
		// The guard's notices come last, where the user looks.
		*s.resources.notices = append(summary(), *s.resources.notices...)
	}
	summary()
	ended := reaped()
	if s.resources != nil {
		s.resources.release()
	}
	if closing.Wait(); s.job != nil {
		s.job.RecoverTerminal()
	}
	if s.group.Remove(); s.resources != nil {
		s.resources.endHistory(s.record)
	}
	s.control.Close()
	s.sockets.Close()
	return ended
}

// outcome keeps an error in copying the streams, but not init's own end.
func outcome(status unix.WaitStatus, init child.Ended) error {
	if status != 0 {
		return &ExitError{status: status}
	}
	return init.Err
}

// lostInit explains a jail whose init ended first, and took the command with it.
func (s *supervisor) lostInit(init child.Ended) error {
	if init.Status.Signaled() || s.cancelled.Load() {
		return &ExitError{status: unix.WaitStatus(unix.SIGKILL)}
	}
	return fault.New("look above for a message from init", "init ended while the command ran, with status %d", init.Status.ExitStatus())
}
