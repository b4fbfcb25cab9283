package broker

import (
	"encoding/binary"
	"net/netip"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"cordon/internal/initproc/notify"
)

// address is init's own copy of a struct sockaddr.
type address string

const sizeofSockaddrStorage = 128

// readAddress takes the argument that points to it. Its length is in the next.
func readAddress(c notify.Call, argument int) (address, error) {
	size := int(uint32(c.Argument[argument+1]))
	if size < 2 || size > sizeofSockaddrStorage {
		return "", unix.EINVAL
	}
	data, err := c.Read(c.Argument[argument], size)
	return address(data), err
}

// giveAddress does what the kernel does for getsockname, with the call's second and third arguments.
func giveAddress(c notify.Call, a address) unix.Errno {
	if !fill(c, c.Argument[1], c.Argument[2], a) || !c.Write(c.Argument[2], binary.NativeEndian.AppendUint32(nil, uint32(len(a)))) {
		return unix.EFAULT
	}
	return notify.Done
}

// fill writes as much of an address as the length at sizeAt has room for.
func fill(c notify.Call, buffer, sizeAt uint64, a address) bool {
	size, err := c.Read(sizeAt, 4)
	return err == nil && c.Write(buffer, []byte(a[:min(len(a), int(binary.NativeEndian.Uint32(size)))]))
}

func (a address) family() int {
	if len(a) < 2 {
		return unix.AF_UNSPEC
	}
	return int(binary.NativeEndian.Uint16([]byte(a)))
}

// internet returns the zero value for an address of another family.
func (a address) internet() netip.AddrPort { return notify.ParseAddress([]byte(a)) }

func (a address) isAbstract() bool { return a.family() == unix.AF_UNIX && len(a) > 2 && a[2] == 0 }

// isKernel is true of the netlink address that has no port and no groups.
func (a address) isKernel() bool {
	const port, end = 4, unix.SizeofSockaddrNetlink
	return a.family() == unix.AF_NETLINK && len(a) >= end && binary.NativeEndian.Uint64([]byte(a[port:end])) == 0
}

// path is for a Unix address that is not abstract.
func (a address) path() string {
	path, _, _ := strings.Cut(string(a[min(len(a), 2):]), "\x00")
	return path
}

func unixAddress(path string) address {
	return address(append(binary.NativeEndian.AppendUint16(nil, unix.AF_UNIX), path...))
}

// internetAddress spells an address for a socket of the given family.
func internetAddress(family int, at netip.AddrPort) address {
	data := binary.BigEndian.AppendUint16(binary.NativeEndian.AppendUint16(nil, uint16(family)), at.Port())
	if family == unix.AF_INET {
		return address(append(append(data, at.Addr().AsSlice()...), make([]byte, 8)...))
	}
	var flow, scope [4]byte
	ip := at.Addr().As16()
	return address(append(append(append(data, flow[:]...), ip[:]...), scope[:]...))
}

func familyOf(at netip.AddrPort) int {
	if at.Addr().Is4() {
		return unix.AF_INET
	}
	return unix.AF_INET6
}

// loopbackLike returns localhost in the family of addr.
func loopbackLike(addr netip.Addr) netip.Addr {
	if addr.Is4() {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return netip.IPv6Loopback()
}

// localAddress and connect pass the bytes as they are. The library would end an abstract name at its first zero.
func localAddress(fd int) address {
	var data [sizeofSockaddrStorage]byte
	size := uint32(len(data))
	_, _, errno := unix.RawSyscall(unix.SYS_GETSOCKNAME, uintptr(fd), uintptr(unsafe.Pointer(&data)), uintptr(unsafe.Pointer(&size)))
	if errno != 0 {
		return ""
	}
	return address(data[:size])
}

func connect(fd int, to address) error {
	data := []byte(to)
	for {
		switch _, _, errno := unix.Syscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(&data[0])), uintptr(len(data))); errno {
		case 0:
			return nil
		case unix.EINTR:
		default:
			return errno
		}
	}
}
