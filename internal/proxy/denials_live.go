package proxy

import (
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"cordon/internal/proxy/endpoint"
	"cordon/internal/proxy/policy"
)

const (
	// maxSaid bounds the hosts whose denial is said as it happens.
	maxSaid = 10
	// freshTime is how long a line that was said is taken to be on the screen still.
	freshTime = 30 * time.Second

	// The running jail keeps its policy, so the other fixes follow these.
	initForUser = "; it is a package registry, and cordon init allows the project's registries from the next run on"
	initForJail = "; it is a package registry, so for later runs the user can run: cordon init"
)

// host is what the denial is about. Each port of the loopback counts as a host of its own.
func (d *denial) host() string {
	if host, _, err := net.SplitHostPort(d.subject); err == nil && !d.hint.Host.IsLoopback() {
		return host
	}
	return d.subject
}

// forUser is the denial with its fix.
func (d *denial) forUser() string {
	line := d.Error()
	if d.registry {
		line += initForUser
	}
	if d.hint != (endpoint.Rule{}) {
		line += "; to allow it: " + policy.HintFor(d.hint).Flag + portHint(d)
	}
	return line
}

// forJail is its line in $CORDON_DENIALS.
func (d *denial) forJail() string {
	line := d.Error()
	if d.registry {
		line += initForJail
	}
	if d.hint != (endpoint.Rule{}) {
		line += "; to allow it, the user can run, outside the jail: " + policy.HintFor(d.hint).Command + portHint(d)
	}
	return line
}

// sayFirst says the first denial of each host, if the screen is free. The caller holds mu.
func (ds *denials) sayFirst(d *denial) {
	if d.failure || ds.say == nil || ds.closing || len(ds.said) == maxSaid || slices.Contains(ds.said, d.host()) {
		return
	}
	line := "warning: " + d.forUser()
	if d.hint != (endpoint.Rule{}) {
		line += "; or now, in another terminal: " + policy.HintFor(d.hint).Command
	}
	if len(ds.said) == maxSaid-1 {
		line += "; only cordon watch shows further hosts as they are denied"
	}
	if ds.say(line) {
		ds.said = append(ds.said, d.host())
		d.saidAt = time.Now()
	}
}

// stopSaying leaves to the summary what is found once the jail has ended.
func (ds *denials) stopSaying() {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	ds.closing = true
}

// FoundRegistries adds the fix for registries to the denials of those hosts so far.
func (p *Proxy) FoundRegistries(hosts []endpoint.Host) {
	ds := &p.denials
	ds.mu.Lock()
	defer ds.mu.Unlock()
	for _, d := range ds.list {
		if d.registry || !ds.standing[d.Error()] || !slices.Contains(hosts, d.hint.Host) {
			continue
		}
		d.registry = true
		ds.write(d.forJail())
		if !d.saidAt.IsZero() && !ds.say("warning: "+d.subject+strings.TrimPrefix(initForUser, "; it")) {
			d.saidAt = time.Time{}
		}
	}
}

// Denial is one that stands, or a question that is open.
type Denial struct {
	// Text says what was denied, and why. It is empty for a question.
	Text string
	// Rule would allow it, if any would.
	Rule endpoint.Rule
	// Offered is true if the user has not refused it, and the rule names no other host than the jail did.
	Offered  bool
	Registry bool
	// Deadline is zero unless connections wait.
	Deadline time.Time
}

// Denials lists the open questions, and then the denials that stand, the oldest first.
func (p *Proxy) Denials() (list []Denial) {
	for _, q := range p.questions.list() {
		list = append(list, Denial{Rule: q.Rule, Offered: true, Deadline: q.Deadline})
	}
	ports := p.toldHostPorts()
	ds := &p.denials
	ds.mu.Lock()
	defer ds.mu.Unlock()
	standing := slices.DeleteFunc(slices.Clone(ds.list), func(d *denial) bool { return d.failure || !ds.standing[d.Error()] })
	for _, d := range slices.Concat(standing, ports) {
		list = append(list, Denial{Text: d.Error(), Rule: d.hint, Offered: d.isOffered() && !ds.isRefused(d), Registry: d.registry})
	}
	return list
}

// toldHostPorts are kept apart from the other denials while the jail runs, since it must not learn which they are.
func (p *Proxy) toldHostPorts() (list []*denial) {
	l := &p.localhost
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, port := range slices.Sorted(maps.Keys(l.refusals.byPort)) {
		if r := l.refusals.byPort[port]; r.told && !r.isJails && !l.stopped && !p.leadsAcross(port) {
			list = append(list, hostPortDenial(port))
		}
	}
	return list
}

// isOffered is false where one key would open this machine or its link to a name that only leads there.
func (d *denial) isOffered() bool {
	asked, err := endpoint.ParseRule(d.subject)
	h := d.hint.Host
	return err == nil && asked.Host == h && (h.Name != "" || h.IsLoopback() || policy.ScopeOf(h.Addr, nil) < policy.ScopeLocal)
}

func (ds *denials) isRefused(d *denial) bool {
	return slices.ContainsFunc(ds.refused, func(r endpoint.Rule) bool {
		return r == d.hint || r.Host == d.hint.Host && !r.Host.IsLoopback()
	})
}

// Refuse is the user's no. The host is not asked about again in this run, though Allow can still add it.
func (p *Proxy) Refuse(rule endpoint.Rule) {
	ds := &p.denials
	ds.mu.Lock()
	ds.refused = append(ds.refused, rule)
	// A line about a port of localhost would tell the jail that the host has a server there.
	if !rule.Host.IsLoopback() {
		ds.write("the user has refused " + rule.String())
	}
	ds.mu.Unlock()
	p.questions.refuse(rule.Host)
}

// hasHost reports whether a denial of that name stands.
func (ds *denials) hasHost(name endpoint.Name) bool {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	return slices.ContainsFunc(ds.list, func(d *denial) bool { return d.hint.Host.Name == name && ds.standing[d.Error()] })
}
