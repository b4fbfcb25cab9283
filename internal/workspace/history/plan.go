package history

import (
	"slices"

	"cordon/internal/fault"
	"cordon/internal/git/commits"
	"cordon/internal/linux"
	"cordon/internal/workspace/tree"
)

// Plan is what an apply or an undo would do.
type Plan struct {
	// Run is the one whose changes these are.
	Run *Run
	// Conflicts are left as they are, since they have changed in the meantime.
	Todo, Conflicts []tree.Change
	// Refs move in the workspace's repository, after the files. Keep are commits there that must stay reachable.
	Refs []commits.Update
	Keep []commits.ID

	// An undo has these instead, for any repository. Unmoved are left as Conflicts are.
	Moves, Kept, Unmoved []Move
	// Pruned cannot be made, since the user has removed their commits.
	Pruned []Move
	// Commits are those that it takes off every branch.
	Commits []commits.Commit
	// Contested are left as they are, since one of the Others may have made them.
	Contested []tree.Change
	Others    []string

	kind Kind
	// isPartial is true if the user has named paths.
	isPartial bool
}

// Select returns the run's changes under real paths, or all.
func (r *Run) Select(paths []string) ([]tree.Change, error) {
	changes, err := r.Changes()
	if err != nil {
		return nil, err
	}
	return r.selected(changes, paths), r.unmatched(changes, paths)
}

// selected returns the changes at or under real paths, and to the directories that those
// need. No paths mean all.
func (r *Run) selected(changes []tree.Change, paths []string) []tree.Change {
	if len(paths) == 0 {
		return changes
	}
	var picked []tree.Change
	needed := map[string]bool{}
	for _, c := range slices.Backward(changes) {
		// A linked worktree's repository goes with the whole of the workspace.
		chosen := linux.WithinAny(r.Abs(c), paths...) ||
			c.Tree > 0 && (slices.Contains(paths, r.Trees[0]) || slices.Contains(paths, r.Trees[0]+"/.git"))
		if chosen || needed[r.Abs(c)] && !c.From.IsDir() {
			picked = append(picked, c)
		}
		for parent := c; chosen && c.To.Exists() && parent.Path != tree.Top; {
			parent.Path, _ = tree.Split(parent.Path)
			needed[r.Abs(parent)] = true
		}
	}
	slices.Reverse(picked)
	return picked
}

// unmatched refuses a path that names no change, which is likely a mistake.
func (r *Run) unmatched(changes []tree.Change, paths []string) error {
	for _, path := range paths {
		if len(r.selected(changes, []string{path})) == 0 {
			return fault.New("check the path; it is relative to the current directory", "run %s has no change to %s", r.ID, path)
		}
	}
	return nil
}

func check(rs roots, wanted []tree.Change, caution tree.Caution, meter *tree.Meter) (todo, conflicts []tree.Change, err error) {
	for n, root := range rs {
		more, inTheWay, err := root.Check(inTree(wanted, n), caution, meter)
		if err != nil {
			return nil, nil, err
		}
		todo = append(todo, more...)
		conflicts = append(conflicts, inTheWay...)
	}
	return todo, conflicts, nil
}
