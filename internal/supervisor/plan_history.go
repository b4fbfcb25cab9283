package supervisor

import (
	"fmt"
	"slices"

	"cordon/internal/linux"
	"cordon/internal/workspace/history"
	"cordon/profiles"
)

// reviewed returns the trees that the jail writes only through an overlay.
func (p *Plan) reviewed() []string {
	if p.policy.Workspace != profiles.WorkspaceReview {
		return nil
	}
	return history.Trees(p.workspace)
}

// checkpoints is false for a review, which changes nothing, and whose applying can be undone.
func (p *Plan) checkpoints() bool {
	return p.policy.Checkpoint != nil && *p.policy.Checkpoint && p.policy.Workspace != profiles.WorkspaceReview
}

// addReview comes last. Until here, the workspace is planned as any writable tree.
func (p *planner) addReview() {
	trees, mounts := p.plan.reviewed(), p.plan.spec.mounts
	for i, m := range mounts {
		switch {
		case m.kind != hostWrite:
		case slices.Contains(trees, m.path):
			mounts[i].kind, mounts[i].source, mounts[i].lower = hostReview, "", []string{m.path}
		case linux.WithinAny(m.path, trees...):
			p.warn("%s is read-only under review, since it lies in a protected directory", m.path)
			mounts[i].kind, mounts[i].access = hostRead, hostRead.rights()
		}
	}
}

// addLimits leaves memory and CPU to the supervisor.
func (p *planner) addLimits() {
	limits, s := p.policy.Limits, &p.plan.spec
	s.timeout, s.processes, s.tmpSize = limits.Timeout, int(limits.Processes), "25%"
	if limits.Tmp > 0 {
		s.tmpSize = fmt.Sprint(limits.Tmp)
	}
}
