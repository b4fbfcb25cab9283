package guard

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/linux"
	"cordon/internal/workspace/held"
)

// Private is a path of which the jail is to get its own version.
type Private struct {
	held.Root
	// Inside are the paths in it that have mounts of their own.
	Inside []string
	// Conceals is true of a configuration whose credentials the jail must not get.
	Conceals bool
}

// rootOf says how an item can be kept apart from the host.
func (sc *scope) rootOf(path string, it item) held.Root {
	root := held.Root{Path: path, Kind: held.Aside, By: it.by}
	trees := []string{sc.places[0], sc.common, sc.grantOf(path)}
	switch {
	case it.by == byProfile || !linux.WithinAny(path, trees...) || slices.Contains(trees, path):
	case it.mode.IsDir() && (it.kind == plain || it.kind == hooksDir):
		root.Kind = held.Dir
	case it.mode.IsRegular() && it.kind == gitConfig:
		root.Kind = held.Config
	case it.mode.IsRegular() && (it.kind == plain || it.kind == included):
		root.Kind = held.File
	}
	return root
}

// protectItems leaves out what lies in a directory that is guarded whole.
func (p *Plan) protectItems() {
	own := p.config.Workspace.Git.Dir
	var dirs []string
	for _, path := range sortedKeys(p.scan.items) {
		it := p.scan.items[path]
		// A read-only mount would stop "git worktree remove". These are checked instead.
		isRecord := filepath.Base(filepath.Dir(filepath.Dir(path))) == "worktrees" && (it.kind == commonDir || it.kind == gitConfig)
		if isRecord && filepath.Dir(path) != own && p.scan.isHarmless(path, it) {
			delete(p.scan.items, path)
			continue
		}
		if it.by != byProfile && coveredBy(dirs, path) {
			continue
		}
		protection := Protection{File: linux.File{Path: path, Mode: it.mode}, Rule: -1, Reason: byProfile}
		if it.by != byProfile {
			protection.Reason = RunByReason(it.by)
		}
		// A review has no private versions, and its overlay does not cover a granted repository.
		isExposed := p.config.Reviewed != nil && p.scope.grantOf(path) != "" && !linux.WithinAny(path, p.config.Reviewed...)
		if root := p.scope.rootOf(path, it); root.Kind != held.Aside && !isExposed {
			protection.Private = true
			p.Private = append(p.Private, root)
		}
		if it.mode.IsDir() && it.by != byProfile {
			dirs = append(dirs, path)
		}
		p.Protections = append(p.Protections, protection)
	}
	p.Pins = p.scan.gitDirs
}

// RunByReason is why a path is guarded.
func RunByReason(by string) string { return "it is run by " + by + " on the host" }

func coveredBy(roots []string, path string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return held.Covers(root, path) })
}

// addPrivate adds what needs no protection unless it can have a private version: what earlier
// jails wrote and the host lacks, the editors' directories, and tracked .env files.
func (p *Plan) addPrivate() error {
	record, err := held.Open(p.config.Store, p.config.Workspace.Root).Read()
	if err != nil {
		return err
	}
	var more []held.Root
	for _, root := range record.Roots() {
		if root.Kind == held.Config {
			p.CopiedConfigs = append(p.CopiedConfigs, root.Path)
		}
		if (root.Kind == held.File || root.Kind == held.Dir) && record.Holds(root) {
			more = append(more, held.Root{Path: root.Path, Kind: root.Kind, By: root.By})
		}
	}
	// The jail never reaches these, so what appears in them on the host is known to be the user's.
	for _, name := range editorDirs {
		if p.config.Thorough {
			more = append(more, held.Root{Path: p.config.Workspace.Root + "/" + name, Kind: held.Dir, By: byEditor})
		}
	}
	for _, path := range p.scan.envs {
		if p.Indexes(path) && !slices.Contains(p.record.envs, path) && isLoadedEnv(path) {
			more = append(more, held.Root{Path: path, Kind: held.File, By: byAgent})
		}
	}
	for _, root := range more {
		isTaken := func(other held.Root) bool { return held.Covers(other.Path, root.Path) }
		if p.hasPlaceFor(root) && !slices.ContainsFunc(p.Private, isTaken) {
			p.Private = append(p.Private, root)
		}
	}
	slices.SortFunc(p.Private, func(a, b held.Root) int { return strings.Compare(a.Path, b.Path) })
	return nil
}

func (p *Plan) hasPlaceFor(root held.Root) bool {
	isDir := root.Kind == held.Dir
	parent, parentErr := p.scan.files.Resolve(filepath.Dir(root.Path))
	file, err := p.scan.files.Resolve(root.Path)
	fits := linux.Missing(err) || err == nil && file.Mode.Type() == map[bool]fs.FileMode{true: fs.ModeDir}[isDir]
	return fits && parentErr == nil && parent.Mode.IsDir() && len(file.Links) == 0 &&
		p.scope.writes(root.Path) && p.isOurs(root.Path, isDir)
}

// isOurs is false of a path that the policy has its own rule for.
func (p *Plan) isOurs(path string, dir bool) bool {
	c := p.config
	return !c.Expose.Covers(path, dir) && !c.Protect.Covers(path, dir) && !c.Hide.Covers(path, dir)
}

// Claimable returns directories, and the names in them that can get a private version as a jail makes them.
func (p *Plan) Claimable() (places, claimable []string) {
	if p.scope.isEmpty {
		return nil, nil
	}
	root := p.config.Workspace.Root
	places = slices.DeleteFunc(p.config.Workspace.Chain(), func(dir string) bool {
		rest, _ := filepath.Rel(root, dir)
		return inDependency(root, dir) || RunBy(rest) != "" || slices.Contains(strings.Split(rest, "/"), ".git") ||
			slices.ContainsFunc(p.Private, func(r held.Root) bool { return linux.Within(dir, r.Path) })
	})
	hasRules := len(p.config.Expose)+len(p.config.Protect)+len(p.config.Hide) > 0
	claimable = make([]string, 0, len(names().all))
	for _, n := range names().all {
		hasOwnRule := func(dir string) bool { return !p.isOurs(dir+"/"+n.path(), n.isDir()) }
		if !strings.Contains(n.spelled, "*") && (!hasRules || !slices.ContainsFunc(places, hasOwnRule)) {
			claimable = append(claimable, n.spelled)
		}
	}
	return places, claimable
}

// Tracked returns the guarded files that the workspace's index lists.
func (p *Plan) Tracked() []string { return p.scan.trackedFiles }
