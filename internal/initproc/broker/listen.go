package broker

import (
	"bytes"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"cordon/internal/initproc/notify"
	"cordon/internal/spec"
)

func (b *Broker) listen(c notify.Call) error {
	id, err := subject(c)
	if err != nil {
		return b.explain(err)
	}
	s, found, err := b.held.use(id)
	switch {
	case err != nil:
		return err
	case !found && b.servers.has(func(s *server) bool { return s.id == id }):
		// A worker often calls it again, on its parent's socket.
		return nil
	case !found:
		return unix.EINVAL
	}
	defer s.done()
	if err := s.fixDevice(); err != nil {
		return err
	}
	if err := s.whileTied(func() error { return unix.Listen(s.fd, int(int32(c.Argument[1]))) }); err != nil {
		return err
	}
	// Last, so that another call finds it either held or among the servers.
	defer b.held.release(id)
	own := &server{id: id, kind: s.kind, name: localAddress(s.fd), pin: none}
	switch {
	case s.family != unix.AF_UNIX:
		onlyIPv6, err := unix.GetsockoptInt(s.fd, unix.SOL_IPV6, unix.IPV6_V6ONLY)
		own.takesIPv4 = err == nil && onlyIPv6 == 0
		_ = b.proxy.tell(spec.Listens, own.name.internet())
	case !own.name.isAbstract():
		own.pin = b.pinOwn(c, s, own.name.path())
		own.file = fileOf(own.pin)
	}
	return b.servers.add(own, s.fd)
}

// servers are the sockets that the jail has listened on. While one does, no server of the host's has its address.
type servers struct {
	mu   sync.Mutex
	list []*server
	// living is how many there were after the last search for closed ones.
	living int
}

type server struct {
	id   inode
	kind int
	name address
	// takesIPv4 is for an IPv6 socket.
	takesIPv4 bool
	// pin is open on the socket's file, if it has one, so that no other gets that file's number.
	pin  int
	file fileID
	// watch is an epoll set of this socket alone. Unlike a descriptor, it does not keep the socket open.
	watch int
}

func (s *servers) add(own *server, fd int) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.list) > 2*s.living+16 {
		s.dropClosed(func(*server) bool { return true })
		s.living = len(s.list)
	}
	if own.watch, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err == nil {
		err = unix.EpollCtl(own.watch, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLRDHUP})
	}
	if err != nil {
		own.close()
		return err
	}
	s.list = append(s.list, own)
	return nil
}

// has reports whether one that matches still listens.
func (s *servers) has(matches func(*server) bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropClosed(matches)
	return slices.ContainsFunc(s.list, matches)
}

// hasTCP takes an address of the loopback.
func (s *servers) hasTCP(to netip.AddrPort) bool {
	return s.has(func(own *server) bool {
		at := own.name.internet()
		takesFamily := at.Addr().Is4() == to.Addr().Is4() || own.takesIPv4 && to.Addr().Is4()
		return at == to || at.Port() == to.Port() && at.Addr().IsUnspecified() && takesFamily
	})
}

func (s *servers) dropClosed(among func(*server) bool) {
	s.list = slices.DeleteFunc(s.list, func(own *server) bool {
		if !among(own) || own.listens() {
			return false
		}
		own.close()
		return true
	})
}

// listens is false after shutdown, which hangs the socket up, and after the last close, which takes it out of the set.
func (s *server) listens() bool {
	if n, err := unix.EpollWait(s.watch, make([]unix.EpollEvent, 1), 0); n != 0 || err != nil {
		return false
	}
	set, _ := os.ReadFile("/proc/self/fdinfo/" + strconv.Itoa(s.watch))
	return bytes.Contains(set, []byte("\ntfd:"))
}

func (s *server) close() {
	unix.Close(s.watch)
	unix.Close(s.pin)
}
