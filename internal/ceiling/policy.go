package ceiling

import (
	"cmp"
	"slices"

	"cordon/internal/git/remote"
	"cordon/internal/linux"
	"cordon/internal/pattern"
	"cordon/internal/proxy/endpoint"
	"cordon/profiles"
	"cordon/seccomp"
)

// Check judges the parts of a valid policy that mean the same on every host. The planner judges the rest.
func (c *Ceiling) Check(p *profiles.Policy) error {
	w := c.written
	// These only look, so all may run. The first error is returned.
	return cmp.Or(
		checkEach("git.push", p.Git.Push, w.Push, remote.Covers),
		checkEach("files.expose", p.Files.Expose, w.Expose, func(bound, glob string) bool { return bound == glob }),
		checkEach("registries.publish", p.Registries.Publish, w.RegistriesPublish, coversHost),
		c.checkSyscalls(p.Syscalls.Allow),
		c.checkVariables(p.Env.Pass),
		c.checkPublished(p.Network),
		forbids(w.Fetch, p.Git.Fetches()).Refuse("using git's remotes", "leave out --fetch and --push, or git.fetch and git.push"),
		forbids(w.Sign, p.Git.Signs()).Refuse("git.sign", "leave out -p git-sign, or that key"),
		forbids(w.PullRequests, p.GitHub.IsOn()).Refuse("github.pull_requests", "leave out -p github-pr, or that key"),
		c.checkRequired(p),
	)
}

func forbids(key profiles.CeilingKey, isWanted bool) *Excess {
	if isWanted && key.Is(false) {
		return beyond(key)
	}
	return nil
}

func checkEach(name string, entries profiles.List, key profiles.CeilingKey, covers func(bound, value string) bool) error {
	for _, e := range entries {
		if key.IsSet() && !slices.ContainsFunc(key.Entries, func(bound profiles.Entry) bool { return covers(bound.Value, e.Value) }) {
			return beyond(key).RefuseEntry(name, e)
		}
	}
	return nil
}

func coversHost(bound, host string) bool {
	outer, _ := endpoint.ParseRule(bound)
	inner, _ := endpoint.ParseRule(host)
	return !slices.ContainsFunc(inner.Ports(), func(port endpoint.Port) bool { return !spans([]endpoint.Rule{outer}, inner, port) })
}

// checkSyscalls compares calls, since either side may name them by their groups.
func (c *Ceiling) checkSyscalls(entries profiles.List) error {
	key := c.written.Syscalls
	if !key.IsSet() || len(entries) == 0 {
		return nil
	}
	forbidden := seccomp.Options{Allow: key.Entries.Values()}.Allowable()
	for _, e := range entries {
		if slices.ContainsFunc(forbidden, seccomp.Options{Allow: []string{e.Value}}.Allows) {
			return beyond(key).RefuseEntry("syscalls.allow", e)
		}
	}
	return nil
}

// Variable judges an entry of env.pass. A pattern is within one that matches its text, stars and all.
func (c *Ceiling) Variable(name string) *Excess {
	key := c.written.Env
	covers := func(bound profiles.Entry) bool { return pattern.MatchName(bound.Value, name) }
	if !key.IsSet() || slices.ContainsFunc(key.Entries, covers) || slices.ContainsFunc(c.base.Env.Pass, covers) {
		return nil
	}
	return beyond(key)
}

// checkVariables passes over the built-in profiles' entries, which the planner leaves out.
func (c *Ceiling) checkVariables(entries profiles.List) error {
	for _, e := range entries {
		if excess := c.Variable(e.Value); excess != nil && !e.Origin.Builtin() {
			return excess.RefuseEntry("env.pass", e)
		}
	}
	return nil
}

func (c *Ceiling) checkPublished(n profiles.Network) error {
	for _, e := range n.Publish {
		m, _ := endpoint.ParseMapping(e.Value)
		if excess := c.publish(m); excess != nil && n.Mode != profiles.NetworkNone {
			return excess.RefuseEntry("network.publish", e)
		}
	}
	return nil
}

// checkRequired refuses a policy that turns off what the ceiling requires. One that says nothing gets it from Require.
func (c *Ceiling) checkRequired(p *profiles.Policy) error {
	w := c.written
	isOff := p.Checkpoint != nil && !*p.Checkpoint && p.Workspace != profiles.WorkspaceReview
	if isOff && w.Checkpoint.Is(true) {
		return beyond(w.Checkpoint).Refuse("a run without a checkpoint", "leave out --checkpoint=false, or checkpoint = false")
	}
	if p.Runtime != "" && w.Runtime.IsSet() && p.Runtime != c.runtime() {
		return beyond(w.Runtime).Refuse("the runtime "+string(p.Runtime), "leave out --runtime, or that key")
	}
	return nil
}

func (c *Ceiling) runtime() profiles.Runtime {
	return profiles.Runtime(c.written.Runtime.Entries[0].Value)
}

// GVisor is the excess of what cannot be done on gVisor. It is nil unless c, which may be nil, requires that runtime.
func (c *Ceiling) GVisor() *Excess {
	if c == nil || !c.written.Runtime.IsSet() || c.runtime() != profiles.RuntimeGVisor {
		return nil
	}
	return beyond(c.written.Runtime)
}

// Require adds to a policy what every run must have.
func (c *Ceiling) Require(p *profiles.Policy, user linux.User) {
	w := c.written
	if w.Checkpoint.Is(true) {
		p.Checkpoint = new(true)
	}
	if w.Runtime.IsSet() {
		p.Runtime = c.runtime()
	}
	// First, so that the ceiling is what explains a path or a host.
	p.Files.Hide = slices.Concat(c.Hidden(user), p.Files.Hide)
	p.Files.Protect = slices.Concat(c.Protected(user), p.Files.Protect)
	p.Network.Deny = slices.Concat(w.Deny.Entries, p.Network.Deny)
	p.Syscalls.Deny = slices.Concat(w.DenySyscalls.Entries, p.Syscalls.Deny)
}

// CheckNoNamespaces also refuses that mode for the keys that it would get around: it hides no .env and guards
// no file, and the host can reach every server in it.
func (c *Ceiling) CheckNoNamespaces() error {
	const what, instead = "a jail without namespaces", "leave out --no-namespaces; cordon doctor says how to get namespaces here"
	w := c.written
	if w.NoNamespaces.Is(false) {
		return beyond(w.NoNamespaces).Refuse(what, instead)
	}
	for _, key := range []profiles.CeilingKey{w.Expose, w.Publish} {
		if key.IsSet() {
			return beyond(key).Refuse(what+", which cannot enforce that key,", instead)
		}
	}
	return nil
}

// CheckExport refuses to describe a jail to another sandbox, which would leave out what only cordon can give.
func (c *Ceiling) CheckExport() error {
	const instead = "use cordon run"
	switch w := c.written; {
	case w.Checkpoint.Is(true):
		return beyond(w.Checkpoint).Refuse("an export, which takes no checkpoint,", instead)
	case w.Runtime.IsSet():
		return beyond(w.Runtime).Refuse("an export, which any runtime could run,", instead)
	}
	return nil
}

// Pushes is the excess of a push that git.push has not granted. It is nil if the ceiling has no say in pushes.
func (c *Ceiling) Pushes() *Excess {
	if c.written.Push.IsSet() {
		return beyond(c.written.Push)
	}
	return forbids(c.written.Fetch, true)
}
