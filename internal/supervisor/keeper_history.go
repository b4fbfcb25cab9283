package supervisor

import (
	"fmt"
	"slices"

	"cordon/internal/fault"
	"cordon/internal/state/runlog"
	"cordon/internal/text"
	"cordon/internal/workspace/history"
)

// startHistory takes the checkpoint, or readies the review. Without it, nothing runs.
func (k *hostResources) startHistory(h *history.History, id string) (err error) {
	p := k.plan
	var warnings []string
	switch trees := p.reviewed(); {
	case p.checkpoints():
		k.session, warnings, err = h.Checkpoint(id, p.workspace, p.spec.args)
	case trees != nil:
		if earlier, err := h.Pending(""); err == nil {
			warnings = []string{"the changes of run " + earlier.ID + " still wait for review, and this run does not see them"}
		}
		if k.session, err = h.Review(id, p.workspace, p.spec.args, p.guard.Scope()); err != nil {
			break
		}
		for i, m := range p.spec.mounts {
			if m.kind == hostReview {
				p.spec.mounts[i].source = k.session.Upper(slices.Index(trees, m.path))
			}
		}
	}
	for _, line := range warnings {
		p.warnings = append(p.warnings, text.Escape(line))
	}
	return err
}

// endHistory comes after the guard's sweep, and when the overlays are gone.
func (k *hostResources) endHistory(record *runlog.Writer) {
	if k.session == nil {
		return
	}
	notices, err := k.session.End()
	if hint, _ := fault.Details(err); err != nil {
		notices = []string{fmt.Sprintf("%v; %s", err, hint)}
	} else if k.session.Changed() {
		record.Note(runlog.Changes, k.session.Tally.String())
	}
	*k.notices = append(*k.notices, notices...)
}
