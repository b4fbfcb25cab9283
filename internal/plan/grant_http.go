package plan

import (
	"fmt"
	"slices"

	"cordon/internal/fault"
	"cordon/internal/proxy/endpoint"
	netpolicy "cordon/internal/proxy/policy"
	"cordon/profiles"
)

func httpKey(t profiles.HTTPTable) string {
	rule, _ := endpoint.ParseRule(t.Host.Value)
	return fmt.Sprintf("http.%q", rule)
}

// addHTTP allows the hosts that have tables, and has their requests read.
func (g *grants) addHTTP() error {
	n := &g.network
	if len(g.policy.HTTP) == 0 || n.Mode == profiles.NetworkNone {
		return nil
	}
	first := g.policy.HTTP[0]
	if n.Mode == profiles.NetworkHost {
		return fault.New("use --net allowlist or public; or remove the table, and put the host in network.allow",
			"%s (%s) cannot be enforced in a jail that shares the host's network", httpKey(first), first.Host.Origin)
	}
	n.Intercepts = true
	var allowed []netpolicy.Rule
	for _, t := range g.policy.HTTP {
		host, _ := endpoint.ParseRule(t.Host.Value)
		rule := netpolicy.Rule{Rule: host, Key: httpKey(t), Origin: t.Host.Origin}
		allowed = append(allowed, rule)
		n.Rules.HTTP.Tables = append(n.Rules.HTTP.Tables, netpolicy.Table{
			Rule: rule, Methods: t.Methods.Values(), Paths: t.Paths.Values(), PostPaths: t.PostPaths.Values(),
		})
	}
	for i, host := range hostRules(g.policy.Registries.Publish) {
		origin := g.policy.Registries.Publish[i].Origin
		n.Rules.HTTP.Publish = append(n.Rules.HTTP.Publish, netpolicy.Rule{Rule: host, Key: "registries.publish", Origin: origin})
	}
	// First, so that a table is what explains its host.
	n.Rules.Allow = slices.Concat(allowed, n.Rules.Allow)
	for i, host := range hostRules(g.policy.Network.Allow) {
		if note := n.Rules.HTTP.StillBinds(host); note != "" && !g.policy.Network.Allow[i].Origin.InFile() {
			g.warn("%s", note)
		}
	}
	return nil
}

func (in *inputs) httpHosts() (hosts profiles.List) {
	for _, t := range in.policy.HTTP {
		hosts = append(hosts, t.Host)
	}
	return hosts
}

// httpLists are the tables' settings, for show and the record.
func (in *inputs) httpLists() (lists []keyedList) {
	for _, t := range in.policy.HTTP {
		key := httpKey(t)
		lists = append(lists, keyedList{key + ".methods", t.Methods}, keyedList{key + ".paths", t.Paths})
		lists = append(lists, keyedList{key + ".post_paths", t.PostPaths})
	}
	return lists
}

// explainHTTP adds to the explanation of an endpoint that is allowed.
func (n Network) explainHTTP(to endpoint.Endpoint, g *HostGrant) {
	allowed := n.Rules.HTTP.Allowed(to)
	if len(allowed) == 0 {
		return
	}
	g.Origin = allowed[0].Explain()
	var notes []string
	for _, a := range allowed[1:] {
		notes = append(notes, "and "+a.Explain())
	}
	notes = append(notes, "any other request gets 403, whatever else allows the host")
	g.Notes = append(notes, g.Notes...)
	g.Change = "to allow more, add to the table's methods or paths; " + g.Change
}
