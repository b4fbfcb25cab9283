package proxy

import (
	"net/netip"

	"cordon/internal/proxy/endpoint"
	"cordon/internal/proxy/policy"
)

// syntheticAddress is the address that the jail knows a name by.
type syntheticAddress struct {
	name   endpoint.Name
	number uint32
	// asked says for each family whether the jail has been given the address.
	asked [2]bool
	// used orders the addresses by their last use.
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
		if t.last++; t.last < policy.FirstNumber || t.last > policy.LastNumber {
			t.last = policy.FirstNumber
		}
		if v4, v6 := policy.IPv4.Address(t.last), policy.IPv6.Address(t.last); t.byAddr[v4] == nil && !isRule(v4) && !isRule(v6) {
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
		delete(t.byAddr, policy.IPv4.Address(oldest.number))
		delete(t.byAddr, policy.IPv6.Address(oldest.number))
	}
	return oldest
}
