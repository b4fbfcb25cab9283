// Package profiles reads TOML profiles and merges them into a Policy.
//
// A Policy says what a jail is granted. It names paths and variables as the
// user wrote them; package jail resolves them on a host.
package profiles

import (
	"maps"
	"slices"
)

// Policy is a stack of profiles, merged. Its zero value grants nothing but a
// read-only workspace; start from [Load].
type Policy struct {
	// Profiles names the profiles that were merged, in order.
	Profiles  []string
	Workspace WorkspaceMode
	Files     Files
	Network   Network
	Env       Env
	Syscalls  Syscalls
}

// WorkspaceMode is what the command may do to the workspace.
type WorkspaceMode string

// The workspace modes.
const (
	WorkspaceWrite WorkspaceMode = "write"
	WorkspaceRead  WorkspaceMode = "read"
)

// Files lists the host's paths that the jail sees. A path is absolute or
// relative to the workspace, and may hold a leading ~, $NAME, ${NAME}, and $$
// for a dollar sign.
type Files struct {
	Read, Write List
	// Sockets may be connected to, and Devices opened.
	Sockets, Devices List
}

// Network is what the command may connect to.
type Network struct {
	Mode NetworkMode
}

// NetworkMode chooses the jail's network.
type NetworkMode string

// The network modes.
const (
	// NetworkAllowlist reaches the allowed hosts. With none, it is NetworkNone.
	NetworkAllowlist NetworkMode = "allowlist"
	// NetworkNone gives the jail a loopback device of its own, and nothing else.
	NetworkNone NetworkMode = "none"
	// NetworkHost shares the host's network, local services included.
	NetworkHost NetworkMode = "host"
)

// Env is the command's environment.
type Env struct {
	// Pass names the host's variables that are copied. * matches any text.
	Pass List
	// Set gives variables a value, and wins over Pass.
	Set map[string]Entry
}

// Syscalls changes the default filter. An entry is a syscall, or a group as
// "@name". Deny wins over Allow.
type Syscalls struct {
	Allow, Deny List
}

// Entry is a value and where it was written.
type Entry struct {
	Value  string
	Origin Origin
}

// List is a setting whose entries add up from profile to profile.
type List []Entry

// Add appends values that come from the program itself.
func (l *List) Add(values ...string) {
	for _, value := range values {
		*l = append(*l, Entry{Value: value})
	}
}

// Values returns the entries without their origins.
func (l List) Values() []string {
	values := make([]string, len(l))
	for i, e := range l {
		values[i] = e.Value
	}
	return values
}

// lists returns every List in the policy, in a fixed order.
func (p *Policy) lists() []*List {
	return []*List{
		&p.Files.Read, &p.Files.Write, &p.Files.Sockets, &p.Files.Devices,
		&p.Env.Pass, &p.Syscalls.Allow, &p.Syscalls.Deny,
	}
}

// merge lays next over p: lists add up, and the last scalar wins.
func (p *Policy) merge(next *Policy) {
	for _, name := range next.Profiles {
		if !slices.Contains(p.Profiles, name) {
			p.Profiles = append(p.Profiles, name)
		}
	}
	if next.Workspace != "" {
		p.Workspace = next.Workspace
	}
	if next.Network.Mode != "" {
		p.Network.Mode = next.Network.Mode
	}
	more := next.lists()
	for i, list := range p.lists() {
		*list = append(*list, *more[i]...)
	}
	if p.Env.Set == nil {
		p.Env.Set = map[string]Entry{}
	}
	maps.Copy(p.Env.Set, next.Env.Set)
}
