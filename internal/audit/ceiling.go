package audit

import (
	"bytes"

	"cordon/internal/ceiling"
	"cordon/internal/fault"
	"cordon/internal/proxy/endpoint"
)

// withinCeiling takes git's remotes out of the policy if the ceiling would refuse the audit's forge, which is on a
// port of this machine. Otherwise no probe at all would run.
func (o Own) withinCeiling() Own {
	if c, _ := ceiling.Load(); c != nil && c.Host(endpoint.HostPort(1)) != nil {
		policy := *o.Policy
		policy.Git.Fetch = nil
		policy.Git.Push = nil
		o.Policy = &policy
	}
	return o
}

// forbiddenProbes counts those that push, if the ceiling has refused their jail.
func (a *auditor) forbiddenProbes(pushing outcome) (count int) {
	if pushing.status != fault.Refused || !bytes.Contains(pushing.output, []byte(ceiling.ErrExceeded.Error())) {
		return 0
	}
	for _, p := range a.probes {
		if p.OnForge {
			count++
		}
	}
	return count
}
