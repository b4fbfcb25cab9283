// Package workspace finds the tree that a run works on, and its git layout.
package workspace

import (
	"io/fs"
	"os"
	"path/filepath"

	"cordon/internal/fault"
	"cordon/internal/host"
)

// Workspace is the tree that a run works on. Its paths have no links in them.
type Workspace struct {
	Root string
	// Links led to Root as it was named.
	Links []host.Link
	// Dir is the directory that cordon was started in.
	Dir string
	Git Git
}

// Find returns the workspace for a run started in dir: the directory named by
// explicit, or else the enclosing git work tree, or else dir itself. Empty dir
// means the current directory.
func Find(r *host.Resolver, u host.User, dir, explicit string) (Workspace, error) {
	start, err := startDir(r, dir)
	if err != nil {
		return Workspace{}, fault.New("change to the project's directory", "find the current directory: %w", err)
	}
	homes := u.Homes(r)
	w := Workspace{Root: start, Dir: start}
	tree := enclosingTree(r, start, homes)
	if explicit != "" {
		root, err := named(r, start, explicit, tree)
		if err != nil {
			return Workspace{}, err
		}
		w.Root, w.Links = root.Path, root.Links
	} else if tree != "" {
		w.Root = tree
	}
	if what := tooBroad(w.Root, homes); what != "" {
		return Workspace{}, fault.New("change to a project's directory, or name one with --workspace",
			"the workspace would be %s, which is %s", w.Root, what)
	}
	w.Git = findGit(r, w.Root, homes)
	return w, nil
}

func startDir(r *host.Resolver, dir string) (string, error) {
	if !filepath.IsAbs(dir) {
		cwd, err := os.Getwd()
		if err != nil {
			return "", err
		}
		dir = host.Join(cwd, dir)
	}
	file, err := r.Resolve(dir)
	return file.Path, err
}

func named(r *host.Resolver, start, path, tree string) (host.File, error) {
	const hint = "give --workspace an existing directory"
	file, err := r.Resolve(host.Join(start, path))
	if err != nil {
		return file, fault.New(hint, "workspace %s: %w", path, err)
	}
	if !file.Mode.IsDir() {
		return file, fault.New(hint, "workspace %s: not a directory", path)
	}
	// A run without --workspace could have planted such a link.
	for _, link := range file.Links {
		if host.Within(link.Path, tree) && !host.Within(file.Path, tree) {
			return file, fault.New("if you mean that directory, name it by its real path",
				"workspace %s: the link %s leads out of this repository, to %s", path, link.Path, file.Path)
		}
	}
	return file, nil
}

// enclosingTree stops short of home, which may be a repository of dotfiles, and
// of directories such as /tmp, where anyone can leave a .git.
func enclosingTree(r *host.Resolver, dir string, homes []string) string {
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
		if host.Within(home, dir) {
			return "a parent of your home directory"
		}
	}
	return ""
}
