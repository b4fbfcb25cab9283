package proxy

import (
	"errors"
	"fmt"
	"net"
	"slices"

	"cordon/internal/control"
	"cordon/internal/proxy/endpoint"
	"cordon/internal/proxy/policy"
)

// TakeRequests lets "cordon allow" reach the proxy through dir. It must come before Start.
func (r *Proxy) TakeRequests(dir string) (err error) {
	r.control, err = control.Listen(dir)
	return err
}

type byUser struct{}

func (byUser) String() string { return "cordon allow" }

// Allow adds a rule while the jail runs.
func (r *Proxy) Allow(rule endpoint.Rule) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.rules.Load()
	if i := slices.IndexFunc(old.Deny, func(d policy.Rule) bool { return d.DeniesAll(rule) }); i >= 0 {
		return fmt.Errorf("%s, which beats any grant", old.Deny[i].Explain())
	}
	if r.names.byAddr[rule.Host.Addr] != nil {
		return errors.New("that address stands for a name in the jail; allow the name")
	}
	if rule.Host.IsLoopback() && slices.ContainsFunc(rule.Ports(), func(port endpoint.Port) bool { return r.published[port] != nil }) {
		return errors.New("that port is published, so it leads back into the jail")
	}
	next := *old
	next.Allow = append(slices.Clip(old.Allow), policy.Rule{Rule: rule, Key: "network.allow", Origin: byUser{}})
	if err := r.route(&next); err != nil {
		return err
	}
	for _, addr := range next.FixedAddresses(rule) {
		if err := r.listen(addr); err != nil && (addr.Addr().Is4() || rule.Host.Addr.Is6()) {
			return err
		}
	}
	r.rules.Store(&next)
	// A client may remember an address, and not look it up again for the new port.
	for name, s := range r.names.byName {
		for f, asked := range s.asked {
			if asked && rule.Names(endpoint.Host{Name: name}) {
				_ = r.listenFor(r.names.touch(s), policy.Family(f))
			}
		}
	}
	r.denials.settle(func(d *denial) bool {
		return rule.Names(d.hint.Host) && (d.hint.Port == 0 || rule.Allows(endpoint.Endpoint{Host: d.hint.Host, Port: d.hint.Port}))
	})
	r.denials.allowed(rule.String())
	return nil
}

// route makes up for a start without an allow list, which is spared the routes.
func (r *Proxy) route(next *policy.Rules) error {
	if r.routed[policy.IPv4] || !next.NeedsRoutes() {
		return nil
	}
	for _, o := range policy.RouteRequests() {
		if err := r.request(o); err != nil && !o.Optional {
			return fmt.Errorf("%s: %w", o, err)
		}
	}
	return nil
}

// Publish publishes a port while the jail runs.
func (r *Proxy) Publish(port endpoint.Port) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.closed:
		return net.ErrClosed
	case r.published[port] != nil:
		return nil
	case r.rules.Load().Forwards(port):
		return errors.New("that port leads from the jail to the host already")
	}
	if err := r.publish(port); err != nil {
		return err
	}
	r.acceptPublished(r.published[port])
	r.denials.allowed("the host to connect to port " + port.String())
	return nil
}
