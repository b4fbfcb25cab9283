package history

import (
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/workspace/tree"
)

// SplitGit returns the git directory that a change is in, and its path within that.
func SplitGit(c tree.Change) (gitDir, name string, inGit bool) {
	if c.Tree > 0 {
		return tree.Top, c.Path, true
	}
	above, name, inGit := strings.Cut("/"+c.Path, "/.git/")
	return (above + "/.git")[1:], name, inGit
}

func isObject(name string) bool { return strings.Contains("/"+name+"/", "/objects/") }

// keepGitWhole leaves a repository that the user has worked in since, but for the objects
// that it lacks. Its files only make sense together.
func (p *Plan) keepGitWhole() {
	inUse := map[string]bool{}
	for _, c := range p.Conflicts {
		gitDir, name, inGit := SplitGit(c)
		if inGit && !c.From.IsDir() && !slices.Contains([]string{"FETCH_HEAD", "ORIG_HEAD"}, path.Base(name)) {
			inUse[gitDir] = true
		}
	}
	p.Todo = slices.DeleteFunc(p.Todo, func(c tree.Change) bool {
		gitDir, name, inGit := SplitGit(c)
		left := inGit && inUse[gitDir] && (!c.To.Exists() || !isObject(name) && !c.To.IsDir())
		if left {
			p.Conflicts = append(p.Conflicts, c)
		}
		return left
	})
	slices.SortFunc(p.Conflicts, tree.Compare)
}

// spareObjects keeps the git objects that the run made, unless all else in the repository
// goes back too. A commit that the user has made since may be built on them.
func (p *Plan) spareObjects(rs roots, partly bool) (err error) {
	inUse := map[string]bool{}
	p.Todo = slices.DeleteFunc(p.Todo, func(c tree.Change) bool {
		gitDir, name, inGit := SplitGit(c)
		if !inGit || c.To.Exists() || !isObject(name) {
			return false
		}
		if _, known := inUse[gitDir]; !known && err == nil {
			inUse[gitDir] = true
			if c.Tree == 0 && !partly {
				inUse[gitDir], err = p.usedSince(rs[0], gitDir)
			}
		}
		return inUse[gitDir]
	})
	// Their directories stay with them.
	p.Todo = slices.DeleteFunc(p.Todo, func(c tree.Change) bool {
		for gitDir, used := range inUse {
			if used && c.Tree == 0 && gitDir != tree.Top && tree.Within(gitDir, c.Path) && c.From.IsDir() && !c.To.IsDir() {
				p.Conflicts = append(p.Conflicts, c)
				return true
			}
		}
		return false
	})
	return err
}

func (p *Plan) usedSince(root *tree.Root, gitDir string) (used bool, err error) {
	if slices.ContainsFunc(p.Conflicts, func(c tree.Change) bool { return c.Tree == 0 && tree.Within(c.Path, gitDir) }) {
		return true, nil
	}
	listing, err := root.Scan(nil, func(dir string) bool {
		return !tree.Within(gitDir, dir) && (!tree.Within(dir, gitDir) || strings.HasSuffix(dir, "/objects"))
	}, nil)
	if len(listing[gitDir+"/worktrees"]) > 0 {
		return true, err
	}
	undone := map[string]bool{}
	for _, c := range p.Todo {
		undone[c.Path] = true
	}
	for dir, items := range listing {
		for _, it := range items {
			if tree.Within(dir, gitDir) && isFile(it.Entry) && !undone[tree.Join(dir, it.Name)] && it.ChangedSince(p.Run.Ended) {
				return true, err
			}
		}
	}
	return false, err
}

// spareOtherWorktrees is for a repository that other checkouts use as well, and may have
// changed during the run. Beyond this checkout's own files and branch, it brings back only
// what is missing.
func (h *History) spareOtherWorktrees(r *Run, rs roots, wanted []tree.Change) ([]tree.Change, error) {
	if r.common == "" || r.gitDir == r.common && len(linux.List(r.common+"/worktrees")) == 0 {
		return wanted, nil
	}
	n := len(rs) - 1
	g := sharedRepository{Run: r, root: rs[n], tree: n, dir: tree.Top}
	if r.common != rs[n].Path {
		g.dir = r.common[len(rs[n].Path)+1:]
	}
	if file, err := g.root.Read(tree.Join(g.dir, "packed-refs")); err == nil {
		g.packed = ParsePacked(file)
		file.Close()
	}
	var before tree.Change
	wanted = slices.DeleteFunc(wanted, func(c tree.Change) bool {
		name, inside := strings.CutPrefix(r.Abs(c), r.common+"/")
		if name == "packed-refs" && c.From.Exists() {
			before = c
		}
		restoresObject := c.To.IsRegular() && strings.HasPrefix(name, "objects/")
		return inside && !g.isOwn(name) && (c.From.Exists() && !restoresObject || g.packed[name] != "")
	})
	if !before.To.IsRegular() || before.To.Size == 0 {
		return wanted, nil
	}
	return g.unpack(h, before, wanted)
}

type sharedRepository struct {
	*Run
	root *tree.Root
	tree int
	// dir is the repository within root, and packed its packed refs as they are now.
	dir    string
	packed map[string]string
}

func (g sharedRepository) isOwn(name string) bool {
	switch {
	case name == g.branch, name == "logs/"+g.branch:
		return true
	case g.gitDir != g.common:
		return linux.Within(g.common+"/"+name, g.gitDir)
	}
	return !linux.WithinAny(name, "refs", "logs/refs", "worktrees", "objects", "packed-refs", "reftable")
}

// ParsePacked returns the id of each ref in a packed-refs file.
func ParsePacked(file io.Reader) map[string]string {
	const maxSize = 256 << 20
	text, _ := io.ReadAll(io.LimitReader(file, maxSize))
	refs := map[string]string{}
	for line := range strings.Lines(string(text)) {
		if id, name, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasPrefix(name, "refs/") && fs.ValidPath(name) {
			refs[name] = id
		}
	}
	return refs
}

// unpack brings back as files of their own the refs that were packed, since packed-refs
// as a whole belongs to every checkout.
func (g sharedRepository) unpack(h *History, before tree.Change, wanted []tree.Change) ([]tree.Change, error) {
	old, err := h.fromPack(before.To)
	if err != nil {
		return nil, g.explain(tree.ErrDamaged)
	}
	defer old.File.Close()
	now, _ := g.root.Look(before.Path)
	asLeft := g.root.Measure(before.Path, &now, nil, nil) == nil && now.Same(before.From)
	p, added := &packer{history: h}, map[string]tree.Change{}
	for name, id := range ParsePacked(old.Reader()) {
		c := tree.Change{Tree: g.tree, Path: tree.Join(g.dir, name), To: tree.Entry{Mode: unix.S_IFREG | 0o644, Size: int64(len(id) + 1)}}
		i, planned := slices.BinarySearchFunc(wanted, c, tree.Compare)
		loose, _ := g.root.Look(c.Path)
		if planned && wanted[i].To.Exists() || !planned && loose.Exists() || g.packed[name] == id ||
			g.packed[name] != "" && name != g.branch || !planned && !asLeft {
			continue
		}
		if c.To.Sum, err = p.addText(&c.To, id+"\n"); err != nil {
			break
		} else if planned {
			wanted[i].To = c.To
			continue
		}
		// Git removes a directory of refs that has become empty.
		for e := (tree.Entry{}); !e.Exists(); e, _ = g.root.Look(c.Path) {
			if _, planned := slices.BinarySearchFunc(wanted, c, tree.Compare); !planned {
				added[c.Path] = c
			}
			c.Path, _ = tree.Split(c.Path)
			c.To = tree.Entry{Mode: unix.S_IFDIR | 0o755}
		}
	}
	wanted = slices.AppendSeq(wanted, maps.Values(added))
	slices.SortFunc(wanted, tree.Compare)
	return wanted, p.finish(err)
}

func (p *packer) addText(e *tree.Entry, text string) (tree.Sum, error) {
	fd, err := unix.MemfdCreate("ref", unix.MFD_CLOEXEC)
	if err != nil {
		return tree.Sum{}, err
	}
	file := os.NewFile(uintptr(fd), "ref")
	defer file.Close()
	if _, err := file.WriteString(text); err != nil {
		return tree.Sum{}, err
	}
	return p.add(e, tree.Section{File: file, Size: e.Size})
}
