package proxy

import (
	"net/netip"
	"time"

	"cordon/internal/proxy/endpoint"
)

// Expect is told of a connection just before the jail makes it. If the user may be asked about that, it listens
// there, so that the connection can wait. The call may be for UDP, so only accepting raises a question.
//
// It returns false if the connection must be refused, because it would reach a server in the jail instead.
func (p *Proxy) Expect(at netip.AddrPort) (goOn bool) {
	to := p.hostAt(at)
	if isOwn(at) || !p.rules.Load().Asks(to) {
		return true
	}
	_, settled := p.questions.outcome(to.Host)
	p.mu.Lock()
	defer p.mu.Unlock()
	old := p.expected[at]
	switch {
	case settled && old != nil:
		p.stopExpecting(at, to)
		return true
	case settled, old == nil && len(p.expected) >= min(maxExpected, p.maxListeners/2):
		return true
	case old != nil:
		old.Stop()
	}
	if err := p.listen(at); err != nil {
		delete(p.expected, at)
		p.denials.add(unreachable(to, err))
		return false
	}
	if p.expected == nil {
		p.expected = map[netip.AddrPort]*time.Timer{}
	}
	var timer *time.Timer
	timer = time.AfterFunc(expectTime, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.expected[at] == timer {
			p.stopExpecting(at, to)
		}
	})
	p.expected[at] = timer
	return true
}

// stopExpecting frees the port for the jail's own servers, unless it has been allowed. The caller holds mu.
func (p *Proxy) stopExpecting(at netip.AddrPort, to endpoint.Endpoint) {
	delete(p.expected, at)
	if listener := p.listeners[at]; listener != nil && !p.closed && !p.rules.Load().Decide(to).Allowed() {
		listener.Close()
		delete(p.listeners, at)
	}
}
