package plan

import (
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/linux"
	"cordon/internal/workspace/kept"
)

// This file says where a command can leave files that the user will want after the run.

// Areas returns the jail's own file systems that may hold such files. Without namespaces there
// is only the home, which is in the host's directory onHost.
func (p *Plan) Areas() (paths []string, onHost string) {
	if l := p.landlock; l != nil {
		if l.from.view[p.home].Kind != Private {
			return nil, ""
		}
		return []string{p.home}, p.env["HOME"]
	}
	for path, n := range p.view {
		inHome := linux.Within(path, p.home) && !isDotted(path[len(p.home):])
		if n.Kind == Private && (inHome || path == "/tmp" || linux.Within(p.host.Workspace.Root, path)) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	// One message carries their descriptors.
	const most = 250
	return paths[:min(len(paths), most)], ""
}

func isDotted(path string) bool { return strings.Contains(path, "/.") }

// Leftovers says which directories of the Areas to look in: the home, the workspace's parent, and
// the others that cordon made in the home or on the way to the workspace.
func (p *Plan) Leftovers() kept.Scope {
	asPlanned := p
	if p.landlock != nil {
		asPlanned = p.landlock.from
	}
	v, root := asPlanned.view, p.host.Workspace.Root
	s := kept.Scope{Dirs: map[string]kept.Place{}, Planned: asPlanned.planned(p.landlock != nil)}

	tops := []string{p.home}
	for area := v.around(root).Path; area != "/"; area = v.around(area).Path {
		first, _, _ := strings.Cut(root[len(area)+1:], "/")
		tops = append(tops, area+"/"+first)
	}
	for dir, planned := range s.Planned {
		inTop := slices.ContainsFunc(tops, func(top string) bool { return linux.Within(dir, top) && !isDotted(dir[len(top):]) })
		if planned != kept.IfDir || !inTop && dir != filepath.Dir(root) || v.at(dir).Kind != Private || inCache(s, dir, root) {
			continue
		}
		switch {
		case dir == p.home:
			s.Dirs[dir] = kept.Home
		case v[dir].Mode == 0o1777 || dir == asPlanned.env["TMPDIR"]:
			s.Dirs[dir] = kept.Temp
		default:
			s.Dirs[dir] = kept.Plain
		}
	}
	return s
}

// inCache reports whether a directory lies in one whose contents do not count.
func inCache(s kept.Scope, dir, root string) bool {
	for ; !linux.Within(root, dir); dir = filepath.Dir(dir) {
		if s.Planned[dir] == kept.Always {
			return true
		}
	}
	return false
}

// planned returns what the jail starts with. Without namespaces a link stands for each mount,
// and the command can replace it.
func (p *Plan) planned(linked bool) map[string]kept.Planned {
	planned := make(map[string]kept.Planned, 2*len(p.view))
	add := func(path string, how kept.Planned) {
		planned[path] = how
		for dir := filepath.Dir(path); planned[dir] == 0; dir = filepath.Dir(dir) {
			planned[dir] = kept.IfDir
		}
	}
	for path, n := range p.view {
		switch {
		case n.Kind == Directory, n.Kind == Private:
			add(path, kept.IfDir)
		case n.Kind == Link, linked && n.Kind >= HostRead:
			add(path, kept.IfLink)
		default:
			add(path, kept.Always)
		}
	}
	for _, f := range p.synced {
		add(f.Path, kept.Always)
	}
	// Caches that no profile has named. Go keeps its checksum database beside its modules.
	caches := []string{p.home + "/go/pkg", p.home + "/snap", p.env["GOPATH"] + "/pkg"}
	for _, name := range []string{"TMPDIR", "XDG_RUNTIME_DIR", "XDG_CACHE_HOME", "GOCACHE", "GOMODCACHE"} {
		caches = append(caches, p.env[name])
	}
	for _, path := range caches {
		if path = filepath.Clean(path); filepath.IsAbs(path) && !linux.Within(p.host.Workspace.Root, path) && !linux.Within(p.home, path) {
			add(path, kept.Always)
		}
	}
	return planned
}

// Origin is what bringing those files out needs to know of the workspace.
func (p *Plan) Origin() kept.Origin {
	w := p.host.Workspace
	o := kept.Origin{Root: w.Root, Common: w.Git.Common}
	add := func(path string) {
		if name, inside := strings.CutPrefix(path, w.Root+"/"); inside && !linux.Within(path, w.Git.Common) {
			o.Guarded = append(o.Guarded, name)
		}
	}
	for _, root := range p.private {
		add(root.Path)
	}
	for path, n := range p.view {
		if n.Kind == HostRead && n.kept {
			add(path)
		}
	}
	return o
}

// Writable returns the host's files and directories that the jail writes directly.
func (p *Plan) Writable() (paths []string) {
	for _, path := range p.writable {
		if p.view[path].Kind == HostWrite && !slices.Contains(p.Reviewed(), path) && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}
