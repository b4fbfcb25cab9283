package plan

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/proxy/endpoint"
	netpolicy "cordon/internal/proxy/policy"
	"cordon/internal/spec"
	"cordon/profiles"
)

// Network is the part of a plan that the proxy enforces.
type Network struct {
	Mode      profiles.NetworkMode
	Rules     netpolicy.Rules
	Upstreams netpolicy.Upstreams
	Secrets   []Secret
	CAs       CAs
	GitHub    netpolicy.GitHub
	// OtherGitHub has no repositories. It is github.com in a run for an enterprise, or the reverse, if a secret is for that.
	OtherGitHub netpolicy.GitHub
	CircleCI    netpolicy.CircleCI
	// Intercepts is true if some host's requests are read, even without a secret. It is set before addCAs.
	Intercepts bool
}

// Network returns a copy.
func (p *Plan) Network() Network { return clone(p.network) }

// Proxied is false in the modes that have no proxy.
func (n Network) Proxied() bool {
	return n.Mode == profiles.NetworkAllowlist || n.Mode == profiles.NetworkPublic
}

func (n Network) label() string {
	rules := map[endpoint.Rule]bool{}
	for _, r := range n.Rules.Allow {
		rules[r.Rule] = true
	}
	switch {
	case n.Mode != profiles.NetworkAllowlist:
		return string(n.Mode)
	case len(rules) == 0:
		return "allowlist (none allowed)"
	}
	return fmt.Sprintf("allowlist (%d allowed)", len(rules))
}

func (g *grants) addNetwork() error {
	n := &g.network
	n.Mode = cmp.Or(g.policy.Network.Mode, profiles.NetworkAllowlist)
	n.Rules = g.networkRules()
	if err := g.addHTTP(); err != nil {
		return err
	}
	if !n.Proxied() && n.Rules.Ask {
		n.Rules.Ask = false
		g.warn("the network mode is %s, so --ask and network.ask have no effect; they need --net allowlist or public", n.Mode)
	}
	if !g.options.LandlockOnly || g.isBrokered() {
		g.view.put(textFile(spec.DenialsPath, ""))
		g.env["CORDON_DENIALS"] = spec.DenialsPath
	}
	if !n.Proxied() {
		g.addUnproxied()
		return nil
	}
	if err := checkPublished(&n.Rules); err != nil {
		return err
	}
	n.Upstreams = netpolicy.ReadUpstreams(g.host.User.Env)
	if err := n.Upstreams.Err(); err != nil && (n.Rules.Public || n.Rules.Ask || len(n.Rules.Allow) > 0) {
		return err
	}
	if g.isBrokered() {
		g.addBrokeredResolver()
	} else {
		g.addResolver()
	}
	return nil
}

func checkPublished(rules *netpolicy.Rules) error {
	for i, p := range rules.Publish {
		if rules.Forwards(p.Jail) {
			return fault.New("keep it in one: --host-port for a server on the host, --publish for one in the jail",
				"port %d is both published and taken from the host", p.Jail)
		}
		for _, other := range rules.Publish[:i] {
			if other.Host == p.Host && other.Jail != p.Jail && !other.Movable && !p.Movable {
				return fault.New("give each its own port of the host, which comes first in HOST:JAIL",
					"the host's port %d cannot lead to both port %d and port %d", p.Host, other.Jail, p.Jail)
			}
		}
	}
	return nil
}

// networkRules takes a policy that is valid.
func (g *grants) networkRules() netpolicy.Rules {
	parse := func(key string, entries profiles.List) (list []netpolicy.Rule) {
		for _, e := range entries {
			rule, err := endpoint.ParseRule(e.Value)
			if err != nil {
				port, _ := endpoint.ParsePort(e.Value)
				rule = endpoint.HostPort(port)
			}
			list = append(list, netpolicy.Rule{Rule: rule, Key: key, Origin: e.Origin})
		}
		return list
	}
	n := g.policy.Network
	rules := netpolicy.Rules{
		Public: n.Mode == profiles.NetworkPublic,
		Learn:  g.options.Learn,
		Ask:    n.Ask != nil && *n.Ask && !g.options.Learn,
		Allow:  append(parse("network.allow", n.Allow), parse("network.host_ports", n.HostPorts)...),
		Deny:   parse("network.deny", n.Deny),
	}
	for _, name := range g.secretNames() {
		rules.Allow = append(rules.Allow, parse("secrets."+name+".hosts", g.policy.Secrets[name].Hosts)...)
	}
	for _, setup := range g.agents {
		for _, host := range slices.Concat(setup.QuietHosts, setup.QuietOnce) {
			rule, _ := endpoint.ParseRule(host)
			rules.Quiet = append(rules.Quiet, netpolicy.Rule{
				Rule: rule, Key: netpolicy.QuietKey, Origin: because("an agent's background requests"),
				Once: slices.Contains(setup.QuietOnce, host),
			})
		}
	}
	for _, e := range n.Publish {
		m, _ := endpoint.ParseMapping(e.Value)
		rules.Publish = append(rules.Publish, netpolicy.Publication{Mapping: m, Movable: e.Origin.InFile()})
	}
	return rules
}

// addUnproxied is for the modes in which the lists have no effect.
func (g *grants) addUnproxied() {
	n := g.policy.Network
	g.offer(hostsPath, linkedSetting)
	if g.network.Mode == profiles.NetworkNone {
		byFlag := func(e profiles.Entry) bool { return !e.Origin.InFile() }
		if slices.ContainsFunc(slices.Concat(n.Allow, n.HostPorts, n.Publish), byFlag) {
			g.warn("the network mode is none, so --allow, --host-port and --publish have no effect; add --net allowlist")
		}
		return
	}

	// Often a link into /run, or into /mnt/wsl.
	g.offer(resolvPath, "names are resolved by it")
	reachable := "local services and the local network are reachable"
	if !g.host.ABI.Scopes() && !g.options.LandlockOnly {
		reachable += ", and on this kernel so are abstract sockets such as X11's"
	}
	if len(n.Deny) > 0 {
		reachable += "; network.deny is not enforced"
	}
	g.warn("the jail shares the host's network: %s", reachable)
}

// addResolver sends every look-up to the proxy.
func (g *grants) addResolver() {
	replace := func(path, content string, why because) {
		own := spec.OwnDir + "/" + filepath.Base(path)
		g.view.put(textFile(own, content))
		g.replace(path, spec.JailPath(own), why)
	}
	const namesGoInside = "names go to the jail's resolver"
	resolver := fmt.Sprintf("nameserver %s\nsearch %s\n", netpolicy.ResolverAddress, netpolicy.NoSearch)
	replace(resolvPath, resolver, "the jail has a resolver of its own")
	replace(hostsPath, g.hostsFile(), namesGoInside)

	// A host may leave names to a daemon, which the jail cannot ask.
	settings, _ := os.ReadFile(nsswitchPath)
	for line := range strings.Lines(string(settings)) {
		sources, _, _ := strings.Cut(line, "#")
		if strings.HasPrefix(sources, "hosts:") && !slices.Contains(strings.Fields(sources), "dns") {
			replace(nsswitchPath, strings.Replace(string(settings), line, "hosts: files dns\n", 1), namesGoInside)
		}
	}
}

// hostsFile has none of the host's names, whose addresses mean nothing in the jail.
func (g *grants) hostsFile() string {
	text := "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n"
	name, valid := endpoint.ParseName(g.host.Name)
	allowed := slices.ContainsFunc(g.network.Rules.Allow, func(r netpolicy.Rule) bool { return r.Host.Name == name })
	if valid && name != endpoint.Localhost && !allowed {
		text += "127.0.1.1 " + g.host.Name + "\n"
	}
	return text
}
