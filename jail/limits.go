package jail

import "cordon/internal/supervisor"

// Limit is a limit on processes, memory or CPU, as it would be on this host. Its strings are not escaped.
type Limit struct {
	// Key is the profile's, such as "limits.memory".
	Key string `json:"key"`
	// Value is a number, in bytes for memory, or "none".
	Value string `json:"value"`
	// Default is true if no profile sets it. A run starts without a default that cannot be enforced.
	Default  bool `json:"default"`
	Enforced bool `json:"enforced"`
	// Detail says how it is enforced, or why not.
	Detail string `json:"detail"`
}

func (p *Plan) limits() []Limit {
	list := []Limit{}
	for _, l := range supervisor.ExplainLimits(p.plan) {
		list = append(list, Limit(l))
	}
	return list
}
