package supervisor

import (
	"errors"
	"io"
	"os"
	"sync"

	"cordon/internal/fault"
	"cordon/internal/proxy"
	"cordon/internal/spec"
	"cordon/internal/state/runlog"
)

// prepareProxy does all that can fail on the host, before the command starts.
func (s *supervisor) prepareProxy(c *Cmd, plan *Plan) error {
	n := &plan.network
	if !n.proxied() {
		return nil
	}
	interceptor, err := plan.openSecrets(c)
	if err != nil {
		return err
	}
	s.sockets.Send = func(o spec.SocketRequest) error { return s.send(spec.Request{Kind: spec.MakeSocket, Socket: o}) }
	s.proxy, err = proxy.New(proxy.Config{
		Rules: n.rules, Upstreams: n.proxies, RootCAs: n.trust.pool, Interceptor: interceptor, Channel: s.sockets,
		Record: func(kind runlog.Kind, subject string, detail ...string) { s.record.Note(kind, subject, detail...) },
	})
	return err
}

func (s *supervisor) startProxy(plan *Plan) {
	if s.proxy == nil {
		return
	}
	// Without a store the guard has warned, and "cordon allow" finds no jail.
	_ = s.proxy.TakeRequests(plan.store.ControlDir(plan.workspace.Root))
	s.proxy.Start(func(err error) {
		// If init is gone, it has said why.
		if !errors.Is(err, io.EOF) {
			s.abort(fault.New("check the limit on open files", "%s: %w", spec.StepNetwork, err))
		}
	})
}

// endProxy lets the guard's sweep overlap the relay's last work. The result waits for that.
func (s *supervisor) endProxy() func() []string {
	if s.proxy == nil {
		return func() []string { return nil }
	}
	if !s.mayHaveRun {
		// The guard removes a store that this run has made, if it is empty.
		s.proxy.Close()
		if s.resources != nil {
			_ = os.Remove(s.resources.plan.store.ControlDir(s.resources.plan.workspace.Root))
		}
		return func() []string { return nil }
	}
	summary := make(chan []string, 1)
	go func() { summary <- s.proxy.Close() }()
	return sync.OnceValue(func() []string { return <-summary })
}
