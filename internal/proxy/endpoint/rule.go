package endpoint

import (
	"net"
	"net/netip"
	"strconv"
	"strings"
	"unicode"

	"cordon/internal/fault"
)

// Rule is an entry of network.allow or network.deny, or a secret's host.
type Rule struct {
	Host Host
	// Wildcard makes it match the names under Host, at any depth, and not Host itself.
	Wildcard bool
	// Port is 0 if the rule names none.
	Port Port
}

const form = "write a name such as api.example.com, *.example.org or db.example.net:5432, " +
	"or an address such as 192.0.2.7:22 or [2001:db8::7]:22"

// ParseRule reads HOST[:PORT].
func ParseRule(text string) (Rule, error) {
	if _, rest, isURL := strings.Cut(text, "://"); isURL {
		name := rest[:strings.IndexAny(rest+"/", "/?#")]
		name = name[strings.LastIndexByte(name, '@')+1:]
		return Rule{}, fault.New(`write only the host: "`+name+`"`, "a URL stands where a host belongs")
	}
	hostText, portText, hasPort := split(text)
	hostText, wildcard := strings.CutPrefix(hostText, "*.")
	host, ok := ParseHost(hostText)
	if !ok || wildcard && host.Name == "" || strings.HasPrefix(text, "[") && host.Name != "" {
		return Rule{}, fault.New(hintFor(text), "%q is not a host's name", text)
	}
	if host.Addr.IsUnspecified() || host.Addr.IsMulticast() {
		return Rule{}, fault.New("name one host; for a port of this machine, use --host-port or network.host_ports",
			"%q is no host's address", text)
	}
	port, err := ParsePort(portText)
	if hasPort && err != nil {
		return Rule{}, fault.New("write one port from 1 to 65535, as in db.example.net:5432", "%q has no valid port", text)
	}
	return Rule{Host: host, Wildcard: wildcard, Port: port}, nil
}

// split leaves whole what it cannot read, which is then no host's name.
func split(text string) (host, port string, hasPort bool) {
	if host, port, err := net.SplitHostPort(text); err == nil {
		return host, port, true
	}
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		return text[1 : len(text)-1], "", false
	}
	return text, "", false
}

// hintFor guesses what a malformed rule was meant to say.
func hintFor(text string) string {
	_, rangeErr := netip.ParsePrefix(text)
	_, portErr := ParsePort(text)
	switch {
	case text == "*" || strings.HasPrefix(text, "*:"):
		return `for every internet host, use --net public or network.mode = "public"`
	case rangeErr == nil:
		return "ranges are not supported; list each address"
	case portErr == nil:
		return "for a port of this machine, use --host-port or network.host_ports"
	case strings.ContainsAny(text, ", "):
		return "give each host an entry or a flag of its own, without spaces"
	case strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }):
		return "write it in ASCII; an international name has a form that starts with xn--"
	}
	return form
}

// ParsePort reads a port's number.
func ParsePort(text string) (Port, error) {
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil || n == 0 {
		return 0, fault.New("write one number from 1 to 65535, such as 5432", "%q is not a port", text)
	}
	return Port(n), nil
}

// String returns the rule's one spelling.
func (r Rule) String() string {
	if r.Wildcard {
		return "*." + Endpoint{r.Host, r.Port}.String()
	}
	return Endpoint{r.Host, r.Port}.String()
}

// Names reports whether the rule is about host, on whichever port.
func (r Rule) Names(host Host) bool {
	if r.Wildcard {
		return host.Name.Under(r.Host.Name)
	}
	return r.Host == host
}

// Ports returns the ports that the rule allows.
func (r Rule) Ports() []Port {
	if r.Port == 0 {
		return []Port{HTTP, HTTPS}
	}
	return []Port{r.Port}
}

// Allows reads the rule as a grant, in which no port means 80 and 443.
func (r Rule) Allows(e Endpoint) bool {
	return r.Names(e.Host) && (r.Port == e.Port || r.Port == 0 && e.Port.IsWeb())
}

// Denies reads the rule as a denial, in which no port means every one.
func (r Rule) Denies(e Endpoint) bool { return r.Names(e.Host) && (r.Port == 0 || r.Port == e.Port) }

// AllowsAll reports whether other grants nothing more. A wildcard does not stand for an
// exact name under it, which may also lead to a private address.
func (r Rule) AllowsAll(other Rule) bool {
	return r.Wildcard == other.Wildcard && r.spans(other) && (r.Port == other.Port || r.Port == 0 && other.Port.IsWeb())
}

// DeniesAll reports whether other denies nothing more.
func (r Rule) DeniesAll(other Rule) bool {
	return r.spans(other) && (r.Port == 0 || r.Port == other.Port)
}

func (r Rule) spans(other Rule) bool {
	return r.Host == other.Host && r.Wildcard == other.Wildcard || r.Wildcard && r.Names(other.Host)
}

// HostPort returns the rule for a port of the host's loopback.
func HostPort(port Port) Rule { return Rule{Host: Host{Name: Localhost}, Port: port} }
