package proxy

import (
	"maps"
	"slices"

	"cordon/internal/proxy/endpoint"
	"cordon/internal/proxy/policy"
	"cordon/internal/state/runlog"
)

// refusals are the ports of the jail's loopback on which a connection was refused.
//
// The jail must not learn which of them have a server on the host. So its lines depend only on
// what happens inside it, and the user is told apart from it.
type refusals struct {
	byPort map[endpoint.Port]*refusal
	// listed and listedEphemeral count the jail's lines, and told the user's.
	listed, listedEphemeral, told int
	// waiting is true if one of them is due.
	waiting bool
}

type refusal struct {
	// listed is true if the jail has a line about it, and told if the user has.
	listed, told bool
	// isJails is true once the jail has had a server there, which is then what its programs were after.
	isJails bool
	// due counts the looks until the host is checked. A program that waits for its own server gets that long.
	due int
}

func hostPortDenial(port endpoint.Port) *denial {
	to := endpoint.Endpoint{Host: endpoint.Host{Name: endpoint.Localhost}, Port: port}
	return &denial{subject: to.String(), why: "the jail has its own localhost, and the host's server is not granted", hint: to.Rule()}
}

func (p *Proxy) refusedOnLocalhost(port endpoint.Port) {
	if p.leadsAcross(port) {
		return
	}
	l := &p.localhost
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.refusals.byPort[port]
	if r == nil {
		if l.refusals.byPort == nil {
			l.refusals.byPort = map[endpoint.Port]*refusal{}
		}
		r = new(refusal)
		l.refusals.byPort[port] = r
		l.tables.open(p.channel.procDir())
		p.listRefusal(port, r)
	}
	if r.due == 0 && !r.isJails && !r.told {
		r.due = 2
		l.refusals.waiting = true
	}
}

// leadsAcross reports whether a port is published, or granted.
func (p *Proxy) leadsAcross(port endpoint.Port) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	to := endpoint.Endpoint{Host: endpoint.Host{Name: endpoint.Localhost}, Port: port}
	return p.published[port] != nil || p.rules.Load().Decide(to).Allowed()
}

// listRefusal counts ephemeral ports apart, so that a test suite does not use up the lines for those that matter.
func (p *Proxy) listRefusal(port endpoint.Port, r *refusal) {
	l := &p.localhost
	count, most := &l.refusals.listed, 50
	if isEphemeral(port) {
		count, most = &l.refusals.listedEphemeral, 10
	}
	if *count > most {
		return
	}
	// A client of localhost may try the family that the server has not taken.
	if (p.brokered != nil || p.socketsInJail() > 0) && p.servedPorts()(port) {
		r.isJails = true
		return
	}
	*count++
	if *count > most {
		p.Note("connections to more ports of localhost were refused than are listed here")
		return
	}
	r.listed = true
	d := hostPortDenial(port)
	p.Note("denied " + d.subject + ": the jail has its own localhost, and no server on that port; " +
		"if you mean one on the host, the user can run, outside the jail: " + policy.HintFor(d.hint).Command)
}

// reviewRefusals takes back those that the jail's own servers explain, and tells the user of those that the host's do.
func (p *Proxy) reviewRefusals(served func(endpoint.Port) bool) {
	const maxTold = 10
	l := &p.localhost
	var due []endpoint.Port
	l.refusals.waiting = false
	for port, r := range l.refusals.byPort {
		switch {
		case r.isJails:
		case served(port) && !p.leadsAcross(port):
			p.retractRefusal(port, r)
		case r.due > 1:
			r.due--
			l.refusals.waiting = true
		case r.due == 1:
			r.due = 0
			due = append(due, port)
		}
	}
	for _, port := range p.onHost(due) {
		if l.refusals.told == maxTold {
			return
		}
		d := hostPortDenial(port)
		p.denials.record(runlog.Denied, d.subject, d.why)
		l.refusals.told++
		l.refusals.byPort[port].told = true
		p.denials.advise(d)
		line := d.Error()
		if d.hint != (endpoint.Rule{}) {
			line += "; to allow it: cordon allow --run " + l.voice.RunID + " " + policy.HintFor(d.hint).Flag
		}
		l.voice.SayNow(line)
	}
}

// RefusedHostPorts counts the host's servers that the jail has tried, and still cannot reach. DenialCount leaves them out.
func (p *Proxy) RefusedHostPorts() (count int) {
	l := &p.localhost
	l.mu.Lock()
	defer l.mu.Unlock()
	for port, r := range l.refusals.byPort {
		if r.told && !r.isJails && !l.stopped && !p.leadsAcross(port) {
			count++
		}
	}
	return count
}

func (p *Proxy) retractRefusal(port endpoint.Port, r *refusal) {
	r.isJails = true
	line := "localhost:" + port.String() + " has a server in the jail now, so it needs no grant"
	if r.listed {
		p.Note(line)
	}
	if r.told {
		p.localhost.voice.SayNow(line)
	}
}

// onHost returns, in order, those of the ports on which the host has a server that the jail cannot reach.
func (p *Proxy) onHost(ports []endpoint.Port) []endpoint.Port {
	if len(ports) == 0 {
		return nil
	}
	held, _ := heldSockets(ownProcDir)
	listening := held.listening()
	slices.Sort(ports)
	return slices.DeleteFunc(ports, func(port endpoint.Port) bool { return !listening[port] || p.leadsAcross(port) })
}

// explainRefusedPorts adds them to the denials only at the end, when the jail can no longer read those.
func (p *Proxy) explainRefusedPorts() {
	l := &p.localhost
	isJails := func(port endpoint.Port) bool { return l.refusals.byPort[port].isJails }
	ports := p.onHost(slices.DeleteFunc(slices.Collect(maps.Keys(l.refusals.byPort)), isJails))
	if len(ports) == 0 {
		return
	}
	served := p.servedPorts()
	for _, port := range ports {
		if !served(port) {
			p.denials.add(hostPortDenial(port))
		}
	}
}
