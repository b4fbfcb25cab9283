package history

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"

	"cordon/internal/git"
	"cordon/internal/git/commits"
	"cordon/internal/linux"
	"cordon/internal/workspace/held"
	"cordon/internal/workspace/tree"
)

// planMoves decides which refs go back, and keeps what would then be unreachable.
func (g *gitUndo) planMoves() {
	if g.isNew {
		return
	}
	after := maps.Clone(g.refs)
	var left []Move
	for _, m := range g.moves {
		back := Move{Repository: g.dir, Update: commits.Update{Name: m.Name, Old: g.refs[m.Name], New: m.Old}}
		switch verdict := g.judge(m); {
		case back.Old == back.New || verdict == passOver:
			continue
		case verdict == impossible:
			g.Pruned = append(g.Pruned, back)
			continue
		case verdict == leave:
			g.Unmoved = append(g.Unmoved, back)
			continue
		case !g.isBroken:
			g.Moves = append(g.Moves, back)
		}
		after[m.Name] = back.New
		left = append(left, back)
	}
	// A ref may be in the way of one that comes back.
	slices.SortStableFunc(g.Moves, func(a, b Move) int { return cmp.Compare(min(len(a.New), 1), min(len(b.New), 1)) })
	g.keepReachable(left, after)
}

type verdict int

const (
	moveBack verdict = iota
	leave            // The user is told, and --force moves it.
	impossible
	passOver
)

// isOthers is true of a ref that another checkout is on.
func (g *gitUndo) isOthers(name string) bool {
	if g.branches == nil {
		g.branches = g.tips.Branches()
	}
	for checkout, branch := range g.branches {
		if branch == name && checkout != g.own && !slices.Contains(g.leaving, checkout) {
			return true
		}
	}
	return name == "HEAD" && g.own != g.dir
}

func (g *gitUndo) judge(m Move) verdict {
	now, isOwn := g.refs[m.Name], slices.Contains(g.ownBranches(), m.Name)
	isOthers := g.isOthers(m.Name)
	switch {
	case g.isBroken && isOthers && now != "":
		return passOver
	case g.isBroken:
		return moveBack
	case g.isPruned(m.Old):
		return impossible
	case m.Name == "refs/stash":
		return map[bool]verdict{true: moveBack, false: passOver}[g.willChange(commits.StashLog)]
	case now == "" && m.New == "" && (!m.unsure || g.force):
		return moveBack // Bringing it back takes nothing away.
	case isOthers && !isOwn, m.Name == "HEAD" && m.Old == "", linux.Within(m.Name, "refs/remotes"):
		return passOver
	case m.Old == "" && m.Name == g.finalBranch() && m.Name != g.firstBranch():
		return leave
	case g.force && !g.inUse:
		return moveBack
	case m.unsure || now != m.New || isOwn && g.inUse || g.isShared && !isOwn && g.Run.Kind == Checkpoint:
		return leave
	}
	return moveBack
}

// firstBranch is the one that the checkout was on before the run.
func (g *gitUndo) firstBranch() string {
	head := g.tips.Heads()[g.own]
	if i := slices.IndexFunc(g.moves, func(m Move) bool { return m.Name == "HEAD" }); i >= 0 && g.own == g.dir {
		head = g.moves[i].Old
	} else if g.dir == g.Run.common && g.Run.branch != "refs/heads/.invalid" {
		return g.Run.branch
	}
	name, _ := head.Target()
	return name
}

// finalBranch is the one that it will be on.
func (g *gitUndo) finalBranch() string {
	if g.inUse || g.isPartial {
		return g.tips.Branches()[g.own]
	}
	return g.firstBranch()
}

// keepReachable takes the moves that are to be made, and the refs as they will then be.
func (g *gitUndo) keepReachable(left []Move, after map[string]commits.ID) {
	// The others come and go unnoticed.
	maps.DeleteFunc(after, func(name string, _ commits.ID) bool { return !linux.WithinAny(name, "HEAD", "refs/heads", "refs/tags") })
	for checkout, head := range g.tips.Heads() {
		name, _ := filepath.Rel(g.dir, checkout)
		if checkout == g.dir {
			continue
		}
		if g.willChange(name+"/HEAD") || g.willChange(name+"/reftable/tables.list") {
			left = append(left, Move{Update: commits.Update{Name: "HEAD", Old: head}})
		} else {
			after[checkout] = head
		}
	}
	before, now := g.stashes()
	if !g.willChange(commits.StashLog) && !g.willChange("reftable/tables.list") {
		for _, id := range slices.DeleteFunc(before, func(id commits.ID) bool { return slices.Contains(now, id) }) {
			left = append(left, Move{Update: commits.Update{Name: "refs/stash", Old: id}})
		}
	}

	reached, taken := ids(slices.Collect(maps.Values(after))), maps.Clone(g.refs)
	listed := map[commits.ID]bool{}
	for _, m := range left {
		// What comes off a branch is kept even if another has it too.
		stays := ids([]commits.ID{m.New})
		if len(stays) == 0 || !linux.Within(m.Name, "refs/heads") {
			stays = reached
		}
		isStash := m.Name == "refs/stash"
		// The objects of a stash that was dropped may come back only with the files.
		isLost := !isStash && g.objects.Has(m.Old) || isStash && !g.willChange(commits.StashLog) && !g.isPruned(m.Old)
		if len(ids([]commits.ID{m.Old})) == 0 || !isLost || g.objects.Reaches(stays, m.Old) {
			continue
		}
		g.keep(g.dir, m.Name, m.Old, taken)
		for _, c := range g.objects.Log(stays, []commits.ID{m.Old}) {
			if !isStash && !listed[c.ID] {
				listed[c.ID] = true
				g.Commits = append(g.Commits, c)
			}
		}
	}
}

// leaveCommitted is for a run that was killed. What the user has committed since is theirs.
func (p *Plan) leaveCommitted(head commits.ID) {
	r := p.Run
	layout := git.Layout{Dir: r.gitDir, Common: r.common}
	tips := commits.ReadTips(layout)
	branch := cmp.Or(tips.Branches()[r.gitDir], "HEAD")
	if tips.Head() == head || slices.ContainsFunc(p.Moves, func(m Move) bool { return m.Repository == r.common && m.Name == branch }) {
		return
	}
	repository := commits.Open(layout)
	defer repository.Close()
	full := map[string]bool{}
	for i, c := range slices.Backward(p.Todo) {
		side, err := held.ReadSide(r.Abs(c))
		f := commits.File{Name: c.Path, ID: repository.BlobID(side.Data), Link: side.IsLink()}
		isCommitted := side.Exists && repository.HasFile(tips.Head(), f) ||
			!c.From.Exists() && repository.HasName(head, c.Path) && !repository.HasName(tips.Head(), c.Path)
		if err == nil && !r.InGit(c) && (isCommitted || full[c.Path] && !c.To.IsDir()) {
			dir, _ := tree.Split(c.Path)
			full[dir] = true
			p.Conflicts = append(p.Conflicts, c)
			p.Todo[i].Tree = -1
		}
	}
	p.Todo = slices.DeleteFunc(p.Todo, func(c tree.Change) bool { return c.Tree < 0 })
	slices.SortFunc(p.Conflicts, tree.Compare)
}
