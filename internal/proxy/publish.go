package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/proxy/endpoint"
	"cordon/internal/proxy/policy"
	"cordon/internal/spec"
)

// Publish publishes a port while the jail runs.
func (p *Proxy) Publish(m endpoint.Mapping) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.publishNow(m); errors.Is(err, unix.EADDRINUSE) {
		// Only the error's text reaches the user.
		return fmt.Errorf("%w; %s", err, p.otherPortHint(m))
	} else if err != nil {
		return err
	}
	if m.Host == m.Jail {
		delete(p.leases, m.Jail)
	}
	p.denials.allowed(m.Describe())
	return nil
}

// PublishFor is Publish for a limited time, which a second call renews. A port that is published for good stays so.
func (p *Proxy) PublishFor(port endpoint.Port, limit time.Duration) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	m := endpoint.Same(port)
	if slices.Contains(p.mappings(), m) && p.leases[port] == nil {
		return nil
	}
	if err := p.publishNow(m); err != nil {
		return err
	}
	var lease *time.Timer
	lease = time.AfterFunc(limit, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.leases[port] == lease {
			p.unpublish(m)
			delete(p.leases, port)
		}
	})
	p.leases[port] = lease
	return nil
}

// Published returns the ports that lead into the jail now, in the order of the jail's.
func (p *Proxy) Published() []endpoint.Mapping {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.mappings()
}

// mappings is for a caller that holds mu, as are publishNow, publish and unpublish.
func (p *Proxy) mappings() (list []endpoint.Mapping) {
	for _, jail := range slices.Sorted(maps.Keys(p.published)) {
		for _, l := range p.published[jail] {
			list = append(list, endpoint.Mapping{Host: portOf(l.Addr()), Jail: jail})
		}
	}
	if p.brokered != nil {
		list = append(list, p.brokered.inPlace...)
		slices.SortStableFunc(list, func(a, b endpoint.Mapping) int { return cmp.Compare(a.Jail, b.Jail) })
	}
	return slices.Compact(list)
}

// publishNow is for a jail that runs.
func (p *Proxy) publishNow(m endpoint.Mapping) error {
	switch {
	case p.closed:
		return net.ErrClosed
	case slices.Contains(p.mappings(), m):
		return nil
	case m.Jail == endpoint.DNS && p.published[m.Jail] == nil:
		return errors.New("the jail's resolver has that port; start the jail with --publish " + m.String())
	case p.rules.Load().Forwards(m.Jail):
		return errors.New("that port leads from the jail to the host already")
	}
	listeners, err := p.publish(m)
	p.acceptOn(listeners, m.Jail)
	return err
}

// publish takes any free port of the host if m names none.
func (p *Proxy) publish(m endpoint.Mapping) ([]*net.TCPListener, error) {
	var listeners []*net.TCPListener
	var err error
	inPlace := p.brokered != nil && m.Host == m.Jail
	if !inPlace || !p.brokered.hasServed(m.Jail) {
		listeners, err = listenOnHost(m.Host)
	}
	if err != nil {
		hint := fmt.Sprintf("stop what has it (ss -ltnp 'sport = %d' tells)", m.Host)
		if errno, ok := errors.AsType[unix.Errno](err); ok {
			err = errno
		}
		if errors.Is(err, unix.EACCES) {
			hint = fmt.Sprintf("use a port of the host from 1024 up, as in --publish %d:%d", 8000+m.Host, m.Jail)
		}
		return nil, fault.New(hint, "publish port %d on the host: %w", m.Host, err)
	}
	// The port is free, and the jail's server needs it.
	if inPlace {
		for _, l := range listeners {
			l.Close()
		}
		p.brokered.inPlace = append(p.brokered.inPlace, m)
		return nil, nil
	}
	p.published[m.Jail] = append(p.published[m.Jail], listeners...)
	return listeners, nil
}

func (p *Proxy) unpublish(m endpoint.Mapping) {
	if b := p.brokered; b != nil {
		b.inPlace = slices.DeleteFunc(b.inPlace, func(other endpoint.Mapping) bool { return other == m })
	}
	var kept []*net.TCPListener
	for _, l := range p.published[m.Jail] {
		if portOf(l.Addr()) == m.Host {
			l.Close()
		} else {
			kept = append(kept, l)
		}
	}
	p.published[m.Jail] = kept
	if kept == nil {
		delete(p.published, m.Jail)
	}
}

// listenOnHost takes both families, or localhost would lead some clients to the jail and others to another program.
func listenOnHost(port endpoint.Port) (listeners []*net.TCPListener, err error) {
	for _, addr := range policy.Loopbacks() {
		l, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(addr, uint16(port))))
		if err == nil {
			listeners = append(listeners, l)
			port = portOf(l.Addr())
			continue
		}
		if addr.Is6() && !errors.Is(err, unix.EADDRINUSE) {
			break // The host has no IPv6.
		}
		for _, l := range listeners {
			l.Close()
		}
		return nil, err
	}
	return listeners, nil
}

func (p *Proxy) acceptPublished(jail endpoint.Port) { p.acceptOn(p.published[jail], jail) }

func (p *Proxy) acceptOn(listeners []*net.TCPListener, jail endpoint.Port) {
	for _, l := range listeners {
		p.accepting.Go(func() { p.accept(l, ownProcDir, func(c *client) { p.serveInbound(c, jail) }) })
	}
}

// serveInbound serves a connection from the host.
func (p *Proxy) serveInbound(c *client, port endpoint.Port) {
	for _, addr := range policy.Loopbacks() {
		server, err := p.connectInside(c.ctx, netip.AddrPortFrom(addr, uint16(port)))
		if err != nil {
			continue
		}
		defer closeWith(c.ctx, server)()
		near, far := &side{Conn: server}, &side{Conn: c.conn}
		var inward sync.WaitGroup
		inward.Go(func() {
			p.pump(near, far)
			p.clients.halfClosed(c)
		})
		p.send("the host's client of port "+port.String(), c.conn, c.sent, func() { p.pump(far, near) })
		inward.Wait()
		return
	}
	reset(c.conn)
}

func (p *Proxy) connectInside(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	file, err := p.channel.Request(spec.SocketRequest{Kind: spec.Client, Addr: to})
	if err != nil {
		return nil, err
	}
	defer closeWith(ctx, file)()
	conn, err := file.SyscallConn()
	if err != nil {
		return nil, err
	}
	// Called again, connect reports how the first call has ended.
	if waitErr := conn.Write(func(fd uintptr) bool {
		err = unix.Connect(int(fd), linux.Sockaddr(to))
		return !errors.Is(err, unix.EINPROGRESS) && !errors.Is(err, unix.EALREADY) && !errors.Is(err, unix.EINTR)
	}); waitErr != nil {
		return nil, waitErr
	}
	if err != nil && !errors.Is(err, unix.EISCONN) {
		return nil, err
	}
	return net.FileConn(file)
}
