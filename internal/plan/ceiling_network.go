package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cordon/internal/ceiling"
	"cordon/internal/git/remote"
	"cordon/internal/proxy/endpoint"
	netpolicy "cordon/internal/proxy/policy"
	"cordon/internal/text"
	"cordon/profiles"
)

// boundMode takes an allow list that nobody has asked anything of for no network, if only that is allowed.
func (g *grants) boundMode() error {
	c, p := g.host.Ceiling, &g.policy
	mode := cmp.Or(p.Network.Mode, profiles.NetworkAllowlist)
	n := p.Network
	isUnused := len(n.Allow)+len(n.HostPorts)+len(n.Publish)+len(p.HTTP)+len(p.Secrets) == 0 &&
		!p.Git.Fetches() && !p.GitHub.IsOn() && (n.Ask == nil || !*n.Ask)
	if excess := c.Mode(mode); excess != nil && mode == profiles.NetworkAllowlist && isUnused && c.Mode(profiles.NetworkNone) == nil {
		p.Network.Mode = profiles.NetworkNone
		g.leaveOut(LeftOut{File: "the default network mode, allowlist", Why: excess.Why()})
		return nil
	}
	return c.CheckMode(mode)
}

// boundHosts judges every rule so far, whatever has made it. It also has the proxy judge each connection.
func (g *grants) boundHosts() error {
	c, rules := g.host.Ceiling, &g.network.Rules
	if c == nil || !g.network.Proxied() {
		return nil
	}
	rules.Ceiling = c
	var within, beyond []netpolicy.Rule
	for _, r := range rules.Allow {
		if c.Host(r.Rule) == nil {
			within = append(within, r)
			continue
		}
		if !g.isCordonsIdea(r) {
			return g.refuseHost(r)
		}
		for _, port := range r.Ports() {
			part := r
			part.Port = port
			if c.Host(part.Rule) == nil {
				within = append(within, part)
				r.Port = endpoint.HTTP + endpoint.HTTPS - port
			}
		}
		beyond = append(beyond, r)
	}
	// An agent that can reach nothing would only fail later, and less clearly.
	if len(within) == 0 && len(beyond) > 0 && !rules.Public {
		what := fmt.Sprintf("each host that the agent uses, such as %s (%s),", beyond[0].Rule, beyond[0].Origin)
		return c.Host(beyond[0].Rule).Refuse(what, "point it at a server that is allowed, or run it with --net none")
	}
	rules.Allow = within
	g.tellOfHosts(beyond)
	return nil
}

// isCordonsIdea is true of what comes with an agent's profile or its settings, and of the hosts of GitHub's logs.
// A profile such as github is there because the user named it.
func (g *grants) isCordonsIdea(r netpolicy.Rule) bool {
	if r.Key == netpolicy.GitHubKey {
		return r.Host.String() != g.network.GitHub.API()
	}
	origin, _ := r.Origin.(profiles.Origin)
	name, isProfile := strings.CutPrefix(origin.String(), "builtin:")
	_, isAgent := g.policy.Agents[name]
	return origin.Builtin() && (!isProfile || isAgent)
}

func (g *grants) refuseHost(r netpolicy.Rule) error {
	c := g.host.Ceiling
	instead := "remove it from " + r.Origin.String()
	switch origin, isEntry := r.Origin.(profiles.Origin); {
	case !isEntry:
		instead = "do without " + r.Key
	case origin.String() == savedOrigin:
		instead = "run: cordon allow --forget " + text.ShellWord(r.String())
	case origin.Builtin():
		instead = "leave out that profile, and name the hosts that the ceiling has with --allow"
	case !origin.InFile():
		instead = "leave it out"
	}
	return c.Host(r.Rule).Refuse(fmt.Sprintf("%s %q (%s)", r.Key, r.Rule, r.Origin), c.InsteadOf(r.Rule, instead))
}

// tellOfHosts warns in every run of a server that the user has set up. A profile's other hosts are seldom missed.
func (g *grants) tellOfHosts(beyond []netpolicy.Rule) {
	var news []LeftOut
	for _, r := range beyond {
		why := g.host.Ceiling.Host(r.Rule).Why()
		if !strings.HasPrefix(r.Origin.String(), profiles.AgentOrigin("").String()) {
			news = append(news, LeftOut{File: r.Origin.String(), Setting: r.String(), Why: why})
			continue
		}
		line := fmt.Sprintf("the jail cannot reach %s, from %s, since %s", r.Rule, r.Origin, why)
		if !slices.Contains(g.warnings, line) {
			g.warn("%s", line)
		}
	}
	// First, since a run names only the first few.
	g.leftOut = append(news, g.leftOut...)
}

// ceilingRemark follows the origin of a setting that names a host which has been left out.
func (p *Plan) ceilingRemark(key, value string) string {
	isHost := key == "network.allow" || strings.HasPrefix(key, "secrets.") && strings.HasSuffix(key, ".hosts")
	if p.host.Ceiling == nil || !isHost {
		return ""
	}
	rule, err := endpoint.ParseRule(value)
	if err != nil || p.host.Ceiling.Host(rule) == nil {
		return ""
	}
	return "; exceeds the ceiling"
}

// remoteExcess goes by the host that ssh takes an alias for.
func (g *grants) remoteExcess(u remote.URL) *ceiling.Excess {
	if g.host.Ceiling == nil {
		return nil
	}
	to := u.Endpoint()
	if !u.IsWeb() {
		if host, ok := endpoint.ParseHost(g.sshHostName(u.Host)); ok {
			to.Host = host
		}
	}
	return g.host.Ceiling.Host(endpoint.Rule{Host: to.Host, Port: to.Port})
}

// checkRemotesWithinCeiling lets a run go on while it has some remote to use. It has been warned of the others.
func (g *grants) checkRemotesWithinCeiling() error {
	if slices.ContainsFunc(g.gitAccess.Granted(), func(r remote.Remote) bool { return !r.IsSubmodule }) {
		return nil
	}
	for _, r := range g.gitAccess.Remotes {
		if excess := g.remoteExcess(r.URL); excess != nil && !r.IsSubmodule {
			what := fmt.Sprintf("%s, at %s,", r.Title(), r.Endpoint())
			return excess.Refuse(what, "leave out --fetch and --push, and use git outside the jail")
		}
	}
	return nil
}

// ExplainHost says whether the jail may connect to HOST[:PORT], by which rule, and how to change that.
func (p *Plan) ExplainHost(address string) (HostGrant, error) {
	g, err := p.explainHost(address)
	c := p.host.Ceiling
	if err != nil || g.Allowed || c == nil {
		return g, err
	}
	rule, _ := endpoint.ParseRule(address)
	if excess := cmp.Or(c.Mode(profiles.NetworkAllowlist), c.Host(rule)); excess != nil {
		g.Change = c.InsteadOf(rule, "no flag or profile can allow it; "+ceiling.AskAdministrator)
		g.Origin = excess.Why()
	}
	return g, nil
}
