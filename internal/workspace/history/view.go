package history

import (
	"errors"
	"io"
	"os"
	"slices"

	"cordon/internal/fault"
	"cordon/internal/git/commits"
	"cordon/internal/linux"
	"cordon/internal/workspace/tree"
)

// View is what a run has done, or has done so far, for people to read.
type View struct {
	*Run
	// Changes leave out what is Folded.
	Changes []tree.Change
	Folded  []Fold
	Commits []commits.Commit
	// Moves are known only of a run that is no review.
	Moves []Move

	history   *History
	all       []tree.Change
	workspace roots
	// layers are a review's.
	layers Reader
}

// MaxShown bounds the memory for one file.
const MaxShown = 8 << 20

// ErrNotKept is for a file that has changed again since a run, which kept no copy of it.
var ErrNotKept = errors.New("cordon has no copy of it")

// ToShow returns the run with an id, or else the newest review, or else the newest that has changed files or made commits.
func (h *History) ToShow(id string) (*Run, error) {
	if review, _ := h.Pending(id); review != nil {
		return review, review.Err
	}
	runs := h.Runs()
	if id != "" {
		r, err := find(runs, id)
		if err != nil {
			return nil, err
		}
		return r, r.Err
	}
	if i := slices.IndexFunc(runs, (*Run).hasNews); i >= 0 {
		return runs[i], runs[i].Err
	}
	if len(runs) > 0 {
		return runs[0], nil
	}
	return nil, fault.New("cordon keeps the changes of an agent's run, and of one with --checkpoint or --review",
		"no run has changed files in %s, and no changes wait for review", h.root)
}

// hasNews is false of a run during which only git's bookkeeping changed, perhaps for another checkout.
func (r *Run) hasNews() bool {
	tally := r.Tally
	if r.Err == nil && r.Ended == 0 {
		changes, _ := r.changesSoFar()
		tally = r.Count(changes)
	}
	g, _ := r.readGit()
	return r.Err != nil || tally != Tally{Git: tally.Git} || len(g.commits) > 0
}

// changesSoFar also looks at a run that is still going on. It needs no lock.
func (r *Run) changesSoFar() (changes []tree.Change, err error) {
	switch s := (&Session{Run: r}); {
	case r.Ended == 0 && r.Kind == Review:
		changes, err = s.diffLayers(new(tree.Meter))
	case r.Ended == 0 && r.Kind == Checkpoint:
		changes, err = s.diffCheckpoint(new(tree.Meter))
	default:
		return r.Changes()
	}
	// It may have ended meanwhile.
	if err != nil {
		if ended, endedErr := r.Changes(); endedErr == nil {
			return ended, nil
		}
	}
	return changes, err
}

// View lends work the changes under real paths, or all. Unless all is true, it folds those to
// ignored files that were not named.
func (r *Run) View(paths []string, all bool, work func(*View) error) (err error) {
	v := &View{Run: r, history: &History{dir: r.historyDir()}}
	if v.all, err = r.changesSoFar(); err != nil {
		return err
	}
	if err := r.unmatched(v.all, paths); err != nil {
		return err
	}
	v.Changes = r.selected(v.all, paths)
	if slices.ContainsFunc(v.Changes, r.InGit) || len(paths) == 0 {
		v.readCommits()
	}
	show := func(rs roots) error {
		v.workspace = rs
		if !all {
			v.fold(paths)
		}
		return work(v)
	}
	if r.Kind != Review {
		return using(r.Trees, show)
	}
	return r.Read(func(files Reader) error {
		v.layers = files
		return show(files.lower)
	})
}

func (v *View) readCommits() {
	if v.Kind == Review {
		v.Commits = v.ReviewedCommits()
		return
	}
	g, err := v.readGit()
	if err != nil || !g.isComplete {
		g, _ = v.history.readMoves(v.Run, v.all)
	}
	v.Commits = g.commits
	v.Moves = g.moves
}

// Old returns what a file held before the change.
func (v *View) Old(c tree.Change) ([]byte, error) {
	if v.Kind == Review {
		return readAll(v.layers.Old(c))
	} else if c.From.Opaque {
		return nil, ErrNotKept
	}
	return v.history.readCopy(c.From)
}

// New returns what it held afterwards.
func (v *View) New(c tree.Change) ([]byte, error) {
	switch {
	case v.Kind == Review:
		return readAll(v.layers.New(c))
	case c.To.Pack != 0 && !c.To.Opaque:
		return v.history.readCopy(c.To)
	}
	root := v.workspace[c.Tree]
	now, err := root.Look(c.Path)
	if v.Ended != 0 && (err != nil || root.Measure(c.Path, &now, nil, nil) != nil || now.Sum != c.To.Sum) {
		return nil, ErrNotKept
	}
	return readAll(root.Read(c.Path))
}

func readAll(file *os.File, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxShown+1))
	if len(data) > MaxShown {
		return nil, linux.ErrTooLarge
	}
	return data, err
}
