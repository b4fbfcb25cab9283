// Package workspace finds the tree that a run works on, and its git layout.
package workspace

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/git"
	"cordon/internal/linux"
)

// Workspace is the tree that a run works on. Its paths have no links in them.
type Workspace struct {
	Root string
	// Links led to Root as it was named.
	Links []linux.Link
	// Dir is the directory that cordon was started in.
	Dir string
	Git git.Layout
	// Main is the repository's main checkout, if this is a linked worktree and there is one.
	Main string
	// IsEmpty is true of a new worktree, while the jail's command is git's first checkout.
	IsEmpty bool
}

// Find returns the workspace for a run started in dir: the directory named by
// explicit, or else the enclosing git work tree, or else dir itself. Empty dir
// means the current directory.
func Find(r *linux.Resolver, u linux.User, dir, explicit string) (Workspace, error) {
	start, err := startDir(r, dir)
	if err != nil {
		return Workspace{}, fault.New("change to the project's directory", "find the current directory: %w", err)
	}
	homes := u.Homes(r)
	root := start
	if explicit != "" {
		if root, err = named(r, start.Path, explicit); err != nil {
			return Workspace{}, err
		}
	}
	if link, escapes := EscapingLink(r, root, homes); escapes {
		return Workspace{}, fault.New("if you mean that directory, go there by its real path",
			"the link %s leads out of its repository, to %s, and a jail could have made it", link.Path, root.Path)
	}
	w := Workspace{Root: root.Path, Dir: start.Path}
	if explicit != "" {
		w.Links = root.Links
	} else if tree := enclosingTree(r, start.Path, homes); tree != "" {
		w.Root = tree
	}
	if what := tooBroad(w.Root, homes); what != "" {
		return Workspace{}, fault.New("change to a project's directory, or name one with --workspace",
			"the workspace would be %s, which is %s", w.Root, what)
	}
	w.Git = git.FindLayout(r, w.Root, func(dir string) bool { return tooBroad(dir, homes) != "" })
	if main := w.Project(); main != w.Root && main != w.Git.Common && tooBroad(main, homes) == "" {
		w.Main = main
	}
	return w, nil
}

// startDir keeps the shell's spelling, which os.Getwd takes from $PWD.
func startDir(r *linux.Resolver, dir string) (linux.File, error) {
	if !filepath.IsAbs(dir) {
		cwd, err := os.Getwd()
		if err != nil {
			return linux.File{}, err
		}
		dir = linux.Join(cwd, dir)
	}
	return r.Resolve(dir)
}

func named(r *linux.Resolver, start, path string) (linux.File, error) {
	const hint = "give --workspace an existing directory"
	file, err := r.Resolve(linux.Join(start, path))
	if err != nil {
		return file, fault.New(hint, "workspace %s: %w", path, err)
	}
	if !file.Mode.IsDir() {
		return file, fault.New(hint, "workspace %s: not a directory", path)
	}
	return file, nil
}

// EscapingLink returns a link on the way to file that lies in a git work tree and
// leads out of it. Any work tree may have been an earlier run's workspace.
func EscapingLink(r *linux.Resolver, file linux.File, homes []string) (linux.Link, bool) {
	for _, link := range file.Links {
		if tree := enclosingTree(r, filepath.Dir(link.Path), homes); tree != "" && !linux.Within(file.Path, tree) {
			return link, true
		}
	}
	return linux.Link{}, false
}

// Chain returns the directories from the root down to the one that cordon was
// started in.
func (w Workspace) Chain() []string {
	var chain []string
	for dir := w.Dir; dir != w.Root && linux.Within(dir, w.Root); dir = filepath.Dir(dir) {
		chain = append(chain, dir)
	}
	chain = append(chain, w.Root)
	slices.Reverse(chain)
	return chain
}

// Enclosing returns the git work trees that the workspace is nested in.
func (w Workspace) Enclosing(r *linux.Resolver, homes []string) (trees []string) {
	for tree := enclosingTree(r, filepath.Dir(w.Root), homes); tree != ""; tree = enclosingTree(r, filepath.Dir(tree), homes) {
		trees = append(trees, tree)
	}
	return trees
}

// Project names what a checkout shares with its verified linked worktrees.
func (w Workspace) Project() string {
	if w.Git.Dir == w.Git.Common {
		return w.Root
	}
	return strings.TrimSuffix(w.Git.Common, "/.git")
}

// enclosingTree stops short of home, which may be a repository of dotfiles, and
// of directories such as /tmp, where anyone can leave a .git.
func enclosingTree(r *linux.Resolver, dir string, homes []string) string {
	for ; tooBroad(dir, homes) == ""; dir = filepath.Dir(dir) {
		if file, _ := r.Resolve(dir); file.Mode&fs.ModeSticky != 0 {
			break
		}
		if _, err := os.Lstat(dir + "/.git"); err == nil {
			return dir
		}
	}
	return ""
}

// tooBroad says what dir is, if that rules it out as a workspace.
func tooBroad(dir string, homes []string) string {
	if dir == "/" {
		return "the whole file system"
	}
	for _, home := range homes {
		if dir == home {
			return "your home directory"
		}
		if linux.Within(home, dir) {
			return "a parent of your home directory"
		}
	}
	return ""
}
