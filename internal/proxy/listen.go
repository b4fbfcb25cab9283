package proxy

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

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
	case spec.BrokerLink:
		p.watchers = append(p.watchers, file)
		p.accepting.Go(func() { p.followBroker(file) })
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
	if p.brokered != nil || p.listeners[addr] != nil || p.rules.Load().ListensEverywhere(endpoint.Port(addr.Port())) {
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
