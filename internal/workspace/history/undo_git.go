package history

import (
	"cmp"
	"io"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/git"
	"cordon/internal/git/commits"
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

// gitUndo is the part of an undo that is in one repository. Its changes are reversed already.
//
// It never takes an object, a reflog or a stash away, and it moves refs one by one. The rest, such as the
// index, goes back as files do, unless the checkout has been worked in since.
type gitUndo struct {
	*Plan
	history *History
	dir     string
	// own is the checkout's part of it.
	own   string
	force bool
	// files has the changes by their names in dir, and moves is what the run did to refs.
	files map[string]tree.Change
	moves []Move

	tips commits.Tips
	refs map[string]commits.ID
	// branches is nil until it is needed.
	branches map[string]string
	// isNew is true if the run made the repository. isBroken is true if it left no refs, or damaged ones.
	isNew, isBroken bool
	// isShared is true if another checkout uses it, and inUse if somebody else has worked in this one.
	isShared, inUse bool
	objects         *commits.Repository
	// restoresObjects is true if some come back, among which may be any that is missing.
	restoresObjects bool
	// isForeign is true of another checkout's submodule.
	isForeign bool
	// leaving are the git directories of the checkouts that the undo removes.
	leaving []string
	// isIdle is nil until it is needed.
	isIdle *bool
}

// gitUndos returns one for each repository that the changes or the moves are in.
func (h *History) gitUndos(p *Plan, wanted []tree.Change, moves []Move, force bool) map[string]*gitUndo {
	all, rs := map[string]*gitUndo{}, p.Run.repositories()
	in := func(dir string) *gitUndo {
		if all[dir] == nil {
			all[dir] = &gitUndo{Plan: p, history: h, dir: dir, own: dir, force: force, files: map[string]tree.Change{}}
		}
		return all[dir]
	}
	for _, c := range wanted {
		if dir, name, inGit := rs.split(c); inGit {
			in(dir).files[name] = c
		}
	}
	for _, m := range moves {
		g := in(m.Repository)
		g.moves = append(g.moves, m)
	}
	for _, g := range all {
		g.look(wanted)
	}
	for dir, g := range all {
		if main := all[p.Run.common]; dir != p.Run.common && p.Run.common != "" && linux.Within(dir, p.Run.common) {
			main = cmp.Or(main, &gitUndo{dir: p.Run.common, own: p.Run.gitDir, isShared: true})
			g.isForeign = !main.isOwn(dir[len(main.dir)+1:])
		}
		if g.isForeign {
			g.moves = nil
			g.isNew = false
		}
	}
	return all
}

func (g *gitUndo) look(wanted []tree.Change) {
	if g.dir == g.Run.common {
		g.own = g.Run.gitDir
	}
	g.tips = commits.ReadTips(git.Layout{Dir: g.own, Common: g.dir})
	g.refs = g.tips.In(g.dir)
	g.objects = commits.Open(commits.Alone(g.dir))
	objects, changed := g.files["objects"]
	g.isNew = changed && !objects.To.Exists()
	// Junk in the file of one ref is dealt with by itself.
	loose := map[string]*string{}
	for name, c := range g.files {
		g.restoresObjects = g.restoresObjects || linux.Within(name, "objects") && isFile(c.To)
		if commits.IsRefName(name) {
			loose[name] = nil
		}
	}
	g.isBroken = commits.ReadTips(commits.Alone(g.dir)).Earlier(loose).Partial() || len(ids(slices.Collect(maps.Values(g.refs)))) == 0
	for checkout := range g.tips.Heads() {
		g.isShared = g.isShared || checkout != g.own && !g.goes(checkout, wanted)
	}
}

// goes reports whether a checkout is one that the run made in the workspace.
func (g *gitUndo) goes(checkout string, wanted []tree.Change) bool {
	name, _ := filepath.Rel(g.dir, checkout)
	if record, changed := g.files[name]; !changed || record.To.Exists() {
		return false
	}
	pointer, _ := git.ReadPointer(checkout+"/gitdir", "", checkout)
	path, inside := strings.CutPrefix(filepath.Clean(pointer), g.Run.Trees[0]+"/")
	i, found := slices.BinarySearchFunc(wanted, tree.Change{Path: path}, tree.Compare)
	if inside && found && !wanted[i].To.Exists() {
		g.leaving = append(g.leaving, checkout)
	}
	return slices.Contains(g.leaving, checkout)
}

// isPruned is true of an object that the user has removed since the run.
func (g *gitUndo) isPruned(id commits.ID) bool {
	return !g.restoresObjects && len(ids([]commits.ID{id})) > 0 && !g.objects.Holds(id)
}

// hasOwnCommits reports whether a repository has any that no remote is known to have.
func (g *gitUndo) hasOwnCommits() bool {
	under := func(prefixes ...string) (values []commits.ID) {
		for name, id := range g.refs {
			if linux.WithinAny(name, prefixes...) {
				values = append(values, id)
			}
		}
		return ids(values)
	}
	// A clone of a tag has only that.
	return len(g.objects.Log(under("refs/remotes"), under("refs/heads", "refs/stash"))) > 0 ||
		len(g.objects.Log(under("refs/remotes", "refs/tags"), under("HEAD"))) > 0
}

// ownBranches are those that this checkout has been on.
func (g *gitUndo) ownBranches() []string {
	names := []string{g.tips.Branches()[g.own]}
	if g.dir == g.Run.common {
		names = append(names, g.Run.branch)
	}
	for _, m := range g.moves {
		if m.Name == "HEAD" && g.own == g.dir {
			before, _ := m.Old.Target()
			after, _ := m.New.Target()
			names = append(names, "HEAD", before, after)
		}
	}
	return names
}

// keepWhole follows the check of the files. A checkout's files and its branch only make sense
// together, so if one has to stay, they all do.
func (g *gitUndo) keepWhole() {
	rs := g.Run.repositories()
	isBinding := func(c tree.Change) bool {
		dir, name, _ := rs.split(c)
		isNote := slices.Contains([]string{"FETCH_HEAD", "ORIG_HEAD", "COMMIT_EDITMSG"}, path.Base(name)) || path.Ext(name) == ".lock"
		isCheckouts := !isObject(name) && !strings.Contains("/"+name, "/logs/") && g.isOwn(name)
		return dir == g.dir && !c.From.IsDir() && !isNote && (g.isNew || isCheckouts)
	}
	own := g.ownBranches()
	hasMoved := func(m Move) bool {
		return !g.isBroken && slices.Contains(own, m.Name) && g.refs[m.Name] != m.Old && (m.unsure || g.refs[m.Name] != m.New)
	}
	cannotMove := func(m Move) bool { return slices.Contains(own, m.Name) && g.isPruned(m.Old) }
	g.inUse = slices.ContainsFunc(slices.Concat(g.Conflicts, g.Contested), isBinding) || slices.ContainsFunc(g.moves, cannotMove) ||
		!g.force && (slices.ContainsFunc(g.moves, hasMoved) || g.isNew && g.hasOwnCommits())
	if !g.inUse {
		return
	}
	g.Todo = slices.DeleteFunc(g.Todo, func(c tree.Change) bool {
		dir, _, _ := rs.split(c)
		isAround := g.isNew && linux.Within(g.dir, g.Run.Abs(c))
		stays := isAround || c.From.Exists() && (isBinding(c) || dir == g.dir && !c.To.Exists())
		if stays {
			g.Conflicts = append(g.Conflicts, c)
		}
		return stays
	})
	slices.SortFunc(g.Conflicts, tree.Compare)
}

func (g *gitUndo) willChange(name string) bool {
	c, changed := g.files[name]
	_, planned := slices.BinarySearchFunc(g.Todo, c, tree.Compare)
	return changed && planned
}
