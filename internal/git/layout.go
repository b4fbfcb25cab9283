package git

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/linux"
)

// Layout is where a work tree keeps its repository. Both directories are empty if
// it has none that can be trusted.
type Layout struct {
	// Dir belongs to this checkout. Common is shared with the repository's
	// other worktrees, and is Dir for the main one.
	Dir, Common string
	// Links lead to Dir as the .git file spells it.
	Links []linux.Link
	// Rejected says why a .git entry was not followed.
	Rejected error
}

// FindLayout does not trust .git, which may name any directory. One outside the work
// tree counts only if it is not tooBroad to share with a jail, and points back, which
// takes write access to it (CVE-2025-59532).
func FindLayout(r *linux.Resolver, root string, tooBroad func(dir string) bool) Layout {
	dotGit, err := r.Resolve(root + "/.git")
	switch {
	case err != nil:
		return Layout{}
	case !linux.Within(dotGit.Path, root):
		return Layout{Rejected: fmt.Errorf(".git is a link to %s", dotGit.Path)}
	case dotGit.Mode.IsDir():
		return Layout{Dir: dotGit.Path, Common: dotGit.Path}
	}
	dir, err := follow(r, dotGit.Path, "gitdir: ", root)
	if err != nil {
		return Layout{Rejected: fmt.Errorf(".git names no repository: %w", err)}
	}
	g := Layout{Dir: dir.Path, Common: dir.Path, Links: dir.Links}
	if linux.Within(g.Dir, root) {
		return g
	}
	if common := filepath.Dir(filepath.Dir(g.Dir)); isWorktreeOf(r, g.Dir, common, dotGit.Path) {
		g.Common = common
	} else if !isSubmoduleOf(r, g.Dir, root) {
		return Layout{Rejected: fmt.Errorf(".git names %s, which does not point back here", g.Dir)}
	}
	if tooBroad(g.Common) || !isRepository(r, g.Common) {
		return Layout{Rejected: fmt.Errorf(".git leads to %s, which is no git directory", g.Common)}
	}
	return g
}

func isWorktreeOf(r *linux.Resolver, dir, common, dotGit string) bool {
	back, backErr := follow(r, dir+"/gitdir", "", dir)
	named, namedErr := follow(r, dir+"/commondir", "", dir)
	return backErr == nil && back.Path == dotGit && !leadsThrough(back, filepath.Dir(dotGit)) &&
		namedErr == nil && named.Path == common && filepath.Dir(dir) == common+"/worktrees"
}

func isSubmoduleOf(r *linux.Resolver, dir, root string) bool {
	shared, _ := ReadConfig(dir + "/config")
	// A sparse checkout moves core.worktree to this file.
	own, _ := ReadConfig(dir + "/config.worktree")
	tree := append(shared, own...).Get("core.worktree")
	back, err := r.Resolve(linux.Join(dir, tree))
	return tree != "" && err == nil && back.Path == root && !leadsThrough(back, root)
}

// leadsThrough reports whether a link inside root helped to reach the file. A
// jail could plant one where another repository's nested checkout once was.
func leadsThrough(file linux.File, root string) bool {
	return slices.ContainsFunc(file.Links, func(link linux.Link) bool { return linux.Within(link.Path, root) })
}

func isRepository(r *linux.Resolver, dir string) bool {
	_, headErr := r.Resolve(dir + "/HEAD")
	_, objectsErr := r.Resolve(dir + "/objects")
	return headErr == nil && objectsErr == nil
}

func follow(r *linux.Resolver, file, prefix, base string) (linux.File, error) {
	path, err := ReadPointer(file, prefix, base)
	if err != nil {
		return linux.File{}, err
	}
	target, err := r.Resolve(path)
	// "link/.." would bring into the jail a link that has nothing to do with it.
	if err == nil && len(target.Links) > 0 && strings.Contains(strings.TrimLeft(strings.TrimPrefix(path, base), "./"), "/..") {
		return target, errors.New("its path turns back after a link")
	}
	return target, err
}

// ReadPointer returns the path that a file such as .git or commondir holds after
// prefix. A relative one starts at base.
func ReadPointer(file, prefix, base string) (string, error) {
	data, err := linux.ReadFile(file)
	if err != nil {
		return "", err
	}
	// Git reads it as a C string.
	text, _, _ := strings.Cut(strings.TrimRight(string(data), "\r\n"), "\x00")
	path, ok := strings.CutPrefix(text, prefix)
	if !ok || path == "" {
		return "", errors.New("it holds no path")
	}
	return linux.Join(base, path), nil
}

// OtherCheckouts returns what the repository keeps for the worktrees that the jail
// cannot write. Their files are absent there, so git would prune these as stale.
func (g Layout) OtherCheckouts(writable func(path string) bool) []string {
	if g.Common == "" {
		return nil
	}
	var paths []string
	if g.Dir != g.Common && !writable(filepath.Dir(g.Common)) {
		for _, name := range []string{"HEAD", "index", "logs/HEAD", "modules"} {
			paths = append(paths, g.Common+"/"+name)
		}
		paths = append(paths, g.branchFiles(g.Main())...)
	}
	for _, c := range g.Linked() {
		if c.GitDir != g.Dir && !writable(c.Root) {
			paths = append(paths, c.GitDir)
			paths = append(paths, g.branchFiles(c)...)
		}
	}
	return paths
}

// branchFiles returns what a jail in a linked worktree must leave to another checkout: the log of its
// branch, without which git will not move that, and the main checkout's loose ref. Either may be missing.
// Other jails replace their refs too often for a mount to lie on one.
func (g Layout) branchFiles(other Checkout) []string {
	if g.Dir == g.Common || other.Root == "" {
		return nil
	}
	branchOf := func(gitDir string) string {
		path, _ := ReadPointer(gitDir+"/HEAD", "ref: ", g.Common)
		return path
	}
	path := branchOf(other.GitDir)
	isBranch := path == filepath.Clean(path) && strings.HasPrefix(path, g.Common+"/refs/heads/") && filepath.Base(path) != ".invalid"
	// Another jail could otherwise take this one's branch away, by naming it in its own HEAD.
	if !isBranch || other.GitDir != g.Common && path == branchOf(g.Dir) {
		return nil
	}
	log := g.Common + "/logs" + path[len(g.Common):]
	if other.GitDir == g.Common {
		return []string{log, path}
	}
	return []string{log}
}

// Checkout is a work tree, as the repository's record has it. A jail may have written that.
type Checkout struct{ GitDir, Root string }

// PointsBack reports whether a linked worktree's own .git agrees with the record.
func (c Checkout) PointsBack() bool {
	r := new(linux.Resolver)
	dotGit, err := r.Resolve(c.Root + "/.git")
	if err != nil {
		return false
	}
	dir, err := follow(r, dotGit.Path, "gitdir: ", filepath.Dir(dotGit.Path))
	return err == nil && dir.Path == c.GitDir
}

// OwnTreeOf returns a test for a git directory's core.worktree. That may lie in the
// checkout around the directory, or point back to it, as a submodule's does.
func OwnTreeOf(gitDir string) func(path string) bool {
	return func(path string) bool {
		tree, _ := new(linux.Resolver).Resolve(linux.Join(gitDir, path))
		end := strings.LastIndex(gitDir+"/", "/.git/")
		isInside := end > 0 && linux.Within(tree.Path, gitDir[:end]) && !strings.Contains(tree.Path[end:]+"/", "/.git/")
		return isInside || Checkout{gitDir, tree.Path}.PointsBack()
	}
}

// Main has no Root in a bare repository. In a submodule, that is the git directory, as in "git worktree list".
func (g Layout) Main() Checkout {
	if g.IsBare() {
		return Checkout{GitDir: g.Common}
	}
	return Checkout{g.Common, strings.TrimSuffix(g.Common, "/.git")}
}

// Linked does not resolve the checkouts' paths, which may be on a stalled mount.
func (g Layout) Linked() (all []Checkout) {
	if g.Common == "" {
		return nil
	}
	for _, entry := range linux.List(g.Common + "/worktrees") {
		all = append(all, LinkedAt(g.Common+"/worktrees/"+entry.Name()))
	}
	return all
}

// LinkedAt reads the repository's record of a linked worktree.
func LinkedAt(gitDir string) Checkout {
	data, _ := linux.ReadFile(gitDir + "/gitdir")
	dotGit := filepath.Clean(linux.Join(gitDir, strings.TrimSpace(string(data))))
	return Checkout{gitDir, filepath.Dir(dotGit)}
}

// IsBare reports whether the repository has no main checkout.
func (g Layout) IsBare() bool {
	own, _ := ReadConfig(g.Common + "/config.worktree")
	return IsTrue(append(g.Config(), own...).Get("core.bare"))
}

// Config returns the repository's own settings, without their includes.
func (g Layout) Config() Config {
	if g.Common == "" {
		return nil
	}
	entries, _ := ReadConfig(g.Common + "/config")
	return entries
}
