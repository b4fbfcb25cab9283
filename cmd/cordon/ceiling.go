package main

import (
	"errors"

	"cordon/internal/ceiling"
	"cordon/internal/proxy/endpoint"
	"cordon/jail"
	"cordon/profiles"
)

// The planner and the supervisor hold every jail to the administrator's ceiling. These checks are for
// what the commands save, change or leave out before either has seen it.

// checkGrants refuses all of the hosts and ports before any is saved or sent.
func checkGrants(rules []endpoint.Rule, ports []endpoint.Mapping) error {
	c, err := ceiling.Load()
	if err != nil || c == nil {
		return err
	}
	for _, rule := range rules {
		if err := c.CheckHost(rule); err != nil {
			return err
		}
	}
	for _, m := range ports {
		if err := c.CheckPublish(m); err != nil {
			return err
		}
	}
	return nil
}

// checkNetFlag is needed because the planner cannot tell --net allowlist from the default, which may give way to none.
func (f *policyFlags) checkNetFlag() error {
	if f.net != string(profiles.NetworkAllowlist) {
		return nil
	}
	c, err := ceiling.Load()
	if err != nil || c == nil {
		return err
	}
	return c.CheckMode(profiles.NetworkAllowlist)
}

// checkWhole judges a policy of which only a part will be planned, as for an export or an audit.
func (f *policyFlags) checkWhole(policy *profiles.Policy, command []string) error {
	if c, err := ceiling.Load(); err != nil || c == nil {
		return err
	}
	if _, err := f.command(policy, command).Plan(); errors.Is(err, ceiling.ErrExceeded) {
		return err
	}
	return nil
}

// dropBeyondCeiling leaves a registry out of a new profile, which would otherwise stop every run.
func (rs registries) dropBeyondCeiling() error {
	c, err := ceiling.Load()
	if err != nil || c == nil {
		return err
	}
	for _, host := range rs.hosts() {
		rule, _ := endpoint.ParseRule(host)
		if excess := c.Host(rule); excess != nil {
			warn("the registry " + host + " is left out, since " + excess.Why())
			delete(rs, host)
		}
	}
	return nil
}

// ceilingNote ends the answer of "cordon why".
func ceilingNote(plan *jail.Plan) []string {
	if plan.Ceiling() == "" {
		return nil
	}
	return []string{"  the administrator's ceiling is in force: " + plan.Ceiling()}
}
