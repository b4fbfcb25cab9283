package plan

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/linux"
)

// view is the jail's file system, by path. Its own methods do not change what the jail can reach.
type view map[string]Node

// at returns the mount that path lies on. The root counts as private.
func (v view) at(path string) Node {
	// filepath.Dir would read the whole path at each step.
	for ; len(path) > 1; path = path[:max(1, strings.LastIndexByte(path, '/'))] {
		if n := v[path]; n.Kind.isMount() {
			return n
		}
	}
	return Node{Path: "/", Kind: Private}
}

// around returns the mount that path's directory lies on.
func (v view) around(path string) Node { return v.at(filepath.Dir(path)) }

// shows reports whether the host's file at a real path is in the jail.
func (v view) shows(path string) bool { return v.at(path).Kind.fromHost() }

// leadsIn reports whether a real path is shown, or lies above something that is.
func (v view) leadsIn(path string) bool {
	if v.shows(path) {
		return true
	}
	for _, n := range v {
		if n.Kind.fromHost() && linux.Within(n.Path, path) {
			return true
		}
	}
	return false
}

// writes reports whether the jail can change the host's file at a real path. The view must be pruned.
func (v view) writes(path string) bool { return v.at(path).Kind == HostWrite }

// through follows the view's links in all of path but its last element. A file
// planned for ~/.config has to go where that leads, if it has become a link.
func (v view) through(path string) string {
	const maxLinks = 40
	for dir, hops := filepath.Dir(path), 0; dir != "/" && hops < maxLinks; dir = filepath.Dir(dir) {
		if n := v[dir]; n.Kind == Link {
			path = filepath.Join(linux.Join(filepath.Dir(dir), string(n.Target)), path[len(dir):])
			dir = path
			hops++
		}
	}
	return path
}

func (v view) sorted() []Node {
	nodes := slices.AppendSeq(make([]Node, 0, len(v)), maps.Values(v))
	slices.SortFunc(nodes, func(a, b Node) int { return strings.Compare(a.Path, b.Path) })
	return nodes
}

// prune drops what adds nothing to the mount around it. Fewer mounts start
// faster, and rename(2) cannot cross from one to another.
func (v view) prune() {
	for _, path := range slices.Sorted(maps.Keys(v)) {
		n, around := v[path], v.around(path).Kind
		var redundant bool
		switch {
		case around.isRebind():
			redundant = true
		case !n.Kind.isMount():
			redundant = !around.isJails()
		case n.Kind == HostRead && !n.kept:
			redundant = around == HostRead || around == HostWrite || around == Cache
		case n.Kind == HostWrite && !n.kept:
			redundant = around == HostWrite
		}
		if redundant {
			delete(v, path)
		}
	}
}

// putNew leaves what is at the path already.
func (v view) putNew(n Node) {
	if _, taken := v[n.Path]; !taken {
		v[n.Path] = n
	}
}

// addLinks gives no access: a link leads only to what is in the view anyway.
func (v view) addLinks(links []linux.Link) {
	for _, l := range links {
		v.putNew(symlink(l.Path, l.Target))
	}
}

// growingView is the view while grants add to it.
type growingView struct{ view }

func (v growingView) put(n Node) { v.view[n.Path] = n }

// bind shows a host file at its real path, and by the spelling that led to it.
// Grants add up: reading never takes the place of more.
func (v growingView) bind(file linux.File, kind Kind, why fmt.Stringer) {
	v.addLinks(file.Links)
	if kind != HostRead || !v.view[file.Path].Kind.fromHost() {
		v.put(hostNode(file.Path, file.Mode.IsDir(), kind, why))
	}
}

// keep marks a mount as wanted for its own sake.
func (v growingView) keep(path string) {
	n := v.view[path]
	n.kept = true
	v.put(n)
}

// shrinkingView is the view while restrictions take from it.
type shrinkingView struct{ view }

// mask puts an empty file that cannot be opened over a path. With one that could,
// a program would take the real file for blank, and save that.
func (v shrinkingView) mask(path string, dir bool, why fmt.Stringer) {
	v.view[path] = Node{Path: path, Kind: Masked, Dir: dir, why: why}
}

// mountReadOnly does nothing to a path that the jail cannot write.
func (v shrinkingView) mountReadOnly(path string, dir bool, why fmt.Stringer) {
	if v.writes(path) {
		n := hostNode(path, dir, HostRead, why)
		n.kept = true
		// Inside a writable tree a rule cannot take away, and has nothing to add.
		n.unruled = true
		v.view[path] = n
	}
}

// spare keeps a directory as it was granted, when the one around it has just been made read-only.
func (v shrinkingView) spare(path string, why fmt.Stringer) {
	if _, taken := v.view[path]; !taken {
		n := hostNode(path, true, HostWrite, why)
		n.unruled = true
		v.view[path] = n
	}
}

// downgrade makes a writable grant read-only.
func (v shrinkingView) downgrade(n Node, why fmt.Stringer) {
	n.Kind = HostRead
	n.kept = true
	n.why = why
	v.view[n.Path] = n
}

// dropRule leaves a mount without its Landlock rule.
func (v shrinkingView) dropRule(n Node) {
	n.unruled = true
	v.view[n.Path] = n
}

func (v shrinkingView) procReadOnly(file linux.File) {
	v.view[file.Path] = Node{Path: file.Path, Kind: ProcReadOnly, Dir: file.Mode.IsDir()}
}
