// Package profiles reads TOML profiles and merges them into a Policy.
//
// A Policy says what a jail is granted. It names paths and variables as the
// user wrote them; package jail resolves them on a host.
package profiles

import (
	"cmp"
	"maps"
	"slices"

	"cordon/internal/git/remote"
	"cordon/internal/pattern"
)

// Policy is a stack of profiles, merged. Its zero value grants nothing but a
// read-only workspace; start from [Load].
type Policy struct {
	// Profiles names the profiles that were merged, in order.
	Profiles []string
	// Builtins names those of them that are cordon's own. A toolchain's brings the
	// user's registry settings along.
	Builtins []string
	// Sources are the trusted files that were read. The jail cannot change them.
	Sources []string

	// NoNamespaces is true if the user's own config chooses the weaker jail that jail.Cmd.NoNamespaces does. No profile can set it.
	NoNamespaces bool

	// Runtime is the kernel that the command runs on. Empty means the host's.
	Runtime   Runtime
	Workspace WorkspaceMode
	// Checkpoint, if it points to true, keeps a copy of the workspace for "cordon undo".
	Checkpoint *bool
	Limits     Limits
	Files      Files
	Network    Network
	Env        Env
	Syscalls   Syscalls
	// Secrets are by the names of their variables.
	Secrets    map[string]Secret
	Registries Registries
	// HTTP holds the rules for whole hosts. A host may have several tables.
	HTTP     []HTTPTable
	Git      Git
	GitHub   GitHub
	CircleCI CircleCI
	// Agents are by the names of the profiles that describe them.
	Agents map[string]Agent
	// UsersAgents are all that the trusted files describe, applied or not. The jail cannot change their files on the host.
	UsersAgents map[string]Agent
}

// Registries is what the user's tokens for package registries may do, besides downloading.
type Registries struct {
	// Publish holds the HOST[:PORT] of each registry whose token may be used for anything.
	Publish List
}

// WorkspaceMode is what the command may do to the workspace.
type WorkspaceMode string

// The workspace modes.
const (
	WorkspaceWrite WorkspaceMode = "write"
	WorkspaceRead  WorkspaceMode = "read"
	// WorkspaceReview keeps the command's changes apart, for "cordon apply".
	WorkspaceReview WorkspaceMode = "review"
)

// Files lists the host's paths that the jail sees. A path is absolute or
// relative to the workspace, and may hold a leading ~, $NAME, ${NAME},
// ${NAME:-default}, and $$ for a dollar sign.
type Files struct {
	Read, Write List
	// Sockets may be connected to, and Devices opened.
	Sockets, Devices List
	// A Cache starts as the host's directory. State is the jail's own. Writes to
	// both are kept for this project, and never reach the host's. Shared is state
	// that all projects have in common.
	Cache, State, Shared List
	// These hold gitignore-style patterns. Hide and Protect beat any grant. Expose
	// lifts only what cordon hides and protects of its own accord.
	Hide, Protect, Expose List
}

// Network is what the command may connect to.
type Network struct {
	Mode NetworkMode
	// Allow and Deny hold HOST[:PORT], where HOST is a name, *.NAME or an address. No
	// port means 80 and 443 in Allow, and every port in Deny, which wins.
	Allow, Deny List
	// HostPorts are ports of the host's loopback that the jail can reach, and Publish
	// ports of the jail's that the host can. Each entry is a number, or in Publish HOST:JAIL.
	HostPorts, Publish List
	// Ask, if it points to true, makes a connection to an unlisted host wait while the user decides.
	Ask *bool
}

// NetworkMode chooses the jail's network.
type NetworkMode string

// The network modes.
const (
	// NetworkAllowlist is the default. It reaches what the policy names.
	NetworkAllowlist NetworkMode = "allowlist"
	// NetworkPublic adds every internet host, on ports 80 and 443.
	NetworkPublic NetworkMode = "public"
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

// keyedList is a List with its key in a profile, and the check for its entries.
type keyedList struct {
	key     key
	entries *List
	check   func(string) error
}

// lists returns every List in the policy, in a fixed order.
func (p *Policy) lists() []keyedList {
	f := &p.Files
	return []keyedList{
		{keyRead, &f.Read, pattern.CheckPath},
		{keyWrite, &f.Write, pattern.CheckPath},
		{keySockets, &f.Sockets, pattern.CheckPath},
		{keyDevices, &f.Devices, pattern.CheckPath},
		{keyCache, &f.Cache, pattern.CheckPath},
		{keyState, &f.State, pattern.CheckPath},
		{keyShared, &f.Shared, pattern.CheckPath},
		{keyHide, &f.Hide, pattern.CheckGlob},
		{keyProtect, &f.Protect, pattern.CheckGlob},
		{keyExpose, &f.Expose, pattern.CheckGlob},
		{keyHosts, &p.Network.Allow, checkHost},
		{keyDenyHosts, &p.Network.Deny, checkHost},
		{keyHostPorts, &p.Network.HostPorts, checkPort},
		{keyPublish, &p.Network.Publish, checkMapping},
		{keyPublishTo, &p.Registries.Publish, checkHost},
		{keyPush, &p.Git.Push, remote.CheckGlob},
		{keyProjects, &p.CircleCI.Projects, checkSlug},
		{keyPass, &p.Env.Pass, checkEnvPattern},
		{keyAllowCalls, &p.Syscalls.Allow, checkAllowedSyscall},
		{keyDenyCalls, &p.Syscalls.Deny, checkDeniedSyscall},
	}
}

func union(a, b []string) []string {
	for _, s := range b {
		if !slices.Contains(a, s) {
			a = append(a, s)
		}
	}
	return a
}

// merged returns a new policy, in which each of the layers lies over those before it.
func merged(layers ...*Policy) *Policy {
	p := &Policy{Env: Env{Set: map[string]Entry{}}, Secrets: map[string]Secret{}, Agents: map[string]Agent{}}
	p.UsersAgents = map[string]Agent{}
	for _, next := range layers {
		p.merge(next)
	}
	return p
}

// merge lays next over p, which must come from merged: lists add up, and the last scalar wins.
func (p *Policy) merge(next *Policy) {
	p.Profiles = union(p.Profiles, next.Profiles)
	p.Builtins = union(p.Builtins, next.Builtins)
	p.Sources = union(p.Sources, next.Sources)
	p.NoNamespaces = p.NoNamespaces || next.NoNamespaces
	p.Runtime = cmp.Or(next.Runtime, p.Runtime)
	p.Workspace = cmp.Or(next.Workspace, p.Workspace)
	p.Checkpoint = cmp.Or(next.Checkpoint, p.Checkpoint)
	p.Network.Mode = cmp.Or(next.Network.Mode, p.Network.Mode)
	p.Network.Ask = cmp.Or(next.Network.Ask, p.Network.Ask)
	p.Git.Fetch = cmp.Or(next.Git.Fetch, p.Git.Fetch)
	p.Git.Sign = cmp.Or(next.Git.Sign, p.Git.Sign)
	p.GitHub.PullRequests = cmp.Or(next.GitHub.PullRequests, p.GitHub.PullRequests)
	p.Limits.merge(next.Limits)
	more := next.lists()
	for i, l := range p.lists() {
		*l.entries = append(*l.entries, *more[i].entries...)
	}
	p.HTTP = append(p.HTTP, next.HTTP...)
	maps.Copy(p.Env.Set, next.Env.Set)
	maps.Copy(p.Agents, next.Agents)
	maps.Copy(p.UsersAgents, next.UsersAgents)
	for name, s := range next.Secrets {
		p.Secrets[name] = p.Secrets[name].merged(s)
	}
}
