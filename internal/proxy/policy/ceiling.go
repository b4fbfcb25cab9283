package policy

import (
	"cordon/internal/proxy/endpoint"
)

// Ceiling is the administrator's bound on the rules. It holds whatever is added to them later.
type Ceiling interface {
	// Denial says why nothing may allow an endpoint, and is empty if something may. Port 0 stands for any one.
	Denial(to endpoint.Endpoint) string
	// AddressDenial is the same for an address that an allowed name has led to.
	AddressDenial(at endpoint.Endpoint) string
}

// CeilingKey is the Key of the rule by which the ceiling denies an endpoint.
const CeilingKey = "ceiling"

type ceilingsReason string

func (r ceilingsReason) String() string { return string(r) }

func ceilingsRule(e endpoint.Endpoint, why string) *Rule {
	if why == "" {
		return nil
	}
	return &Rule{Rule: endpoint.Rule{Host: e.Host, Port: e.Port}, Key: CeilingKey, Origin: ceilingsReason(why)}
}

// CeilingRule returns the rule by which the ceiling denies an endpoint, or nil.
func (rs *Rules) CeilingRule(e endpoint.Endpoint) *Rule {
	if rs.Ceiling == nil {
		return nil
	}
	return ceilingsRule(e, rs.Ceiling.Denial(e))
}

// CeilingAddressRule is CeilingRule for an address that an allowed name has led to.
func (rs *Rules) CeilingAddressRule(at endpoint.Endpoint) *Rule {
	if rs.Ceiling == nil {
		return nil
	}
	return ceilingsRule(at, rs.Ceiling.AddressDenial(at))
}

// Decide judges an endpoint. A denial beats every grant, and so does the ceiling.
func (rs *Rules) Decide(e endpoint.Endpoint) Verdict {
	v := rs.decide(e)
	switch {
	case rs.Ceiling == nil:
	case !v.Allowed() && v.Rule != nil:
	case !v.Allowed() && e.Host.IsLoopback():
		// That is the jail's own.
	case v.Grant == ForGit && e.Host.Name.Under("cordon.invalid"):
		// The supervisor answers for it, and dials nothing by that name.
	default:
		if rule := rs.CeilingRule(e); rule != nil {
			return Verdict{Rule: rule}
		}
	}
	return v
}

// isOnlyOtherPorts reports whether a rule is the ceiling's, for a host that the ceiling has on some other port.
func (rs *Rules) isOnlyOtherPorts(r *Rule) bool {
	return r.Key == CeilingKey && rs.CeilingRule(endpoint.Endpoint{Host: r.Host}) == nil
}
