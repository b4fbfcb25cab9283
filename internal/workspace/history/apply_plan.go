package history

import (
	"fmt"
	"slices"

	"cordon/internal/workspace/tree"
)

// Delivery is the plan of an apply, with what the user is to be told of it.
type Delivery struct {
	*Plan
	// Merged are among Todo, and have the user's changes as well as the jail's.
	Merged []tree.Change
	// Clashes explain those of the Conflicts that are not in git's history.
	Clashes []Clash
	// Diverged says why the jail's work in git cannot go into the user's checkout, if it cannot.
	Diverged string
	// Notes say what arrives in some other way than the jail left it.
	Notes []string

	// settled are changes that the plan leaves out, and that wait no longer once it is done.
	settled []tree.Change
	// rebased go on waiting, as changes from the commit that the plan brings.
	rebased []tree.Change
}

// planner works out a Delivery, under the history's lock.
type planner struct {
	*Delivery
	files Reader
	meter *tree.Meter
}

func (h *History) plan(r *Run, work func(planner) error) (*Delivery, error) {
	d := &Delivery{Plan: &Plan{Run: r, kind: Apply}}
	err := h.locked("compare the changes with the workspace", func(meter *tree.Meter) error {
		if err := h.read(r.ID).ready(); err != nil {
			return err
		}
		// A merge needs a little room.
		h.makeRoom(0)
		return r.Read(func(files Reader) error { return work(planner{d, files, meter}) })
	})
	for _, changes := range [][]tree.Change{d.Todo, d.Conflicts} {
		slices.SortFunc(changes, tree.Compare)
	}
	return d, err
}

// PlanDelivery takes a review, and real paths.
func (h *History) PlanDelivery(r *Run, paths []string) (*Delivery, error) {
	all, err := r.Changes()
	if err == nil {
		err = r.unmatched(all, paths)
	}
	if err != nil {
		return nil, err
	}
	chosen := r.byPart(r.selected(all, paths))
	return h.plan(r, func(p planner) error {
		if err := p.planFiles(p.spareNestedObjects(p.spareNestedRepositories(chosen[plainFile]))); err != nil {
			return err
		}
		p.keepNestedTips()
		if len(chosen.history()) == 0 {
			return nil
		}
		// A ref is of no use without its objects, so one of git's files brings all.
		return p.planGit(r.byPart(all))
	})
}

// gitParts are a review's changes, in order.
type gitParts map[gitPart][]tree.Change

func (r *Run) byPart(changes []tree.Change) gitParts {
	all := gitParts{}
	for _, c := range changes {
		part := r.partOf(c)
		all[part] = append(all[part], c)
	}
	return all
}

func (p gitParts) history() []tree.Change {
	return slices.Concat(p[objectFile], p[refFile], p[indexFile], p[noteFile])
}

func (p planner) check(changes []tree.Change) (todo, conflicts []tree.Change, err error) {
	return check(p.files.lower, changes, tree.Careful, p.meter)
}

func (p planner) note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

// SkipConflicts makes a plan safe to do in spite of its conflicts. Git's files only make sense together.
func (p *Plan) SkipConflicts() {
	if slices.ContainsFunc(p.Conflicts, p.Run.InGit) {
		p.Todo = slices.DeleteFunc(p.Todo, p.Run.InGit)
		p.Refs, p.Kept = nil, nil
	}
}

// SkipConflicts also leaves waiting what it takes out of the plan.
func (d *Delivery) SkipConflicts() {
	d.Plan.SkipConflicts()
	if slices.ContainsFunc(d.Conflicts, d.Run.InGit) {
		d.settled = slices.DeleteFunc(d.settled, d.Run.InGit)
		d.Merged = slices.DeleteFunc(d.Merged, d.Run.InGit)
		d.Notes = nil
	}
}

// Deliver carries out an apply. What it has settled leaves the review only when all else is done.
// So after a kill that may still wait, and another apply finds nothing to do for it.
func (h *History) Deliver(d *Delivery) (Outcome, error) {
	outcome, err := h.Do(d.Plan)
	if err != nil {
		return outcome, err
	}
	now := d.Run.hostRefs().In(d.Run.common)
	for _, u := range d.Refs {
		if now[u.Name] != u.New {
			outcome.Skipped = append(outcome.Skipped, fmt.Errorf("skipped %s, so the run's commits still wait", u.Name))
		}
	}
	if len(outcome.Skipped) > 0 || len(d.settled)+len(d.rebased) == 0 {
		return outcome, nil
	}
	err = h.locked("apply", func(*tree.Meter) (err error) {
		// It is gone if nothing waits, and another run may have opened it by now.
		if review := h.read(d.Run.ID); review.ready() == nil && review.Began == d.Run.Began {
			outcome.Left, err = d.settle(review)
		}
		return err
	})
	return outcome, err
}

func (d *Delivery) settle(review *Run) (Tally, error) {
	changes, err := review.Changes()
	if err != nil {
		return Tally{}, err
	}
	settled, rebased := byPlace(d.settled), byPlace(d.rebased)
	var left []tree.Change
	for _, c := range changes {
		if newer, isRebased := rebased[placeOf(c)]; isRebased {
			c = newer
		}
		if _, isSettled := settled[placeOf(c)]; !isSettled {
			left = append(left, c)
		}
	}
	return review.leave(left)
}
