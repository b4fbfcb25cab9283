package proxy

import (
	"bytes"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/proxy/endpoint"
	"cordon/internal/proxy/policy"
	"cordon/internal/spec"
	"cordon/internal/wire"
)

// brokered is for a jail without a network namespace. There the proxy listens nowhere: init asks
// it about each connection, and hands it the other end.
type brokered struct {
	// inPlace are published under their own number, at which the host reaches them anyway. The proxy's mu guards it.
	inPlace []endpoint.Mapping

	mu sync.Mutex
	// served are the ports on which the jail has had a server. The kernel's tables have the host's too.
	served    map[endpoint.Port]bool
	toldOfUDP sync.Once
}

// hasIPv6Loopback is false in many containers. Init could not connect an IPv6 socket there, so names get no such address.
func hasIPv6Loopback() bool {
	fd, err := unix.Socket(unix.AF_INET6, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	return unix.Bind(fd, linux.Sockaddr(netip.AddrPortFrom(netip.IPv6Loopback(), 0))) == nil
}

// followBroker runs without mu. A deadline tells it to take what is waiting, and end.
func (p *Proxy) followBroker(link *os.File) {
	defer link.Close()
	conn, err := link.SyscallConn()
	if err != nil {
		return
	}
	message, ancillary := make([]byte, 256), make([]byte, unix.CmsgSpace(4))
	// In batches, so that a flood cannot keep the deadline from being seen.
	ended := false
	read := func(fd uintptr) (done bool) {
		for range 1024 {
			n, size, _, _, err := unix.Recvmsg(int(fd), message, ancillary, unix.MSG_CMSG_CLOEXEC)
			if errors.Is(err, unix.EAGAIN) {
				return false
			}
			var e spec.BrokerEvent
			if err != nil || wire.Read(bytes.NewReader(message[:n]), &e) != nil {
				ended = true
				return true
			}
			p.takeFromBroker(int(fd), e, fileIn(ancillary[:size]))
		}
		return true
	}
	for !ended && conn.Read(read) == nil {
		continue
	}
	_ = conn.Control(func(fd uintptr) { read(fd) })
}

// fileIn returns nil if no descriptor has come.
func fileIn(ancillary []byte) *os.File {
	messages, _ := unix.ParseSocketControlMessage(ancillary)
	for _, m := range messages {
		if fds, _ := unix.ParseUnixRights(&m); len(fds) == 1 {
			return os.NewFile(uintptr(fds[0]), "the jail's")
		}
	}
	return nil
}

func (p *Proxy) takeFromBroker(link int, e spec.BrokerEvent, file *os.File) {
	switch e.Kind {
	case spec.MayConnect:
		answer := spec.No
		if p.wouldListen(e.Addr) {
			answer = spec.Yes
		} else {
			p.refused(e.Addr)
		}
		_ = linux.SendRights(link, []byte{answer}, nil)
	case spec.Connected:
		// The kernel drops the descriptor if the supervisor has no room for it.
		if file == nil {
			return
		}
		defer file.Close()
		if conn, err := net.FileConn(file); err == nil {
			p.admit(conn, ownProcDir, func(c *client) { p.serveAt(c, e.Addr) })
		}
	case spec.LooksUp:
		p.admitLookUps(file)
	case spec.Listens:
		p.brokered.mu.Lock()
		defer p.brokered.mu.Unlock()
		p.brokered.served[endpoint.Port(e.Addr.Port())] = true
	case spec.NeedsUDP:
		p.lacksUDP()
	}
}

// wouldListen reports whether the proxy would have a listener at an address, in a namespace. The host's
// resolv.conf may name any address, so each has the resolver.
func (p *Proxy) wouldListen(at netip.AddrPort) bool {
	to, rules := p.hostAt(at), p.rules.Load()
	_, settled := p.questions.outcome(to.Host)
	return to.Port == endpoint.DNS || rules.Decide(to).Allowed() || rules.Asks(to) && !settled && !isOwn(at)
}

func isOwn(at netip.AddrPort) bool {
	return at.Addr() == policy.FamilyOf(at.Addr()).Address(policy.OwnNumber)
}

// servedPorts returns the ports of the jail's loopback that have a server, or have had one. The caller holds localhost.mu.
func (p *Proxy) servedPorts() func(endpoint.Port) bool {
	if b := p.brokered; b != nil {
		return b.hasServed
	}
	return p.localhost.tables.read(p.channel.procDir()).served()
}

func (b *brokered) hasServed(port endpoint.Port) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.served[port]
}

// listening returns those of the jail's ports that still have a server.
func (b *brokered) listening() (ports []endpoint.Port) {
	held, _ := heldSockets(ownProcDir)
	for port := range held.listening() {
		if b.hasServed(port) {
			ports = append(ports, port)
		}
	}
	slices.Sort(ports)
	return ports
}
