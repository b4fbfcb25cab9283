package profiles

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/git/remote"
	"cordon/internal/linux"
	"cordon/internal/pattern"
	"cordon/internal/proxy/endpoint"
	"cordon/internal/state"
)

// key names a setting. Approval records hold these words, so they must not change.
type key string

const (
	keyExtends    key = "extends"
	keyWorkspace  key = "workspace"
	keyAtMost     key = "workspace at most"
	keyCheckpoint key = "checkpoint"
	keyRaise      key = "raises a limit:"
	keyRead       key = "files.read"
	keyWrite      key = "files.write"
	keySockets    key = "files.sockets"
	keyDevices    key = "files.devices"
	keyCache      key = "files.cache"
	keyState      key = "files.state"
	keyShared     key = "files.shared"
	keyHide       key = "files.hide"
	keyProtect    key = "files.protect"
	keyExpose     key = "files.expose"
	keyMode       key = "network.mode"
	keyCeiling    key = "network.mode at most"
	keyAsk        key = "network.ask"
	keyHosts      key = "network.allow"
	keyDenyHosts  key = "network.deny"
	keyHostPorts  key = "network.host_ports"
	keyPublish    key = "network.publish"
	keyPublishTo  key = "registries.publish"
	keyAgent      key = "agent"
	keyPass       key = "env.pass"
	keySet        key = "env.set"
	keyAllowCalls key = "syscalls.allow"
	keyDenyCalls  key = "syscalls.deny"
)

// permission is one thing that a policy grants or forbids, in a form that does not
// depend on how it was spelled or ordered.
type permission struct {
	key   key
	value string
	// spelled is the value as written, for people. It takes no part in comparing.
	spelled string
}

func (c permission) String() string {
	if c.spelled != "" && c.spelled != c.value {
		return string(c.key) + " " + c.spelled + " (" + c.value + ")"
	}
	return string(c.key) + " " + c.value
}

func comparePermissions(a, b permission) int {
	return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.value, b.value))
}

func (c permission) same(other permission) bool { return comparePermissions(c, other) == 0 }

// site is where a policy's paths get their meaning.
type site struct {
	paths *linux.Resolver
	user  linux.User
	root  string
	// trustedTables returns the hosts that have http tables in trusted profiles.
	trustedTables func() []string
}

// permissions returns all that a policy says. A built-in profile counts as one permission,
// so that a change to it in a later version asks nobody.
func (s site) permissions(p *Policy) []permission {
	all := p.Limits.permissions()
	all = append(all, p.Runtime.permissions()...)
	all = append(all, p.Git.permissions()...)
	all = append(all, p.GitHub.permissions()...)
	if p.Checkpoint != nil {
		all = append(all, permission{key: keyCheckpoint, value: strconv.FormatBool(*p.Checkpoint)})
	}
	// It lets the jail put questions to the user, and hold up a run. Turning it off grants nothing.
	if p.Network.Ask != nil && *p.Network.Ask {
		all = append(all, permission{key: keyAsk, value: "true"})
	}
	for _, name := range p.Builtins {
		all = append(all, permission{key: keyExtends, value: builtinPrefix + name})
	}
	for k, value := range map[key]string{keyWorkspace: string(p.Workspace), keyMode: string(p.Network.Mode)} {
		if value != "" {
			all = append(all, permission{key: k, value: value})
		}
	}
	for _, l := range p.lists() {
		for _, e := range *l.entries {
			if !e.Origin.Builtin() || l.key == keyPass {
				all = append(all, permission{l.key, s.canonical(l.key, e.Value), e.Value})
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.Env.Set)) {
		if e := p.Env.Set[name]; !e.Origin.Builtin() {
			all = append(all, permission{key: keySet, value: name + "=" + e.Value})
		}
	}
	for name := range p.Agents {
		// A project's file cannot describe an agent, but can extend a profile of the user's that does.
		if !slices.Contains(p.Builtins, name) {
			all = append(all, permission{key: keyAgent, value: name})
		}
	}
	for name, secret := range p.Secrets {
		all = append(all, secretPermissions(name, secret)...)
	}
	all = append(all, httpPermissions(p.HTTP)...)
	slices.SortFunc(all, comparePermissions)
	return slices.CompactFunc(all, permission.same)
}

// canonical binds a path to where it leads now, so that a link which later leads
// elsewhere makes a new permission.
func (s site) canonical(k key, value string) string {
	switch k {
	case keyHosts, keyDenyHosts, keyPublishTo:
		return canonicalHost(value)
	case keyPublish:
		m, _ := endpoint.ParseMapping(value)
		return m.String()
	case keyHide, keyProtect, keyExpose:
		for _, home := range []string{"$HOME/", "${HOME}/"} {
			if rest, ok := strings.CutPrefix(value, home); ok {
				return "~/" + rest
			}
		}
		return value
	case keyRead, keyWrite, keySockets, keyDevices, keyCache, keyState, keyShared:
	default:
		return value
	}
	path, err := pattern.ExpandPath(value, s.user.Getenv)
	file, _ := s.paths.Resolve(linux.Join(s.root, path))
	switch {
	case err != nil:
		return value
	case k == keySockets && value[0] == '$' && !strings.Contains(value, "/") && !strings.Contains(value, ":-"):
		// An agent's socket moves at each login, and the environment is the user's.
		return "$" + strings.Trim(value, "${}")
	case linux.Within(file.Path, s.root):
		// So that linked worktrees have the same permissions.
		return "." + file.Path[len(s.root):]
	}
	return file.Path
}

func canonicalHost(text string) string {
	if rule, err := endpoint.ParseRule(text); err == nil {
		return rule.String()
	}
	return text
}

func compareHosts(a, b string, covers func(a, b endpoint.Rule) bool) bool {
	ruleA, errA := endpoint.ParseRule(a)
	ruleB, errB := endpoint.ParseRule(b)
	return a == b || errA == nil && errB == nil && covers(ruleA, ruleB)
}

// rank orders a scalar's values from the narrowest.
func (c permission) rank() int {
	order := []string{string(WorkspaceRead), string(WorkspaceReview), string(WorkspaceWrite)}
	if c.key == keyMode {
		order = []string{string(NetworkNone), string(NetworkAllowlist), string(NetworkPublic), string(NetworkHost)}
	}
	return slices.Index(order, c.value)
}

// grants reports whether a permission can make anything reachable.
func (c permission) grants() bool {
	switch c.key {
	case keyHide, keyProtect, keyDenyCalls, keyDenyHosts, keyCeiling, keyAtMost, keySecret, keySecretLimit, keyHTTPLimit, keyRuntime:
		return false
	case keyWorkspace, keyMode:
		return c.rank() > 0
	case keyCheckpoint:
		return c.value == "false"
	case keyFetch, keySign, keyPullRequests:
		return c.value == "true"
	default:
		return !c.isLimit()
	}
}

// implies reports whether holding c makes the grant g add nothing.
func (c permission) implies(g permission) bool {
	switch {
	case c.key == keyWrite && g.key == keyRead, c.key == keyHTTPWidens && g.key == keyHTTP:
	case c.key == keyPush && g.key == keyFetch:
		return true
	case c.key != g.key:
		return false
	}
	switch g.key {
	case keyWorkspace, keyMode:
		return c.rank() >= g.rank()
	case keyRaise, keyOverDefault:
		name, held, _ := strings.Cut(c.value, " ")
		wanted, same := strings.CutPrefix(g.value, name+" ")
		return same && permission{value: wanted}.amount() <= permission{value: held}.amount()
	case keyPass:
		return pattern.MatchName(c.value, g.value)
	case keyPush:
		return remote.Covers(c.value, g.value)
	case keyHTTP, keyHTTPWidens:
		return c.httpGrant().implies(g.httpGrant())
	case keyHosts:
		return compareHosts(c.value, g.value, endpoint.Rule.AllowsAll)
	case keyRead, keyWrite:
		// Naming these opens what a grant of their parent leaves closed.
		special := linux.WithinAny(g.value, "/etc", "/usr/local/etc", "/var/tmp", "./.git") || strings.Contains(g.value, "/.git/")
		return c.value == g.value || !special && linux.Within(g.value, c.value)
	default:
		return c.value == g.value
	}
}

// holdsIn reports whether c, which was in force, would still keep back in the
// policy with the permissions now whatever it kept back then.
func (c permission) holdsIn(now []permission) bool {
	has := func(test func(permission) bool) bool { return slices.ContainsFunc(now, test) }
	if c.isLimit() {
		return has(func(n permission) bool { return n.key == c.key && n.amount() <= c.amount() })
	}
	switch c.key {
	case keyCheckpoint:
		return c.grants() || has(c.same)
	case keyFetch, keySign:
		return c.grants() || !has(func(n permission) bool { return n.key == c.key && n.grants() })
	case keyPullRequests:
		return c.pullRequestsHoldIn(now)
	case keyAtMost:
		return permission{key: keyWorkspace, value: c.value}.holdsIn(now)
	case keyCeiling:
		return permission{key: keyMode, value: c.value}.holdsIn(now)
	case keyWorkspace, keyMode:
		return has(func(n permission) bool { return n.key == c.key && n.rank() <= c.rank() })
	case keyHide, keyProtect:
		return has(func(n permission) bool {
			return (n.key == c.key || n.key == keyHide) && (n.value == c.value || n.value+"/" == c.value)
		})
	case keyHTTPLimit:
		return c.httpLimitHoldsIn(now)
	case keyDenyCalls, keyRuntime:
		return has(c.same)
	case keyDenyHosts:
		return has(func(n permission) bool {
			return n.key == c.key && compareHosts(n.value, c.value, endpoint.Rule.DeniesAll)
		})
	case keySecret, keySecretLimit, keySecretFile, keySecretCommand:
		return c.secretHoldsIn(now)
	case keyCache, keyState, keyShared:
		// It stood between the jail and the host's directory.
		return has(c.same) || c.value[0] != '.' && !linux.WithinAny(c.value, "/usr", "/etc", "/opt") && !has(func(n permission) bool {
			return (n.key == keyRead || n.key == keyWrite || n.key == keyCache) && linux.Within(c.value, n.value)
		})
	case keySet:
		// It stood in for the host's value.
		name, _, _ := strings.Cut(c.value, "=")
		return has(func(n permission) bool { return n.key == keySet && strings.HasPrefix(n.value, name+"=") }) ||
			!has(func(n permission) bool { return n.key == keyPass && pattern.MatchName(n.value, name) })
	default:
		return true
	}
}

// beyond returns the permissions that are not grants which held implies.
func beyond(permissions, held []permission) []permission {
	return slices.DeleteFunc(slices.Clone(permissions), func(c permission) bool {
		return c.grants() && slices.ContainsFunc(held, func(h permission) bool { return h.implies(c) })
	})
}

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
