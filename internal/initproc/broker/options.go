package broker

import (
	"slices"

	"golang.org/x/sys/unix"

	"cordon/internal/initproc/notify"
)

// addOptions closes the ways round connect and listen. Each verdict goes by numbers alone, which the jail cannot change.
func (b *Broker) addOptions(t notify.Table) {
	refuse := func(errno unix.Errno) notify.Handler { return func(notify.Call) unix.Errno { return errno } }

	// TCP Fast Open connects as it sends. This is the answer of a kernel that has it turned off.
	for call, flags := range map[string]int{"sendto": 3, "sendmsg": 2, "sendmmsg": 3} {
		t.AddIf(call, notify.Masked(flags, unix.MSG_FASTOPEN, unix.MSG_FASTOPEN), refuse(unix.EOPNOTSUPP))
	}
	ignore := func(level, name uint32) {
		t.AddIf("setsockopt", notify.Is(2, name), func(c notify.Call) unix.Errno {
			if uint32(c.Argument[1]) == level {
				return notify.Done
			}
			return 0
		})
	}
	ignore(unix.SOL_TCP, unix.TCP_FASTOPEN_CONNECT)
	// With this, a server of the jail's could share the port of one of the host's.
	ignore(unix.SOL_SOCKET, unix.SO_REUSEPORT)

	for _, level := range []uint32{unix.SOL_IP, unix.SOL_IPV6, unix.SOL_UDP} {
		t.AddIf("setsockopt", notify.Is(1, level), b.setInternetOption)
	}
	if !b.checksSends {
		for _, kind := range []uint32{unix.SOCK_DGRAM, unix.SOCK_RAW} {
			t.AddIf("socketpair", notify.Masked(1, typeMask, kind), refuse(unix.EPERM))
		}
	}
}

// setInternetOption lets through only what TCP has a use for. Others, such as joining a multicast group, send packets.
// With IP_FREEBIND, the kernel would send its replies to whatever address the jail has bound.
func (b *Broker) setInternetOption(c notify.Call) unix.Errno {
	if _, _, found := b.datagramIn(c); found {
		return notify.Done
	}
	var harmless []int
	switch uint32(c.Argument[1]) {
	case unix.SOL_IP:
		harmless = []int{
			unix.IP_TOS, unix.IP_TTL, unix.IP_MINTTL, unix.IP_RECVERR, unix.IP_MTU_DISCOVER, unix.IP_PKTINFO, unix.IP_RECVTOS,
			unix.IP_BIND_ADDRESS_NO_PORT, unix.IP_LOCAL_PORT_RANGE, unix.IP_MULTICAST_ALL,
		}
	case unix.SOL_IPV6:
		harmless = []int{
			unix.IPV6_V6ONLY, unix.IPV6_TCLASS, unix.IPV6_UNICAST_HOPS, unix.IPV6_MINHOPCOUNT, unix.IPV6_RECVERR,
			unix.IPV6_MTU_DISCOVER, unix.IPV6_RECVPKTINFO, unix.IPV6_RECVTCLASS, unix.IPV6_MULTICAST_ALL,
		}
	}
	if slices.Contains(harmless, int(int32(c.Argument[2]))) {
		return 0
	}
	return unix.ENOPROTOOPT
}
