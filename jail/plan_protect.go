package jail

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"cordon/internal/fault"
	"cordon/internal/host"
	"cordon/internal/store"
)

// protect keeps the jail from changing the next one, or another checkout, however
// broad its grants are.
func (p *planner) protect() error {
	// A later run may start without the XDG variables, or with another $HOME.
	for _, u := range []host.User{p.user, {Home: p.user.Home}, {Home: p.user.AccountHome}} {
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
	for _, path := range p.binaries {
		if file, err := p.files.Resolve(path); err == nil {
			p.freeze(file)
		}
	}
	for _, path := range p.otherCheckouts {
		if file, err := p.files.Resolve(path); err == nil && len(file.Links) == 0 && !slices.Contains(p.chosen, path) {
			p.freeze(file)
		}
	}
	return nil
}

func (p *planner) protectOwn(u host.User) error {
	config, err := p.ownDirectory(store.ConfigDir(u))
	if err != nil {
		return err
	}
	p.freeze(config)
	// The file may be a link into a tree of dotfiles.
	file, err := p.files.Resolve(store.ConfigFile(u))
	if err != nil && p.view.writes(file.Path) {
		return fault.New("repair or remove the link", "%s leads to %s, which the jail could create", store.ConfigFile(u), file.Path)
	}
	p.freeze(file)

	state, err := p.ownDirectory(store.StateDir(u))
	if err != nil {
		return err
	}
	if p.freeze(state); state.Mode.IsDir() && p.view.shows(state.Path) {
		p.view.hide(state.Path, true)
	}
	return nil
}

// ownDirectory resolves one of cordon's directories. A mount needs something to
// cover, so if the jail could create it, it is created now.
func (p *planner) ownDirectory(path string) (host.File, error) {
	if path == "" {
		return host.File{Path: "/"}, nil
	}
	dir, err := p.files.Resolve(path)
	for _, m := range p.view {
		if m.kind == hostWrite && !m.kept && host.Within(m.path, dir.Path) {
			return dir, fault.New("work somewhere else, or remove that grant", "%s belongs to cordon, and is never writable in a jail", m.path)
		}
	}
	if err == nil || !p.view.writes(dir.Path) {
		return dir, nil
	}
	if err = os.MkdirAll(dir.Path, 0o700); err == nil {
		p.files.Forget()
		dir, err = p.files.Resolve(path)
	}
	if err != nil {
		return dir, fault.New("make it a directory of yours, or grant less", "protect %s: %w", path, host.Cause(err))
	}
	return dir, nil
}

// freeze makes a file read-only, along with every link on the way to it.
func (p *planner) freeze(file host.File) {
	for _, l := range file.Links {
		p.freeze(host.File{Path: l.Path, Mode: fs.ModeSymlink})
	}
	if p.view.writes(file.Path) {
		// No Landlock rule: it cannot take away, and has nothing to add.
		p.view[file.Path] = mount{path: file.Path, kind: hostRead, source: file.Path, dir: file.Mode.IsDir(), kept: true}
	}
	p.pin(filepath.Dir(file.Path))
}

// pin makes each writable directory down to dir a mount point, which cannot be
// renamed away and replaced.
func (p *planner) pin(dir string) {
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if m := p.view.at(dir); m.kind == hostWrite && m.path != dir {
			p.view[dir] = mount{path: dir, kind: hostWrite, source: dir, dir: true, kept: true}
		}
	}
}
