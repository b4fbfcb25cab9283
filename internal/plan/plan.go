// Package plan is the planner. It resolves a policy on this host into a Plan: every link is
// read here, and every choice is made here. It writes nothing, and opens no listener.
//
// Planning has three stages, each a type with its own methods, so that nothing can grant
// back what has been taken away:
//
//  1. grants only add to the jail's view (grant*.go).
//  2. restrictions only take away (restrict*.go).
//  3. ownFiles describes the result to git and the shell, and gives no access (ownfiles.go).
//
// The Plan does not change after that. What init or another sandbox is given is derived from it (lower*.go).
package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"cordon/internal/spec"
	"cordon/internal/state"
	"cordon/internal/text"
	"cordon/internal/workspace"
	"cordon/internal/workspace/guard"
	"cordon/profiles"
)

// Isolation names the boundary that a jail gives.
const Isolation = "kernel-shared"

// Plan is a policy resolved on one host: exactly what a jail will enforce. It is safe for
// concurrent use.
type Plan struct {
	inputs
	granted
	restricted

	view view
	// dir is where the command starts.
	dir string
	// landlock is nil in a jail with namespaces.
	landlock *landlockOnly
	live     liveGrants
	// runsc is empty unless the command runs on gVisor.
	runsc spec.HostPath
}

// New plans a jail. It keeps a copy of the policy.
func New(policy *profiles.Policy, host Host, options Options) (_ *Plan, err error) {
	if policy.NoNamespaces {
		options.LandlockOnly = true
		defer func() { err = blameConfig(err) }()
	}
	if err := policy.Validate(); err != nil {
		return nil, err
	}
	policy, err = underCeiling(policy, &host, options)
	if err != nil {
		return nil, err
	}
	in := newInputs(policy, host, options)
	if err := in.checkGVisor(); err != nil {
		return nil, err
	}
	if options.LandlockOnly {
		if err := in.checkLandlockOnly(); err != nil {
			return nil, err
		}
	}
	r, err := restrictWithEnvKeys(in, func() *inputs { return newInputs(policy, host, options) })
	if err != nil {
		return nil, err
	}
	r.blankEnvs()
	p, err := finish(r)
	if err == nil {
		err = p.fitGVisor()
	}
	if err != nil || !options.LandlockOnly {
		return p, err
	}
	return lowerToLandlock(p)
}

// Label says in one line what kind of boundary this is, and what is in force.
func (p *Plan) Label() string {
	label := fmt.Sprintf("%s; profiles: %s; network: %s; workspace: %s",
		p.boundary(), strings.Join(p.policy.Profiles, ", "), p.network.label(), p.host.Workspace.Root)
	if p.Reviewed() != nil {
		label += ", under review"
	} else if p.Checkpoints() {
		label += ", with a checkpoint"
	}
	label += p.ceilingLabel()
	if p.landlock != nil {
		label += "; no namespaces, so weaker still: " + strings.Join(p.landlock.gaps, "; ")
	} else if !p.host.ABI.Sockets() && !p.OnGVisor() {
		label += fmt.Sprintf("; Landlock ABI %d leaves host sockets in granted directories reachable", p.host.ABI)
	}
	return text.Escape(label)
}

// Warnings are each one line, and safe to print on a terminal.
func (p *Plan) Warnings() []string { return slices.Clone(p.warnings) }

// Options are those that the plan was made with.
func (p *Plan) Options() Options { return clone(p.options) }

// Workspace is the tree that the jail works on.
func (p *Plan) Workspace() workspace.Workspace { return clone(p.host.Workspace) }

// Store is where the run keeps what it leaves for the next.
func (p *Plan) Store() state.Store { return p.host.Store }

// Limits are the policy's.
func (p *Plan) Limits() profiles.Limits { return p.policy.Limits }

// Guard is what the guard found in the workspace.
func (p *Plan) Guard() *guard.Plan { return p.guard }

// Nodes is the jail's file system, with every parent before its children.
func (p *Plan) Nodes() []Node { return p.view.sorted() }

// Pins are the directories that the jail cannot rename.
func (p *Plan) Pins() []string { return slices.Sorted(maps.Keys(p.pins)) }

// Dir is where the command starts.
func (p *Plan) Dir() string { return p.dir }

// Env is the command's environment. A secret's variable is empty.
func (p *Plan) Env() map[string]string { return maps.Clone(p.env) }

// SetsEnv reports whether a variable's value is the policy's, rather than the host's or cordon's.
func (p *Plan) SetsEnv(name string) bool {
	_, set := p.policy.Env.Set[name]
	return set
}

// Needs is what the supervisor must have ready on the host before init starts.
type Needs struct {
	// OwnDirs are cordon's directories that a mount is to protect, and that do not exist yet.
	OwnDirs []string
	// KeptDirs are the directories in the store that the jail writes directly.
	KeptDirs []string
	// Scratch is a Landlock-only jail's temporary directory. CacheDir holds its caches, if it has any.
	Scratch, CacheDir string
	// Caches each need a writable layer.
	Caches []Node
	Seeds  []Seed
	Synced []SyncedFile
}

// Needs returns a copy.
func (p *Plan) Needs() Needs {
	n := Needs{OwnDirs: slices.Clone(p.missingDirs), Synced: slices.Clone(p.synced)}
	if !p.options.Ephemeral {
		n.Seeds = slices.Clone(p.seeds)
	}
	if l := p.landlock; l != nil {
		n.KeptDirs = slices.Clone(l.kept)
		n.Scratch = p.scratch
		n.CacheDir = l.cacheDir
		return n
	}
	for _, node := range p.view {
		switch {
		case node.Kind == Cache:
			n.Caches = append(n.Caches, node)
		case node.Kind == State && !p.options.Ephemeral:
			n.KeptDirs = append(n.KeptDirs, string(node.Host))
		}
	}
	return n
}

// Protected returns the host's paths that have a protecting mount on them, which falls off if
// the host replaces the file. The value is true for those that are masked.
func (p *Plan) Protected() map[string]bool {
	paths := map[string]bool{}
	for path, n := range p.view {
		around := p.view.around(path).Kind
		if (n.Kind == Masked || n.Kind == Replaced) && around.fromHost() || n.kept && around == HostWrite {
			paths[path] = n.Kind == Masked
		}
	}
	return paths
}

// Restore returns the request with which init protects a path again.
func (p *Plan) Restore(path string, masked bool) spec.Request {
	n := p.view[path]
	path = p.InJail(path)
	switch {
	case masked:
		return spec.Request{Kind: spec.MaskPath, Path: path}
	case n.Kind == Replaced:
		return spec.Request{Kind: spec.ReplacePath, Path: path, From: n.From}
	default:
		return spec.Request{Kind: spec.ReadOnlyPath, Path: path}
	}
}
