package proxy

import (
	"encoding/binary"
	"net/netip"

	"cordon/internal/proxy/endpoint"
)

// The jail's addresses are in 198.18.0.0/15, which is set aside for benchmarks, and in
// fd63:6f72:646f::/64. Number 1 is the jail itself, and the rest stand in for names.
const (
	ownNumber   = 1
	firstNumber = 2
	lastNumber  = 1<<17 - 2
)

type family int

const (
	ipv4 family = iota
	ipv6
)

func familyOf(addr netip.Addr) family {
	if addr.Is4() {
		return ipv4
	}
	return ipv6
}

func (f family) address(number uint32) netip.Addr {
	if f == ipv4 {
		return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, 198<<24|18<<16+number)))
	}
	b := [16]byte{0xfd, 'c', 'o', 'r', 'd', 'o'}
	binary.BigEndian.PutUint32(b[12:], number)
	return netip.AddrFrom16(b)
}

func (f family) loopback() netip.Addr { return loopbacks()[f] }

func (f family) everywhere() netip.Addr {
	if f == ipv4 {
		return netip.IPv4Unspecified()
	}
	return netip.IPv6Unspecified()
}

// syntheticAddress is the address that the jail knows a name by.
type syntheticAddress struct {
	name   endpoint.Name
	number uint32
	// asked says for each family whether the jail has been given the address.
	asked [2]bool
	// used orders the stand-ins by their last use.
	used uint64
}

// syntheticAddresses hands out numbers in a ring. So an address that a client remembers for too
// long is refused, and does not soon lead to another name.
type syntheticAddresses struct {
	byName map[endpoint.Name]*syntheticAddress
	byAddr map[netip.Addr]*syntheticAddress
	last   uint32
	clock  uint64
}

func (t *syntheticAddresses) touch(s *syntheticAddress) *syntheticAddress {
	if s != nil {
		t.clock++
		s.used = t.clock
	}
	return s
}

// add passes over the addresses that are taken, by a name or by a rule.
func (t *syntheticAddresses) add(name endpoint.Name, isRule func(netip.Addr) bool) *syntheticAddress {
	if t.byName == nil {
		t.byName, t.byAddr = map[endpoint.Name]*syntheticAddress{}, map[netip.Addr]*syntheticAddress{}
	}
	for {
		if t.last++; t.last < firstNumber || t.last > lastNumber {
			t.last = firstNumber
		}
		if v4, v6 := ipv4.address(t.last), ipv6.address(t.last); t.byAddr[v4] == nil && !isRule(v4) && !isRule(v6) {
			s := &syntheticAddress{name: name, number: t.last}
			t.byName[name], t.byAddr[v4], t.byAddr[v6] = s, s, s
			return t.touch(s)
		}
	}
}

// removeOldest returns nil if there is none but the newest.
func (t *syntheticAddresses) removeOldest() (oldest *syntheticAddress) {
	for _, s := range t.byName {
		if s.used != t.clock && (oldest == nil || s.used < oldest.used) {
			oldest = s
		}
	}
	if oldest != nil {
		delete(t.byName, oldest.name)
		delete(t.byAddr, ipv4.address(oldest.number))
		delete(t.byAddr, ipv6.address(oldest.number))
	}
	return oldest
}
