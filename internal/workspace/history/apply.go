package history

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"cordon/internal/state"
	"cordon/internal/workspace/guard"
	"cordon/internal/workspace/tree"
)

// applyReview is under the guard, as the command would have been without a review.
func (h *History) applyReview(r, review *Run, changes []tree.Change, outcome *Outcome, apply func(roots, tree.Source) error) error {
	scope, err := state.Read(review.dir+"/guard", guardKind)
	all, changesErr := review.Changes()
	if err != nil || changesErr != nil || scope == nil {
		return review.explain(state.ErrDamaged)
	}
	var touched []string
	for _, c := range changes {
		if !c.From.IsDir() || !c.To.IsDir() {
			touched = append(touched, review.Abs(c))
		}
	}
	err = review.Read(func(files Reader) error {
		// The directories are still unlocked, so the guard sees into them all.
		quarantined, err := guard.DuringApply(h.store, h.root, scope, touched, func() error {
			return apply(files.lower, func(c tree.Change) (tree.Section, error) {
				file, err := files.New(c)
				return tree.Section{File: file, Size: c.To.Size}, err
			})
		})
		for _, d := range quarantined {
			outcome.Notices = append(outcome.Notices, d.Notice())
		}
		if err == nil && len(quarantined) > 0 {
			err = r.setChanges(withQuarantined(r, files.lower, changes, quarantined))
		}
		if err == nil {
			all, err = remaining(review, files.lower, all, changes, outcome.Skipped)
		}
		return err
	})
	if err != nil {
		return err
	} else if len(all) == 0 {
		return review.remove()
	}
	if err := review.setChanges(all); err != nil {
		return err
	}
	outcome.Left = review.Tally
	return review.save()
}

// withQuarantined adds the guard's renaming of files to an apply's changes, for undo.
func withQuarantined(r *Run, rs roots, changes []tree.Change, quarantined []guard.Quarantined) []tree.Change {
	changes = slices.Clone(changes)
	now := func(c tree.Change) tree.Entry {
		e, _ := rs[c.Tree].Look(c.Path)
		_ = rs[c.Tree].Measure(c.Path, &e, nil, nil)
		return e
	}
	for _, d := range quarantined {
		if i := slices.IndexFunc(changes, func(c tree.Change) bool { return r.Abs(c) == d.Path && isFile(c.To) }); i >= 0 {
			dir, _ := tree.Split(changes[i].Path)
			renamed := tree.Change{Tree: changes[i].Tree, Path: tree.Join(dir, filepath.Base(d.Now))}
			changes[i].To = now(changes[i])
			renamed.To = now(renamed)
			changes = append(changes, renamed)
		}
	}
	slices.SortFunc(changes, tree.Compare)
	return changes
}

// remaining leaves out what was applied, and what the workspace has anyway.
func remaining(review *Run, rs roots, all, applied []tree.Change, skipped []error) ([]tree.Change, error) {
	done := map[string]bool{}
	for _, c := range applied {
		done[review.Abs(c)] = !c.From.Same(c.To)
	}
	for _, err := range skipped {
		if e, ok := errors.AsType[*fs.PathError](err); ok {
			done[e.Path] = false
		}
	}
	all = slices.DeleteFunc(all, func(c tree.Change) bool { return done[review.Abs(c)] })
	todo, conflicts, err := check(rs, all, tree.Careful, nil)
	open := map[string]bool{}
	for _, c := range slices.Concat(todo, conflicts) {
		open[review.Abs(c)] = true
	}
	return slices.DeleteFunc(all, func(c tree.Change) bool { return !open[review.Abs(c)] }), err
}
