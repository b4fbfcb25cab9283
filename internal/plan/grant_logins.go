package plan

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/credentials/login"
	"cordon/internal/fault"
	"cordon/internal/pattern"
	"cordon/internal/state"
	"cordon/profiles"
)

// plannedLogin is a login that an agent may have, or may yet make.
type plannedLogin struct {
	login.Spec
	where login.Where
}

// Logins are kept outside the jail by the supervisor.
func (p *Plan) Logins() (specs []login.Spec) {
	for _, l := range p.logins {
		specs = append(specs, clone(l.Spec))
	}
	return specs
}

// findLogins comes before the agents' settings are read, which depend on it.
func (g *grants) findLogins() {
	for _, name := range slices.Sorted(maps.Keys(g.policy.Agents)) {
		logins := g.policy.Agents[name].Logins
		// Where one file holds both, a subscription comes before a key.
		for _, isKey := range []bool{false, true} {
			for _, kind := range slices.Sorted(maps.Keys(logins)) {
				if (logins[kind].TokenURL == "") == isKey {
					g.findLogin(name, kind, logins[kind], true)
				}
			}
		}
	}
}

// hasLogin reports whether the jail will be logged in to an agent, by the name of its profile.
func (g *grants) hasLogin(agent string) bool {
	described := g.policy.Agents[agent].Logins
	return slices.ContainsFunc(g.logins, func(l plannedLogin) bool {
		_, isOwn := described[l.Name]
		return l.Agent == agent && isOwn && l.where != login.Nowhere && l.Brokered
	})
}

// addLogin keeps outside a login that the agent's profile could not foresee, such as an MCP server's.
// It allows no host, and a jail cannot make such a login for others.
func (g *grants) addLogin(agent, name string, described profiles.Login) {
	g.findLogin(agent, name, described, false)
}

func (g *grants) findLogin(agent, name string, described profiles.Login, isAgents bool) {
	mode := g.policy.Network.Mode
	jailFile, _ := pattern.ExpandPath(described.JailFile, g.host.User.Getenv)
	s := login.Spec{
		Login: described, Agent: agent, Name: name, Kept: g.host.Store.Login(agent, name),
		Brokered: mode != profiles.NetworkHost && mode != profiles.NetworkNone,
		MayKeep:  isAgents, LogsIn: slices.Contains(g.options.Args, "login"), LogsOut: slices.Contains(g.options.Args, "logout"),
	}
	s.JailFile = g.statePath(filepath.Clean("/" + jailFile)).Path
	s.Shared = g.host.Store.Shared(s.JailFile) + "/" + state.KeptName
	g.resolveLogin(&s)
	where, err := s.Find()
	if err != nil {
		g.warn("%s was left out: %v", s.Title(), err)
	}
	g.logins = append(g.logins, plannedLogin{s, where})
	switch {
	case where == login.Nowhere:
	case s.Brokered && isAgents:
		for _, rule := range s.Rules() {
			entry := profiles.Entry{Value: rule.String(), Origin: profiles.AgentOrigin(agent)}
			g.policy.Network.Allow = append(g.policy.Network.Allow, entry)
		}
	case mode == profiles.NetworkHost:
		g.warn("the jail runs without %s, which stays outside, and needs --net allowlist or public", s.Title())
	}
}

// resolveLogin leaves out each of the host's files that a jail could have written.
func (g *grants) resolveLogin(s *login.Spec) {
	trusted := func(spelled string) string {
		path, _ := pattern.ExpandPath(spelled, g.host.User.Getenv)
		if !filepath.IsAbs(path) {
			return ""
		}
		file, err := g.resolve(path)
		if !g.trusts(file) {
			if err == nil && spelled == s.File {
				g.warn("%s was left out, since a jail can write %s; keep that file outside your projects", s.Title(), file.Path)
			}
			return ""
		}
		if strings.HasSuffix(spelled, "/") {
			return file.Path + "/"
		}
		return file.Path
	}
	for _, locks := range []*[]string{&s.RefreshLocks, &s.WriteLocks} {
		*locks = slices.Clone(*locks)
		for i, path := range *locks {
			(*locks)[i] = trusted(path)
		}
	}
	s.Account.File = trusted(s.Account.File)
	s.File = trusted(s.File)
}

// placeLogins comes after the secrets, and all else that adds to the view.
func (g *grants) placeLogins() error {
	for i := range g.logins {
		l := &g.logins[i]
		if g.view.at(l.JailFile).Kind != State {
			return fault.New("add its directory to files.state, with a slash at the end",
				"%s has its jail_file at %s, which is not in the jail's state", l.Title(), l.JailFile)
		}
		g.view.putNew(ownerDir(filepath.Dir(l.JailFile)))
		l.InView = l.File != "" && g.view.shows(l.File)
		if l.InView {
			hidden := profiles.Entry{Value: pattern.Literal(pattern.Escape(l.File)), Origin: profiles.AgentOrigin(l.Agent)}
			g.secretFiles = append(g.secretFiles, hidden)
		}
		g.findRivals(i)
		// Otherwise one project's jail could put its own account in place of the user's key, for all projects.
		l.MayKeep = l.MayKeep && (l.LogsIn || !g.options.Ephemeral && !g.hasLogin(l.Agent) && !g.hasKey(l.Agent))
		g.stopSharing(l.Spec)
	}
	return nil
}

// findRivals gives a place in the jail's file to one login: the host's, or else the first.
func (g *grants) findRivals(i int) {
	l := &g.logins[i]
	for j, other := range g.logins {
		if j != i && other.JailFile == l.JailFile && slices.Equal(other.Table, l.Table) {
			l.Rivals = append(l.Rivals, other.Kept)
			l.Shadowed = l.Shadowed || other.where > l.where || other.where == l.where && j < i && l.where != login.Nowhere
		}
	}
}

// hasKey takes any secret for an agent's key, unless another built-in profile has declared it.
func (g *grants) hasKey(agent string) bool {
	isOthers := func(e profiles.Entry) bool {
		return e.Origin.Builtin() && !strings.HasSuffix(e.Origin.String(), agent)
	}
	return slices.ContainsFunc(g.network.Secrets, func(s Secret) bool {
		hosts := g.policy.Secrets[s.Name].Hosts
		return !s.InFile && !slices.ContainsFunc(hosts, isOthers)
	})
}

// stopSharing keeps a login's table out of the file that jails of different projects may share.
func (g *grants) stopSharing(s login.Spec) {
	g.synced = slices.DeleteFunc(g.synced, func(f SyncedFile) bool {
		return f.Path == s.JailFile && (len(s.Table) == 0 || f.Login == nil)
	})
	for i, f := range g.synced {
		if rest, ok := f.Login.(*login.Shared); ok && f.Path == s.JailFile {
			g.synced[i].Login = rest.Without(s.Table[0])
		}
	}
}
