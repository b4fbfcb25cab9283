package notify

import (
	"encoding/binary"
	"net/netip"

	"golang.org/x/sys/unix"
)

// AddConnects calls before ahead of each connection to an address beyond the loopback, so that the proxy can
// listen there. If that returns false, the connection is refused.
func (t Table) AddConnects(before func(netip.AddrPort) bool) {
	t.Add("connect", func(c Call) unix.Errno {
		to := ParseAddress(c.Memory(c.Argument[1], unix.SizeofSockaddrInet6))
		if to.Port() == 0 || to.Addr().IsLoopback() || to.Addr().IsUnspecified() || before(to) {
			return 0
		}
		return unix.ECONNREFUSED
	})
}

// ParseAddress returns the zero value for a struct sockaddr of another family.
func ParseAddress(raw []byte) netip.AddrPort {
	var addr netip.Addr
	switch {
	case len(raw) >= 8 && binary.NativeEndian.Uint16(raw) == unix.AF_INET:
		addr = netip.AddrFrom4([4]byte(raw[4:8]))
	case len(raw) >= 24 && binary.NativeEndian.Uint16(raw) == unix.AF_INET6:
		addr = netip.AddrFrom16([16]byte(raw[8:24])).Unmap()
	default:
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(addr, binary.BigEndian.Uint16(raw[2:]))
}
