package history

import (
	"slices"
	"strings"

	"cordon/internal/git"
	"cordon/internal/git/commits"
	"cordon/internal/linux"
	"cordon/internal/state"
	"cordon/internal/wire"
	"cordon/internal/workspace/tree"
)

// refState is a repository's refs at one time, with the list of its stashes.
type refState struct {
	commits.Tips
	stashLog string
}

const refsKind = "review-refs"

func (s *refState) Fields(c *wire.Codec) {
	s.Tips.Fields(c)
	wire.Text(c, &s.stashLog)
}

func readRefs(l git.Layout) refState {
	if l.Common == "" {
		return refState{}
	}
	log, _ := linux.ReadFile(l.Common + "/" + commits.StashLog)
	return refState{commits.ReadTips(l), string(log)}
}

// under returns what a layer makes of the refs of the repository in common.
func (s refState) under(layer commits.Layer, common string) refState {
	return refState{s.Under(layer), layer.Text(common+"/"+commits.StashLog, s.stashLog)}
}

func (s refState) stashes() []commits.ID { return s.Stashes(s.stashLog) }

// tips returns all that keeps a commit reachable.
func (s refState) tips() []commits.ID { return append(s.IDs(), s.stashes()...) }

// head returns a commit, or the symbolic value that names a branch.
func (s refState) head(r *Run) commits.ID { return s.In(r.gitDir)["HEAD"] }

func (r *Run) gitLayout() git.Layout { return git.Layout{Dir: r.gitDir, Common: r.common} }

func (r *Run) objectFormat() string { return r.gitLayout().Config().Get("extensions.objectformat") }

// gitPart is what a file is to the workspace's repository.
type gitPart int

const (
	// plainFile is any other, also in the git directory.
	plainFile gitPart = iota
	objectFile
	refFile
	indexFile
	// noteFile is one that git writes in passing, and can do without.
	noteFile
)

func (r *Run) partOf(c tree.Change) gitPart {
	if r.common == "" || !r.InGit(c) {
		return plainFile
	}
	name, inside := strings.CutPrefix(r.Abs(c), r.common+"/")
	own, isOwn := strings.CutPrefix(r.Abs(c), r.gitDir+"/")
	if isOwn {
		name = own
	}
	switch {
	case !inside, name == "objects/info/alternates" && !c.From.Exists():
	case linux.WithinAny(name, "objects", "shallow"):
		return objectFile
	case linux.WithinAny(name, "HEAD", "packed-refs", "refs", "reftable", "logs"):
		return refFile
	case isOwn && (name == "index" || strings.HasPrefix(name, "sharedindex.")):
		return indexFile
	case slices.Contains([]string{"COMMIT_EDITMSG", "ORIG_HEAD", "FETCH_HEAD", "AUTO_MERGE", "gc.log", "info/refs"}, name):
		return noteFile
	}
	return plainFile
}

func (r *Run) isIndex(c tree.Change) bool {
	return strings.HasSuffix(c.Path, "index") && r.gitDir != "" && r.Abs(c) == r.gitDir+"/index"
}

// layerOver returns the layer of the tree that has a directory.
func (r *Run) layerOver(dir string) commits.Layer {
	n := len(r.Trees) - 1
	if !linux.Within(dir, r.Trees[n]) {
		n = 0
	}
	return commits.Layer{Upper: r.Upper(n), Lower: r.Trees[n]}
}

func (r *Run) gitLayer() commits.Layer { return r.layerOver(r.common) }

func (r *Run) hostRefs() refState { return readRefs(r.gitLayout()) }

// saveRefs notes where the refs are, so that the jail's moves can later be told from the user's.
func (r *Run) saveRefs() error {
	if r.common == "" {
		return nil
	}
	refs := r.hostRefs()
	return state.WriteData(r.dir+"/refs", refsKind, &refs)
}

// reviewedRefs returns the refs as the review found them, and as it left them. For a review that
// has no record of the first, known is false, and the workspace's refs stand in.
func (r *Run) reviewedRefs() (before, after refState, known bool) {
	known = state.ReadData(r.dir+"/refs", refsKind, &before) == nil
	if !known {
		before = r.hostRefs()
	}
	return before, before.under(r.gitLayer(), r.common), known
}

// ReviewedCommits returns the commits that a review has made so far, newest first. It leaves out
// what the jail fetched or stashed, and what the workspace's refs reach.
func (r *Run) ReviewedCommits() []commits.Commit {
	if r.Kind != Review || r.common == "" {
		return nil
	}
	before, after, _ := r.reviewedRefs()
	old := slices.Concat(before.IDs(), r.hostRefs().IDs())
	var made []commits.ID
	for name, id := range after.Refs() {
		if name == "HEAD" || linux.Within(name, "refs/heads") {
			made = append(made, id)
		} else if linux.Within(name, "refs/remotes") && id != after.Head() {
			old = append(old, id)
		}
	}
	slices.Sort(made)
	repository := r.gitLayer().Open(r.gitLayout())
	defer repository.Close()
	return repository.Log(old, made)
}
