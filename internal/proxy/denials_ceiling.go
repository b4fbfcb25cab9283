package proxy

import "cordon/internal/proxy/endpoint"

// dropHintBeyondCeiling keeps a denial from suggesting a rule that would be refused.
func (ds *denials) dropHintBeyondCeiling(d *denial) {
	if ds.ceiling == nil || d.hint == (endpoint.Rule{}) {
		return
	}
	if why := ds.ceiling.Denial(endpoint.Endpoint{Host: d.hint.Host, Port: d.hint.Port}); why != "" {
		d.why += ", and " + why
		d.hint = endpoint.Rule{}
	}
}
