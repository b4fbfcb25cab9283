package netns

import (
	"net/netip"
	"path/filepath"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/spec"
)

func family(addr netip.Addr) int {
	if addr.Is4() {
		return unix.AF_INET
	}
	return unix.AF_INET6
}

func socket(like netip.Addr, kind, protocol int) (int, error) {
	return unix.Socket(family(like), kind|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, protocol)
}

func bound(kind int, addr netip.AddrPort) (int, error) {
	fd, err := socket(addr.Addr(), kind, 0)
	if err != nil {
		return none, err
	}
	// For UDP this would let the jail share the resolver's port.
	if kind == unix.SOCK_STREAM {
		err = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
	}
	// IPv6 binds only to a device's own addresses, whatever the routes say.
	if err == nil && addr.Addr().Is6() {
		err = unix.SetsockoptInt(fd, unix.SOL_IP, unix.IP_FREEBIND, 1)
	}
	if err == nil && addr.Addr().Is6() {
		err = unix.SetsockoptInt(fd, unix.SOL_IPV6, unix.IPV6_V6ONLY, 1)
	}
	if err != nil {
		return fd, err
	}
	return fd, unix.Bind(fd, linux.Sockaddr(addr))
}

// watcher gets the TCP header of each reset that answers a SYN, and nothing else. In
// IPv4 the IP header comes before it.
func watcher(like netip.Addr) (int, error) {
	const sequence, flags, resetAndAck, enough = 4, 13, 0x14, 80
	const ifEqual = unix.BPF_JMP | unix.BPF_JEQ
	fd, err := socket(like, unix.SOCK_RAW, unix.IPPROTO_TCP)
	if err != nil {
		return none, err
	}
	findHeader := unix.SockFilter{Code: unix.BPF_LDX | unix.BPF_IMM}
	if like.Is4() {
		findHeader.Code = unix.BPF_LDX | unix.BPF_B | unix.BPF_MSH
	}
	program := []unix.SockFilter{
		findHeader,
		{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_IND, K: flags},
		{Code: ifEqual, K: resetAndAck, Jf: 3},
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_IND, K: sequence},
		{Code: ifEqual, K: 0, Jf: 1},
		{Code: unix.BPF_RET, K: enough},
		{Code: unix.BPF_RET},
	}
	filter := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	return fd, unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &filter)
}

// openDenials goes through a writable copy of the mount, which is attached nowhere.
func openDenials() (int, error) {
	tree, err := unix.OpenTree(unix.AT_FDCWD, filepath.Dir(spec.DenialsPath), unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return none, err
	}
	defer unix.Close(tree)
	if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY}); err != nil {
		return none, err
	}
	return unix.Openat(tree, filepath.Base(spec.DenialsPath), unix.O_WRONLY|unix.O_APPEND|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
}
