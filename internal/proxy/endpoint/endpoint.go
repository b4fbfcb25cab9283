// Package endpoint parses the names, addresses and rules of the network policy. Text
// is parsed here once, and only the result is matched, resolved and dialled.
package endpoint

import (
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// Name is a host's name: lower-case ASCII labels, without a final dot.
type Name string

// Localhost stands for the host's loopback, by either family.
const Localhost Name = "localhost"

// ParseName refuses what any other parser could read as something else.
func ParseName(text string) (Name, bool) {
	const maxName, maxLabel = 253, 63
	const digits = "0123456789"
	name := []byte(strings.TrimSuffix(text, "."))
	for i, b := range name {
		// Not strings.ToLower, which folds the Kelvin sign to k.
		if 'A' <= b && b <= 'Z' {
			name[i] = b - 'A' + 'a'
		}
	}
	var last string
	for last = range strings.SplitSeq(string(name), ".") {
		if last == "" || len(last) > maxLabel || strings.Trim(last, "abcdefghijklmnopqrstuvwxyz-_"+digits) != "" {
			return "", false
		}
	}
	// inet_aton takes 127.1, 0x7f000001 and 2130706433 for addresses.
	hex, isHex := strings.CutPrefix(last, "0x")
	if len(name) > maxName || strings.Trim(last, digits) == "" || isHex && strings.Trim(hex, digits+"abcdef") == "" {
		return "", false
	}
	return Name(name), true
}

// Under reports whether n has at least one whole label before parent.
func (n Name) Under(parent Name) bool { return strings.HasSuffix(string(n), "."+string(parent)) }

// Host is a name or an address, never both.
type Host struct {
	Name Name
	Addr netip.Addr
}

// At returns the host with that address. IPv4 in IPv6 is IPv4 (CVE-2024-24790).
func At(addr netip.Addr) Host { return Host{Addr: addr.WithZone("").Unmap()} }

// ParseHost reads a name, or an address without brackets or a zone.
func ParseHost(text string) (Host, bool) {
	if addr, err := netip.ParseAddr(text); err == nil {
		return At(addr), addr.Zone() == ""
	}
	name, ok := ParseName(text)
	return Host{Name: name}, ok
}

func (h Host) String() string {
	if h.Name != "" {
		return string(h.Name)
	}
	return h.Addr.String()
}

// IsLoopback reports whether the host is localhost, by that name or by address.
func (h Host) IsLoopback() bool { return h.Name == Localhost || h.Addr.IsLoopback() }

// Port is a TCP port.
type Port uint16

// The ports of a rule that names none.
const (
	HTTP  Port = 80
	HTTPS Port = 443
)

// DNS is the port of the jail's resolver.
const DNS Port = 53

// IsWeb reports whether a rule without a port covers this one.
func (p Port) IsWeb() bool { return p == HTTP || p == HTTPS }

func (p Port) String() string { return strconv.Itoa(int(p)) }

// Endpoint is where a connection goes. Port is 0 if only the host is known.
type Endpoint struct {
	Host Host
	Port Port
}

func (e Endpoint) String() string {
	if e.Port == 0 {
		return e.Host.String()
	}
	return net.JoinHostPort(e.Host.String(), e.Port.String())
}

// Rule returns the usual way to allow the endpoint.
func (e Endpoint) Rule() Rule {
	if e.Port.IsWeb() && !e.Host.IsLoopback() {
		return Rule{Host: e.Host}
	}
	return Rule{Host: e.Host, Port: e.Port}
}
