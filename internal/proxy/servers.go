package proxy

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"cordon/internal/proxy/endpoint"
	"cordon/internal/proxy/policy"
)

// servers are the jail's own. The user is told how to reach those that look as if they are meant for a person.
type servers struct {
	// since has when each that listens now was first seen.
	since     map[endpoint.Port]time.Time
	announced map[endpoint.Port]bool
	// ephemeral counts the listeners on such ports so far. Many of them mean a test suite.
	ephemeral int
	// waiting is true if one is not yet old enough.
	waiting bool
	// untold were announced while the screen was not free, and were not published.
	untold []endpoint.Port
	// lines are the user's, for "cordon watch".
	lines []string
}

// Listening returns the first ports, in order, on which the jail has a server that could be published.
func (p *Proxy) Listening() []endpoint.Port {
	const most = 32
	if p.brokered != nil {
		ports := p.brokered.listening()
		return ports[:min(len(ports), most)]
	}
	var tables jailTables
	defer tables.close()
	if p.socketsInJail() <= 0 {
		return nil
	}
	ports := p.serversIn(tables.read(p.channel.procDir()))
	return ports[:min(len(ports), most)]
}

func (p *Proxy) serversIn(table jailTable) []endpoint.Port {
	p.mu.Lock()
	defer p.mu.Unlock()
	ports := map[endpoint.Port]bool{}
	for _, s := range table {
		reachable := s.local.Addr().IsUnspecified() || slices.Contains(policy.Loopbacks(), s.local.Addr())
		if s.state == stateListen && reachable && p.listeners[s.local] == nil {
			ports[endpoint.Port(s.local.Port())] = true
		}
	}
	return slices.Sorted(maps.Keys(ports))
}

func (p *Proxy) reviewServers(listening []endpoint.Port, now time.Time) {
	const (
		maxAnnounced = 10
		// More than these at once are no dev servers.
		crowd                       = 20
		fewEphemeral, ephemeralsAge = 2, 2 * time.Second
	)
	s := &p.localhost.servers
	before := s.since
	s.since = map[endpoint.Port]time.Time{}
	s.waiting = false
	fresh := 0
	for _, port := range listening {
		since, known := before[port]
		if !known {
			since = now
		}
		if !known && isEphemeral(port) {
			s.ephemeral++
		}
		if !s.announced[port] && !isEphemeral(port) {
			fresh++
		}
		s.since[port] = since
	}
	published := p.Published()
	for _, port := range listening {
		i := slices.IndexFunc(published, func(m endpoint.Mapping) bool { return m.Jail == port })
		age := now.Sub(s.since[port])
		switch {
		case s.announced[port]:
		case i >= 0:
			p.announcePublished(published[i])
		case len(s.announced) >= maxAnnounced+len(published):
		case isEphemeral(port) && s.ephemeral > fewEphemeral, !isEphemeral(port) && fresh > crowd:
		case age == 0, isEphemeral(port) && age < ephemeralsAge:
			s.waiting = true
		default:
			p.announceUnpublished(port)
		}
	}
}

func (s *servers) announce(port endpoint.Port) (what string) {
	if s.announced == nil {
		s.announced = map[endpoint.Port]bool{}
	}
	s.announced[port] = true
	return fmt.Sprintf("a server listens on port %d in the jail", port)
}

func (p *Proxy) announcePublished(m endpoint.Mapping) {
	l := &p.localhost
	p.mu.Lock()
	isLogin := p.leases[m.Jail] != nil
	p.mu.Unlock()
	line := l.servers.announce(m.Jail) + "; on the host it is at " + hostAddress(m)
	if !isLogin {
		p.Note(line)
		l.servers.lines = append(l.servers.lines, line)
		l.voice.SayNow(line)
	}
}

// announceUnpublished tells the jail first, and in words that do not depend on which of the host's ports are in use.
func (p *Proxy) announceUnpublished(port endpoint.Port) {
	l := &p.localhost
	what := l.servers.announce(port)
	command := func(host endpoint.Port) string {
		return "cordon allow --run " + l.voice.RunID + " --publish " + endpoint.Mapping{Host: host, Jail: port}.String()
	}
	p.Note(what + "; to reach it from the host, the user can run, outside the jail: " + command(p.freePort(port, nil)))
	held, _ := heldSockets(ownProcDir)
	host := p.freePort(port, held)
	line := fmt.Sprintf("%s; to reach it at %s, run: %s", what, hostAddress(endpoint.Mapping{Host: host, Jail: port}), command(host))
	l.servers.lines = append(l.servers.lines, line)
	if !l.voice.SayNow(line) {
		l.servers.untold = append(l.servers.untold, port)
	}
}

// hostAddress is a URL, unless the port is known for something else.
func hostAddress(m endpoint.Mapping) string {
	const ssh, mysql, postgres, amqp, redis, memcached, mongodb = 22, 3306, 5432, 5672, 6379, 11211, 27017
	switch m.Jail {
	case ssh, endpoint.DNS, mysql, postgres, amqp, redis, memcached, mongodb:
		return "localhost:" + m.Host.String()
	case endpoint.HTTPS:
		return "https://localhost:" + m.Host.String()
	default:
		return "http://localhost:" + m.Host.String()
	}
}

// Announced returns what the user has been told of the jail's servers, while it runs.
func (p *Proxy) Announced() []string {
	l := &p.localhost
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopped {
		return nil
	}
	return slices.Clone(l.servers.lines)
}

func (s *servers) summary(published []endpoint.Mapping) (lines []string) {
	for _, port := range s.untold {
		isPublished := slices.ContainsFunc(published, func(m endpoint.Mapping) bool { return m.Jail == port })
		if !isPublished && !isEphemeral(port) {
			const format = "a server listened on port %d in the jail; to reach it from the host, run with --publish %[1]d"
			lines = append(lines, fmt.Sprintf(format, port))
		}
	}
	return lines
}
