package supervisor

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/spec"
	"cordon/internal/state/runlog"
	"cordon/internal/wire"
)

// send fails only when init is gone, which follow notices.
func (s *supervisor) send(r spec.Request) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if !s.running {
		s.held = append(s.held, r)
		return nil
	}
	return wire.Write(s.control, &r)
}

// release sends the requests that came while init was reading other things.
func (s *supervisor) release() {
	s.writing.Lock()
	defer s.writing.Unlock()
	for _, r := range s.held {
		_ = wire.Write(s.control, &r)
	}
	s.held, s.running = nil, true
}

// Signal and TakeTerminal serve the job.

func (s *supervisor) Signal(sig unix.Signal, group bool) {
	r := spec.Request{Kind: spec.SignalCommand, Signal: sig}
	if group {
		r.Kind = spec.SignalGroup
	}
	_ = s.send(r)
}

func (s *supervisor) TakeTerminal() { _ = s.send(spec.Request{Kind: spec.TakeTerminal}) }

// Cover, Pin and Abort serve the guard.

func (s *supervisor) Protect(path string, hidden bool) {
	if s.landlockOnly {
		return
	}
	r := spec.Request{Kind: spec.ReadOnlyPath, Path: path}
	if hidden {
		r.Kind = spec.MaskPath
	} else if m := s.resources.plan.view[path]; m.replaces() {
		r.Kind, r.From = spec.ReplacePath, spec.JailPath(m.source)
	}
	s.record.Note(runlog.Guard, "covered "+path+" after a change on the host, or a new match")
	_ = s.send(r)
}

func (s *supervisor) Pin(dir string) {
	if !s.landlockOnly {
		_ = s.send(spec.Request{Kind: spec.PinPath, Path: dir})
	}
}

func (s *supervisor) Abort(reason error) {
	if hint, _ := fault.Details(reason); hint == "" {
		reason = fault.New("the jail was stopped rather than left unguarded; check that path before you run git or an editor here",
			"guard the workspace: %w", reason)
	}
	s.abort(reason)
}

func (s *supervisor) abort(reason error) {
	s.record.Note(runlog.Guard, "stopped the jail: "+reason.Error())
	s.aborted.CompareAndSwap(nil, &reason)
	s.hangUp()
}

// hangUp makes init end the jail, whether or not it has started it.
func (s *supervisor) hangUp() {
	if conn, err := s.control.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_WR) })
	}
}

// allowInterrupt lets a signal end a start that has stalled, as on a dead mount. In one
// that has not, the job keeps the signal for the command.
func (s *supervisor) allowInterrupt() (started func()) {
	done := make(chan struct{})
	timer := time.AfterFunc(time.Second, func() {
		ctx, stop := signal.NotifyContext(context.Background(), slices.DeleteFunc([]os.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP}, signal.Ignored)...)
		defer stop()
		select {
		case <-done:
		case <-ctx.Done():
			s.abort(fault.New("if it hangs again, check for a stalled mount among the grants", "interrupted while the jail was being built"))
			s.stopInit()
		}
	})
	return func() {
		timer.Stop()
		close(done)
	}
}
