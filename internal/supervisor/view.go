package supervisor

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"cordon/internal/linux"
	"cordon/internal/spec"
)

// view is the jail's file system while it is being planned, by path.
type view map[string]mount

func (v view) put(m mount) {
	m.access = m.kind.rights()
	v[m.path] = m
}

// bind shows a host file at its real path, and by the spelling that led to it.
// Grants add up: reading never takes the place of more.
func (v view) bind(file linux.File, kind mountKind, why fmt.Stringer) {
	v.addLinks(file.Links)
	if there := v[file.Path]; kind != hostRead || !there.kind.fromHost() {
		v.put(mount{path: file.Path, kind: kind, source: file.Path, dir: file.Mode.IsDir(), why: why})
	}
}

func (v view) addLinks(links []linux.Link) {
	for _, l := range links {
		v.putNew(mount{path: l.Path, kind: link, source: l.Target})
	}
}

func (v view) putNew(m mount) {
	if _, taken := v[m.path]; !taken {
		v.put(m)
	}
}

// keep marks a mount as wanted for its own sake.
func (v view) keep(path string) {
	m := v[path]
	m.kept = true
	v[path] = m
}

// mask covers a path with an empty one that cannot be opened. An empty one that
// could would let a program take the file for blank, and save that.
func (v view) mask(path string, dir bool, why fmt.Stringer) {
	source := spec.MaskFile
	if dir {
		source = spec.MaskDir
	}
	v.put(mount{path: source, kind: locked, dir: dir})
	v.put(mount{path: path, kind: rebind, source: source, dir: dir, why: why})
}

// at returns the mount that path lies on. The root counts as private.
func (v view) at(path string) mount {
	for ; path != "/"; path = filepath.Dir(path) {
		if m := v[path]; m.kind.isMount() {
			return m
		}
	}
	return mount{path: "/", kind: private}
}

// shows reports whether the host's file at a real path is in the jail.
func (v view) shows(path string) bool { return v.at(path).kind.fromHost() }

// leadsIn reports whether a real path is shown, or lies above something that is.
func (v view) leadsIn(path string) bool {
	if v.shows(path) {
		return true
	}
	for _, m := range v {
		if m.kind.fromHost() && linux.Within(m.path, path) {
			return true
		}
	}
	return false
}

// writes reports whether the jail can change the host's file at a real path. The
// view must be pruned.
func (v view) writes(path string) bool { return v.at(path).kind == hostWrite }

// through follows the view's links in all of path but its last element. A file
// planned for ~/.config has to go where that leads, if it has become a link.
func (v view) through(path string) string {
	const maxLinks = 40
	for dir, hops := filepath.Dir(path), 0; dir != "/" && hops < maxLinks; dir = filepath.Dir(dir) {
		if m := v[dir]; m.kind == link {
			path = filepath.Join(linux.Join(filepath.Dir(dir), m.source), path[len(dir):])
			dir, hops = path, hops+1
		}
	}
	return path
}

// prune drops what adds nothing to the mount around it. Fewer mounts start
// faster, and rename(2) cannot cross from one to another.
func (v view) prune() {
	for _, path := range slices.Sorted(maps.Keys(v)) {
		m, around := v[path], v.at(filepath.Dir(path))
		var redundant bool
		switch {
		case around.kind == rebind:
			redundant = true
		case !m.kind.isMount():
			redundant = around.kind != private && around.kind != ownState
		case m.kind == hostRead && !m.kept:
			redundant = around.kind == hostRead || around.kind == hostWrite || around.kind == hostCache
		case m.kind == hostWrite && !m.kept:
			redundant = around.kind == hostWrite
		}
		if redundant {
			delete(v, path)
		}
	}
}

// ordered returns the mounts with every parent before its children, and cordon's
// own files first, since covers are made from them.
func (v view) ordered(pins map[string]bool) []mount {
	v.put(mount{path: spec.MaskDir, kind: locked, dir: true})
	for _, m := range v {
		if path := v.through(m.path); path != m.path {
			delete(v, m.path)
			m.path = path
			v.putNew(m)
		}
	}
	v.prune()
	rank := func(m mount) int {
		if linux.Within(m.path, spec.OwnDir) {
			return 0
		}
		return 1
	}
	mounts := slices.SortedFunc(maps.Values(v), func(a, b mount) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a.path, b.path))
	})
	pinned := map[string][]string{}
	for _, dir := range slices.Backward(slices.Sorted(maps.Keys(pins))) {
		if tree := v.at(dir); tree.kind == hostWrite && tree.path != dir {
			pinned[tree.path] = append(pinned[tree.path], dir)
		}
	}
	var list []mount
	for _, m := range mounts {
		around := v.at(filepath.Dir(m.path)).kind
		m.create = around == private || around == ownState
		// A directory cannot be renamed while it is a mount point anywhere in the
		// namespace. So the pins go on a copy of the tree that the real one then covers,
		// where they make no boundary for rename(2) to fail at.
		if dirs := pinned[m.path]; len(dirs) > 0 {
			list = append(list, mount{path: m.path, kind: hostRead, source: m.source, dir: true, create: m.create})
			for _, dir := range dirs {
				list = append(list, mount{path: dir, kind: rebind, source: spec.MaskDir, dir: true})
			}
			m.create = false
		}
		list = append(list, m)
	}
	return list
}
