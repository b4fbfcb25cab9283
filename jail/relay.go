package jail

import (
	"errors"
	"io"
	"os"
	"sync"

	"cordon/internal/fault"
	"cordon/internal/proxy"
	"cordon/internal/proxy/inside"
	"cordon/internal/state/runlog"
)

// prepareRelay does all that can fail on the host, before the command starts.
func (s *supervisor) prepareRelay(c *Cmd, plan *Plan) error {
	n := &plan.network
	if !n.relayed() {
		return nil
	}
	gateway, err := plan.openSecrets(c)
	if err != nil {
		return err
	}
	s.orders.Send = func(o inside.Order) error { return s.send(request{kind: fillOrder, order: o}) }
	s.relay, err = proxy.New(proxy.Config{
		Rules: n.rules, Proxies: n.proxies, Gateway: gateway, Channel: s.orders,
		Record: func(kind runlog.Kind, subject string, detail ...string) { s.record.Note(kind, subject, detail...) },
	})
	return err
}

func (s *supervisor) startRelay(plan *Plan) {
	if s.relay == nil {
		return
	}
	// Without a store the guard has warned, and "cordon allow" finds no jail.
	_ = s.relay.TakeRequests(plan.store.Relays(plan.workspace.Root))
	s.relay.Start(func(err error) {
		// If init is gone, it has said why.
		if !errors.Is(err, io.EOF) {
			s.abort(fault.New("check the limit on open files", "%s: %w", stepRelay, err))
		}
	})
}

// endRelay lets the guard's sweep overlap the relay's last work. The result waits for that.
func (s *supervisor) endRelay() func() []string {
	if s.relay == nil {
		return func() []string { return nil }
	}
	if !s.mayHaveRun {
		// The guard removes a store that this run has made, if it is empty.
		s.relay.Close()
		if s.keeper != nil {
			_ = os.Remove(s.keeper.plan.store.Relays(s.keeper.plan.workspace.Root))
		}
		return func() []string { return nil }
	}
	summary := make(chan []string, 1)
	go func() { summary <- s.relay.Close() }()
	return sync.OnceValue(func() []string { return <-summary })
}
