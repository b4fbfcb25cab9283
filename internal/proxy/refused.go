package proxy

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"
)

// watch explains the connections that the jail's own kernel stack has refused, since
// the proxy does not listen there. A deadline tells it to read what is left, and end.
func (p *Proxy) watch(watcher *os.File) {
	defer watcher.Close()
	conn, err := watcher.SyscallConn()
	if err != nil {
		return
	}
	packet := make([]byte, 128)
	// In batches, so that a flood cannot keep the deadline from being seen.
	read := func(fd uintptr) (empty bool) {
		for range 1024 {
			n, from, err := unix.Recvfrom(int(fd), packet, 0)
			if errors.Is(err, unix.EAGAIN) {
				return true
			}
			if at, ok := refusedAt(packet[:max(n, 0)], from); ok {
				p.refused(at)
			}
		}
		return false
	}
	for conn.Read(func(fd uintptr) bool { return !read(fd) }) == nil {
		continue
	}
	_ = conn.Control(func(fd uintptr) { read(fd) })
}

// refusedAt returns the sender of a reset.
func refusedAt(packet []byte, from unix.Sockaddr) (netip.AddrPort, bool) {
	var addr netip.Addr
	switch from := from.(type) {
	case *unix.SockaddrInet4:
		addr = netip.AddrFrom4(from.Addr)
		if len(packet) > 0 {
			packet = packet[min(len(packet), 4*int(packet[0]&0xf)):]
		}
	case *unix.SockaddrInet6:
		addr = netip.AddrFrom16(from.Addr)
	}
	if len(packet) < 2 || !addr.IsValid() {
		return netip.AddrPort{}, false
	}
	return netip.AddrPortFrom(addr, binary.BigEndian.Uint16(packet)), true
}

func (p *Proxy) refused(at netip.AddrPort) {
	to := p.hostAt(at)
	switch v := p.rules.Load().Decide(to); {
	case to.Host.IsLoopback() && v.Rule == nil:
		p.refusedOnLocalhost(to.Port)
	case !v.Allowed() && to.Port != 0 && !isOwn(at):
		p.denials.add(deniedBy(v.Rule, to))
	}
}
