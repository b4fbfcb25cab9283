package plan

import (
	"cmp"
	"path/filepath"
	"slices"

	"cordon/profiles"
)

// DefaultLimits hold where the host can enforce them.
func (p *Plan) DefaultLimits() profiles.Limits { return p.policy.DefaultLimits() }

// processLimit is what init is told. A default that a cgroup enforces needs no rlimit.
func (p *Plan) processLimit(b Bindings) (limit int, byGroup bool) {
	written := p.policy.Limits.Processes
	return int(cmp.Or(written, b.DefaultProcesses)), written == 0 && b.GroupCountsTasks
}

// Writes reports whether the jail's writes to a real path land in the host's file.
func (p *Plan) Writes(path string) bool {
	n := p.view.at(path)
	return n.Kind == HostWrite && !slices.Contains(p.Reviewed(), n.Path)
}

// WrittenTrees are the host's paths that the jail writes directly, with the workspace first.
func (p *Plan) WrittenTrees() (paths []string) {
	root := p.host.Workspace.Root
	for path, n := range p.view {
		if n.Kind == HostWrite && path != root && p.Writes(path) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	if p.Writes(root) {
		paths = slices.Insert(paths, 0, root)
	}
	return paths
}

// WrittenStores are the directories of cordon's that take the jail's other writes: caches, state, a review, and
// without namespaces its temporary files.
func (p *Plan) WrittenStores() []string {
	paths := []string{p.host.Store.Project(p.host.Workspace.Root)}
	if p.scratch != "" {
		paths = append(paths, filepath.Dir(p.scratch))
	}
	return paths
}
