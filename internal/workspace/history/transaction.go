package history

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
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

// checkDepth refuses to make a directory of which a review has not read the contents.
func (p *Plan) checkDepth() error {
	for _, c := range p.Todo {
		if c.To.IsDir() && tree.TooDeep(c.Path) {
			top, _, _ := strings.Cut(c.Path, "/")
			return fault.New("name the other paths; the run's own files are in "+p.Run.Upper(c.Tree),
				"%s is more than %d directories deep, so nothing was changed", top, tree.MaxDepth)
		}
	}
	return nil
}

// begin does all that comes before the first change to the workspace.
func (h *History) begin(r *Run, p *Plan, meter *tree.Meter) (notices []string, err error) {
	budget, err := h.copyBudget(p)
	if err == nil {
		err = os.MkdirAll(r.dir, 0o700)
	}
	if err == nil {
		err = p.prepare(h, r)
	}
	if err == nil {
		notices, err = h.writeIntent(r, p.Todo, budget, meter)
		// A quota does not show as a lack of room.
		if isFull(err) {
			h.releaseReserve()
			notices, err = h.writeIntent(r, p.Todo, 0, meter)
		}
	}
	if isFull(err) {
		return nil, h.explainFull(p, err)
	}
	return append(notices, p.brokenLinks()...), err
}

// brokenLinks is for a file that a review changed by one of its names. Overlayfs parts that one from the others.
func (p *Plan) brokenLinks() []string {
	var o Outcome
	for _, c := range p.Todo {
		if p.kind == Apply && c.From.Linked && c.To.IsRegular() && !c.To.Linked && !p.Run.InGit(c) {
			o.warn(c.Path + " had other names (hard links); they keep the old version, as they did in the jail")
		}
	}
	return o.Notices
}

// writeIntent copies at most budget bytes, if it can keep the other files as they are.
func (h *History) writeIntent(r *Run, todo []tree.Change, budget int64, meter *tree.Meter) (notices []string, err error) {
	p, changes := &packer{history: h, meter: meter}, slices.Clone(todo)
	var adopted tree.Change
	err = p.finish(using(r.Trees, func(rs roots) error {
		for i := range changes {
			c := &changes[i]
			if !c.From.IsRegular() {
				continue
			}
			if c.From.Size > budget && p.adopt(rs[c.Tree], c.Path, &c.From) {
				if c.From.Size > adopted.From.Size {
					adopted = *c
				}
				continue
			}
			budget -= c.From.Size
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
		return nil, err
	}
	slices.SortFunc(changes, tree.Compare)
	// The record comes last, and is what makes the work binding.
	if err = r.setChanges(changes); err == nil {
		err = r.save()
	}
	if err != nil {
		p.abandon()
		return nil, err
	}
	if adopted.From.Size >= largeFile {
		notices = []string{fmt.Sprintf("the disk is nearly full, and what %s held (%s) is kept as %s; delete that file if you will not want it back",
			adopted.Path, megabytes(adopted.From.Size), h.packPath(adopted.From.Pack))}
	}
	return notices, nil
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
			a := tree.Applier{Root: root, Source: source, Temp: ".cordon-" + r.ID, Meter: meter, KeepACLs: r.Kind == Apply, Warn: outcome.warn}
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
