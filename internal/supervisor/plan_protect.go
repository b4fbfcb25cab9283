package supervisor

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/state"
)

const cordonsOwn because = "it decides what the next jail may do"

// protect keeps the jail from changing the next one, or another checkout, however
// broad its grants are.
func (p *planner) protect() error {
	// A later run may start without the XDG variables, or with another $HOME.
	for _, u := range []linux.User{p.user, {Home: p.user.Home}, {Home: p.user.AccountHome}} {
		if u.Dir("XDG_CONFIG_HOME", "") == "" {
			continue
		}
		if err := p.protectOwn(u); err != nil {
			return err
		}
	}
	if p.view[p.workspace.Root].kept {
		p.pin(filepath.Dir(p.workspace.Root))
	}
	for _, path := range slices.Concat(p.binaries, p.policy.Sources) {
		if file, err := p.files.Resolve(path); err == nil {
			p.makeReadOnly(file, cordonsOwn)
		}
	}
	p.protectAgents()
	for _, path := range p.otherCheckouts {
		if file, err := p.files.Resolve(path); err == nil && len(file.Links) == 0 && !p.expose.Covers(path, true) {
			p.makeReadOnly(file, because("it belongs to another checkout"))
		}
	}
	return nil
}

func (p *planner) protectOwn(u linux.User) error {
	config, err := p.ownDirectory(state.ConfigDir(u), p.view.writes)
	if err != nil {
		return err
	}
	p.makeReadOnly(config, cordonsOwn)
	// The file may be a link into a tree of dotfiles.
	file, err := p.files.Resolve(state.ConfigFile(u))
	if err != nil && p.view.writes(file.Path) {
		return fault.New("repair or remove the link", "%s leads to %s, which the jail could create", state.ConfigFile(u), file.Path)
	}
	p.makeReadOnly(file, cordonsOwn)

	// This run is about to write its own, which must not come into view then.
	state, err := p.ownDirectory(state.StateDir(u), func(path string) bool {
		return p.view.writes(path) || path == p.store.Dir() && p.view.shows(path) && p.view.at(path).dir
	})
	if err != nil {
		return err
	}
	p.plan.ownDirs = append(p.plan.ownDirs, slices.DeleteFunc([]string{config.Path, state.Path}, func(dir string) bool { return dir == "/" })...)
	if p.makeReadOnly(state, cordonsOwn); state.Mode.IsDir() && p.view.shows(state.Path) {
		p.view.mask(state.Path, true, cordonsOwn)
	}
	return nil
}

// ownDirectory resolves one of cordon's directories. A mount needs something to
// cover, so one that is missing and needs a cover is made before the jail starts.
func (p *planner) ownDirectory(path string, needsCover func(path string) bool) (linux.File, error) {
	if path == "" {
		return linux.File{Path: "/"}, nil
	}
	dir, err := p.files.Resolve(path)
	for _, granted := range p.writable {
		if linux.Within(granted, dir.Path) {
			return dir, fault.New("work somewhere else, or remove that grant", "%s belongs to cordon, and is never writable in a jail", granted)
		}
	}
	if err != nil && needsCover(dir.Path) {
		p.plan.missingDirs, dir.Mode = append(p.plan.missingDirs, dir.Path), fs.ModeDir
	}
	return dir, nil
}

// makeReadOnly makes a file read-only, along with every link on the way to it.
func (p *planner) makeReadOnly(file linux.File, why fmt.Stringer) {
	p.makeLinksReadOnly(file, why)
	if p.view.writes(file.Path) {
		// No Landlock rule: it cannot take away, and has nothing to add.
		p.view[file.Path] = mount{path: file.Path, kind: hostRead, source: file.Path, dir: file.Mode.IsDir(), kept: true, why: why}
	}
	p.pin(filepath.Dir(file.Path))
}

func (p *planner) makeLinksReadOnly(file linux.File, why fmt.Stringer) {
	for _, l := range file.Links {
		p.makeReadOnly(linux.File{Path: l.Path, Mode: fs.ModeSymlink}, why)
	}
}

// pin keeps dir, and each writable directory above it, from being renamed away and
// replaced.
func (p *planner) pin(dir string) {
	for ; dir != "/" && !p.pins[dir]; dir = filepath.Dir(dir) {
		p.pins[dir] = true
	}
}
