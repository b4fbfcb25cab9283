package plan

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

// landlockOnly is a Plan's file system without mounts. The host's files stay where they are,
// under Landlock rules. The jail's own go into a temporary directory, with links to the rest,
// so that ~/.pyenv is still found from the new home.
type landlockOnly struct {
	// from is the plan as it would be with namespaces.
	from  *Plan
	files []Node
	rules []spec.Rule
	// kept are the directories in the store that the jail writes. cacheDir holds those that are caches.
	kept     []string
	cacheDir string
	// gaps say what is weaker.
	gaps []string
}

// landlockLowering fills in a new Plan from one that was made for namespaces.
type landlockLowering struct {
	*Plan
	// planned is the first Plan's view, less what Landlock cannot do.
	planned view
}

// lowerToLandlock leaves from as it is. The result's view has each file where it really is.
func lowerToLandlock(from *Plan) (*Plan, error) {
	planned, dropped, err := from.enforceableView()
	if err != nil {
		return nil, err
	}
	l := landlockLowering{new(*from), planned}
	l.warnings = slices.Clone(from.warnings)
	l.landlock = &landlockOnly{from: from, gaps: from.landlockOnlyGaps(dropped)}
	l.allow("/proc", landlock.List|landlock.ReadFile)
	l.allow(l.scratch, landlock.Write)
	l.view = view{l.scratch: privateDir(l.scratch, 0o700), "/proc": hostNode("/proc", true, HostRead, nil)}
	l.make(ownerDir(l.scratch + spec.OwnDir))
	for _, n := range planned.sorted() {
		l.place(n)
	}

	l.synced = slices.Clone(from.synced)
	for i, f := range l.synced {
		l.synced[i].Path = l.locate(f.Path)
	}
	l.logins = slices.Clone(from.logins)
	for i, login := range l.logins {
		l.logins[i].JailFile = l.locate(login.JailFile)
	}
	l.env = maps.Clone(from.env)
	l.relocateEnv()
	l.warnOfGitIncludes()
	return l.Plan, nil
}

func (l landlockLowering) make(n Node) { l.landlock.files = append(l.landlock.files, n) }

func (l landlockLowering) allow(path string, access landlock.Access) {
	l.landlock.rules = append(l.landlock.rules, spec.Rule{Path: path, Access: access})
}

func (l landlockLowering) relocateEnv() {
	for name, value := range l.env {
		isPath := name != "PWD" && filepath.IsAbs(value) && !strings.Contains(value, ":")
		if path := filepath.Clean(value); isPath && l.locate(path) != path {
			l.env[name] = l.locate(path)
		}
	}
	l.env["HOME"] = l.locate(l.home)
	l.setTempVariables()
}

// locate returns where a path of the planned view really is.
func (l landlockLowering) locate(path string) string {
	switch n := l.planned.at(path); {
	case linux.Within(path, l.scratch):
		return path
	case n.Kind == State && !l.options.Ephemeral:
		return string(n.Host) + path[len(n.Path):]
	case n.Kind == Cache && !l.options.Ephemeral:
		return l.cacheDir() + "/" + state.Name(n.Path) + path[len(n.Path):]
	case n.Kind != Private && n.Kind != State && n.Kind != Cache, n.Path == "/" && !linux.Within(path, spec.OwnDir):
		return path
	case linux.Within(path, l.home):
		return l.scratch + "/own-home" + path[len(l.home):]
	}
	return l.scratch + path
}

// cacheDir's last name is a part of the stored format.
func (l landlockLowering) cacheDir() string {
	return l.host.Store.Project(l.host.Workspace.Project()) + "/cache/bare"
}

// place adds the rules and the files for one node.
func (l landlockLowering) place(n Node) {
	switch n.Kind {
	case Directory, Link, File:
		if place, own := l.placeInOwnDir(n.Path); own {
			n.Path = place
			l.make(n)
		}
	case Private:
		l.make(ownerDir(l.locate(n.Path)))
	case State, Cache:
		actual := l.placeStore(n)
		l.linkTo(n.Path, actual)
	case HostRead, HostWrite, HostSocket, HostDevice:
		n.Path = string(n.Host)
		n.unruled = false
		l.view[n.Path] = n
		l.allowExcept(n.Path, n.access(), l.exceptions(n))
		l.linkTo(n.Path, n.Path)
	case Masked:
		if !linux.Within(n.Path, "/proc") {
			l.view[n.Path] = n
		}
	case Devpts:
		l.allowNewTerminals()
	case Proc, Replaced, ProcReadOnly:
	}
}

// placeStore returns the directory that takes the writes.
func (l landlockLowering) placeStore(n Node) string {
	n.Path = l.locate(n.Path)
	if l.options.Ephemeral {
		l.make(ownerDir(n.Path))
		return n.Path
	}
	l.view[n.Path] = n
	l.allow(n.Path, landlock.Write)
	l.landlock.kept = append(l.landlock.kept, n.Path)
	if n.Kind == Cache {
		l.landlock.cacheDir = l.cacheDir()
	}
	return n.Path
}

// placeInOwnDir returns where a program will look for a path, and whether that is in one of the jail's own directories.
func (l landlockLowering) placeInOwnDir(path string) (place string, own bool) {
	parent := l.locate(filepath.Dir(path))
	return parent + "/" + filepath.Base(path), parent != filepath.Dir(path)
}

func (l landlockLowering) linkTo(path, actual string) {
	if place, own := l.placeInOwnDir(path); own && place != actual {
		l.make(symlink(place, actual))
	}
}

// exceptions are the paths under a read-only tree where the view has something else.
func (l landlockLowering) exceptions(tree Node) (list []Node) {
	for path, n := range l.planned {
		if tree.Kind != HostWrite && path != tree.Path && linux.Within(path, tree.Path) && (n.Kind == Masked || n.Kind.isJails()) {
			list = append(list, n)
		}
	}
	return list
}

// allowExcept grants all of a tree but the exceptions, by granting their neighbours. The right to
// list a directory reaches all beneath it, so one above a hidden directory cannot be listed.
func (l landlockLowering) allowExcept(path string, access landlock.Access, except []Node) {
	except = slices.DeleteFunc(slices.Clone(except), func(n Node) bool { return !linux.Within(n.Path, path) })
	switch {
	case len(except) == 0:
		l.allow(path, access)
		return
	case slices.ContainsFunc(except, func(n Node) bool { return n.Path == path }):
		return
	case !slices.ContainsFunc(except, func(n Node) bool { return n.Dir }):
		l.allow(path, landlock.List)
	case linux.WithinAny(path, l.trees(l.host.Workspace)...):
		l.warn("%s cannot be listed, since a directory beneath it is hidden", path)
	}
	for _, entry := range linux.List(path) {
		if entry.Type() != fs.ModeSymlink {
			l.allowExcept(path+"/"+entry.Name(), access, except)
		}
	}
}
