package profiles

import (
	"slices"
	"strings"

	"cordon/internal/pattern"
	"cordon/internal/state"
)

// A secret's permissions have its name and a space before their values.
const (
	keySecret        key = "secrets"
	keySecretHosts   key = "secrets.hosts"
	keySecretMethods key = "secrets.methods"
	keySecretPaths   key = "secrets.paths"
	keySecretFile    key = "secrets.file"
	keySecretCommand key = "secrets.command"
	// keySecretLimit is the restriction that comes with having methods, or paths.
	keySecretLimit key = "secrets.limit"
)

// secretPermissions counts each entry of methods or paths as a grant, since lists add up. A
// project's file can come by a source through a profile of the user's that it extends.
func secretPermissions(name string, s Secret) []permission {
	all := []permission{{key: keySecret, value: name + " is kept out of the jail"}}
	for _, l := range s.lists() {
		c := permission{key: keySecret + "." + l.key, value: name + " "}
		if limit, ok := c.limit(); ok && len(*l.entries) > 0 {
			all = append(all, limit)
		}
		for _, e := range *l.entries {
			if c.key == keySecretHosts {
				e.Value = canonicalHost(e.Value)
			}
			if !e.Origin.Builtin() {
				all = append(all, permission{key: c.key, value: c.value + e.Value})
			}
		}
	}
	if s.File.Value != "" {
		all = append(all, permission{key: keySecretFile, value: name + " " + s.File.Value})
	} else if words := s.Command.Values(); len(words) > 0 {
		// Its arguments may hold a secret.
		digest := state.Digest(strings.Join(words, "\x00"))
		all = append(all, permission{key: keySecretCommand, value: name + " " + words[0] + " (" + digest + ")"})
	}
	return all
}

func (c permission) secretName() string {
	name, _, _ := strings.Cut(c.value, " ")
	return name
}

// limit returns the restriction that an entry of methods or paths is part of.
func (c permission) limit() (permission, bool) {
	list := strings.TrimPrefix(string(c.key), string(keySecret)+".")
	return permission{key: keySecretLimit, value: c.secretName() + " " + list}, c.key == keySecretMethods || c.key == keySecretPaths
}

// secretHoldsIn is holdsIn for what a secret keeps back.
func (c permission) secretHoldsIn(now []permission) bool {
	// The file was hidden for being one.
	return slices.ContainsFunc(now, c.same) || c.key != keySecretFile && !slices.ContainsFunc(now, func(n permission) bool {
		return n.key == keyPass && pattern.MatchName(n.value, c.secretName()) || n.key == keySecret && n.secretName() == c.secretName()
	})
}

// firstLimits returns those of a layer's methods and paths that can only narrow, because
// there is no other such list, in any profile or in any last run, that they could add to.
func (s *Stack) firstLimits(l layer) []permission {
	isFirst := map[permission]bool{}
	return slices.DeleteFunc(slices.Clone(l.permissions), func(c permission) bool {
		limit, ok := c.limit()
		if _, known := isFirst[limit]; ok && !known {
			isFirst[limit] = s.countLists(c.secretName(), limit) == 1 && !slices.ContainsFunc(s.approvals.rows, func(row state.Row) bool {
				return row.Is("last", 4) && limit.same(permission{key: key(row[3]), value: row[4]})
			})
		}
		return !isFirst[limit]
	})
}

func (s *Stack) countLists(name string, limit permission) (n int) {
	count := func(p *profile) {
		if p != nil && slices.ContainsFunc(secretPermissions(name, p.policy.Secrets[name]), limit.same) {
			n++
		}
	}
	for _, f := range s.files {
		for _, p := range f.profiles {
			count(p)
		}
	}
	for _, builtin := range builtinNames() {
		if text, _ := builtins.ReadFile("builtin/" + builtin + ".toml"); strings.Contains(string(text), name) {
			p, _ := s.find(Entry{Value: builtin}, nil)
			count(p)
		}
	}
	return n
}
