package policy

import (
	"net/netip"
	"slices"
	"strings"
	"sync"

	"cordon/internal/proxy/endpoint"
)

// Scope is how far inward an address lies.
type Scope int

// The scopes, from the outermost.
const (
	ScopePublic Scope = iota
	// ScopePrivate is a company's or a home's network.
	ScopePrivate
	// ScopeLocal is this machine, its link, and what its cloud tells it.
	ScopeLocal
	// ScopeNowhere is no host's address. Linux takes 0.0.0.0 for the loopback.
	ScopeNowhere
)

// reserved is in order: the first match counts. The ranges for documentation lead
// nowhere inward, and count as public.
var reserved = sync.OnceValue(func() (ranges []reservedRange) {
	for _, group := range []struct {
		scope    Scope
		prefixes string
	}{
		{ScopeNowhere, "0.0.0.0/8 224.0.0.0/4 255.255.255.255/32 ::/128 ff00::/8"},
		{ScopeLocal, "127.0.0.0/8 169.254.0.0/16 ::1/128 fe80::/10"},
		// The metadata services of Alibaba, Azure, Oracle, Amazon and Google.
		{ScopeLocal, "100.100.100.200/32 168.63.129.16/32 192.0.0.192/32 fd00:ec2::/32 fd20:ce::254/128"},
		{ScopePrivate, "10.0.0.0/8 100.64.0.0/10 172.16.0.0/12 192.0.0.0/24 192.88.99.0/24 192.168.0.0/16"},
		{ScopePrivate, "198.18.0.0/15 240.0.0.0/4 2001::/23"},
		{ScopePublic, "0.0.0.0/0 2000::/3"},
		{ScopePrivate, "::/0"},
	} {
		for prefix := range strings.FieldsSeq(group.prefixes) {
			ranges = append(ranges, reservedRange{netip.MustParsePrefix(prefix), group.scope})
		}
	}
	return ranges
})

type reservedRange struct {
	prefix netip.Prefix
	scope  Scope
}

// EmbeddedIPv4 returns the IPv4 address that a translator or a tunnel would deliver to.
func EmbeddedIPv4(addr netip.Addr) netip.Addr {
	b := addr.As16()
	switch head := string(b[:12]); {
	case addr.Is4(), addr.IsLoopback(), addr.IsUnspecified():
		return addr
	case head == "\x00\x64\xff\x9b\x00\x00\x00\x00\x00\x00\x00\x00", head == string(make([]byte, 12)): // NAT64; IPv4-compatible.
		return netip.AddrFrom4([4]byte(b[12:]))
	case head[:2] == "\x20\x02": // 6to4.
		return netip.AddrFrom4([4]byte(b[2:6]))
	}
	return addr
}

// ScopeOf takes the host's own addresses, each with the length of its link's prefix. A
// home network has global IPv6 addresses, so only its prefix tells it from the internet.
func ScopeOf(addr netip.Addr, own []netip.Prefix) Scope {
	addr = endpoint.At(addr).Addr
	inner := EmbeddedIPv4(addr)
	i := slices.IndexFunc(reserved(), func(r reservedRange) bool { return r.prefix.Contains(inner) })
	if i < 0 {
		return ScopeNowhere
	}
	s := reserved()[i].scope
	for _, link := range own {
		if link.Addr() == addr || link.Addr() == inner {
			s = max(s, ScopeLocal)
		} else if link.Contains(addr) || link.Contains(inner) {
			s = max(s, ScopePrivate)
		}
	}
	return s
}

// mayBePublic rules out what only a local resolver, or a company's proxy, could know.
func mayBePublic(host endpoint.Host) bool {
	if host.Name == "" {
		return ScopeOf(host.Addr, nil) == ScopePublic
	}
	local := []endpoint.Name{"localhost", "localdomain", "local", "internal", "lan", "home", "corp", "arpa"}
	return strings.Contains(string(host.Name), ".") && !slices.ContainsFunc(local, host.Name.Under)
}
