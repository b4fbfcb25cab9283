package supervisor

import (
	"cordon/internal/plan"
	"cordon/internal/proxy/httprules"
	"cordon/internal/proxy/mitm"
)

// stages returns what an intercepted request passes, in order: a host's rules, git, then the rules for APIs.
// A plan that needs one has Network.Intercepts set.
func (r *Run) stages(n plan.Network) (stages []mitm.Stage) {
	if len(n.Rules.HTTP.Tables) > 0 {
		r.credentials.rules = httprules.New(n.Rules.HTTP)
		stages = append(stages, r.credentials.rules)
	}
	stages = append(stages, r.gitStages()...)
	stages = append(stages, r.ceilingStages(n)...)
	return append(stages, apiStages(n)...)
}
