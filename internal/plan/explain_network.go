package plan

import (
	"fmt"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/proxy/endpoint"
	netpolicy "cordon/internal/proxy/policy"
	"cordon/profiles"
)

// HostGrant explains the access to one host. jail.HostGrant describes the fields.
type HostGrant struct {
	Allowed      bool
	Host, Origin string
	Notes        []string
	Change       string
}

func (p *Plan) explainHost(address string) (HostGrant, error) {
	rule, err := endpoint.ParseRule(address)
	switch host := rule.String(); {
	case err != nil:
		return HostGrant{}, err
	case rule.Wildcard:
		return HostGrant{}, fault.New("ask about one name under it", "%q is a rule, not a host", address)
	case p.network.Mode == profiles.NetworkHost:
		const change = "to choose hosts, run with --net allowlist"
		return HostGrant{Allowed: true, Host: host, Origin: "the jail shares the host's network", Change: change}, nil
	case p.network.Mode == profiles.NetworkNone:
		change := "to reach it, run with --net allowlist " + netpolicy.HintFor(rule).Flag
		return HostGrant{Host: host, Origin: "the network mode is none", Change: change}, nil
	}
	return p.explainRemotes(p.network.withoutGit().explain(rule), rule), nil
}

func (n Network) explain(asked endpoint.Rule) HostGrant {
	var to endpoint.Endpoint
	var v netpolicy.Verdict
	for _, port := range asked.Ports() {
		e := n.Rules.Through(endpoint.Endpoint{Host: asked.Host, Port: port})
		if next := n.Rules.Decide(e); next.Allowed() || !v.Allowed() {
			to, v = e, next
		}
	}

	g := HostGrant{Allowed: v.Allowed(), Host: asked.String(), Change: "to deny it, add it to network.deny"}
	ports, _ := n.Rules.Ports(to.Host)
	if len(ports) > 0 && slices.ContainsFunc(asked.Ports(), func(port endpoint.Port) bool { return !slices.Contains(ports, port) }) {
		g.Notes = append(g.Notes, "its allowed ports are: "+strings.Trim(fmt.Sprint(ports), "[]"))
	}
	switch {
	case v.Allowed() && v.Rule != nil:
		g.Origin = v.Rule.Explain()
	case v.Allowed():
		g.Origin = "the network mode is public"
	case v.Rule != nil && v.Rule.Key != netpolicy.QuietKey:
		g.Origin = v.Rule.Explain()
		g.Change = "no grant overrides that; remove the entry to change it"
		return g
	default:
		h := netpolicy.HintFor(endpoint.Rule{Host: to.Host, Port: asked.Port})
		g.Origin = "no rule allows it"
		if n.Rules.Asks(to) {
			g.Notes = append(g.Notes, "network.ask is on, so a connection waits while you decide")
		}
		g.Change = fmt.Sprintf("to reach it, run with %s, or add %s to %s; for a running jail: %s", h.Flag, h.Value, h.Key, h.Command)
		return g
	}

	if v.Grant != netpolicy.Exactly {
		g.Notes = append(g.Notes, "unless it leads to a private address, or to this machine")
	} else if to.Host.Name != "" && !to.Host.IsLoopback() {
		g.Notes = append(g.Notes, "unless it leads to this machine or its link, other than by /etc/hosts")
	}
	n.explainHTTP(to, &g)
	n.explainAPIs(to, &g)
	for _, s := range n.Secrets {
		if s.Covers(to) {
			g.Notes = append(g.Notes, "HTTPS requests to it can use the secret "+s.Name)
		}
	}
	return g
}
