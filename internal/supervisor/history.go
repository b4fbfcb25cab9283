package supervisor

import (
	"fmt"

	"cordon/internal/fault"
	"cordon/internal/state/runlog"
	"cordon/internal/workspace/history"
)

// startHistory takes the checkpoint, or readies the review. Without it, nothing runs.
func (r *Run) startHistory(past *history.History) (err error) {
	res, workspace := r.resources, r.plan.Workspace()
	if r.plan.Checkpoints() {
		var warnings []string
		res.session, warnings, err = past.Checkpoint(r.id, workspace, r.config.Args)
		r.warn(warnings...)
		return err
	}
	if r.plan.Reviewed() == nil {
		return nil
	}
	return r.startReview(past)
}

func (r *Run) endHistory() {
	if r.resources == nil || r.resources.session == nil {
		return
	}
	session := r.resources.session
	notices, err := session.End()
	if err != nil {
		hint, _ := fault.Details(err)
		r.notify(fmt.Sprintf("%v; %s", err, hint))
		return
	}
	if session.Changed() {
		r.record.Note(runlog.Changes, session.Tally.String())
	}
	for _, line := range notices {
		// That changes wait is the point of a review.
		if session.Kind == history.Review {
			r.inform(line)
		} else {
			r.notify(line)
		}
	}
}
