package broker

import (
	"errors"

	"golang.org/x/sys/unix"
)

// loopbackDevice has this number in every network namespace.
const loopbackDevice = 1

// loopbackSocket returns a TCP socket that no other machine can reach. To untie it by an option takes CAP_NET_RAW.
func loopbackSocket(family, flags int) (int, error) {
	fd, err := unix.Socket(family, unix.SOCK_STREAM|flags|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return none, err
	}
	if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_BINDTOIFINDEX, loopbackDevice); err != nil {
		unix.Close(fd)
		return none, err
	}
	return fd, nil
}

// hasMoved is true after a bind to a link-local address. That ties a socket to the device
// in the address, with no privilege, and even if the bind then fails.
func (s socket) hasMoved() bool {
	if s.family != unix.AF_INET6 {
		return false
	}
	device, err := unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_BINDTOIFINDEX)
	return err != nil || device != loopbackDevice
}

// whileTied connects or listens only on the loopback. It looks again, since another thread can bind until then.
func (s socket) whileTied(act func() error) error {
	if s.hasMoved() {
		return unix.EADDRNOTAVAIL
	}
	err := act()
	if s.hasMoved() {
		_ = unix.Shutdown(s.fd, unix.SHUT_RDWR)
		return unix.EADDRNOTAVAIL
	}
	return err
}

// fixDevice gives a socket the port that listen would. The kernel then refuses any bind with EINVAL, before it moves the socket.
func (s socket) fixDevice() error {
	if s.family != unix.AF_INET6 {
		return nil
	}
	_ = unix.SetsockoptInt(s.fd, unix.SOL_IP, unix.IP_BIND_ADDRESS_NO_PORT, 0)
	anyPort := &unix.SockaddrInet6{Addr: localAddress(s.fd).internet().Addr().As16()}
	_ = unix.Bind(s.fd, anyPort)
	if !errors.Is(unix.Bind(s.fd, anyPort), unix.EINVAL) {
		return unix.EADDRINUSE
	}
	return nil
}
