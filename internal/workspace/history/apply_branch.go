package history

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/git/commits"
	"cordon/internal/linux"
	"cordon/internal/workspace/tree"
)

// PlanBranch brings a review's commits under a new branch. It changes no file of the checkout, nor its
// index or HEAD. What the commits do not have goes on waiting.
func (h *History) PlanBranch(r *Run, name string) (*Delivery, error) {
	if !commits.IsRefName(branchPrefix+name) || strings.HasPrefix(name, "-") || name == "HEAD" || name == "@" {
		return nil, fault.New("choose a name that git branch would take, such as review-1", "%q cannot be the name of a branch", name)
	} else if r.common == "" {
		return nil, fault.New("cordon apply brings its changes, with any repository that it made",
			"%s was no git repository when run %s began", h.root, r.ID)
	}
	all, err := r.Changes()
	if err != nil {
		return nil, err
	}
	changes := r.byPart(all)
	return h.plan(r, func(p planner) (err error) {
		g := p.newGitPlanner()
		defer g.objects.Close()
		tip := g.mainTip()
		if tip == "" || len(changes[refFile]) == 0 {
			return fault.New("cordon apply brings its changes; or commit them first: cordon run --run "+r.ID+
				" sh -c 'git add -A && git commit -m MESSAGE'", "run %s has no commits that wait", r.ID)
		}
		if err := g.makeBranch(name, tip); err != nil {
			return err
		}
		if p.Todo, err = g.newObjects(changes[objectFile]); err != nil {
			return err
		}
		g.bringOthers(name, tip)
		tips := []commits.ID{tip}
		for _, u := range p.Refs {
			tips = append(tips, u.New)
		}
		if g.isBroken(tips) {
			return fault.New("cordon apply --skip-conflicts brings its files without them", "run %s: %s", r.ID, brokenCommit)
		}
		p.settled = changes.history()
		g.settleCommitted(changes[plainFile], tip)
		if err := p.bringNestedCommits(name, changes[plainFile]); err != nil {
			return err
		}
		return g.bringLargeFiles(changes[plainFile])
	})
}

// mainTip is the jail's HEAD, unless it has left its commits on another branch.
func (g *gitPlanner) mainTip() commits.ID {
	head, old := g.after.Head(), g.before.IDs()
	tips := []commits.ID{head}
	for _, u := range g.moves() {
		if strings.HasPrefix(u.Name, branchPrefix) {
			tips = append(tips, u.New)
		}
	}
	for _, id := range tips {
		if id != "" && !isSymbolic(id) && !g.objects.Reaches(old, id) {
			return id
		}
	}
	if head == g.before.Head() {
		return ""
	}
	return head
}

func (g *gitPlanner) makeBranch(name string, tip commits.ID) error {
	const hint = "choose another name for --branch"
	switch other := g.inTheWay(branchPrefix + name); {
	// An earlier apply was killed just before its end.
	case g.refs[branchPrefix+name] == tip:
	case other == branchPrefix+name:
		return fault.New(hint, "there is a branch %s already", name)
	case other != "":
		return fault.New(hint, "git cannot have a branch %s beside %s", name, branchName(other))
	default:
		g.move(branchPrefix+name, tip)
	}
	return nil
}

// bringOthers sees to it that the jail's other commits have a ref too. It moves none of the user's.
func (g *gitPlanner) bringOthers(name string, tip commits.ID) {
	reached := append(g.host.IDs(), tip)
	for _, u := range g.moves() {
		isTag := linux.Within(u.Name, "refs/tags")
		switch {
		case u.New == g.refs[u.Name], u.New == tip && !isTag, u.Name == stashRef, isSymbolic(u.New):
		case linux.WithinAny(u.Name, "refs/remotes", keptRefs):
		case u.New != "" && !strings.HasPrefix(u.Name, branchPrefix) && g.inTheWay(u.Name) == "":
			g.move(u.Name, u.New)
		case u.New != "" && !isTag && !g.objects.Reaches(reached, u.New):
			short := strings.ReplaceAll(branchName(u.Name), "/", "-")
			g.note("the run's %s is now the branch %s", branchName(u.Name), g.addBranch(name+"-"+short, u.New))
		case u.Old != "" && (u.New == "" || !g.objects.Descends(u.New, u.Old)):
			g.note("the run deleted or reset %s, which stays as you have it", branchName(u.Name))
		}
	}
	g.bringStashes(name + "-stash")
}

// bringLargeFiles adds the contents that Git LFS keeps outside the objects.
func (g *gitPlanner) bringLargeFiles(changes []tree.Change) error {
	store := g.Run.common + "/lfs"
	changes = slices.DeleteFunc(slices.Clone(changes), func(c tree.Change) bool {
		return c.From.Exists() || !g.Run.InGit(c) || !linux.Within(g.Run.Abs(c), store)
	})
	todo, _, err := g.check(changes)
	g.Todo = append(g.Todo, todo...)
	return err
}

// settleCommitted finds the changes that the commit has. One that it has in part is left with just the rest.
func (g *gitPlanner) settleCommitted(changes []tree.Change, tip commits.ID) {
	committed, before := g.objects.Files(tip), g.objects.Files(g.before.Head())
	// waits says of each directory with changes in it whether any of them still waits.
	waits := map[place]bool{}
	for _, c := range slices.Backward(changes) {
		if g.Run.InGit(c) {
			continue
		}
		version, was := committed.Get(c.Path), before.Get(c.Path)
		contentsWait, hasContents := waits[placeOf(c)]
		var isSettled bool
		switch {
		case contentsWait:
		case c.To.IsDir():
			isSettled = hasContents && !c.From.IsDir()
		case c.To.Exists():
			isSettled = g.isCommitted(c, version)
		default:
			isSettled = version.ID == "" && (was.ID != "" || hasContents)
		}
		if isSettled {
			g.settled = append(g.settled, c)
		} else if version != was && tip == g.after.Head() {
			g.rebase(c, version)
		}
		parent := placeOf(c).parent()
		waits[parent] = waits[parent] || !isSettled
	}
}

func (g *gitPlanner) isCommitted(c tree.Change, version commits.Version) bool {
	switch {
	case version.Mode&unix.S_IFMT != c.To.Mode&unix.S_IFMT:
		return false
	case c.To.IsLink():
		return g.objects.BlobID([]byte(c.To.Target)) == version.ID
	case version.Mode&unix.S_IXUSR != c.To.Mode&unix.S_IXUSR:
		return false
	}
	file, err := g.files.New(c)
	if err != nil {
		return false
	}
	defer file.Close()
	return g.objects.IsBlob(file, c.To.Size, version.ID)
}

func (g *gitPlanner) rebase(c tree.Change, version commits.Version) {
	if !c.To.IsRegular() || version.Mode&unix.S_IFMT != unix.S_IFREG {
		return
	}
	content, found := g.objects.Blob(version.ID)
	if !found {
		return
	}
	if base, err := g.files.copies.addData([]byte(content)); err == nil {
		base.Mode = c.To.Mode
		if version.Mode&unix.S_IXUSR != c.To.Mode&unix.S_IXUSR {
			base.Mode = version.Mode
		}
		c.From = base
		g.rebased = append(g.rebased, c)
	}
}
