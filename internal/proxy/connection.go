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
func (r *Proxy) admit(client *net.TCPConn, serve func(client *net.TCPConn, sent func())) {
	if !r.connections.take() {
		r.denials.add(&denial{subject: "a connection", why: fmt.Sprintf("the jail has %d open, which is the limit", cap(r.connections))})
		reset(client)
		return
	}
	r.sending.Add(1)
	r.serving.Go(func() {
		sent := sync.OnceFunc(r.sending.Done)
		defer r.connections.free()
		defer sent()
		defer r.closing(client)()
		serve(client, sent)
	})
}

// closing closes a connection at the end of the run, or when the result is called.
func (r *Proxy) closing(conn io.Closer) func() {
	stop := context.AfterFunc(r.run, func() { conn.Close() })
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

// relay serves a connection from the jail.
func (r *Proxy) relay(client *net.TCPConn, sent func()) {
	r.carry(client, r.hostAt(localAddr(client)), sent)
}

func (r *Proxy) carry(client net.Conn, to endpoint.Endpoint, sent func()) {
	// The server may speak first, so the client's opening cannot be waited for. A
	// secret's host is a web server.
	open := sync.OnceValues(func() (opening, error) { return r.checkedOpening(client, to) })
	if r.interceptor.Covers(to) && r.rules.Load().Decide(to).Allowed() {
		if o, err := open(); err != nil {
			reset(client)
			return
		} else if o.isTLS {
			r.interceptor.Serve(r.run, o.rewind(client), mitm.Route{
				To: to, Dial: func(ctx context.Context) (net.Conn, error) { return r.dial(ctx, to) },
				Report: r.report, Used: func(name string) { r.denials.note(runlog.Secret, name) },
			})
			return
		}
	}
	server, err := r.dial(r.run, to)
	if refusal, ok := errors.AsType[*proxyRefusal](err); ok && to.Port == endpoint.HTTP {
		if o, err := open(); err == nil {
			r.reached(to)
			r.dialer.forward(r.run, refusal.proxy, o.rewind(client), to)
		}
		return
	} else if err != nil {
		reset(client)
		return
	}
	near, far := &side{Conn: client}, &side{Conn: server}
	defer r.closing(server)()
	var back sync.WaitGroup
	defer back.Wait()
	back.Go(func() { r.pumps.pump(near, far) })
	o, err := open()
	if err != nil {
		reset(client)
		reset(server)
		return
	}
	r.send(to.String(), server, sent, func() {
		if _, err := server.Write(o.data); err == nil {
			r.pumps.pump(far, near)
		}
	})
}

// send passes on what the jail writes. If the run ends first, the peer and the user
// learn that the stream is not whole.
func (r *Proxy) send(subject string, peer net.Conn, sent, pass func()) {
	defer sent()
	if tcp, ok := beneath(peer).(*net.TCPConn); ok {
		// Until then, any close is a reset: also that of a supervisor that is killed.
		_ = tcp.SetLinger(0)
		defer func() { _ = tcp.SetLinger(-1) }()
	}
	if pass(); r.run.Err() != nil {
		r.denials.add(&denial{subject: subject, why: "it was too slow to take the command's last bytes, which are lost", failure: true})
	}
}

// dial records a denial before the client can notice it.
func (r *Proxy) dial(ctx context.Context, to endpoint.Endpoint) (net.Conn, error) {
	conn, err := r.dialer.dial(ctx, r.rules.Load(), to)
	switch _, denied := errors.AsType[*denial](err); {
	case err == nil:
		r.reached(to)
	case denied || ctx.Err() == nil:
		r.denials.add(unreachable(to, err))
	}
	return conn, err
}

func (r *Proxy) reached(to endpoint.Endpoint) {
	subject := to.String()
	r.denials.note(runlog.Reached, subject)
	r.denials.settle(func(d *denial) bool { return d.failure && d.subject == subject })
}

func (r *Proxy) report(subject, why string) { r.denials.add(&denial{subject: subject, why: why}) }

// checkedOpening refuses a hello that names another host, which a shared front end
// would obey. For an address, any name that is allowed will do.
func (r *Proxy) checkedOpening(client net.Conn, to endpoint.Endpoint) (opening, error) {
	if to.Host.IsLoopback() && !r.interceptor.Covers(to) {
		return opening{}, nil
	}
	o, err := readOpening(client)
	if errors.Is(err, errBadHello) && r.run.Err() == nil {
		r.report(to.String(), err.Error())
	}
	if err != nil || o.serverName == "" {
		return o, err
	}
	host, valid := endpoint.ParseHost(o.serverName)
	named := endpoint.Endpoint{Host: host, Port: to.Port}
	d := &denial{subject: to.String(), why: fmt.Sprintf("its TLS hello names another host, %q", o.serverName)}
	if valid && host == to.Host {
		return o, nil
	} else if valid && to.Host.Name == "" {
		v := r.rules.Load().Decide(named)
		if v.Allowed() {
			return o, nil
		}
		d.hint = deniedBy(v.Rule, named).hint
	}
	r.denials.add(d)
	return o, d
}
