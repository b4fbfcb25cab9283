package broker

import (
	"encoding/binary"
	"math/rand/v2"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"

	"cordon/internal/initproc/notify"
	"cordon/internal/spec"
)

// datagram is what the jail takes for a UDP socket. A real one could send anywhere, with an address
// that no filter can read. This one is of a kind that ignores addresses, so all that it sends goes to
// the proxy's resolver. The handlers here only keep up appearances, as far as resolvers need.
type datagram struct {
	family int
	local  netip.AddrPort
	// peer is the name server that it last sent to, or is connected to.
	peer        address
	isConnected bool
}

func (b *Broker) newDatagram(family, flags int) (int, error) {
	const firstEphemeral, ephemerals = 32768, 28232
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return none, err
	}
	jails, proxys := pair[0], pair[1]
	defer unix.Close(proxys)
	_ = unix.SetNonblock(jails, flags&unix.SOCK_NONBLOCK != 0)
	_ = unix.SetNonblock(proxys, true)
	if b.proxy.tell(spec.LooksUp, netip.AddrPort{}, proxys) != nil {
		unix.Close(jails)
		return none, unix.EPERM
	}
	anywhere := netip.IPv6Unspecified()
	if family == unix.AF_INET {
		anywhere = netip.IPv4Unspecified()
	}
	port := uint16(firstEphemeral + rand.N(ephemerals))
	b.datagrams.put(inodeOf(jails), datagram{family: family, local: netip.AddrPortFrom(anywhere, port)})
	return jails, nil
}

// bindDatagram serves a resolver, which takes any port. A server would wait in vain, so the user is told.
func (b *Broker) bindDatagram(id inode, d datagram, asked address) unix.Errno {
	at := asked.internet()
	switch {
	case asked.family() != d.family || !at.IsValid():
		return unix.EINVAL
	case at.Port() != 0:
		d.local = at
		_ = b.proxy.tell(spec.NeedsUDP, at)
	default:
		d.local = netip.AddrPortFrom(at.Addr(), d.local.Port())
	}
	b.datagrams.put(id, d)
	return notify.Done
}

const dnsPort = 53

// aimDatagram is connect. The C library also calls that to sort addresses, so a refusal is not reported.
func (b *Broker) aimDatagram(id inode, d datagram, to address) error {
	switch at := to.internet(); {
	case to.family() == unix.AF_UNSPEC:
		d.isConnected = false
	case at.Port() != dnsPort:
		return unix.ENETUNREACH
	default:
		d.peer = to
		d.isConnected = true
		d.local = netip.AddrPortFrom(loopbackLike(at.Addr()), d.local.Port())
	}
	b.datagrams.put(id, d)
	return nil
}

func (b *Broker) datagramIn(c notify.Call) (id inode, d datagram, found bool) {
	id, _ = subject(c)
	d, found = b.datagrams.get(id)
	return id, d, found
}

func (b *Broker) sendto(c notify.Call) unix.Errno {
	id, d, found := b.datagramIn(c)
	if !found {
		return 0
	}
	to, err := readAddress(c, 4)
	if err != nil {
		return outcome(err)
	}
	if to.internet().Port() != dnsPort {
		_ = b.proxy.tell(spec.NeedsUDP, to.internet())
		return unix.ENETUNREACH
	}
	d.peer = to
	b.datagrams.put(id, d)
	return 0
}

// recvfrom and recvmsg write the sender first, since resolvers drop a reply from anyone else. The kernel
// then leaves it there, though it sets the length to 0.
func (b *Broker) recvfrom(c notify.Call) unix.Errno {
	if _, d, found := b.datagramIn(c); found {
		fill(c, c.Argument[4], c.Argument[5], d.peer)
	}
	return 0
}

func (b *Broker) recvmsg(c notify.Call) unix.Errno {
	_, d, found := b.datagramIn(c)
	if !found {
		return 0
	}
	var header unix.Msghdr
	if name, err := c.Read(c.Argument[1], int(unsafe.Sizeof(header.Name))); err == nil {
		fill(c, binary.NativeEndian.Uint64(name), c.Argument[1]+uint64(unsafe.Offsetof(header.Namelen)), d.peer)
	}
	return 0
}

func (b *Broker) getsockname(c notify.Call) unix.Errno {
	if _, d, found := b.datagramIn(c); found {
		return giveAddress(c, internetAddress(d.family, d.local))
	}
	return 0
}
