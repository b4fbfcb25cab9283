package supervisor

import (
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/linux"
	"cordon/internal/spec"
	"cordon/internal/state"
	"cordon/landlock"
)

// finishLandlockOnly turns the finished view into what can be had without mounts. The host's files
// stay where they are, under Landlock rules. The jail's own go into a temporary directory,
// with links to the rest, so that ~/.pyenv is still found from the new home.
func (p *planner) finishLandlockOnly() error {
	dropped, err := p.dropRestrictions()
	if err != nil {
		return err
	}
	s := &p.plan.spec
	s.mounts, s.rules = nil, []spec.Rule{{Path: "/proc", Access: landlock.List | landlock.ReadFile}, {Path: s.scratch, Access: landlock.Write}}
	shown := view{}
	shown.put(mount{path: s.scratch, kind: private, dir: true})
	shown.put(mount{path: "/proc", kind: hostRead, dir: true})
	for _, path := range slices.Sorted(maps.Keys(p.view)) {
		p.placeLandlockOnly(p.view[path], shown)
	}
	for i, f := range p.plan.synced {
		p.plan.synced[i].path = p.locate(f.path)
	}
	for name, value := range p.env {
		if name != "PWD" && filepath.IsAbs(value) && !strings.Contains(value, ":") {
			if there := p.locate(filepath.Clean(value)); there != filepath.Clean(value) {
				p.env[name] = there
			}
		}
	}
	if p.env["HOME"] = p.locate(p.home); p.env["TMPDIR"] == "" {
		p.env["TMPDIR"] = s.scratch + "/tmp"
		s.mounts = append(s.mounts, mount{path: s.scratch + "/tmp", kind: ownerDir, dir: true})
	}
	s.env, p.plan.view, p.plan.landlockOnly.gaps = p.environ(), shown, p.landlockOnlyGaps(dropped)
	return nil
}

// dropRestrictions removes what takes away inside a writable tree, which Landlock cannot do. It
// fails if the user asked for that, or if the next jail depends on it.
func (p *planner) dropRestrictions() (dropped []string, err error) {
	var writable []string
	for path, m := range p.view {
		if m.kind == hostWrite {
			writable = append(writable, path)
		}
	}
	for i, r := range p.protected.rules {
		above := r.Glob != "" && slices.ContainsFunc(writable, func(dir string) bool { return linux.Within(dir, r.Base) })
		if above || linux.WithinAny(r.Base, writable...) {
			return nil, needsNamespaces(byEntry{"files.protect", p.protected.entries[i]}.String()+", which in a writable tree", "remove it")
		}
	}
	for i, r := range p.plan.hide.rules {
		// Only what is there now can be left out of a grant, and only a read-only one.
		if linux.WithinAny(r.Base, writable...) || p.view.shows(r.Base) || r.Glob != "" && p.view.leadsIn(r.Base) {
			return nil, needsNamespaces(byEntry{"files.hide", p.plan.hide.entries[i]}.String()+", which",
				"remove it; only an exact path that exists, in a tree that is not writable, can be hidden")
		}
	}
	for _, path := range slices.Sorted(maps.Keys(p.view)) {
		m := p.view[path]
		inWritable, inHosts := linux.WithinAny(filepath.Dir(path), writable...), p.view.shows(filepath.Dir(path))
		origin, _ := m.why.(interface{ Builtin() bool })
		switch {
		case m.kind == ownState && inHosts:
			return nil, needsNamespaces("keeping "+path+" apart inside a granted directory", "remove it from files.state, or narrow the grant")
		case m.kind == hostCache && inHosts:
			if inWritable && (origin == nil || !origin.Builtin()) {
				return nil, needsNamespaces("keeping "+path+" apart inside a writable directory", "remove it from files.cache")
			}
		case !inWritable || m.kind == hostWrite || m.kind == hostSocket || m.kind == hostDevice || !m.kind.isMount():
		case m.why == cordonsOwn || m.kind == private || path == p.workspace.Root:
			return nil, needsNamespaces("protecting "+path+" inside a writable directory", "move it out, or narrow the grant")
		default:
			if delete(p.view, path); !linux.WithinAny(path, dropped...) {
				dropped = append(dropped, path)
			}
		}
	}
	return dropped, nil
}

// locate returns where a path of the view really is.
func (p *planner) locate(path string) string {
	scratch := p.plan.spec.scratch
	switch m := p.view.at(path); {
	case m.kind == ownState && !p.ephemeral:
		return m.source + path[len(m.path):]
	case m.kind == hostCache && !p.ephemeral:
		return p.landlockOnlyCaches() + "/" + state.Name(m.path) + path[len(m.path):]
	case m.kind != private && m.kind != ownState && m.kind != hostCache, m.path == "/" && !linux.Within(path, spec.OwnDir):
		return path
	case linux.Within(path, p.home):
		return scratch + "/own-home" + path[len(p.home):]
	}
	return scratch + path
}

func (p *planner) landlockOnlyCaches() string {
	return p.store.Project(p.workspace.Project()) + "/cache/bare"
}

// placeLandlockOnly adds the rules and files for one entry of the view, and notes what is shown.
func (p *planner) placeLandlockOnly(m mount, shown view) {
	s, b := &p.plan.spec, p.plan.landlockOnly
	actual := p.locate(m.path)
	switch m.kind {
	case private:
		s.mounts = append(s.mounts, mount{path: actual, kind: ownerDir, dir: true})
	case ownState, hostCache:
		if p.ephemeral {
			s.mounts = append(s.mounts, mount{path: actual, kind: ownerDir, dir: true})
			break
		}
		if s.kept, s.rules = append(s.kept, actual), append(s.rules, spec.Rule{Path: actual, Access: landlock.Write}); m.kind == hostCache {
			b.caches = p.landlockOnlyCaches()
		}
		shown[actual] = mount{path: actual, kind: m.kind, source: m.source, dir: true, why: m.why}
	case hostRead, hostWrite, hostSocket, hostDevice:
		m.path, actual = m.source, m.source
		shown[m.path] = m
		s.rules = append(s.rules, p.carve(m.path, m.kind.rights(), p.exceptions(m))...)
	case rebind:
		if m.masks() && !linux.Within(m.path, "/proc") {
			shown[m.path] = m
		}
		return
	case freshProc, freshPts:
		return
	default:
		actual = ""
	}
	// Its place in the jail's own directories, if it has one there.
	parent := p.locate(filepath.Dir(m.path))
	place := parent + "/" + filepath.Base(m.path)
	switch {
	case m.path == spec.OwnDir:
		s.mounts = append(s.mounts, mount{path: s.scratch + spec.OwnDir, kind: ownerDir, dir: true})
	case parent == filepath.Dir(m.path) || place == actual || m.kind == private:
	case actual != "":
		s.mounts = append(s.mounts, mount{path: place, kind: link, source: actual})
	default:
		m.path = place
		s.mounts = append(s.mounts, m)
	}
}

// exceptions are the paths under a read-only tree where the view has something else.
func (p *planner) exceptions(tree mount) (list []mount) {
	for path, m := range p.view {
		if tree.kind != hostWrite && path != tree.path && linux.Within(path, tree.path) && (m.masks() || m.kind == private || m.kind == ownState) {
			list = append(list, m)
		}
	}
	return list
}

// carve grants all of a tree but the exceptions, by granting their neighbours. The right to
// list a directory reaches all beneath it, so one above a hidden directory cannot be listed.
func (p *planner) carve(path string, access landlock.Access, except []mount) (rules []spec.Rule) {
	except = slices.DeleteFunc(slices.Clone(except), func(m mount) bool { return !linux.Within(m.path, path) })
	switch {
	case len(except) == 0:
		return []spec.Rule{{Path: path, Access: access}}
	case slices.ContainsFunc(except, func(m mount) bool { return m.path == path }):
		return nil
	case !slices.ContainsFunc(except, func(m mount) bool { return m.dir }):
		rules = []spec.Rule{{Path: path, Access: landlock.List}}
	case linux.WithinAny(path, p.trees()...):
		p.warn("%s cannot be listed, since a directory beneath it is hidden", path)
	}
	for _, entry := range linux.List(path) {
		if entry.Type() != fs.ModeSymlink {
			rules = append(rules, p.carve(path+"/"+entry.Name(), access, except)...)
		}
	}
	return rules
}
