package ceiling

import (
	"slices"

	"cordon/internal/proxy/endpoint"
	"cordon/internal/proxy/policy"
	"cordon/profiles"
)

func hostRules(entries profiles.List) (rules []endpoint.Rule) {
	for _, e := range entries {
		rule, _ := endpoint.ParseRule(e.Value)
		rules = append(rules, rule)
	}
	return rules
}

// Mode also judges a mode by the lists that it would get around.
func (c *Ceiling) Mode(mode profiles.NetworkMode) *Excess {
	w := c.written
	if w.Modes.IsSet() && !slices.Contains(w.Modes.Entries.Values(), string(mode)) {
		return beyond(w.Modes)
	}
	var evaded []profiles.CeilingKey
	switch mode {
	case profiles.NetworkPublic:
		evaded = []profiles.CeilingKey{w.Hosts}
	case profiles.NetworkHost:
		evaded = []profiles.CeilingKey{w.Hosts, w.HostPorts, w.Publish}
		if len(w.Deny.Entries) > 0 {
			evaded = append(evaded, w.Deny)
		}
	default:
	}
	if i := slices.IndexFunc(evaded, profiles.CeilingKey.IsSet); i >= 0 {
		return beyond(evaded[i])
	}
	return nil
}

// CheckMode is Mode, as a refusal.
func (c *Ceiling) CheckMode(mode profiles.NetworkMode) error {
	instead := "choose another with --net or network.mode"
	for _, other := range []profiles.NetworkMode{profiles.NetworkNone, profiles.NetworkAllowlist} {
		if c.Mode(other) == nil {
			instead = "run with --net " + string(other) + ", or change network.mode"
		}
	}
	return c.Mode(mode).Refuse("the network mode "+string(mode), instead)
}

// hostKey is the key that bounds a host. A port of this machine can be a proxy's, so hosts bounds it if host_ports does not.
func (c *Ceiling) hostKey(host endpoint.Host) profiles.CeilingKey {
	if host.IsLoopback() && c.written.HostPorts.IsSet() {
		return c.written.HostPorts
	}
	return c.written.Hosts
}

// spans reports whether one of the rules is about all the hosts that rule is, on a port. Port 0 stands for any one.
func spans(rules []endpoint.Rule, rule endpoint.Rule, port endpoint.Port) bool {
	hostsOf := func(r endpoint.Rule) endpoint.Rule {
		if slices.Contains(policy.Loopbacks(), r.Host.Addr) {
			r.Host = endpoint.Host{Name: endpoint.Localhost}
		}
		return endpoint.Rule{Host: r.Host, Wildcard: r.Wildcard}
	}
	return slices.ContainsFunc(rules, func(r endpoint.Rule) bool {
		return hostsOf(r).DeniesAll(hostsOf(rule)) && (port == 0 || slices.Contains(r.Ports(), port))
	})
}

// Ports returns those of a rule's ports on which all of its hosts are within the ceiling.
func (c *Ceiling) Ports(rule endpoint.Rule) []endpoint.Port {
	isBound := c.hostKey(rule.Host).IsSet()
	return slices.DeleteFunc(rule.Ports(), func(port endpoint.Port) bool { return isBound && !spans(c.hosts, rule, port) })
}

// Host judges all that a rule would allow.
func (c *Ceiling) Host(rule endpoint.Rule) *Excess {
	if slices.ContainsFunc(hostRules(c.written.Deny.Entries), func(r endpoint.Rule) bool { return r.DeniesAll(rule) }) {
		return beyond(c.written.Deny)
	}
	if len(c.Ports(rule)) < len(rule.Ports()) {
		return beyond(c.hostKey(rule.Host))
	}
	return nil
}

// CheckHost is Host, as a refusal.
func (c *Ceiling) CheckHost(rule endpoint.Rule) error {
	return c.Host(rule).Refuse(rule.String(), c.InsteadOf(rule, "do without it"))
}

// CheckPublish goes by the jail's port, since the host's is any that is free.
func (c *Ceiling) CheckPublish(m endpoint.Mapping) error {
	return c.publish(m).Refuse("publishing port "+m.Jail.String(), "have the server listen on a port that is listed")
}

// Denial says why no rule can allow an endpoint, and is empty if one can.
func (c *Ceiling) Denial(to endpoint.Endpoint) string {
	key := c.hostKey(to.Host)
	if !key.IsSet() || spans(c.hosts, endpoint.Rule{Host: to.Host}, to.Port) {
		return ""
	}
	return beyond(key).Why()
}

// AddressDenial is Denial for where a name has led. A name that is among the ceiling's hosts may lead anywhere.
func (c *Ceiling) AddressDenial(at endpoint.Endpoint) string {
	if c.written.Hosts.IsSet() {
		return ""
	}
	return c.Denial(at)
}

// InsteadOf returns the narrower rule to write if there is one, and otherwise the given step.
func (c *Ceiling) InsteadOf(rule endpoint.Rule, otherwise string) string {
	ports := c.Ports(rule)
	if len(ports) == 0 || len(ports) == len(rule.Ports()) {
		return otherwise
	}
	rule.Port = ports[0]
	return "no port means 80 and 443, so write " + rule.String()
}

func (c *Ceiling) publish(m endpoint.Mapping) *Excess {
	key := c.written.Publish
	if key.IsSet() && !slices.Contains(key.Entries.Values(), m.Jail.String()) {
		return beyond(key)
	}
	return nil
}
