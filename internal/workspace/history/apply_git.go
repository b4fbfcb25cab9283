package history

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"cordon/internal/git"
	"cordon/internal/git/commits"
	"cordon/internal/linux"
	"cordon/internal/workspace/tree"
)

const (
	branchPrefix = "refs/heads/"
	stashRef     = "refs/stash"
	brokenCommit = "its commits need git objects that are damaged or gone"
)

// gitPlanner merges what a review did to the repository with what the user has done since it began.
type gitPlanner struct {
	planner
	// before and after are the refs as the review found and left them, and host as they are now.
	before, after, host refState
	knowsBefore         bool
	heads               heads
	// refs are those that the checkouts share, as the plan so far leaves them.
	refs map[string]commits.ID
	// checkedOut are the branches that the checkouts are on.
	checkedOut []string
	// objects are the jail's and the user's. refused are the jail's that will not arrive.
	objects *commits.Repository
	refused []commits.ID
	todo    []tree.Change
}

// heads are the values of this checkout's HEAD: each a commit, or the symbolic value that names a branch.
type heads struct{ before, after, host commits.ID }

// newGitPlanner leaves it to the caller to close the objects.
func (p planner) newGitPlanner() *gitPlanner {
	g := &gitPlanner{planner: p, host: p.Run.hostRefs(), objects: p.Run.gitLayer().Open(p.Run.gitLayout())}
	g.before, g.after, g.knowsBefore = p.Run.reviewedRefs()
	g.refs = g.host.In(p.Run.common)
	g.checkedOut = slices.Collect(maps.Values(g.host.Branches()))
	g.heads = heads{g.before.head(p.Run), g.after.head(p.Run), g.host.head(p.Run)}
	return g
}

// planGit brings all of the jail's history, or none.
func (p planner) planGit(changes gitParts) (err error) {
	g := p.newGitPlanner()
	defer g.objects.Close()
	if g.todo, err = g.newObjects(changes[objectFile]); err != nil {
		return err
	}
	if p.Diverged, err = g.planRefs(changes[refFile]); err == nil && p.Diverged == "" {
		p.Diverged, err = g.planIndex(changes[indexFile])
	}
	if err != nil || p.Diverged != "" {
		p.Conflicts = append(p.Conflicts, changes.history()...)
		return err
	}
	notes, _, err := p.check(changes[noteFile])
	p.Todo = slices.Concat(p.Todo, g.todo, notes)
	p.settled = append(p.settled, changes.history()...)
	return err
}

// moves returns what the jail did to the shared refs, deletions first, since they make room for other names.
func (g *gitPlanner) moves() (moves []commits.Update) {
	before, after := g.before.In(g.Run.common), g.after.In(g.Run.common)
	for name, id := range before {
		if after[name] == "" {
			moves = append(moves, commits.Update{Name: name, Old: id})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if after[name] != before[name] {
			moves = append(moves, commits.Update{Name: name, Old: before[name], New: after[name]})
		}
	}
	return slices.DeleteFunc(moves, func(u commits.Update) bool { return !commits.IsRefName(u.Name) })
}

// planRefs returns why it cannot, if it cannot. While the user's refs are as the review found them it
// takes the jail's files, which have the reflogs and the stashes too. Otherwise it moves ref by ref.
func (g *gitPlanner) planRefs(changes []tree.Change) (diverged string, err error) {
	if len(changes) == 0 {
		return "", nil
	}
	todo, conflicts, err := g.check(changes)
	moves := g.moves()
	asFound := len(conflicts) == 0 && g.host.Digest() == g.before.Digest() && g.host.stashLog == g.before.stashLog
	var final []commits.ID
	switch {
	case err != nil:
		return "", err
	case g.heads.after == "" && g.heads.before != "":
		return "the run removed the repository, or its HEAD", nil
	case g.after.Partial() && !g.before.Partial():
		return "some of the run's refs cannot be read", nil
	case asFound && !slices.ContainsFunc(moves, func(u commits.Update) bool { return linux.Within(u.Name, keptRefs) }):
		g.todo = append(g.todo, todo...)
		final = g.after.tips()
	case !g.knowsBefore || g.host.Partial():
		return "you have worked in the repository since the run began", nil
	default:
		if diverged = cmp.Or(g.mergeRefs(moves), g.mergeHead(todo, conflicts)); diverged != "" {
			return diverged, nil
		}
		g.bringStashes("stash")
		moves = g.Refs
		final = slices.AppendSeq(g.host.stashes(), maps.Values(g.refs))
		for gitDir, head := range g.host.Heads() {
			if gitDir == g.Run.gitDir && g.switchesHead() {
				head = g.after.Head()
			}
			final = append(final, head)
		}
		final = slices.DeleteFunc(final, isSymbolic)
	}
	tips := []commits.ID{g.after.Head()}
	for _, u := range moves {
		if g.isCheckedOutElsewhere(u.Name) {
			return "the run moved " + branchName(u.Name) + ", which is checked out where the run did not work", nil
		}
		tips = append(tips, u.New)
	}
	start := g.before.Head()
	if g.isBroken(slices.DeleteFunc(tips, func(id commits.ID) bool { return id == "" || id == start || isSymbolic(id) })) {
		return brokenCommit, nil
	}
	g.keepTips(g.objects, g.Run.common, g.host, final)
	return "", nil
}

func isSymbolic(id commits.ID) bool {
	_, symbolic := id.Target()
	return symbolic
}

func branchName(ref string) string { return strings.TrimPrefix(ref, branchPrefix) }

func (g *gitPlanner) isCheckedOutElsewhere(ref string) bool {
	if g.heads.host == g.heads.before && g.heads.host == commits.Symbolic(ref) {
		return false
	}
	return slices.Contains(g.checkedOut, ref)
}

func (g *gitPlanner) move(name string, to commits.ID) {
	g.Refs = append(g.Refs, commits.Update{Name: name, Old: g.refs[name], New: to})
	g.refs[name] = to
	if to == "" {
		delete(g.refs, name)
	}
}

func (g *gitPlanner) mergeRefs(moves []commits.Update) (diverged string) {
	isAhead := func(id, of commits.ID) bool { return id != "" && (of == "" || g.objects.Descends(id, of)) }
	for _, u := range moves {
		now := g.refs[u.Name]
		switch isBranch := strings.HasPrefix(u.Name, branchPrefix); {
		case now == u.New, u.Name == stashRef, linux.Within(u.Name, keptRefs):
		// The jail sees a commit that the user makes during the run, and may build on it.
		case now == u.Old, isBranch && isAhead(u.New, now) && isAhead(now, u.Old):
			g.move(u.Name, u.New)
		case isAhead(u.New, u.Old) && isAhead(now, u.New), linux.Within(u.Name, "refs/remotes"):
		case isBranch && u.New != "":
			return "you and the run have both moved the branch " + branchName(u.Name)
		default:
			g.note("you and the run have both changed %s, so it stays as you have it", u.Name)
		}
	}
	return ""
}

func (g *gitPlanner) switchesHead() bool {
	return g.heads.after != g.heads.before && g.heads.after != g.heads.host
}

// mergeHead takes the changes to the files that store refs.
func (g *gitPlanner) mergeHead(todo, conflicts []tree.Change) (diverged string) {
	const switched = "you and the run have both moved HEAD, and one of you has checked out something else"
	hostSwitched := g.heads.host != g.heads.before
	if !g.switchesHead() {
		if hostSwitched && g.after.Head() != g.before.Head() && g.after.Head() != g.host.Head() {
			return switched
		}
		return ""
	}
	head := g.heads.after
	branch, isBranch := head.Target()
	isTaken := isBranch && (g.refs[branch] != g.after.Head() || g.isCheckedOutElsewhere(branch))
	if hostSwitched || g.host.Head() != g.before.Head() || isTaken {
		return switched
	}
	if g.Run.gitDir == g.Run.common {
		g.move("HEAD", head)
		return ""
	}
	// A linked worktree keeps its HEAD in files of its own.
	isOwn := func(c tree.Change) bool {
		return linux.WithinAny(g.Run.Abs(c), g.Run.gitDir+"/HEAD", g.Run.gitDir+"/reftable")
	}
	if slices.ContainsFunc(conflicts, isOwn) {
		return switched
	}
	for _, c := range todo {
		if isOwn(c) {
			g.todo = append(g.todo, c)
		}
	}
	return ""
}

// bringStashes makes a branch of each, since the user's own list of stashes is not to be rewritten.
func (g *gitPlanner) bringStashes(name string) {
	old, now := slices.Concat(g.before.stashes(), g.host.tips()), g.after.stashes()
	if slices.ContainsFunc(g.before.stashes(), func(id commits.ID) bool { return !slices.Contains(now, id) }) {
		g.note("the run dropped or popped a stash, and your list of stashes stays as it is")
	}
	for i, id := range now {
		if !slices.Contains(old, id) && g.objects.Holds(id) {
			branch := g.addBranch(fmt.Sprint(name, "-", i+1), id)
			g.note("a stash of the run's is now the branch %s; to use it: git stash apply %s", branch, branch)
		}
	}
}

// addBranch returns the name that it has found free.
func (g *gitPlanner) addBranch(wanted string, id commits.ID) string {
	name := wanted
	for n := 2; g.inTheWay(branchPrefix+name) != ""; n++ {
		name = fmt.Sprint(wanted, "-", n)
	}
	g.move(branchPrefix+name, id)
	return name
}

// inTheWay returns a ref that has the name, or that is above or below it as a directory would be.
func (g *gitPlanner) inTheWay(ref string) string {
	for _, other := range slices.AppendSeq(slices.Clone(g.checkedOut), maps.Keys(g.refs)) {
		if other != "" && (linux.Within(other, ref) || linux.Within(ref, other)) {
			return other
		}
	}
	return ""
}

// keepTips plans a ref of cordon's for each commit that a repository's refs reach now, and final do not.
func (p planner) keepTips(objects *commits.Repository, dir string, now refState, final []commits.ID) {
	names, stays, taken := map[commits.ID]string{}, map[commits.ID]bool{}, now.In(dir)
	for _, id := range now.stashes() {
		names[id] = stashRef
	}
	for _, name := range slices.Sorted(maps.Keys(taken)) {
		names[taken[name]] = name
	}
	for _, id := range final {
		stays[id] = true
	}
	for _, id := range now.tips() {
		if !stays[id] && !objects.Reaches(final, id) {
			stays[id] = true
			name := cmp.Or(names[id], "HEAD")
			p.keep(dir, name, id, taken)
			p.note("the run took %s off %s; until this apply's record expires, it is kept as %s",
				id.Short(), branchName(name), p.Run.NameOf(p.Kept[len(p.Kept)-1]))
		}
	}
}

// planIndex returns why it cannot, if it cannot.
func (g *gitPlanner) planIndex(changes []tree.Change) (diverged string, err error) {
	// The user's index may need a shared half that the jail's git has removed.
	changes = slices.DeleteFunc(slices.Clone(changes), func(c tree.Change) bool { return c.From.Exists() && !g.Run.isIndex(c) })
	todo, conflicts, err := g.check(changes)
	i := slices.IndexFunc(conflicts, g.Run.isIndex)
	if err != nil || i < 0 {
		g.todo = append(g.todo, todo...)
		return "", err
	}
	c, format := conflicts[i], g.Run.objectFormat()
	now, err := g.files.lower[c.Tree].Look(c.Path)
	if err == nil {
		err = g.files.lower[c.Tree].Measure(c.Path, &now, g.meter, nil)
	}
	if err != nil {
		return "", err
	}
	isWhole := true
	load := func(e tree.Entry, file *os.File, err error) (index git.Index) {
		if !e.Exists() {
			return git.Index{}
		}
		if file, err = verified(file, e, err); err == nil {
			defer file.Close()
			index, err = git.LoadIndex(file, format, g.Run.gitDir, g.Run.gitLayer().Path(g.Run.gitDir))
		}
		isWhole = isWhole && err == nil
		return index
	}
	file, err := g.files.copies.open(c.From)
	base := load(c.From, file, err)
	file, err = g.files.lower[c.Tree].Read(c.Path)
	ours := load(now, file, err)
	file, err = g.files.New(c)
	theirs := load(c.To, file, err)
	if !isWhole || !now.Exists() {
		return "you and the run have both changed git's index", nil
	}
	merged, names := git.MergeIndexes(base, ours, theirs)
	switch {
	case len(names) > 0 && g.after.Head() != g.before.Head() && !g.objects.Descends(g.host.Head(), g.after.Head()):
		return "you have staged " + names[0] + ", which the run's commits change too", nil
	case len(names) > 0:
		g.note("you and the run have both staged %s, so git's index stays as you have it", names[0])
		return "", nil
	case merged.Equal(ours):
		return "", nil
	}
	c.From = now
	data := merged.Encode(format)
	c.To, err = g.files.copies.addData(data)
	c.To.Staged = git.StagedSum(bytes.NewReader(data))
	// Git rereads a file that is no older than the index. A later time would hide its change.
	c.To.Mode, c.To.Mtime = now.Mode, min(now.Mtime, conflicts[i].To.Mtime)
	g.todo = append(g.todo, c)
	return "", err
}
