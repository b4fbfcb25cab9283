package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"

	"cordon/internal/proxy/endpoint"
	"cordon/internal/proxy/mitm"
	"cordon/internal/proxy/policy"
	"cordon/internal/state/runlog"
)

// serveOutbound serves a connection from the jail.
func (p *Proxy) serveOutbound(c *client) { p.serveAt(c, addrPort(c.conn.LocalAddr())) }

// serveAt takes the address that the jail has connected to.
func (p *Proxy) serveAt(c *client, at netip.AddrPort) {
	to := p.hostAt(at)
	isResolver := at == policy.Resolver() || p.brokered != nil && to.Port == endpoint.DNS
	// A grant of the host's own port 53 takes the resolver's place.
	if isResolver && !p.rules.Load().Decide(to).Allowed() {
		c.sent()
		p.serveNamesTCP(c.conn)
		return
	}
	if !p.awaitUser(c, to) {
		reset(c.conn)
		return
	}
	p.connect(c, to)
}

func (p *Proxy) connect(c *client, to endpoint.Endpoint) {
	// The server may speak first, so the client's preamble is not waited for before
	// dialling. The exception is an intercepted host, which is a web server.
	readOnce := sync.OnceValues(func() (preamble, error) { return p.checkPreamble(c.conn, to) })
	scrutiny, refusal := p.scrutinise(c.ctx, to)
	if refusal != nil {
		p.denials.add(refusal)
		reset(c.conn)
		return
	}
	if scrutiny != spliced {
		pre, err := readOnce()
		if err != nil {
			reset(c.conn)
			return
		}
		if scrutiny.reads(pre) {
			p.intercept(c, pre, to)
			return
		}
	}
	server, err := p.dial(c.ctx, to)
	if refusal, ok := errors.AsType[*proxyRefusal](err); ok && to.Port == endpoint.HTTP {
		if pre, err := readOnce(); err == nil {
			p.reached(to)
			p.dialer.forward(c.ctx, refusal.proxy, pre.rewind(c.conn), p.routeFor(c, to))
		}
		return
	} else if err != nil {
		reset(c.conn)
		return
	}
	defer closeWith(c.ctx, server)()
	near, far := &side{Conn: c.conn}, &side{Conn: server}
	var back sync.WaitGroup
	defer back.Wait()
	back.Go(func() { p.pump(near, far) })
	pre, err := readOnce()
	if err != nil {
		reset(c.conn)
		reset(server)
		return
	}
	p.send(to.String(), server, c.sent, func() {
		if _, err := server.Write(pre.data); err == nil {
			p.pump(far, near)
		}
	})
	p.clients.halfClosed(c)
}

func (p *Proxy) intercept(c *client, pre preamble, to endpoint.Endpoint) {
	if !p.takeSlot(p.intercepted) {
		p.report(to.String(), fmt.Sprintf("the jail has %d connections open to secrets' hosts, which is the limit", cap(p.intercepted)))
		return
	}
	defer p.intercepted.free()
	route := p.routeFor(c, to)
	if p.interceptor.Claims(to) || !p.interceptor.Covers(to) {
		route.Turned = p.report
	}
	if pre.isTLS {
		p.interceptor.Serve(c.ctx, pre.rewind(c.conn), route)
		return
	}
	if proxy := p.refusingUpstream(c.ctx, to); proxy != nil {
		via := p.dialer.newForwarder(proxy)
		defer via.transport.CloseIdleConnections()
		route.Via = via
	}
	p.interceptor.ServePlain(c.ctx, pre.rewind(c.conn), route)
}

// refusingUpstream returns the host's proxy, if it takes plain HTTP only request by request.
func (p *Proxy) refusingUpstream(ctx context.Context, to endpoint.Endpoint) *policy.Upstream {
	if to.Port != endpoint.HTTP || p.dialer.upstreams.Choose(to) == nil {
		return nil
	}
	conn, err := p.dialer.dial(ctx, p.rules.Load(), to)
	if refusal, ok := errors.AsType[*proxyRefusal](err); ok {
		p.reached(to)
		return refusal.proxy
	} else if err == nil {
		conn.Close()
	}
	return nil
}

func (p *Proxy) routeFor(c *client, to endpoint.Endpoint) mitm.Route {
	return mitm.Route{
		To:      to,
		Dial:    func(ctx context.Context) (net.Conn, error) { return p.dial(ctx, to) },
		Rules:   p.rules.Load,
		DialGit: func(ctx context.Context) (net.Conn, error) { return p.dialBy(ctx, p.rules.Load().ForGitRequests(), to) },
		Report:  p.report,
		Used:    func(name string) { p.denials.record(runlog.Secret, name) },
		Reset:   func() { reset(c.conn) },
		HalfClosed: func() {
			c.sent()
			p.clients.halfClosed(c)
		},
	}
}

// send passes on what the jail writes. If the run ends first, the peer and the user
// learn that the stream is not whole.
func (p *Proxy) send(subject string, peer net.Conn, sent, pass func()) {
	defer sent()
	if tcp, ok := underlying(peer).(*net.TCPConn); ok {
		// Until then, any close is a reset: also that of a supervisor that is killed.
		_ = tcp.SetLinger(0)
		defer func() { _ = tcp.SetLinger(-1) }()
	}
	pass()
	if p.run.Err() != nil {
		p.denials.add(&denial{subject: subject, why: "it was too slow to take the command's last bytes, which are lost", failure: true})
	}
}

// dial records a denial before the client can notice it.
func (p *Proxy) dial(ctx context.Context, to endpoint.Endpoint) (net.Conn, error) {
	return p.dialBy(ctx, p.rules.Load(), to)
}

func (p *Proxy) dialBy(ctx context.Context, rules *policy.Rules, to endpoint.Endpoint) (net.Conn, error) {
	conn, err := p.dialer.dial(ctx, rules, to)
	switch _, denied := errors.AsType[*denial](err); {
	case err == nil:
		p.reached(to)
	case denied || ctx.Err() == nil:
		p.denials.add(unreachable(to, err))
	}
	return conn, err
}

func (p *Proxy) reached(to endpoint.Endpoint) {
	subject := to.String()
	p.denials.record(runlog.Reached, subject)
	p.denials.retract(func(d *denial) bool { return d.failure && d.subject == subject })
}

func (p *Proxy) report(subject, why string) { p.denials.add(&denial{subject: subject, why: why}) }

// checkPreamble refuses a hello that names another host, which a shared front end
// would obey. For an address, any name that is allowed will do.
func (p *Proxy) checkPreamble(client net.Conn, to endpoint.Endpoint) (preamble, error) {
	if to.Host.IsLoopback() && !p.interceptor.Covers(to) {
		return preamble{}, nil
	}
	pre, err := readPreamble(client)
	if errors.Is(err, errBadHello) && p.run.Err() == nil {
		p.report(to.String(), err.Error())
	}
	if err != nil || pre.serverName == "" {
		return pre, err
	}
	host, valid := endpoint.ParseHost(pre.serverName)
	named := endpoint.Endpoint{Host: host, Port: to.Port}
	d := &denial{subject: to.String(), why: fmt.Sprintf("its TLS hello names another host, %q", pre.serverName)}
	if valid && (host == to.Host || host.IsLoopback() && to.Host.IsLoopback()) {
		return pre, nil
	} else if tables := p.rules.Load().HTTP.TablesFor(named); valid && len(tables) > 0 {
		d = goesRound(to, tables[0], "its TLS hello names "+host.String())
	} else if valid && p.interceptor.Claims(named) {
		d = goesRoundStage(to, "its TLS hello names "+host.String())
	} else if valid && to.Host.Name == "" {
		v := p.rules.Load().Decide(named)
		if v.Allowed() {
			return pre, nil
		}
		d.hint = deniedBy(v.Rule, named).hint
	}
	p.denials.add(d)
	return pre, d
}
