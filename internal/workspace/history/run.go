package history

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/state"
	"cordon/internal/workspace/tree"
)

// Kind is how a list of changes came about.
type Kind string

// The kinds of run. A review's changes are not in the workspace, and the others' are.
const (
	Checkpoint Kind = "checkpoint"
	Review     Kind = "review"
	Apply      Kind = "apply"
	Undo       Kind = "undo"
)

// Run is a jailed command, or one of cordon's own, that changed files.
type Run struct {
	ID      string
	Kind    Kind
	Command []string
	// Trees are the workspace, and its repository if that lies outside it.
	Trees []string
	// The times are in nanoseconds. Ended is 0 until the changes are recorded.
	Began, Ended int64
	Tally        Tally
	// Mass is true if it deleted much of the workspace.
	Mass bool
	// Of is the run that an apply or an undo took its changes from. Partial is true if it
	// left some of them for being in conflict.
	Of      string
	Partial bool
	// LeftOut are the paths of which the checkpoint has no copy.
	LeftOut []string
	// Err is why the run's record cannot be used.
	Err error

	dir string
	repository
	// packs are the names of those that it needs.
	packs []string
	// lastSeen is when a run that was killed must have been over.
	lastSeen int64
}

// repository has the directories of git.Layout, and the ref that was checked out.
type repository struct{ gitDir, common, branch string }

const runKind = "history"

func (h *History) newRun(id string, kind Kind) *Run {
	return &Run{ID: id, Kind: kind, dir: h.dir + "/runs/" + id, Began: tree.Clock()}
}

func number(n int64) string { return strconv.FormatInt(n, 10) }

// save returns when the record, and the files beside it, are on the disk.
func (r *Run) save() error {
	t := r.Tally
	rows := []state.Row{
		{"run", string(r.Kind), number(r.Began), number(r.Ended), strconv.FormatBool(r.Mass), r.Of, strconv.FormatBool(r.Partial)},
		{"tally", number(t.Added), number(t.Modified), number(t.Deleted), number(t.Other), number(t.Git)},
		{"git", r.gitDir, r.common, r.branch},
		append(state.Row{"command"}, r.Command...), append(state.Row{"trees"}, r.Trees...), append(state.Row{"left-out"}, r.LeftOut...),
	}
	rows = append(rows, state.Rows("pack", r.packs)...)
	var files []string
	for _, entry := range linux.List(r.dir) {
		if entry.Type().IsRegular() && entry.Name() != "run" {
			files = append(files, r.dir+"/"+entry.Name())
		}
	}
	top := r.historyDir()
	if r.Ended != 0 {
		return state.Commit(r.dir+"/run", runKind, rows, files, nil)
	}
	if r.Kind == Checkpoint || r.Kind == Review {
		makeReserve(top)
	}
	return state.Commit(r.dir+"/run", runKind, rows, files, []string{top + "/runs", top + "/open", top})
}

func (h *History) read(id string) *Run {
	r := h.newRun(id, "")
	rows, err := state.Read(r.dir+"/run", runKind)
	r.Command = state.Values(rows, "command")
	r.Trees = state.Values(rows, "trees")
	r.LeftOut = state.Values(rows, "left-out")
	r.packs = state.Values(rows, "pack")
	for _, row := range rows {
		switch {
		case row.Is("run", 6):
			r.Kind, r.Began, r.Ended = Kind(row[1]), row.Int(2), row.Int(3)
			r.Mass, r.Of, r.Partial = row[4] == "true", row[5], row[6] == "true"
		case row.Is("tally", 5):
			r.Tally = Tally{row.Int(1), row.Int(2), row.Int(3), row.Int(4), row.Int(5)}
		case row.Is("git", 3):
			r.repository = repository{row[1], row[2], row[3]}
		}
	}
	_, lockErr := os.Lstat(h.dir + "/open/" + id)
	switch {
	case err != nil:
		r.Err = r.explain(err)
	case rows == nil && lockErr == nil && !r.hasWork():
		r.Err = r.explain(os.ErrNotExist)
	case len(r.Trees) == 0 || r.Ended == 0 && lockErr != nil:
		r.Err = r.explain(state.ErrDamaged)
	}
	return r
}

// hasWork reports whether a jail has written to a review's layers.
func (r *Run) hasWork() bool { return len(linux.List(r.Upper(0)))+len(linux.List(r.Upper(1))) > 0 }

// hasLayers tells a review from another run, also if its record is damaged.
func (r *Run) hasLayers() bool { return unix.Access(r.Upper(0), unix.F_OK) == nil }

// explain is for a record that cannot be read. The run's directory may hold the only copy of its work.
func (r *Run) explain(err error) error {
	if hint, _ := fault.Details(err); hint != "" {
		return err
	}
	left := "what is left of it is in " + r.dir
	if r.hasWork() {
		left = "the files that it wrote are in " + r.Upper(0)
	}
	return fault.New("nothing was changed; choose another run with --run; "+left, "run %s: %w", r.ID, err)
}

const changesKind = "changes"

// Changes returns what the run changed, or would, in order.
func (r *Run) Changes() ([]tree.Change, error) {
	var changes tree.Changes
	if err := state.ReadData(r.dir+"/changes", changesKind, &changes); err != nil {
		return nil, r.explain(err)
	}
	// Pruning reads the changes of a run whose trees are not known.
	if r.Err == nil && slices.ContainsFunc(changes, func(c tree.Change) bool { return c.Tree < 0 || c.Tree >= len(r.Trees) }) {
		return nil, r.explain(state.ErrDamaged)
	}
	return changes, nil
}

// setChanges returns when they are on the disk, with the files that a jail wrote.
func (r *Run) setChanges(changes []tree.Change) error {
	if err := r.secure(changes); err != nil {
		return err
	}
	r.Tally = r.Count(changes)
	r.packs = packsOf(changes)
	if err := os.MkdirAll(r.dir, 0o700); err != nil {
		return err
	}
	return state.WriteData(r.dir+"/changes", changesKind, (*tree.Changes)(&changes))
}

func packsOf(changes []tree.Change) []string {
	names := map[string]bool{}
	for _, c := range changes {
		names[packName(c.From.Pack)] = true
		names[packName(c.To.Pack)] = true
	}
	return slices.Sorted(maps.Keys(names))
}

func (r *Run) historyDir() string { return strings.TrimSuffix(r.dir, "/runs/"+r.ID) }

// remove first takes the run out of the list, so that a kill leaves no half of it there.
func (r *Run) remove() error {
	r.release()
	trash := r.historyDir() + "/trash"
	err := linux.RemoveAll(trash)
	if renameErr := os.Rename(r.dir, trash); linux.Missing(renameErr) {
		return err
	} else if renameErr != nil {
		return linux.RemoveAll(r.dir)
	}
	return linux.RemoveAll(trash)
}

// Abs returns where a change is.
func (r *Run) Abs(c tree.Change) string { return filepath.Join(r.Trees[c.Tree], c.Path) }

// roots are a run's trees, open.
type roots []*tree.Root

// using opens trees for a piece of work.
func using(paths []string, work func(roots) error) (err error) {
	rs := make(roots, len(paths))
	for i, path := range paths {
		if rs[i], err = tree.Open(path); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, rs[i].Close()) }()
	}
	return work(rs)
}

// inTree returns one tree's part of changes that are in order.
func inTree(changes []tree.Change, n int) []tree.Change {
	find := func(n int) int {
		i, _ := slices.BinarySearchFunc(changes, n, func(c tree.Change, n int) int { return c.Tree - n })
		return i
	}
	return changes[find(n):find(n+1)]
}

// find takes an id, or any part of one that is in no other.
func find(runs []*Run, id string) (*Run, error) {
	runs = slices.DeleteFunc(slices.Clone(runs), func(r *Run) bool { return !strings.Contains(r.ID, id) })
	switch len(runs) {
	case 0:
		return nil, fault.New("cordon log lists the runs; only those with --checkpoint or --review that changed files are kept",
			"no changes are kept for run %q here", id)
	case 1:
		return runs[0], nil
	}
	return nil, fault.New("give more of it", "%q is part of %d ids", id, len(runs))
}
