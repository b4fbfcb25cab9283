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

// PlanApply takes a review, and real paths.
func (h *History) PlanApply(r *Run, paths []string) (*Plan, error) {
	changes, err := r.Select(paths)
	if err != nil {
		return nil, err
	}
	p := &Plan{Run: r, kind: Apply}
	return p, h.locked("compare the changes with the workspace", func(meter *tree.Meter) error {
		return using(r.Trees, func(rs roots) (err error) {
			p.Todo, p.Conflicts, err = check(rs, changes, tree.Careful, meter)
			return err
		})
	})
}

// SkipConflicts makes a plan safe to do in spite of its conflicts. Git's files only make sense together.
func (p *Plan) SkipConflicts() {
	if slices.ContainsFunc(p.Conflicts, p.Run.InGit) {
		p.Todo = slices.DeleteFunc(p.Todo, p.Run.InGit)
	}
}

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
			return apply(files.lower, direct, func(c tree.Change) (tree.Section, error) {
				file, err := files.New(c)
				return tree.Section{File: file, Size: c.To.Size}, err
			})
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
			if file, err = files.New(c); err == nil {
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
