package history

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"cordon/internal/linux"
	"cordon/internal/state"
	"cordon/internal/state/runlog"
	"cordon/internal/workspace/guard"
	"cordon/internal/workspace/tree"
)

// Outcome is what an apply or an undo has done.
type Outcome struct {
	// ID is its own, by which it can be undone.
	ID    string
	Tally Tally
	// Skipped are the paths that it could not change after all.
	Skipped []error
	Notices []string
	// Left is what still waits for review.
	Left Tally
}

// Do carries out a plan. First it copies all that it will replace, and writes down all
// that it will do. So it can be undone, and Recover can finish it.
func (h *History) Do(p *Plan) (outcome Outcome, err error) {
	r := h.newRun(runlog.NewID(time.Now()), p.kind)
	r.Command = []string{"cordon", string(p.kind)}
	r.Of, r.Trees, r.repository = p.Run.ID, p.Run.Trees, p.Run.repository
	r.Partial = len(p.Conflicts) > 0
	err = h.locked(string(p.kind), func(meter *tree.Meter) error {
		if err := h.read(p.Run.ID).ready(); err != nil {
			return err
		}
		runLock, err := h.lockRun(r.ID)
		if err != nil {
			return err
		}
		defer runLock.Close()
		if err := h.writeIntent(r, p.Todo, meter); err != nil {
			return errors.Join(err, h.drop(r))
		}
		if outcome, err = h.execute(r, tree.Careful, meter); err != nil {
			return fmt.Errorf("%w; it is done in part, and the next cordon %s or run here finishes it", err, p.kind)
		}
		if p.kind == Undo {
			outcome.Notices = append(outcome.Notices, guard.AfterUndo(h.store, h.root, p.Run.Began, p.Run.Ended)...)
		}
		return os.Remove(runLock.Name())
	})
	return outcome, err
}

func (h *History) writeIntent(r *Run, todo []tree.Change, meter *tree.Meter) error {
	p, changes := &packer{history: h, meter: meter}, slices.Clone(todo)
	err := p.finish(using(r.Trees, func(rs roots) error {
		for i := range changes {
			c := &changes[i]
			// The user may have taken their time to answer.
			planned := c.From
			if err := p.keep(rs[c.Tree], c.Path, &c.From); err != nil {
				return err
			} else if c.From.Opaque || c.From.Sum != planned.Sum {
				return fmt.Errorf("%s: %w", r.Abs(*c), tree.ErrChanged)
			}
		}
		for n, root := range rs {
			changes = append(changes, root.LockedParents(inTree(todo, n))...)
		}
		return nil
	}))
	if err != nil {
		return err
	}
	slices.SortFunc(changes, tree.Compare)
	// The record comes last, and is what makes the work binding.
	if err = r.setChanges(changes); err == nil {
		err = r.save()
	}
	if err == nil {
		err = using([]string{h.dir}, func(rs roots) error {
			run := "runs/" + r.ID
			return rs[0].Sync([]string{"packs", "open/" + r.ID, run, run + "/changes", run + "/run"})
		})
	}
	if err != nil {
		p.abandon()
	}
	return err
}

type applier func(roots, []tree.Change, tree.Source) error

func (h *History) execute(r *Run, caution tree.Caution, meter *tree.Meter) (Outcome, error) {
	outcome := Outcome{ID: r.ID, Tally: r.Tally}
	changes, err := r.Changes()
	if err != nil {
		return outcome, err
	}
	apply := func(rs roots, changes []tree.Change, source tree.Source) error {
		for n, root := range rs {
			a := tree.Applier{Root: root, Source: source, Temp: ".cordon-" + r.ID, Meter: meter}
			if caution == tree.Resuming {
				a.Tidy(inTree(changes, n))
			}
			todo, conflicts, err := root.Check(inTree(changes, n), caution, meter)
			if err != nil {
				return err
			}
			for _, c := range conflicts {
				outcome.Skipped = append(outcome.Skipped, &fs.PathError{Op: "skipped", Path: r.Abs(c), Err: tree.ErrChanged})
			}
			skipped, err := a.Apply(todo)
			outcome.Skipped = append(outcome.Skipped, skipped...)
			if err != nil {
				return err
			}
		}
		return nil
	}
	if r.Kind == Undo {
		err = using(r.Trees, func(rs roots) error {
			return apply(rs, changes, func(c tree.Change) (tree.Section, error) { return h.fromPack(c.To) })
		})
	} else if review := h.read(r.Of); review.Err == nil {
		err = h.applyReview(r, review, changes, &outcome, apply)
	} else {
		outcome.Skipped = []error{fmt.Errorf("the rest of run %s: %w", r.Of, tree.ErrDamaged)}
	}
	if err != nil {
		return outcome, err
	}
	if len(changes) == 0 {
		return outcome, r.remove()
	}
	r.Ended = tree.Clock()
	if err := r.save(); err != nil {
		return outcome, err
	}
	runlog.Open(h.store, h.root).Whole(r.ID, r.Command, r.Tally.String())
	h.prune()
	return outcome, nil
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
