package history

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"cordon/internal/linux"
	"cordon/internal/state"
	"cordon/internal/workspace/guard"
	"cordon/internal/workspace/tree"
)

// applyReview is under the guard, as the command would have been without a review.
func (h *History) applyReview(r, review *Run, changes []tree.Change, outcome *Outcome, apply applier) error {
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
		notices, guarded, err := guard.DuringApply(h.store, h.root, scope, touched, func(a *guard.Applying) error {
			direct, err := divert(review, files, changes, a)
			if err != nil {
				return err
			}
			err = apply(files.lower, direct, func(c tree.Change) (tree.Section, error) {
				file, err := files.toApply(c)
				return tree.Section{File: file, Size: c.To.Size}, err
			})
			if err != nil {
				return err
			}
			// Here, so that the guard takes the commits for a jail's.
			notices, err := h.moveRefs(r)
			outcome.Notices = append(outcome.Notices, notices...)
			return err
		})
		outcome.Notices = append(outcome.Notices, notices...)
		if err == nil && len(guarded) > 0 {
			err = r.setChanges(asApplied(r, files.lower, changes, guarded))
		}
		if err == nil {
			all, err = remaining(review, files.lower, all, changes, outcome.Skipped)
		}
		return err
	})
	if err == nil {
		outcome.Left, err = review.leave(all)
	}
	return err
}

// leave makes these the changes that still wait. With none, the review is over.
func (r *Run) leave(changes []tree.Change) (Tally, error) {
	if len(changes) == 0 {
		return Tally{}, r.remove()
	}
	if err := r.setChanges(changes); err != nil {
		return Tally{}, err
	}
	return r.Tally, r.save()
}

// toApply opens what the plan has made for a change, or else the jail's version.
func (r Reader) toApply(c tree.Change) (*os.File, error) {
	if file, err := r.copies.open(c.To); err == nil {
		return file, nil
	}
	return r.New(c)
}

// divert hands the guard the changes that it holds, and returns the others.
func divert(review *Run, files Reader, changes []tree.Change, a *guard.Applying) (direct []tree.Change, err error) {
	for _, c := range changes {
		path := review.Abs(c)
		switch {
		case !a.Holds(path):
			direct = append(direct, c)
		case c.To.IsLink():
			err = a.Divert(path, fs.ModeSymlink, strings.NewReader(c.To.Target))
		case c.To.IsRegular():
			var file *os.File
			if file, err = files.toApply(c); err == nil {
				err = a.Divert(path, fs.FileMode(c.To.Permissions()).Perm(), file)
				file.Close()
			}
		case isFile(c.From):
			err = a.Divert(path, 0, nil)
		}
		if err != nil {
			return nil, err
		}
	}
	return direct, nil
}

// asApplied says what the guard has left of an apply's changes, for undo.
func asApplied(r *Run, rs roots, changes []tree.Change, guarded []string) (applied []tree.Change) {
	for _, c := range changes {
		if linux.WithinAny(r.Abs(c), guarded...) {
			c.To, _ = rs[c.Tree].Look(c.Path)
			_ = rs[c.Tree].Measure(c.Path, &c.To, nil, nil)
			if c.To.Same(c.From) {
				continue
			}
		}
		applied = append(applied, c)
	}
	return applied
}

// remaining leaves out what was applied, and what the workspace has anyway.
func remaining(review *Run, rs roots, all, applied []tree.Change, skipped []error) ([]tree.Change, error) {
	failed, done, open := map[string]bool{}, map[place]bool{}, map[place]bool{}
	for _, err := range skipped {
		if e, ok := errors.AsType[*fs.PathError](err); ok {
			failed[e.Path] = true
		}
	}
	for _, c := range applied {
		done[placeOf(c)] = !c.From.Same(c.To) && !failed[review.Abs(c)]
	}
	all = slices.DeleteFunc(all, func(c tree.Change) bool { return done[placeOf(c)] })
	todo, conflicts, err := check(rs, all, tree.Careful, nil)
	for _, c := range slices.Concat(todo, conflicts) {
		open[placeOf(c)] = true
	}
	return slices.DeleteFunc(all, func(c tree.Change) bool { return !open[placeOf(c)] }), err
}
