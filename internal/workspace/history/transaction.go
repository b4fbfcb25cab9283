package history

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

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

// warn keeps the notices few, since one cause can affect every file.
func (o *Outcome) warn(line string) {
	const most = 10
	if len(o.Notices) < most {
		o.Notices = append(o.Notices, line)
	} else if len(o.Notices) == most {
		o.Notices = append(o.Notices, "the same goes for more files")
	}
}

// Do carries out a plan. First it copies all that it will replace, and writes down all
// that it will do. So it can be undone, and Recover can finish it.
func (h *History) Do(p *Plan) (outcome Outcome, err error) {
	r := h.newRun(runlog.NewID(time.Now()), p.kind)
	r.Command = []string{"cordon", string(p.kind)}
	r.Of, r.Trees, r.repository = p.Run.ID, p.Run.Trees, p.Run.repository
	r.Partial = len(p.Conflicts) > 0
	if err := p.checkDepth(); err != nil {
		return outcome, err
	}
	err = h.locked(string(p.kind), func(meter *tree.Meter) error {
		if err := h.read(p.Run.ID).ready(); err != nil {
			return err
		}
		runLock, err := h.lockRun(r.ID)
		if err != nil {
			return err
		}
		defer runLock.Close()
		notices, err := h.begin(r, p, meter)
		if err != nil {
			return errors.Join(err, h.drop(r))
		}
		if outcome, err = h.execute(r, tree.Careful, meter); err != nil {
			return fmt.Errorf("%w; it is done in part, and the next cordon %s or run here finishes it", err, p.kind)
		}
		outcome.Notices = append(outcome.Notices, notices...)
		if p.kind == Undo {
			outcome.Notices = append(outcome.Notices, guard.AfterUndo(h.store, h.root, p.Run.Began, p.Run.Ended)...)
		}
		return os.Remove(runLock.Name())
	})
	return outcome, err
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
			a := tree.Applier{
				Root: root, Source: source, Temp: ".cordon-" + r.ID, Meter: meter,
				KeepACLs: r.Kind == Apply, Warn: outcome.warn,
			}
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
		outcome.Skipped, err = r.unapplied(changes, meter)
	}
	if err != nil {
		return outcome, err
	}
	notices, err := h.moveRefs(r)
	outcome.Notices = append(outcome.Notices, notices...)
	if err != nil {
		return outcome, err
	}
	if len(changes) == 0 && !r.movesRefs() {
		return outcome, r.remove()
	}
	r.Ended = tree.Clock()
	if err := r.save(); err != nil {
		return outcome, err
	}
	runlog.Open(h.store, h.root).Whole(r.ID, r.Command, r.Tally.String())
	outcome.Notices = append(outcome.Notices, h.pruneToCap()...)
	return outcome, nil
}

// unapplied is for an apply whose review is no more. An apply removes it when all is done, and
// may have been killed just after that.
func (r *Run) unapplied(changes []tree.Change, meter *tree.Meter) (skipped []error, err error) {
	if unix.Access(r.historyDir()+"/runs/"+r.Of, unix.F_OK) == nil {
		return []error{fmt.Errorf("the rest of run %s: %w", r.Of, tree.ErrDamaged)}, nil
	}
	err = using(r.Trees, func(rs roots) error {
		todo, _, err := check(rs, changes, tree.Careful, meter)
		for _, c := range todo {
			skipped = append(skipped, &fs.PathError{Op: "skipped", Path: r.Abs(c), Err: tree.ErrDamaged})
		}
		return err
	})
	return skipped, err
}
