package proxy

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"cordon/internal/proxy/endpoint"
	"cordon/internal/proxy/policy"
)

// dialer makes the jail's connections on the host. It connects to the very addresses
// that it has checked, so a name cannot change its meaning in between.
type dialer struct {
	// run is done when the proxy is.
	run       context.Context
	answers   answers
	connect   func(context.Context, netip.AddrPort) (net.Conn, error)
	upstreams policy.Upstreams
	rootCAs   func() *x509.CertPool
	spare     slots
}

func newDialer(run context.Context, upstreams policy.Upstreams, rootCAs func() *x509.CertPool) *dialer {
	return &dialer{
		run: run, connect: connect, upstreams: upstreams, rootCAs: rootCAs, spare: make(slots, maxSpareDials),
		answers: answers{lookUp: lookUp, asking: make(slots, maxLookUps)},
	}
}

// keepAliveDialer sends keep-alives: a client's own stop at the proxy, and a NAT forgets a quiet
// stream. The count outlasts any gap in the host's network that the peer would.
func keepAliveDialer() *net.Dialer {
	return &net.Dialer{KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: time.Minute, Interval: time.Minute, Count: 120}}
}

func connect(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	d := keepAliveDialer()
	if to.Addr().IsLoopback() {
		d = &net.Dialer{KeepAlive: -1}
	}
	// Not DialTCP, which binds first: the search for a free port is then slow.
	return d.DialContext(ctx, "tcp", to.String())
}

// dial returns a *denial if the rules forbid the endpoint, or where it leads.
func (d *dialer) dial(ctx context.Context, rules *policy.Rules, to endpoint.Endpoint) (net.Conn, error) {
	v := rules.Decide(to)
	if !v.Allowed() {
		return nil, deniedBy(v.Rule, to)
	}
	if v.Grant == policy.ForGit {
		return nil, &denial{subject: to.String(), why: "only git's requests for this repository's remotes may go there", hint: to.Rule()}
	}
	if err := d.upstreams.Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	proxy := d.upstreams.Choose(to)
	a := answer{addresses: policy.Loopbacks(), listed: true}
	if to.Host.Name != endpoint.Localhost {
		a = d.answers.get(ctx, d.run, question{host: to.Host, search: v.Grant == policy.Exactly, brief: proxy != nil})
	}
	if a.err != nil || a.unknown != nil && proxy == nil {
		return nil, cmp.Or(a.err, a.unknown)
	}
	addresses, refusal := checkAddresses(rules, to, v.Grant, a)
	switch {
	// A proxy picks the address by itself, so all must pass.
	case refusal != nil && (proxy != nil || len(addresses) == 0):
		return nil, refusal
	case proxy != nil:
		return d.tunnel(ctx, proxy, to)
	case len(addresses) == 0:
		return nil, errors.New("it has no address")
	}
	return d.race(ctx, addresses)
}

// checkAddresses returns the addresses that the grant lets the endpoint lead to, and why the first
// of the others is refused.
func checkAddresses(rules *policy.Rules, to endpoint.Endpoint, grant policy.Grant, a answer) (passed []netip.AddrPort, refusal *denial) {
	for _, addr := range a.addresses {
		at := endpoint.Endpoint{Host: endpoint.At(addr), Port: to.Port}
		byAddress, s := rules.Decide(at), policy.ScopeOf(addr, a.own)
		embedded := endpoint.Endpoint{Host: endpoint.At(policy.EmbeddedIPv4(at.Host.Addr)), Port: to.Port}
		rule := cmp.Or(rules.DenyRule(at), rules.DenyRule(embedded), rules.CeilingAddressRule(at))
		d := &denial{subject: to.String()}
		switch {
		case rule != nil:
			d.why = fmt.Sprintf("it leads to %s, and %s", at.Host, rule.Explain())
		case s == policy.ScopeNowhere:
			d.why = fmt.Sprintf("it leads to %s, which is no host's address", at.Host)
		case s == policy.ScopePublic, byAddress.Grant == policy.Exactly, a.listed && grant >= policy.ByWildcard,
			s == policy.ScopePrivate && grant == policy.Exactly:
			passed = append(passed, netip.AddrPortFrom(addr.Unmap(), uint16(to.Port)))
			continue
		case s == policy.ScopePrivate:
			d.why = fmt.Sprintf("it leads to the private address %s, which takes an exact rule", at.Host)
			d.hint = to.Rule()
		default:
			d.why = fmt.Sprintf("it leads to %s, on this machine or its link, which takes a rule for that address", at.Host)
			d.hint = at.Rule()
		}
		refusal = cmp.Or(refusal, d)
	}
	return passed, refusal
}

// race tries the next address when one fails or is slow, as clients do for themselves
// (RFC 8305). In the jail they see only the synthetic address.
func (d *dialer) race(ctx context.Context, addresses []netip.AddrPort) (net.Conn, error) {
	const headStart = 250 * time.Millisecond
	if len(addresses) == 1 {
		return d.connect(ctx, addresses[0])
	}
	if i := slices.IndexFunc(addresses, func(a netip.AddrPort) bool { return a.Addr().Is4() != addresses[0].Addr().Is4() }); i > 1 {
		addresses[1], addresses[i] = addresses[i], addresses[1]
	}
	type attempt struct {
		conn net.Conn
		err  error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	attempts := make(chan attempt)
	var running int
	var firstErr error
	for len(addresses) > 0 || running > 0 {
		if spare := running > 0; len(addresses) > 0 && (!spare || d.spare.take()) {
			to := addresses[0]
			addresses = addresses[1:]
			running++
			go func() {
				conn, err := d.connect(ctx, to)
				if spare {
					d.spare.free()
				}
				select {
				case attempts <- attempt{conn, err}:
				case <-ctx.Done():
					if err == nil {
						conn.Close()
					}
				}
			}()
		}
		select {
		case a := <-attempts:
			if a.err == nil {
				return a.conn, nil
			}
			running--
			firstErr = cmp.Or(firstErr, a.err)
		case <-time.After(headStart):
		case <-ctx.Done():
			return nil, cmp.Or(firstErr, ctx.Err())
		}
	}
	return nil, firstErr
}
