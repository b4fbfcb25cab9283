package supervisor

import (
	"fmt"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/proxy/endpoint"
	netpolicy "cordon/internal/proxy/policy"
	"cordon/profiles"
)

// HostGrant explains the access to one host. Its strings are not escaped.
type HostGrant struct {
	Allowed bool `json:"allowed"`
	// Host is HOST[:PORT], in its usual spelling.
	Host string `json:"host"`
	// Origin is the rule, with its profile and line.
	Origin string `json:"origin"`
	// Notes are the conditions and the exceptions.
	Notes []string `json:"notes,omitempty"`
	// Change says how to get the other answer.
	Change string `json:"change"`
}

// ExplainHost says whether the jail may connect to HOST[:PORT], by which rule, and how
// to change that. No port means 443, or else 80. It looks nothing up.
func (p *Plan) ExplainHost(address string) (HostGrant, error) {
	rule, err := endpoint.ParseRule(address)
	if err != nil {
		return HostGrant{}, err
	} else if rule.Wildcard {
		return HostGrant{}, fault.New("ask about one name under it", "%q is a rule, not a host", address)
	}
	n, g := &p.network, HostGrant{Host: rule.String()}
	switch n.mode {
	case profiles.NetworkHost:
		g.Allowed, g.Origin, g.Change = true, "the jail shares the host's network", "to choose hosts, run with --net allowlist"
	case profiles.NetworkNone:
		g.Origin, g.Change = "the network mode is none", "to reach it, run with --net allowlist "+netpolicy.HintFor(rule).Flag
	default:
		n.explain(rule, &g)
	}
	return g, nil
}

func (n *networkPlan) explain(asked endpoint.Rule, g *HostGrant) {
	var to endpoint.Endpoint
	var v netpolicy.Verdict
	for _, port := range asked.Ports() {
		e := n.rules.Through(endpoint.Endpoint{Host: asked.Host, Port: port})
		if next := n.rules.Decide(e); next.Allowed() || !v.Allowed() {
			to, v = e, next
		}
	}
	ports, _ := n.rules.Ports(to.Host)
	if len(ports) > 0 && slices.ContainsFunc(asked.Ports(), func(port endpoint.Port) bool { return !slices.Contains(ports, port) }) {
		g.Notes = append(g.Notes, "its allowed ports are: "+strings.Trim(fmt.Sprint(ports), "[]"))
	}
	g.Allowed, g.Change = v.Allowed(), "to deny it, add it to network.deny"
	switch {
	case v.Rule != nil:
		if g.Origin = v.Rule.Explain(); !v.Allowed() {
			g.Change = "no grant overrides that; remove the entry to change it"
		}
	case v.Allowed():
		g.Origin = "the network mode is public"
	default:
		m := netpolicy.HintFor(endpoint.Rule{Host: to.Host, Port: asked.Port})
		g.Origin = "no rule allows it"
		g.Change = fmt.Sprintf("to reach it, run with %s, or add %s to %s; for a running jail: %s", m.Flag, m.Value, m.Key, m.Command)
	}
	switch {
	case !v.Allowed():
		return
	case v.Grant != netpolicy.Exactly:
		g.Notes = append(g.Notes, "unless it leads to a private address, or to this machine")
	case to.Host.Name != "" && !to.Host.IsLoopback():
		g.Notes = append(g.Notes, "unless it leads to this machine or its link, other than by /etc/hosts")
	}
	for _, s := range n.secrets {
		if s.Covers(to) {
			g.Notes = append(g.Notes, "HTTPS requests to it can use the secret "+s.Name)
		}
	}
}

// secretSettings names a value's source, and never the value.
func (p *Plan) secretSettings() (settings []Setting) {
	for _, name := range secretNames(p.policy) {
		s := p.policy.Secrets[name]
		add := func(key string, entries ...profiles.Entry) {
			for _, e := range entries {
				settings = append(settings, Setting{"secrets." + name + "." + key, e.Value, e.Origin.String()})
			}
		}
		add("hosts", s.Hosts...)
		add("methods", s.Methods...)
		add("paths", s.Paths...)
		add("headers", s.Headers...)
		// A command's arguments may hold one.
		if add("command", s.Command[:min(1, len(s.Command))]...); s.File.Value != "" {
			add("file", s.File)
		}
	}
	return settings
}
