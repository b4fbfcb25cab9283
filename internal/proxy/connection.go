package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"

	"cordon/internal/proxy/endpoint"
	"cordon/internal/proxy/mitm"
	"cordon/internal/state/runlog"
)

// admit serves a connection if there is room. serve calls sent once it has passed on
// all that the jail wrote.
func (p *Proxy) admit(client *net.TCPConn, serve func(client *net.TCPConn, sent func())) {
	if !p.connections.take() {
		p.denials.add(&denial{subject: "a connection", why: fmt.Sprintf("the jail has %d open, which is the limit", cap(p.connections))})
		reset(client)
		return
	}
	p.sending.Add(1)
	p.serving.Go(func() {
		sent := sync.OnceFunc(p.sending.Done)
		defer p.connections.free()
		defer sent()
		defer p.closing(client)()
		serve(client, sent)
	})
}

// closing closes a connection at the end of the run, or when the result is called.
func (p *Proxy) closing(conn io.Closer) func() {
	stop := context.AfterFunc(p.run, func() { conn.Close() })
	return func() {
		stop()
		conn.Close()
	}
}

func localAddr(conn *net.TCPConn) (addr netip.AddrPort) {
	if tcp, ok := conn.LocalAddr().(*net.TCPAddr); ok {
		addr = tcp.AddrPort()
	}
	return addr
}

// serveOutbound serves a connection from the jail.
func (p *Proxy) serveOutbound(client *net.TCPConn, sent func()) {
	p.connect(client, p.hostAt(localAddr(client)), sent)
}

func (p *Proxy) connect(client net.Conn, to endpoint.Endpoint, sent func()) {
	// The server may speak first, so the client's opening cannot be waited for. A
	// secret's host is a web server.
	open := sync.OnceValues(func() (preamble, error) { return p.checkPreamble(client, to) })
	if p.interceptor.Covers(to) && p.rules.Load().Decide(to).Allowed() {
		if pre, err := open(); err != nil {
			reset(client)
			return
		} else if pre.isTLS {
			p.interceptor.Serve(p.run, pre.rewind(client), mitm.Route{
				To: to, Dial: func(ctx context.Context) (net.Conn, error) { return p.dial(ctx, to) },
				Report: p.report, Used: func(name string) { p.denials.note(runlog.Secret, name) },
			})
			return
		}
	}
	server, err := p.dial(p.run, to)
	if refusal, ok := errors.AsType[*proxyRefusal](err); ok && to.Port == endpoint.HTTP {
		if pre, err := open(); err == nil {
			p.reached(to)
			p.dialer.forward(p.run, refusal.proxy, pre.rewind(client), to)
		}
		return
	} else if err != nil {
		reset(client)
		return
	}
	near, far := &side{Conn: client}, &side{Conn: server}
	defer p.closing(server)()
	var back sync.WaitGroup
	defer back.Wait()
	back.Go(func() { p.pumps.pump(near, far) })
	pre, err := open()
	if err != nil {
		reset(client)
		reset(server)
		return
	}
	p.send(to.String(), server, sent, func() {
		if _, err := server.Write(pre.data); err == nil {
			p.pumps.pump(far, near)
		}
	})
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
	if pass(); p.run.Err() != nil {
		p.denials.add(&denial{subject: subject, why: "it was too slow to take the command's last bytes, which are lost", failure: true})
	}
}

// dial records a denial before the client can notice it.
func (p *Proxy) dial(ctx context.Context, to endpoint.Endpoint) (net.Conn, error) {
	conn, err := p.dialer.dial(ctx, p.rules.Load(), to)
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
	p.denials.note(runlog.Reached, subject)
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
	if valid && host == to.Host {
		return pre, nil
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
