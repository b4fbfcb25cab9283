package supervisor

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/adapters/agent"
	"cordon/internal/adapters/toolchain"
	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/pattern"
	"cordon/internal/spec"
	"cordon/internal/state"
	"cordon/internal/workspace"
	"cordon/profiles"
)

// syncedFile is a single file of state, and its directory in the store.
type syncedFile struct {
	path, kept string
	origin     profiles.Origin
	shared     bool
	login      state.Login
}

// addStores adds the paths whose writes are kept, and kept apart from the host's.
func (p *planner) addStores() error {
	files := p.policy.Files
	p.view.prune()
	for _, list := range []struct {
		entries profiles.List
		add     func(profiles.Entry, string) error
		// An agent without its state would use the host's.
		optional bool
	}{
		{files.Cache, p.addCache, true},
		{files.State, func(e profiles.Entry, path string) error { return p.addState(e, path, false) }, false},
		{files.Shared, func(e profiles.Entry, path string) error { return p.addState(e, path, true) }, false},
	} {
		for _, entry := range list.entries {
			path, err := pattern.ExpandPath(entry.Value, p.getenv)
			if err == nil && (filepath.IsAbs(path) || !entry.Origin.Builtin()) {
				err = list.add(entry, linux.Join(p.workspace.Root, path))
			}
			switch hint, _ := fault.Details(err); {
			case err == nil || entry.Origin.Builtin() && list.optional:
			case errors.Is(err, pattern.ErrUnset):
				p.warn("%s: %s is not kept: %v", entry.Origin, entry.Value, err)
			default:
				return fault.New(hint, "%s: %s: %w", entry.Origin, entry.Value, err)
			}
		}
	}
	return p.placeSyncedFiles()
}

func (p *planner) addCache(entry profiles.Entry, path string) error {
	dir, err := p.files.Resolve(path)
	_, escapes := workspace.EscapingLink(p.files, dir, p.homes)
	switch builtin := entry.Origin.Builtin(); {
	case builtin && (escapes || p.view.writes(dir.Path) || slices.ContainsFunc(p.homes, func(h string) bool { return linux.Within(h, dir.Path) })):
		return nil
	case builtin && err != nil && slices.ContainsFunc(p.toolchains(), func(t toolchain.Toolchain) bool { return t.IfPresent == entry.Value }):
		return nil
	case err != nil && !linux.Missing(err):
		return fault.New("check that you may read it", "%w", err)
	case err == nil && !dir.Mode.IsDir():
		return fault.New("name a directory; single files go in files.state", "a cache must be a directory")
	case linux.Within(p.store.Dir(), dir.Path) || linux.Within(dir.Path, p.store.Dir()):
		return fault.New("name a narrower directory", "it overlaps cordon's own state")
	}
	m := mount{path: dir.Path, kind: hostCache, dir: true, why: entry.Origin}
	if err == nil {
		m.lower = []string{dir.Path}
	}
	if !entry.Origin.Builtin() {
		p.chosenCaches = append(p.chosenCaches, dir.Path)
	}
	return p.putStore(m, dir, err == nil)
}

func (p *planner) addState(entry profiles.Entry, path string, shared bool) error {
	clean := filepath.Clean(path)
	at := p.statePath(clean)
	kept := p.store.Project(p.workspace.Project()) + "/state/" + state.Name(strings.TrimPrefix(at.Path, p.workspace.Root+"/"))
	if shared {
		kept = p.store.Shared(at.Path)
	}
	if isFile(path, kept, shared) {
		p.plan.synced = slices.DeleteFunc(p.plan.synced, func(f syncedFile) bool { return f.path == at.Path })
		f := syncedFile{path: at.Path, kept: kept, origin: entry.Origin, shared: shared}
		if login := agent.LoginAt(clean); login != nil {
			f.login = login
		}
		p.plan.synced = append(p.plan.synced, f)
		p.view.addLinks(at.Links)
		return nil
	}
	info, err := os.Lstat(at.Path)
	return p.putStore(mount{path: at.Path, kind: ownState, source: kept + "/dir", dir: true, why: entry.Origin}, at, err == nil && info.IsDir())
}

// statePath follows no link at or below a directory of state, where the host's files are of no account.
func (p *planner) statePath(path string) linux.File {
	switch path {
	case p.user.Home:
		return linux.File{Path: p.home}
	case "/":
		return linux.File{Path: path}
	}
	parent := p.statePath(filepath.Dir(path))
	if p.view.at(parent.Path).kind != ownState {
		parent, _ = p.files.Resolve(filepath.Dir(path))
	}
	return linux.File{Path: filepath.Join(parent.Path, filepath.Base(path)), Links: parent.Links}
}

// isFile goes by a final slash, then by what was kept, then by what the host has, and
// last by the name.
func isFile(path, kept string, shared bool) bool {
	if strings.HasSuffix(path, "/") {
		return false
	}
	for _, known := range []string{kept + "/" + state.KeptName, kept + "/dir", path} {
		if info, err := os.Stat(known); err == nil {
			return !info.IsDir()
		}
	}
	name := filepath.Base(filepath.Clean(path))
	extension := filepath.Ext(name[1:])
	return extension != "" && extension != ".d" || shared && name[0] != '.' && extension == ""
}

func (p *planner) putStore(m mount, at linux.File, exists bool) error {
	around := p.view.at(m.path)
	switch l, planted := p.plantedLink(at); {
	case planted:
		return fault.New("remove the link, or name the real path", "it leads through the link %s, which a jail could have made", l.Path)
	case linux.Within(p.workspace.Root, m.path) && m.kind == hostCache || m.path == p.workspace.Root || m.path == "/":
		return fault.New("name a narrower directory; for a built-in profile, run with --no-auto", "it holds the workspace")
	case linux.WithinAny(m.path, "/proc", "/sys", "/dev", spec.OwnDir):
		return fault.New("remove it", "the jail has its own")
	case !exists && around.kind.fromHost() && around.path != m.path:
		return fault.New("create that directory first, or narrow the grant", "it is missing, or is a link, inside %s, where cordon makes nothing", around.path)
	}
	p.view.addLinks(at.Links)
	p.view.put(m)
	return nil
}

// placeSyncedFiles makes sure of each file's directory. The supervisor holds it open,
// so where the jail could replace it, it becomes a mount of its own.
func (p *planner) placeSyncedFiles() error {
	for _, f := range p.plan.synced {
		dir := filepath.Dir(f.path)
		switch around := p.view.at(f.path); {
		case around.kind == ownState:
			p.view.putNew(mount{path: dir, kind: ownerDir, dir: true})
		case around.kind == private && dir != "/":
			if around.path != dir {
				p.view.put(mount{path: dir, kind: private, source: "700", dir: true})
			}
		default:
			return fault.New("keep its whole directory in files.state instead",
				"%s: %s is inside %s, where a single file cannot be kept apart", f.origin, f.path, around.path)
		}
	}
	return nil
}
