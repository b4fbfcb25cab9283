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
	"cordon/internal/spec"
)

// SocketRequests returns what init must make before the command starts. IPv6 may be missing.
func (rs *Rules) SocketRequests() []spec.SocketRequest {
	const dns = 53
	requests := []spec.SocketRequest{{Kind: spec.Resolver, Addr: netip.AddrPortFrom(ipv4.loopback(), dns)}}
	if rs.needsRoutes() {
		requests = append(requests, routeRequests()...)
	}
	var addresses []netip.AddrPort
	if rs.Public {
		for _, port := range (endpoint.Rule{}).Ports() {
			addresses = append(addresses, netip.AddrPortFrom(ipv4.everywhere(), uint16(port)), netip.AddrPortFrom(ipv6.everywhere(), uint16(port)))
		}
	}
	for _, rule := range rs.Allow {
		addresses = append(addresses, rs.fixedAddresses(rule.Rule)...)
	}
	slices.SortFunc(addresses, netip.AddrPort.Compare)
	for _, addr := range slices.Compact(addresses) {
		requests = append(requests, spec.SocketRequest{Kind: spec.Listener, Addr: addr, Optional: addr.Addr().Is6()})
	}
	return requests
}

// routeRequests can do without the watchers, which only explain.
func routeRequests() (requests []spec.SocketRequest) {
	for _, f := range []family{ipv4, ipv6} {
		own := netip.AddrPortFrom(f.address(ownNumber), 0)
		requests = append(requests, spec.SocketRequest{Kind: spec.Routes, Addr: own, Optional: f == ipv6}, spec.SocketRequest{Kind: spec.ResetWatcher, Addr: own, Optional: true})
	}
	return requests
}

// fixedAddresses are where a rule needs listeners without any look-up.
func (rs *Rules) fixedAddresses(rule endpoint.Rule) (addresses []netip.AddrPort) {
	at := []netip.Addr{rule.Host.Addr}
	if rule.Host.Name == endpoint.Localhost && !rule.Wildcard {
		at = loopbacks()
	} else if rule.Host.Name != "" {
		return nil
	}
	for _, port := range rule.Ports() {
		if rs.listensEverywhere(port) || !rs.Decide(endpoint.Endpoint{Host: rule.Host, Port: port}).Allowed() {
			continue
		}
		for _, addr := range at {
			addresses = append(addresses, netip.AddrPortFrom(addr, uint16(port)))
		}
	}
	return addresses
}

// listensEverywhere is true only where it has to be. With a listener for each allowed
// address, the kernel itself refuses every other.
func (rs *Rules) listensEverywhere(port endpoint.Port) bool { return rs.Public && port.IsWeb() }

// adopt puts what init has made to work. The caller holds mu, as for all in this file.
func (r *Proxy) adopt(o spec.SocketRequest, file *os.File) error {
	switch o.Kind {
	case spec.Routes:
		r.routed[familyOf(o.Addr.Addr())] = true
		return nil
	case spec.ResetWatcher:
		r.watchers = append(r.watchers, file)
		r.accepting.Go(func() { r.watch(file) })
		return nil
	case spec.Resolver:
		defer file.Close()
		conn, err := net.FilePacketConn(file)
		if udp, ok := conn.(*net.UDPConn); ok {
			r.resolver = udp
			go r.serveNames(udp)
		}
		return err
	default:
		defer file.Close()
		listener, err := net.FileListener(file)
		if tcp, ok := listener.(*net.TCPListener); ok {
			r.listeners[o.Addr] = tcp
			r.accepting.Go(func() { r.accept(tcp, r.relay) })
		}
		return err
	}
}

func (r *Proxy) request(o spec.SocketRequest) error {
	if r.closed {
		return net.ErrClosed
	}
	file, err := r.channel.Request(o)
	if err != nil {
		return err
	}
	return r.adopt(o, file)
}

func (r *Proxy) listen(addr netip.AddrPort) error {
	if r.listeners[addr] != nil || r.rules.Load().listensEverywhere(endpoint.Port(addr.Port())) {
		return nil
	}
	err := r.request(spec.SocketRequest{Kind: spec.Listener, Addr: addr})
	if errors.Is(err, unix.EADDRINUSE) && addr.Addr().IsLoopback() {
		return fmt.Errorf("a server in the jail has port %d", addr.Port())
	} else if errors.Is(err, unix.EADDRINUSE) {
		return fmt.Errorf("a server in the jail has port %d on every address; bind it to localhost", addr.Port())
	}
	return err
}

func (r *Proxy) stopListening(addresses ...netip.Addr) {
	for addr, listener := range r.listeners {
		if slices.Contains(addresses, addr.Addr()) {
			listener.Close()
			delete(r.listeners, addr)
		}
	}
}

// accept runs without mu. A deadline tells it to take those that are waiting, and end:
// a client may have connected, written and exited before the relay has seen it.
func (r *Proxy) accept(listener *net.TCPListener, serve func(client *net.TCPConn, sent func())) {
	for draining := false; !draining || hasWaiting(listener); {
		client, err := listener.AcceptTCP()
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
			r.admit(client, serve)
		}
	}
}

func hasWaiting(listener *net.TCPListener) (waiting bool) {
	if conn, err := listener.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) {
			n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			waiting = n > 0 || errors.Is(err, unix.EINTR)
		})
	}
	return waiting
}
