package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"cordon/internal/fault"
	"cordon/internal/linux"

	"golang.org/x/sys/unix"

	"cordon/internal/proxy/endpoint"
	"cordon/internal/proxy/policy"
	"cordon/internal/spec"
)

// adopt puts what init has made to work. The caller holds mu, as for all in this file.
func (p *Proxy) adopt(req spec.SocketRequest, file *os.File) error {
	switch req.Kind {
	case spec.Routes:
		p.routed[policy.FamilyOf(req.Addr.Addr())] = true
		return nil
	case spec.ResetWatcher:
		p.watchers = append(p.watchers, file)
		p.accepting.Go(func() { p.watch(file) })
		return nil
	case spec.Resolver:
		defer file.Close()
		conn, err := net.FilePacketConn(file)
		if udp, ok := conn.(*net.UDPConn); ok {
			p.resolver = udp
			go p.serveNames(udp)
		}
		return err
	default:
		defer file.Close()
		listener, err := net.FileListener(file)
		if tcp, ok := listener.(*net.TCPListener); ok {
			p.listeners[req.Addr] = tcp
			p.accepting.Go(func() { p.accept(tcp, p.channel.procDir(), p.serveOutbound) })
		}
		return err
	}
}

func (p *Proxy) request(req spec.SocketRequest) error {
	if p.closed {
		return net.ErrClosed
	}
	file, err := p.channel.Request(req)
	if err != nil {
		return err
	}
	return p.adopt(req, file)
}

func (p *Proxy) listen(addr netip.AddrPort) error {
	if p.listeners[addr] != nil || p.rules.Load().ListensEverywhere(endpoint.Port(addr.Port())) {
		return nil
	}
	err := p.request(spec.SocketRequest{Kind: spec.Listener, Addr: addr})
	if errors.Is(err, unix.EADDRINUSE) && addr.Addr().IsLoopback() {
		return fmt.Errorf("a server in the jail has port %d", addr.Port())
	} else if errors.Is(err, unix.EADDRINUSE) {
		return fmt.Errorf("a server in the jail has port %d on every address; bind it to localhost", addr.Port())
	}
	return err
}

func (p *Proxy) stopListening(addresses ...netip.Addr) {
	for addr, listener := range p.listeners {
		if slices.Contains(addresses, addr.Addr()) {
			listener.Close()
			delete(p.listeners, addr)
		}
	}
}

// accept runs without mu. A deadline tells it to take those that are waiting, and end:
// a client may have connected, written and exited before the proxy has seen it.
func (p *Proxy) accept(listener *net.TCPListener, procDir string, serve func(*client)) {
	for draining := false; !draining || ready(listener, unix.POLLIN); {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded) && !draining:
			draining = true
			_ = listener.SetDeadline(time.Now().Add(drainTimeout))
		case errors.Is(err, net.ErrClosed), errors.Is(err, os.ErrDeadlineExceeded):
			return
		case err != nil:
			// Out of descriptors or memory, for now.
			time.Sleep(10 * time.Millisecond)
		default:
			p.admit(conn, procDir, serve)
		}
	}
}

// ready polls a socket without waiting. It is true for one that has failed, too.
func ready(socket io.Closer, events int16) (yes bool) {
	if conn := raw(socket); conn != nil {
		_ = conn.Control(func(fd uintptr) { yes = polls(fd, events) })
	}
	return yes
}

func polls(fd uintptr, events int16) bool {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: events}}, 0)
		if !errors.Is(err, unix.EINTR) {
			return n > 0
		}
	}
}

// publish listens on the host's loopback. Both families are taken, or localhost would
// lead some clients to the jail and others to another program.
func (p *Proxy) publish(port endpoint.Port) error {
	if p.published[port] != nil {
		return nil
	}
	var listeners []*net.TCPListener
	for _, addr := range policy.Loopbacks() {
		l, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(addr, uint16(port))))
		if err == nil {
			listeners = append(listeners, l)
			continue
		}
		if addr.Is6() && !errors.Is(err, unix.EADDRINUSE) {
			break // The host has no IPv6.
		}
		for _, l := range listeners {
			l.Close()
		}
		hint := fmt.Sprintf("stop what has it (ss -ltnp 'sport = %d' tells), or use another port", port)
		if errors.Is(err, unix.EACCES) {
			hint = "use a port from 1024 up"
		}
		return fault.New(hint, "publish port %d on the host: %s", port, cause(err))
	}
	p.published[port] = listeners
	return nil
}

func (p *Proxy) acceptPublished(listeners []*net.TCPListener) {
	for _, l := range listeners {
		p.accepting.Go(func() { p.accept(l, ownProcDir, p.serveInbound) })
	}
}

// serveInbound serves a connection from the host.
func (p *Proxy) serveInbound(c *client) {
	port := portOf(c.conn.LocalAddr())
	for _, addr := range policy.Loopbacks() {
		server, err := p.connectInside(c.ctx, netip.AddrPortFrom(addr, uint16(port)))
		if err != nil {
			continue
		}
		defer closeWith(c.ctx, server)()
		near, far := &side{Conn: server}, &side{Conn: c.conn}
		var inward sync.WaitGroup
		inward.Go(func() {
			p.pumps.pump(near, far)
			p.clients.halfClosed(c)
		})
		p.send("the host's client of port "+port.String(), c.conn, c.sent, func() { p.pumps.pump(far, near) })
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
