package supervisor

import (
	"cordon/internal/spec"
	"cordon/internal/workspace/history"
)

func (r *Run) startReview(past *history.History) (err error) {
	res := r.resources
	if r.config.Continue != "" {
		res.session, err = past.Continue(r.config.Continue, r.id, r.plan.Workspace(), r.plan.Guard().Scope())
	} else {
		if earlier, err := past.Pending(""); err == nil {
			r.warn("the changes of run " + earlier.ID + " still wait for review, and this run does not see them; " +
				"to go on from them, use --run " + earlier.ID)
		}
		res.session, err = past.Review(r.id, r.plan.Workspace(), r.config.Args, r.plan.Guard().Scope())
	}
	if err != nil {
		return err
	}
	for i, tree := range r.plan.Reviewed() {
		r.bindings.Uppers[tree] = spec.HostPath(res.session.Upper(i))
	}
	return nil
}
