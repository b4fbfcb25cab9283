package policy

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/proxy/endpoint"
)

// ProxyVariables are the host's proxy settings, each in upper and in lower case.
func ProxyVariables() []string { return []string{"HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY"} }

// Upstreams are the ways by which the host reaches the world.
type Upstreams struct {
	// plain is for port 80, and other for every other port. Either may be nil.
	plain, other *Upstream
	// direct holds the entries of NO_PROXY.
	direct []string
	err    error
}

// Err says why a proxy cannot be used. Connections then fail, and do not go around it.
func (p Upstreams) Err() error { return p.err }

// NeedTrust reports whether a proxy is reached over TLS.
func (p Upstreams) NeedTrust() bool {
	return slices.ContainsFunc([]*Upstream{p.plain, p.other}, func(p *Upstream) bool { return p != nil && p.URL.Scheme == "https" })
}

// Upstream is a proxy that the host uses.
type Upstream struct {
	URL *url.URL
	// Variable names it in messages, since the URL may hold a password.
	Variable string
}

// ReadUpstreams reads the host's variables.
func ReadUpstreams(env map[string]string) (p Upstreams) {
	// Lower case comes first, as in curl.
	first := func(names ...string) string {
		for _, name := range names {
			for _, name := range []string{strings.ToLower(name), name} {
				if strings.TrimSpace(env[name]) != "" {
					return name
				}
			}
		}
		return ""
	}
	parse := func(name string) *Upstream {
		if name == "" {
			return nil
		}
		address, ok := parseUpstream(strings.TrimSpace(env[name]))
		if !ok {
			p.err = fault.New("write it as http://proxy.example.com:3128 (or https, or socks5), or unset it",
				"$%s is not a proxy's URL", name)
			return nil
		}
		return &Upstream{address, name}
	}
	p.other, p.plain = parse(first("HTTPS_PROXY", "ALL_PROXY")), parse(first("HTTP_PROXY", "ALL_PROXY", "HTTPS_PROXY"))
	p.direct = strings.Fields(strings.ReplaceAll(env[first("NO_PROXY")], ",", " "))
	return p
}

func parseUpstream(text string) (*url.URL, bool) {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil {
		return nil, false
	}
	port := map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}[u.Scheme]
	u.Host = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
	_, err = strconv.ParseUint(u.Port(), 10, 16)
	// An unescaped #, / or ? in a password makes the user's name pass for the host.
	return u, err == nil && port != "" && u.Hostname() != "" && strings.Contains(text, "@") == (u.User != nil)
}

// Choose returns nil for a direct connection.
func (p Upstreams) Choose(to endpoint.Endpoint) *Upstream {
	switch {
	case to.Host.IsLoopback(), slices.ContainsFunc(p.direct, func(entry string) bool { return exempts(entry, to) }):
		return nil
	case to.Port == endpoint.HTTP:
		return p.plain
	}
	return p.other
}

// exempts reads an entry of NO_PROXY: a name with all under it, an address, a range, or *.
func exempts(entry string, to endpoint.Endpoint) bool {
	if prefix, err := netip.ParsePrefix(entry); err == nil {
		return prefix.Contains(to.Host.Addr)
	}
	r, err := endpoint.ParseRule(strings.TrimPrefix(entry, "."))
	below := r
	below.Wildcard = true
	return entry == "*" || err == nil && (r.Denies(to) || r.Host.Name != "" && below.Denies(to))
}
