package policy

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"cordon/internal/proxy/endpoint"
	"cordon/internal/spec"
)

// ResolverAddress is also where resolvers look if resolv.conf is missing.
const ResolverAddress = "127.0.0.1"

// Resolver is where the proxy answers look-ups, over UDP and TCP.
func Resolver() netip.AddrPort { return netip.AddrPortFrom(IPv4.Loopback(), uint16(endpoint.DNS)) }

// NoSearch is the jail's search domain, and has no names. Without one, resolvers add the
// domain of the host's own name, where a wildcard might allow what was denied.
const NoSearch endpoint.Name = "no-search.invalid"

// SocketRequests returns what init must make before the command starts. IPv6 may be missing.
func (rs *Rules) SocketRequests() []spec.SocketRequest {
	if rs.Brokered {
		return []spec.SocketRequest{{Kind: spec.BrokerLink}}
	}
	requests := []spec.SocketRequest{{Kind: spec.Resolver, Addr: Resolver()}}
	if rs.NeedsRoutes() {
		requests = append(requests, RouteRequests()...)
	}
	// The watchers only explain, so the jail can do without them.
	for _, addr := range Loopbacks() {
		requests = append(requests, spec.SocketRequest{Kind: spec.ResetWatcher, Addr: netip.AddrPortFrom(addr, 0), Optional: true})
	}
	var addresses []netip.AddrPort
	// A published port is left to the jail's own server.
	if !rs.Publishes(endpoint.DNS) {
		addresses = append(addresses, Resolver())
	}
	if rs.Public {
		for _, port := range (endpoint.Rule{}).Ports() {
			addresses = append(addresses, netip.AddrPortFrom(netip.IPv4Unspecified(), uint16(port)),
				netip.AddrPortFrom(netip.IPv6Unspecified(), uint16(port)))
		}
	}
	for _, rule := range rs.Allow {
		addresses = append(addresses, rs.FixedAddresses(rule.Rule)...)
	}
	slices.SortFunc(addresses, netip.AddrPort.Compare)
	for _, addr := range slices.Compact(addresses) {
		requests = append(requests, spec.SocketRequest{Kind: spec.Listener, Addr: addr, Optional: addr.Addr().Is6()})
	}
	return requests
}

// RouteRequests are for a jail that may reach more than the loopback.
func RouteRequests() (requests []spec.SocketRequest) {
	for _, f := range []Family{IPv4, IPv6} {
		own := netip.AddrPortFrom(f.Address(OwnNumber), 0)
		requests = append(requests, spec.SocketRequest{Kind: spec.Routes, Addr: own, Optional: f == IPv6})
	}
	return requests
}

// FixedAddresses are where a rule needs listeners without any look-up.
func (rs *Rules) FixedAddresses(rule endpoint.Rule) (addresses []netip.AddrPort) {
	at := []netip.Addr{rule.Host.Addr}
	if rule.Host.Name == endpoint.Localhost && !rule.Wildcard {
		at = Loopbacks()
	} else if rule.Host.Name != "" {
		return nil
	}
	for _, port := range rule.Ports() {
		if rs.ListensEverywhere(port) || !rs.Decide(endpoint.Endpoint{Host: rule.Host, Port: port}).Allowed() {
			continue
		}
		for _, addr := range at {
			addresses = append(addresses, netip.AddrPortFrom(addr, uint16(port)))
		}
	}
	return addresses
}

// ListensEverywhere is true only where it has to be. With a listener for each allowed
// address, the kernel itself refuses every other.
func (rs *Rules) ListensEverywhere(port endpoint.Port) bool { return rs.Public && port.IsWeb() }

// The jail's addresses are in 198.18.0.0/15, which is set aside for benchmarks, and in
// fd63:6f72:646f::/64. Number 1 is the jail itself, and the rest are synthetic addresses for names.
const (
	OwnNumber   = 1
	FirstNumber = 2
	LastNumber  = 1<<17 - 2
)

// Family is a version of IP.
type Family int

// The families, which also index arrays.
const (
	IPv4 Family = iota
	IPv6
)

// FamilyOf takes an address that is not IPv4 in IPv6.
func FamilyOf(addr netip.Addr) Family {
	if addr.Is4() {
		return IPv4
	}
	return IPv6
}

// Address returns the jail's address with that number.
func (f Family) Address(number uint32) netip.Addr {
	if f == IPv4 {
		return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, 198<<24|18<<16+number)))
	}
	b := [16]byte{0xfd, 'c', 'o', 'r', 'd', 'o'}
	binary.BigEndian.PutUint32(b[12:], number)
	return netip.AddrFrom16(b)
}

// Loopback returns the address of localhost.
func (f Family) Loopback() netip.Addr { return Loopbacks()[f] }

// Loopbacks returns that address in each family.
func Loopbacks() []netip.Addr {
	return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
}
