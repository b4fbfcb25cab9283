// Package policy decides where a jail may connect. It opens no socket and looks nothing up,
// so the planner and the running proxy share it.
package policy

import (
	"fmt"
	"slices"
	"strconv"

	"cordon/internal/proxy/endpoint"
	"cordon/internal/text"
)

// Rules say where a jail may connect. They are not changed once they are in use.
type Rules struct {
	// Public adds every internet host, on ports 80 and 443.
	Public bool
	// Allow has a host's port as a rule for localhost.
	Allow, Deny []Rule
	Publish     []Publication
	HTTP        HTTP
	// Quiet hosts get only an agent's background requests. That they are denied is recorded, and not reported.
	Quiet []Rule
	// Learn gives a denied name a synthetic address too, where nothing listens, so that the
	// refusal tells which port was wanted.
	Learn bool
	// Ask makes a connection that no rule speaks of wait for the user's answer.
	Ask bool
	// Ceiling is nil on a host that has none.
	Ceiling Ceiling
	// Brokered is true of a jail that has no network namespace, whose connections init makes.
	Brokered bool
	// OwnName is the machine's, if the resolver is to answer for it. Search are the domains that the jail's resolvers add to a name.
	OwnName endpoint.Name
	Search  []endpoint.Name
}

// Rule is an entry of the policy.
type Rule struct {
	endpoint.Rule
	// Key is the setting that holds it.
	Key    string
	Origin fmt.Stringer
	// Once limits a quiet rule to the first look-up, for a host that the user's work may need too.
	Once bool
}

// QuietKey is the Key of a rule in Rules.Quiet. Any grant beats such a rule.
const QuietKey = "agent.quiet_hosts"

// Explain says where the rule is written.
func (r Rule) Explain() string {
	if r.Key == CeilingKey {
		return r.Origin.String()
	}
	return fmt.Sprintf("%s has %q (%s)", r.Key, r.Rule, r.Origin)
}

// Grant is how an endpoint is allowed, which decides how far inward it may lead.
type Grant int

// The grants, from the weakest.
const (
	NoGrant Grant = iota
	// ForGit lets the jail reach the proxy, which connects only for a remote's requests.
	ForGit
	ByMode
	ByWildcard
	Exactly
)

// Verdict is what the rules say of an endpoint, before any look-up.
type Verdict struct {
	Grant Grant
	// Rule is the entry that allows or denies it, if one does.
	Rule *Rule
}

// Allowed reports whether the proxy will try to connect.
func (v Verdict) Allowed() bool { return v.Grant != NoGrant }

// decide is Decide, without the ceiling.
func (rs *Rules) decide(e endpoint.Endpoint) (v Verdict) {
	if denial := rs.DenyRule(e); denial != nil {
		return Verdict{Rule: denial}
	}
	if rs.Public && e.Port.IsWeb() && mayBePublic(e.Host) {
		v.Grant = ByMode
	}
	for i, r := range rs.Allow {
		switch {
		case !r.Allows(e):
		case r.Key == GitKey:
			if v.Grant == NoGrant {
				v = Verdict{ForGit, &rs.Allow[i]}
			}
		case !r.Wildcard:
			return Verdict{Exactly, &rs.Allow[i]}
		case v.Grant < ByWildcard:
			v = Verdict{ByWildcard, &rs.Allow[i]}
		}
	}
	if i := slices.IndexFunc(rs.Quiet, func(r Rule) bool { return r.Denies(e) }); i >= 0 && !v.Allowed() {
		v.Rule = &rs.Quiet[i]
	}
	return v
}

// Asks reports whether the user may be asked about an endpoint. An address of this machine or its
// link is too much to grant by one key.
func (rs *Rules) Asks(e endpoint.Endpoint) bool {
	if !rs.Ask || e.Host.IsLoopback() || e.Host.Name == "" && ScopeOf(e.Host.Addr, nil) >= ScopeLocal {
		return false
	}
	return rs.Decide(e) == Verdict{}
}

// DenyRule returns the first entry that denies the endpoint, or nil.
func (rs *Rules) DenyRule(e endpoint.Endpoint) *Rule {
	if i := slices.IndexFunc(rs.Deny, func(r Rule) bool { return r.Denies(e) }); i >= 0 {
		return &rs.Deny[i]
	}
	return nil
}

// Ports returns those on which a host is allowed. If there are none, the denial is the
// entry that took one away, if any did.
func (rs *Rules) Ports(host endpoint.Host) (ports []endpoint.Port, denial *Rule) {
	ports = []endpoint.Port{endpoint.HTTP, endpoint.HTTPS}
	for _, r := range rs.Allow {
		if r.Port != 0 && r.Names(host) && !slices.Contains(ports, r.Port) {
			ports = append(ports, r.Port)
		}
	}
	return slices.DeleteFunc(ports, func(port endpoint.Port) bool {
		v := rs.Decide(endpoint.Endpoint{Host: host, Port: port})
		if !v.Allowed() && v.Rule != nil && !rs.isOnlyOtherPorts(v.Rule) {
			denial = v.Rule
		}
		return !v.Allowed()
	}), denial
}

// Through takes 127.0.0.1 and ::1 for localhost, unless a rule names the address.
func (rs *Rules) Through(e endpoint.Endpoint) endpoint.Endpoint {
	if slices.Contains(Loopbacks(), e.Host.Addr) && rs.Decide(e).Rule == nil {
		e.Host = endpoint.Host{Name: endpoint.Localhost}
	}
	return e
}

// NeedsRoutes reports whether anything is allowed beyond the loopback.
func (rs *Rules) NeedsRoutes() bool {
	return rs.Public || rs.Learn || rs.Ask || slices.ContainsFunc(rs.Allow, func(r Rule) bool { return !r.Host.IsLoopback() })
}

// Forwards reports whether a port of the jail's loopback leads to the host's. Publishing
// it as well would make a loop.
func (rs *Rules) Forwards(port endpoint.Port) bool {
	return slices.ContainsFunc(rs.Allow, func(r Rule) bool { return r.Host.IsLoopback() && slices.Contains(r.Ports(), port) })
}

// Hint is how to allow an endpoint.
type Hint struct {
	// Flag is for cordon run, and Command for a jail that is running.
	Flag, Command string
	// Key and Value are for a profile.
	Key, Value string
}

// HintFor returns the ways to add a rule. A rule's text needs quoting only for its
// brackets and its star.
func HintFor(r endpoint.Rule) Hint {
	if r.Host.Name == endpoint.Localhost && r.Port != 0 {
		flag := "--host-port " + r.Port.String()
		return Hint{flag, "cordon allow " + flag, "network.host_ports", r.Port.String()}
	}
	word := text.ShellWord(r.String())
	return Hint{"--allow " + word, "cordon allow " + word, "network.allow", strconv.Quote(r.String())}
}
