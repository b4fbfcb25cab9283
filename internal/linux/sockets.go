package linux

import "golang.org/x/sys/unix"

// CanChangePeer reports whether fd is a socket that its holder can point elsewhere. A socket stays in the network
// namespace that it was made in, and connect(2) with AF_UNSPEC frees even one of TCP. Only a Unix socket that
// has a connection is tied to it for good.
func CanChangePeer(fd int) bool {
	kind, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE)
	if err != nil {
		return false
	}
	peer, _ := unix.Getpeername(fd)
	_, isUnix := peer.(*unix.SockaddrUnix)
	return !isUnix || kind == unix.SOCK_DGRAM
}
