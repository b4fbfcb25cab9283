package netns

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"
)

// loopbackIndex is the same in every network namespace.
const loopbackIndex = 1

// addRoutes does, for the family of self, what these would:
//
//	ip address add SELF dev lo
//	ip route add local default dev lo src SELF table local
//	ip rule add to LOOPBACK lookup local
//	ip rule add to SELF lookup local
//	ip rule add ipproto tcp lookup local
//	ip rule delete priority 0
//
// glibc's AI_ADDRCONFIG wants an address besides the loopback's. The rules leave other
// protocols without a route, so that sending fails at once. The route cannot have a
// table of its own instead: IPv4 sends resets only from addresses in the local one.
func addRoutes(self netip.Addr) error {
	// Netlink would take the request of a family that no program can use.
	usable, err := socket(self, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	unix.Close(usable)
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	af, bits := byte(family(self)), byte(self.BitLen())
	address := slices.Concat([]byte{af, bits, unix.IFA_F_NODAD, unix.RT_SCOPE_UNIVERSE}, number(loopbackIndex),
		attribute(unix.IFA_LOCAL, self.AsSlice()))
	if err := exchange(fd, unix.RTM_NEWADDR, address); err != nil {
		return err
	}
	route := slices.Concat([]byte{af, 0, 0, 0, unix.RT_TABLE_LOCAL, unix.RTPROT_STATIC, unix.RT_SCOPE_HOST, unix.RTN_LOCAL}, number(0),
		attribute(unix.RTA_OIF, number(loopbackIndex)))
	loopback := netip.PrefixFrom(netip.IPv6Loopback(), 128)
	if self.Is4() {
		route = append(route, attribute(unix.RTA_PREFSRC, self.AsSlice())...)
		loopback = netip.PrefixFrom(netip.AddrFrom4([4]byte{127}), 8)
	}
	if err := exchange(fd, unix.RTM_NEWROUTE, route); err != nil {
		return err
	}
	rule := func(priority uint32, prefixBits byte, match []byte) []byte {
		return slices.Concat([]byte{af, prefixBits, 0, 0, unix.RT_TABLE_LOCAL, 0, 0, unix.FR_ACT_TO_TBL}, number(0),
			attribute(unix.FRA_PRIORITY, number(priority)), match)
	}
	for _, r := range [][]byte{
		rule(1, byte(loopback.Bits()), attribute(unix.FRA_DST, loopback.Addr().AsSlice())),
		rule(2, bits, attribute(unix.FRA_DST, self.AsSlice())),
		rule(3, 0, attribute(unix.FRA_IP_PROTO, []byte{unix.IPPROTO_TCP})),
	} {
		// On a kernel without policy routing, a datagram is refused only after it is sent.
		if err := exchange(fd, unix.RTM_NEWRULE, r); errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.EAFNOSUPPORT) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return exchange(fd, unix.RTM_DELRULE, rule(0, 0, nil))
}

func number(n uint32) []byte { return binary.NativeEndian.AppendUint32(nil, n) }

func attribute(kind uint16, value []byte) []byte {
	data := binary.NativeEndian.AppendUint16(nil, uint16(unix.SizeofRtAttr+len(value)))
	data = append(binary.NativeEndian.AppendUint16(data, kind), value...)
	return append(data, make([]byte, -len(data)&(unix.RTA_ALIGNTO-1))...)
}

// exchange sends one request, and returns the kernel's answer.
func exchange(fd int, kind uint16, body []byte) error {
	flags := uint16(unix.NLM_F_REQUEST | unix.NLM_F_ACK)
	if kind != unix.RTM_DELRULE {
		flags |= unix.NLM_F_CREATE
	}
	header := binary.NativeEndian.AppendUint16(binary.NativeEndian.AppendUint16(number(uint32(unix.SizeofNlMsghdr+len(body))), kind), flags)
	if _, err := unix.Write(fd, slices.Concat(header, number(0), number(0), body)); err != nil {
		return err
	}
	var answer [unix.SizeofNlMsghdr + 4]byte
	if _, err := unix.Read(fd, answer[:]); err != nil {
		return err
	}
	if code := int32(binary.NativeEndian.Uint32(answer[unix.SizeofNlMsghdr:])); code != 0 {
		return unix.Errno(-code)
	}
	return nil
}
