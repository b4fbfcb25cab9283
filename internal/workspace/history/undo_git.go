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
	// isNew is true if the run made the repository. isBroken is true if it left no refs, or damaged ones.
	isNew, isBroken bool
	// isShared is true if another checkout uses it, and inUse if somebody else has worked in this one.
	isShared, inUse bool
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
	return all
}

func (g *gitUndo) look(wanted []tree.Change) {
	if g.dir == g.Run.common {
		g.own = g.Run.gitDir
	}
	g.tips = commits.ReadTips(git.Layout{Dir: g.own, Common: g.dir})
	g.refs = g.tips.In(g.dir)
	objects, changed := g.files["objects"]
	g.isNew = changed && !objects.To.Exists()
	g.isBroken = commits.ReadTips(commits.Alone(g.dir)).Partial() || len(ids(slices.Collect(maps.Values(g.refs)))) == 0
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

func isObject(name string) bool { return linux.WithinAny(name, "objects", "lfs", "shallow") }

// isOwn is true of the files that only this checkout uses, and of those of a checkout that goes.
func (g *gitUndo) isOwn(name string) bool {
	path := g.dir + "/" + name
	switch {
	case linux.WithinAny(path, g.leaving...):
		return true
	case g.own != g.dir:
		return linux.Within(path, g.own)
	}
	return !linux.Within(name, "worktrees") || !g.isShared
}

// takes reports whether a file goes back as any other does.
func (g *gitUndo) takes(name string, c tree.Change) bool {
	isMissing := !c.From.Exists()
	inCheckout := strings.TrimPrefix(g.dir+"/"+name, g.own+"/")
	switch {
	case g.isNew:
		return true
	case strings.HasSuffix(name, ".lock"), strings.HasSuffix(name, "/alternates"):
		return !c.To.Exists() || !strings.HasSuffix(name, ".lock")
	case strings.HasPrefix(path.Base(name), "sharedindex."):
		return isMissing // An index that stays may need it.
	case name == commits.StashLog && !isMissing:
		return g.onlyDroppedStashes()
	case isObject(name):
		return c.To.Exists() && (name != "shallow" || isMissing) || g.mayLoseObjects()
	case storesRefs(name):
		return g.isBroken && (name != "HEAD" || c.To.Exists()) || isMissing && c.To.IsDir() && strings.Count(name, "/") < 2
	case linux.Within(inCheckout, "logs"):
		return isMissing
	}
	return isMissing || g.isOwn(name)
}

// mayLoseObjects is true if no commit can be built on those that the run made.
func (g *gitUndo) mayLoseObjects() bool {
	if g.isShared || len(g.moves) > 0 || g.isPartial || len(g.Others) > 0 {
		return false
	}
	if g.isIdle == nil {
		g.isIdle = new(g.nothingElseChanged())
	}
	return *g.isIdle
}

// nothingElseChanged is false after a repack too, whose packs may have the only copy of an old object.
func (g *gitUndo) nothingElseChanged() bool {
	for name := range g.files {
		if storesRefs(name) || linux.WithinAny(name, "logs", "objects/pack") {
			return false
		}
	}
	idle := true
	err := using([]string{g.dir}, func(rs roots) error {
		listing, err := rs[0].Scan(nil, func(dir string) bool { return dir == "objects" || dir == "modules" }, nil)
		for dir, items := range listing {
			for _, it := range items {
				c, changed := g.files[tree.Join(dir, it.Name)]
				isRuns := changed && rs[0].Measure(tree.Join(dir, it.Name), &it.Entry, nil, nil) == nil && it.Same(c.From)
				idle = idle && (it.IsDir() || isRuns || !changed && !it.ChangedSince(g.Run.Ended))
			}
		}
		return err
	})
	return idle && err == nil
}

// stashes returns the entries from before the run, and those of now.
func (g *gitUndo) stashes() (before, now []commits.ID) {
	log, _ := linux.ReadUpTo(g.dir+"/"+commits.StashLog, linux.MaxFileSize)
	now = g.tips.Stashes(string(log))
	forward := map[string]tree.Change{}
	for name, c := range g.files {
		if linux.Within(name, "reftable") || name == commits.StashLog {
			forward[name] = tree.Change{From: c.To, To: c.From}
		}
	}
	texts := g.history.oldTexts(forward)
	if text, changed := texts[commits.StashLog]; changed {
		log = []byte(*cmp.Or(text, new("")))
	}
	return g.tips.Earlier(texts).Stashes(string(log)), now
}

func (g *gitUndo) onlyDroppedStashes() bool {
	before, now := g.stashes()
	return !slices.ContainsFunc(now, func(id commits.ID) bool { return !slices.Contains(before, id) })
}

// hasOwnCommits reports whether a repository has any that no remote is known to have.
func (g *gitUndo) hasOwnCommits() bool {
	var fetched []commits.ID
	for name, id := range g.refs {
		if linux.WithinAny(name, "refs/remotes", "refs/tags") {
			fetched = append(fetched, id)
		}
	}
	if !slices.ContainsFunc(slices.Collect(maps.Keys(g.refs)), func(name string) bool { return linux.Within(name, "refs/remotes") }) {
		fetched = nil
	}
	repository := commits.Open(commits.Alone(g.dir))
	defer repository.Close()
	return len(repository.Log(ids(fetched), g.tips.Local())) > 0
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
		isNote := slices.Contains([]string{"FETCH_HEAD", "ORIG_HEAD", "COMMIT_EDITMSG"}, path.Base(name)) || strings.HasSuffix(name, ".lock")
		return dir == g.dir && !c.From.IsDir() && !isNote && (g.isNew || !isObject(name) && !strings.Contains("/"+name, "/logs/") && g.isOwn(name))
	}
	own := g.ownBranches()
	hasMoved := func(m Move) bool {
		return !g.isBroken && slices.Contains(own, m.Name) && g.refs[m.Name] != m.Old && (m.unsure || g.refs[m.Name] != m.New)
	}
	g.inUse = slices.ContainsFunc(slices.Concat(g.Conflicts, g.Contested), isBinding) ||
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
