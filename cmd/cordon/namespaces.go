package main

import (
	"cordon/internal/fault"
	"cordon/profiles"
)

// chooseNamespaces lets either flag overrule the user's config for one run.
func (f *policyFlags) chooseNamespaces(policy *profiles.Policy) error {
	if f.namespaces && f.noNamespaces {
		return fault.New("leave one out", "--namespaces and --no-namespaces contradict each other")
	}
	if f.set.Changed("namespaces") && !f.namespaces {
		return fault.New("write --no-namespaces", "--namespaces takes no value")
	}
	if f.namespaces || f.set.Changed("no-namespaces") {
		policy.NoNamespaces = false
	}
	return nil
}
