package plan

import (
	"maps"
	"path/filepath"
	"slices"

	"cordon/internal/linux"
	"cordon/internal/spec"
	"cordon/internal/workspace/guard"
	"cordon/internal/workspace/held"
	"cordon/landlock"
)

// guardItem makes a file that the host would run read-only. choosePrivate may then put a private version in its place.
func (r *restrictions) guardItem(p guard.Protection) {
	r.view.mountReadOnly(p.Path, p.Mode.IsDir(), because(p.Reason))
	r.pin(filepath.Dir(p.Path))
	r.guarded[p.Path] = r.view.view[p.Path].why == because(p.Reason)
	work, has := held.Checkouts(p.Path)
	if file, err := r.resolve(work); has && err == nil && file.Path == work && file.Mode.IsDir() && r.guarded[p.Path] {
		r.view.spare(work, because("it holds an agent's worktrees"))
	}
}

// choosePrivate comes last, since anything else that is read-only in a directory keeps all of that so.
func (r *restrictions) choosePrivate() {
	if r.options.LandlockOnly || r.Reviewed() != nil {
		return
	}
	mounts := slices.Sorted(maps.Keys(r.view.view))
	// The jail would find a hidden configuration among the others.
	isHidden := func(path string) bool { return r.view.at(path).hides() }
	r.hidesConfig = slices.ContainsFunc(r.guard.CopiedConfigs, isHidden)
	for _, root := range r.guard.Private {
		_, hasMount := r.view.view[root.Path]
		if hasMount && !r.guarded[root.Path] || r.view.around(root.Path).Kind != HostWrite {
			r.hidesConfig = r.hidesConfig || root.Kind == held.Config && isHidden(root.Path)
			continue
		}
		if i := slices.IndexFunc(r.readOnly, func(path string) bool { return held.Covers(root.Path, path) }); i >= 0 {
			if r.readOnly[i] != root.Path {
				r.warn("%s is read-only in the jail, since %s must be", root.Path, r.readOnly[i])
			}
			continue
		}
		private := guard.Private{Root: root}
		for _, path := range mounts {
			if path != root.Path && r.view.view[path].Kind.isMount() && r.view.around(path).Path == root.Path {
				private.Inside = append(private.Inside, path)
			}
		}
		r.pin(filepath.Dir(root.Path))
		r.private = append(r.private, private)
	}
	if r.hidesConfig {
		r.private = slices.DeleteFunc(r.private, func(p guard.Private) bool { return p.Kind == held.Config })
	}
}

// Private returns the paths of which the jail is to get its own version.
func (p *Plan) Private() []guard.Private { return clone(p.private) }

// HasPrivate reports whether the jail can get private versions at all, as of files that it makes.
func (p *Plan) HasPrivate() bool {
	return p.landlock == nil && p.Reviewed() == nil && p.view.writes(p.host.Workspace.Root)
}

// privateAround returns the path with a private version that another is a part of.
func (p *Plan) privateAround(path string) (guard.Private, bool) {
	i := slices.IndexFunc(p.private, func(root guard.Private) bool {
		return held.Covers(root.Path, path) && !linux.WithinAny(path, root.Inside...)
	})
	if i < 0 {
		return guard.Private{}, false
	}
	return p.private[i], true
}

// lowerPrivate takes the mounts of the view. The private versions replace read-only ones, or come last.
func (p *Plan) lowerPrivate(j *spec.Jail, shared guard.Shared) {
	if shared.Files == "" {
		return
	}
	j.HasPrivate = true
	j.AwaitsGit = shared.AwaitsGit
	places, claimable := p.guard.Claimable()
	j.Places = places
	j.Claimable = spec.NamesOf(claimable)
	stores := []spec.Mount{
		{Path: spec.PrivateDir, Kind: spec.MakeDir, Dir: true, Create: true},
		{Path: spec.PrivateFiles, Kind: spec.BindWritable, Host: spec.HostPath(shared.Files), Dir: true, Create: true},
	}
	if !p.hidesConfig {
		configs := spec.Mount{Path: spec.GitConfigs, Kind: spec.BindWritable, Host: spec.HostPath(shared.Configs), Dir: true, Create: true}
		configs.Access = landlock.Write
		stores = append(stores, configs)
	}
	j.Mounts = slices.Concat(stores, j.Mounts)
	for _, root := range p.private {
		if !shared.Ready[root.Path] {
			continue
		}
		private := spec.Mount{Path: root.Path, Kind: spec.RebindPrivate, Dir: root.Kind == held.Dir}
		if i := slices.IndexFunc(j.Mounts, func(m spec.Mount) bool { return m.Path == root.Path && m.Kind == spec.BindReadOnly }); i >= 0 {
			j.Mounts[i] = private
		} else {
			j.Mounts = append(j.Mounts, private)
		}
	}
}
