package history

import (
	"cmp"
	"os"
	"path"
	"slices"
	"strings"

	"cordon/internal/git/commits"
	"cordon/internal/linux"
	"cordon/internal/workspace/tree"
)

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
	case g.isForeign:
		return isMissing && linux.Within(name, "objects")
	case strings.HasSuffix(name, ".lock"):
		return !c.To.Exists() && (g.isOwn(name) || storesRefs(name))
	case name == "objects/info/alternates":
		return true
	case strings.HasPrefix(path.Base(name), "sharedindex."):
		return isMissing // An index that stays may need it.
	case name == commits.StashLog:
		return g.canRestoreStashes()
	case name == "shallow":
		return isMissing || !g.needsNewBoundary(c)
	case isObject(name):
		return c.To.Exists() || g.mayLoseObjects()
	case storesRefs(name):
		return g.takesRefFile(name, c)
	case linux.Within(inCheckout, "logs"):
		return isMissing && !slices.ContainsFunc(g.moves, func(m Move) bool { return name == "logs/"+m.Name && g.isPruned(m.Old) })
	}
	return g.isOwn(name) || isMissing && !g.isOthersState(name)
}

// takesRefFile is true only of what git cannot do without, or cannot read.
func (g *gitUndo) takesRefFile(name string, c tree.Change) bool {
	switch {
	case c.To.IsDir() && !c.From.Exists() && strings.Count(name, "/") < 2:
		return true
	case g.isBroken:
		return (name != "HEAD" || c.To.Exists()) && (g.refs[name] == "" || !g.isOthers(name))
	}
	_, err := os.Lstat(g.dir + "/" + name)
	return commits.IsRefName(name) && isFile(c.From) && !c.To.Exists() && err == nil && g.refs[name] == ""
}

// isOthersState is true of what another checkout removes in its own work, such as MERGE_HEAD. That comes
// back only if the checkout has lost its HEAD too.
func (g *gitUndo) isOthersState(name string) bool {
	head := "HEAD"
	if parts := strings.SplitN(name, "/", 3); parts[0] == "worktrees" && len(parts) > 1 {
		head = "worktrees/" + parts[1] + "/HEAD"
	} else if linux.WithinAny(name, "config", "description", "hooks", "info", "modules", "worktrees") {
		return false
	}
	c, changed := g.files[head]
	return !changed || c.From.Exists()
}

// needsNewBoundary reports whether the run has fetched a commit without its parents.
func (g *gitUndo) needsNewBoundary(c tree.Change) bool {
	before, _ := g.history.readCopy(c.To)
	now, _ := linux.ReadFile(g.dir + "/shallow")
	return string(g.objects.Boundaries(before, now)) != string(before)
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

// canRestoreStashes is true if the run has only dropped some.
func (g *gitUndo) canRestoreStashes() bool {
	before, now := g.stashes()
	isNew := func(id commits.ID) bool { return !slices.Contains(before, id) }
	return !slices.ContainsFunc(before, g.isPruned) && !slices.ContainsFunc(now, isNew)
}
