package supervisor

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/proxy/endpoint"
	netpolicy "cordon/internal/proxy/policy"
	"cordon/internal/spec"
	"cordon/landlock"
	"cordon/profiles"
)

// networkPlan is the part of a plan that the supervisor enforces.
type networkPlan struct {
	mode    profiles.NetworkMode
	rules   netpolicy.Rules
	proxies netpolicy.Upstreams
	secrets []plannedSecret
	trust   trustPlan
}

func (n *networkPlan) proxied() bool {
	return n.mode == profiles.NetworkAllowlist || n.mode == profiles.NetworkPublic
}

func (n *networkPlan) label() string {
	rules := map[endpoint.Rule]bool{}
	for _, r := range n.rules.Allow {
		rules[r.Rule] = true
	}
	switch {
	case n.mode != profiles.NetworkAllowlist:
		return string(n.mode)
	case len(rules) == 0:
		return "allowlist (none allowed)"
	}
	return fmt.Sprintf("allowlist (%d allowed)", len(rules))
}

func (p *planner) addNetwork() (err error) {
	n := &p.plan.network
	n.mode = cmp.Or(p.policy.Network.Mode, profiles.NetworkAllowlist)
	n.rules, p.plan.spec.loopback = networkRules(p.policy), n.mode != profiles.NetworkHost && !p.landlockOnly
	if p.landlockOnly {
		if n.mode, err = p.landlockOnlyNetwork(); err != nil {
			return err
		}
	}
	if n.rules.Learn = p.learn; !n.proxied() {
		p.addUnproxied()
		return nil
	}
	if i := slices.IndexFunc(n.rules.Publish, n.rules.Forwards); i >= 0 {
		return fault.New("keep it in one: --host-port for a server on the host, --publish for one in the jail",
			"port %d is both published and taken from the host", n.rules.Publish[i])
	}
	n.proxies = netpolicy.ReadUpstreams(p.user.Env)
	if err := n.proxies.Err(); err != nil && (n.rules.Public || len(n.rules.Allow) > 0) {
		return err
	}
	p.plan.spec.sockets = n.rules.SocketRequests()
	p.view.put(mount{path: spec.DenialsPath, kind: textFile})
	p.env["CORDON_DENIALS"] = spec.DenialsPath
	p.replace("/etc/resolv.conf", "nameserver "+netpolicy.ResolverAddress+"\nsearch "+string(netpolicy.NoSearch)+"\n", "the jail has a resolver of its own")
	p.replace("/etc/hosts", p.hostsFile(), "names go to the jail's resolver")
	p.useResolver()
	return nil
}

// useResolver is for a host that leaves names to a daemon, which the jail cannot ask.
func (p *planner) useResolver() {
	const path = "/etc/nsswitch.conf"
	settings, _ := os.ReadFile(path)
	for line := range strings.Lines(string(settings)) {
		sources, _, _ := strings.Cut(line, "#")
		if strings.HasPrefix(sources, "hosts:") && !slices.Contains(strings.Fields(sources), "dns") {
			p.replace(path, strings.Replace(string(settings), line, "hosts: files dns\n", 1), "names go to the jail's resolver")
		}
	}
}

// networkRules takes a policy that is valid.
func networkRules(policy *profiles.Policy) (rules netpolicy.Rules) {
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
	n := policy.Network
	rules.Public, rules.Deny = n.Mode == profiles.NetworkPublic, parse("network.deny", n.Deny)
	rules.Allow = append(parse("network.allow", n.Allow), parse("network.host_ports", n.HostPorts)...)
	for _, name := range secretNames(policy) {
		rules.Allow = append(rules.Allow, parse("secrets."+name+".hosts", policy.Secrets[name].Hosts)...)
	}
	for _, r := range parse("network.publish", n.Publish) {
		rules.Publish = append(rules.Publish, r.Port)
	}
	return rules
}

// addUnproxied is for the modes in which the lists have no effect.
func (p *planner) addUnproxied() {
	n := p.policy.Network
	p.offer("/etc/hosts", linkedSetting)
	if p.plan.network.mode == profiles.NetworkNone {
		if slices.ContainsFunc(slices.Concat(n.Allow, n.HostPorts, n.Publish), func(e profiles.Entry) bool { return !e.Origin.InFile() }) {
			p.warn("the network mode is none, so --allow, --host-port and --publish have no effect; add --net allowlist")
		}
		return
	}
	// Often a link into /run, or into /mnt/wsl.
	p.offer("/etc/resolv.conf", "names are resolved by it")
	reachable := "local services and the local network are reachable"
	if !p.abi.Scopes() && !p.landlockOnly {
		reachable += ", and on this kernel so are abstract sockets such as X11's"
	}
	if len(n.Deny) > 0 {
		reachable += "; network.deny is not enforced"
	}
	p.warn("the jail shares the host's network: %s", reachable)
}

// hostsFile has none of the host's names, whose addresses mean nothing in the jail.
func (p *planner) hostsFile() string {
	text := "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n"
	var system unix.Utsname
	_ = unix.Uname(&system)
	own := unix.ByteSliceToString(system.Nodename[:])
	name, valid := endpoint.ParseName(own)
	if valid && name != endpoint.Localhost && !slices.ContainsFunc(p.plan.network.rules.Allow, func(r netpolicy.Rule) bool { return r.Host.Name == name }) {
		text += "127.0.1.1 " + own + "\n"
	}
	return text
}

// replace puts a file of cordon's where one of the system's is, or where its link leads.
func (p *planner) replace(path, content string, why because) {
	source := spec.OwnDir + "/" + filepath.Base(path)
	p.view.put(mount{path: source, kind: textFile, source: content})
	p.replaceWith(source, path, why)
}

func (p *planner) replaceWith(source, path string, why because) {
	file, err := p.files.Resolve(path)
	_, planted := p.plantedLink(file)
	if shown := p.view.shows(file.Path); planted || shown && (err != nil || !file.Mode.IsRegular()) || linux.WithinAny(file.Path, "/dev", "/proc") ||
		linux.WithinAny(file.Path, p.untrusted...) {
		return
	}
	p.view.addLinks(file.Links)
	p.view[file.Path] = mount{path: file.Path, kind: rebind, source: source, access: landlock.ReadFile, why: why}
}
