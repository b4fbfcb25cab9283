package broker

import (
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/spec"
	"cordon/internal/wire"
)

// proxyLink is init's socket to the proxy. It is none in a jail that has no proxy.
type proxyLink struct {
	socket int
	// mu lets one connection be made at a time.
	mu sync.Mutex
	// gates are made when they are first needed. The key is true for IPv4.
	gates map[bool]*gate
}

// gate is a listener on the host's loopback. Init takes from it only the connections that it has made itself.
type gate struct {
	fd int
	at netip.AddrPort
}

// open returns the proxy's end.
func (l *proxyLink) open() (int, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return none, err
	}
	l.socket = pair[0]
	return pair[1], unix.SetNonblock(pair[1], true)
}

func (l *proxyLink) tell(kind spec.BrokerEventKind, at netip.AddrPort, fds ...int) error {
	return linux.SendRights(l.socket, wire.Encode(&spec.BrokerEvent{Kind: kind, Addr: at}), fds)
}

// connect gives the proxy the other end of a connection, if it will have it. The proxy decides again before it dials.
func (l *proxyLink) connect(s socket, to netip.AddrPort) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.takes(to) {
		return unix.ECONNREFUSED
	}
	g, err := l.gateLike(to.Addr())
	if err != nil {
		return err
	}
	g.turnAway()
	begun := connect(s.fd, internetAddress(s.family, g.at))
	if !isUnderWay(begun) {
		return begun
	}
	ours, err := g.accept(localAddress(s.fd).internet())
	if err != nil {
		return err
	}
	defer unix.Close(ours)
	if err := l.tell(spec.Connected, to, ours); err != nil {
		return unix.ECONNREFUSED
	}
	return begun
}

func (l *proxyLink) takes(to netip.AddrPort) bool {
	if l.tell(spec.MayConnect, to) != nil {
		return false
	}
	var answer [1]byte
	n, _ := linux.Retry(func() (int, error) { return unix.Read(l.socket, answer[:]) })
	return n == 1 && answer[0] == spec.Yes
}

func (l *proxyLink) gateLike(addr netip.Addr) (*gate, error) {
	if g := l.gates[addr.Is4()]; g != nil {
		return g, nil
	}
	at := netip.AddrPortFrom(loopbackLike(addr), 0)
	fd, err := loopbackSocket(familyOf(at), unix.SOCK_NONBLOCK)
	if err != nil {
		return nil, err
	}
	if err = unix.Bind(fd, linux.Sockaddr(at)); err == nil {
		err = unix.Listen(fd, unix.SOMAXCONN)
	}
	if err != nil {
		unix.Close(fd)
		return nil, err
	}
	l.gates[addr.Is4()] = &gate{fd, localAddress(fd).internet()}
	return l.gates[addr.Is4()], nil
}

// turnAway makes room, if programs on the host have tried the port.
func (g *gate) turnAway() {
	for range unix.SOMAXCONN {
		fd, _, err := unix.Accept4(g.fd, unix.SOCK_CLOEXEC)
		if err != nil {
			return
		}
		unix.Close(fd)
	}
}

// accept returns the connection from one address, and closes any other.
func (g *gate) accept(from netip.AddrPort) (int, error) {
	const patience, pauseInMs = 5 * time.Second, 100
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		switch fd, peer, err := unix.Accept4(g.fd, unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK); {
		case err == nil && linux.AddrPort(peer) == from:
			return fd, nil
		case err == nil:
			unix.Close(fd)
		default:
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(g.fd), Events: unix.POLLIN}}, pauseInMs)
		}
	}
	return none, unix.ETIMEDOUT
}
