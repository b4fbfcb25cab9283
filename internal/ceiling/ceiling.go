// Package ceiling reads the administrator's bound on every jail, and judges grants against it.
// The planner asks it about each grant once that is resolved, and the proxy about each connection.
package ceiling

import (
	"errors"
	"fmt"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/proxy/endpoint"
	"cordon/profiles"
)

// No variable or flag moves these.
const (
	Dir  = "/etc/cordon"
	Path = Dir + "/policy.toml"
)

// Ceiling is the file, parsed. It never changes.
type Ceiling struct {
	written *profiles.Ceiling
	text    string
	// hosts has a host's port as a rule for localhost.
	hosts []endpoint.Rule
	// base is what every jail has, and so needs no entry.
	base *profiles.Policy
}

// Parse takes the file's content.
func Parse(data []byte) (*Ceiling, error) {
	written, err := profiles.ParseCeiling(Path, data)
	if err != nil {
		hint, _ := fault.Details(err)
		return nil, unusable(hint, err)
	}
	c := &Ceiling{written: written, text: string(data), hosts: hostRules(written.Hosts.Entries), base: new(profiles.Policy)}
	for _, e := range written.HostPorts.Entries {
		port, _ := endpoint.ParsePort(e.Value)
		c.hosts = append(c.hosts, endpoint.HostPort(port))
	}
	if written.Read.IsSet() || written.Env.IsSet() {
		c.base, err = profiles.Base()
	}
	return c, err
}

// Keys returns those that the file has.
func (c *Ceiling) Keys() []profiles.CeilingKey { return c.written.Keys() }

// ErrExceeded is in every refusal.
var ErrExceeded = errors.New("exceeds the administrator's ceiling")

// Excess is the key that a grant goes beyond. A nil one means that the grant is within the ceiling.
type Excess struct {
	key profiles.CeilingKey
	// allows says what the key does allow, if its entries would not make that clear.
	allows []string
}

func beyond(key profiles.CeilingKey) *Excess { return &Excess{key, key.Entries.Values()} }

// String names the file, the line and the entry.
func (e *Excess) String() string {
	const maxNamed = 12
	names := e.allows
	if len(names) > maxNamed {
		names = append(names[:maxNamed:maxNamed], fmt.Sprintf("and %d more", len(names)-maxNamed))
	}
	values := "[" + strings.Join(names, ", ") + "]"
	if e.key.Is(true) || e.key.Is(false) || e.key.Name == "ceiling.runtime" {
		values = names[0]
	}
	return fmt.Sprintf("%s = %s (%s)", e.key.Name, values, e.key.Origin)
}

// Why is for a message that has named the grant already.
func (e *Excess) Why() string { return fmt.Sprintf("it %v: %s", ErrExceeded, e) }

// AskAdministrator is the next step where the user has none of their own.
const AskAdministrator = "ask your administrator to change " + Path

// Refuse takes the grant, and what the user can do without it. It returns nil for a nil Excess.
func (e *Excess) Refuse(what, instead string) error {
	if e == nil {
		return nil
	}
	return fault.New(instead+"; or "+AskAdministrator, "%s %w: %s", what, ErrExceeded, e)
}

// RefuseEntry is Refuse for an entry of a profile's key, or a flag.
func (e *Excess) RefuseEntry(key string, entry profiles.Entry) error {
	if e == nil {
		return nil
	}
	instead := "remove it from " + entry.Origin.String()
	if !entry.Origin.InFile() {
		instead = "leave it out"
	} else if entry.Origin.Builtin() {
		instead = "leave out that profile, and grant only what the ceiling allows"
	}
	return e.Refuse(fmt.Sprintf("%s %q (%s)", key, entry.Value, entry.Origin), instead)
}
