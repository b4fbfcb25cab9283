package broker

import (
	"errors"
	"net/netip"

	"golang.org/x/sys/unix"

	"cordon/internal/initproc/notify"
)

func (b *Broker) connect(c notify.Call) error {
	id, err := subject(c)
	if err != nil {
		return b.explain(err)
	}
	to, err := readAddress(c, 1)
	if err != nil {
		return b.explain(err)
	}
	if d, found := b.datagrams.get(id); found {
		return b.aimDatagram(id, d, to)
	}
	s, found, err := b.held.use(id)
	switch {
	case err != nil:
		return err
	case !found && to.isKernel():
		// A netlink socket sends there anyway.
		return nil
	case !found:
		return unix.EISCONN
	}
	defer s.done()
	if s.family == unix.AF_UNIX {
		err = b.connectUnix(c, s, to)
	} else {
		err = b.binds.connectTied(s, func() error { return b.connectTCP(id, s, to) })
	}
	if isUnderWay(err) && !isDatagram(s.kind) {
		b.held.release(id)
	}
	return err
}

func isUnderWay(err error) bool { return err == nil || errors.Is(err, unix.EINPROGRESS) }

// connectTCP leads to a server of the jail's, or to the proxy, or nowhere.
func (b *Broker) connectTCP(id inode, s socket, asked address) error {
	to := asked.internet()
	switch {
	case asked.family() != s.family:
		return unix.EAFNOSUPPORT
	case !to.IsValid():
		return unix.EINVAL
	case to.Addr().IsUnspecified():
		to = netip.AddrPortFrom(loopbackLike(to.Addr()), to.Port())
	}
	if to.Addr().IsLoopback() && b.servers.hasTCP(to) {
		return connect(s.fd, internetAddress(s.family, to))
	}
	err := b.proxy.connect(s, to)
	if isUnderWay(err) {
		b.dialled.put(id, internetAddress(s.family, to))
	}
	return err
}

// getpeername names the address that the program asked for, and not the proxy's.
func (b *Broker) getpeername(c notify.Call) unix.Errno {
	id, _ := subject(c)
	if to, found := b.dialled.get(id); found {
		return giveAddress(c, to)
	}
	switch d, found := b.datagrams.get(id); {
	case !found:
		return 0
	case !d.isConnected:
		return unix.ENOTCONN
	default:
		return giveAddress(c, d.peer)
	}
}
