package plan

import (
	"net/netip"
	"os"
	"slices"
	"strings"

	"cordon/internal/proxy/endpoint"
	netpolicy "cordon/internal/proxy/policy"
	"cordon/internal/spec"
	"cordon/profiles"
)

// This file plans the network of a jail without namespaces, whose sockets init makes.

const (
	hostsPath    = "/etc/hosts"
	resolvPath   = "/etc/resolv.conf"
	nsswitchPath = "/etc/nsswitch.conf"
)

// isBrokered is false if the jail has a network namespace, or shares the host's network as it is.
func (in *inputs) isBrokered() bool {
	return in.options.LandlockOnly && in.policy.Network.Mode != profiles.NetworkHost
}

// addBrokeredResolver leaves the host's settings in place, since every name server leads to the proxy.
func (g *grants) addBrokeredResolver() {
	rules := &g.network.Rules
	rules.Brokered = true
	rules.OwnName, _ = endpoint.ParseName(g.host.Name)
	g.offer(hostsPath, linkedSetting)
	g.offer(resolvPath, "resolvers fail without it")
	// The C library obeys this. Go and musl go by the file.
	if _, taken := g.env["LOCALDOMAIN"]; !taken {
		g.env["LOCALDOMAIN"] = string(netpolicy.NoSearch)
	}
	for _, fields := range settingsIn(resolvPath) {
		for _, domain := range fields[1:] {
			if name, valid := endpoint.ParseName(domain); valid && (fields[0] == "search" || fields[0] == "domain") {
				rules.Search = append(rules.Search, name)
			}
		}
	}
}

// settingsIn returns the words of each line of one of the resolver's files.
func settingsIn(path string) (lines [][]string) {
	content, _ := os.ReadFile(path)
	for line := range strings.Lines(string(content)) {
		line, _, _ = strings.Cut(line, "#")
		if fields := strings.Fields(line); len(fields) > 0 {
			lines = append(lines, fields)
		}
	}
	return lines
}

// hideNameSettings hides the files that would keep a name from reaching the proxy as it was meant. Resolvers then use their defaults.
func (r *restrictions) hideNameSettings() {
	if !r.network.Rules.Brokered {
		return
	}
	lacksDNS := func(fields []string) bool { return fields[0] == "hosts:" && !slices.Contains(fields, "dns") }
	files := map[string]func([]string) bool{hostsPath: r.namesAnotherHost, nsswitchPath: lacksDNS, resolvPath: searchesFirst}
	for path, misleads := range files {
		if file, err := r.resolve(path); err == nil && r.view.shows(file.Path) && slices.ContainsFunc(settingsIn(path), misleads) {
			r.view.mask(file.Path, false, because("names go to the jail's resolver"))
		}
	}
}

// searchesFirst is true of the option with which a resolver adds a search domain even to a name that has a dot.
func searchesFirst(fields []string) bool {
	return fields[0] == "options" && slices.ContainsFunc(fields, func(option string) bool {
		dots, found := strings.CutPrefix(option, "ndots:")
		return found && dots != "0" && dots != "1"
	})
}

// namesAnotherHost is false of the lines that every hosts file has.
func (r *restrictions) namesAnotherHost(fields []string) bool {
	rules := &r.network.Rules
	addr, _ := netip.ParseAddr(fields[0])
	return slices.ContainsFunc(fields[1:], func(text string) bool {
		name, _ := endpoint.ParseName(text)
		ports, _ := rules.Ports(endpoint.Host{Name: name})
		isOwn := name == rules.OwnName || strings.HasPrefix(text, "localhost")
		isUsual := name == endpoint.Localhost || strings.HasPrefix(text, "ip6-") || isOwn && addr.IsLoopback() && len(ports) == 0
		return !isUsual
	})
}

// lowerBroker tells init to make the jail's sockets.
func (p *Plan) lowerBroker(j *spec.Jail) {
	if !p.isBrokered() {
		return
	}
	j.AnnouncesConnects = false
	j.Broker = spec.Broker{IsOn: true, Otherwise: slices.Clone(p.syscalls.unbrokered), Denials: p.scratch + spec.DenialsPath}
	for _, n := range p.view.sorted() {
		if n.Kind == HostSocket {
			j.Broker.Granted = append(j.Broker.Granted, n.Path)
		}
	}
	// Only a policy that allows nothing can do without init.
	rules := p.network.Rules
	allowsSome := rules.Public || rules.Ask || len(rules.Allow)+len(rules.Publish) > 0
	if len(j.Broker.Granted) > 0 || p.network.Proxied() && allowsSome {
		j.Broker.Otherwise = nil
	}
}
