package profiles

import (
	"slices"
	"strings"

	"cordon/internal/pattern"
)

// A secret's claims have its name and a space before their values.
const (
	keySecret        key = "secrets"
	keySecretHosts   key = "secrets.hosts"
	keySecretMethods key = "secrets.methods"
	keySecretPaths   key = "secrets.paths"
	keySecretHeaders key = "secrets.headers"
	// keySecretLimit is the restriction that comes with having methods, or paths.
	keySecretLimit key = "secrets.limit"

	unlimited = "(any)"
)

// secretClaims counts an entry of methods or paths as a grant, since lists add up. A
// secret without that list grants them all, so a first entry only narrows.
func secretClaims(name string, s Secret) []claim {
	all := []claim{{key: keySecret, value: name + " is kept out of the jail"}}
	own := func(e Entry) bool { return !e.Origin.Builtin() }
	for _, l := range s.lists() {
		k := keySecret + "." + l.key
		for _, e := range *l.entries {
			if k == keySecretHosts {
				e.Value = canonicalHost(e.Value)
			}
			if own(e) {
				all = append(all, claim{key: k, value: name + " " + e.Value})
			}
		}
		switch {
		case k != keySecretMethods && k != keySecretPaths:
		case len(*l.entries) > 0:
			all = append(all, claim{key: keySecretLimit, value: name + " " + string(l.key)})
		case slices.ContainsFunc(s.Hosts, own):
			all = append(all, claim{key: k, value: name + " " + unlimited})
		}
	}
	return all
}

func (c claim) secretName() string {
	name, _, _ := strings.Cut(c.value, " ")
	return name
}

// secretHoldsIn is holdsIn for the two restrictions that a secret makes.
func (c claim) secretHoldsIn(now []claim) bool {
	return slices.ContainsFunc(now, c.same) || !slices.ContainsFunc(now, func(n claim) bool {
		return n.key == keyPass && pattern.MatchName(n.value, c.secretName()) ||
			c.key == keySecretLimit && n.key == keySecret && n.secretName() == c.secretName()
	})
}
