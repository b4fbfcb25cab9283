package history

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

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
