package jail

import "cordon/internal/ceiling"

// ErrExceedsCeiling is in the error of a policy that goes beyond the administrator's ceiling.
var ErrExceedsCeiling = ceiling.ErrExceeded

// Ceiling returns the path of the administrator's file that bounds this plan, or "" if this machine has none.
func (p *Plan) Ceiling() string {
	if p.plan.Ceiling() == nil {
		return ""
	}
	return ceiling.Path
}
