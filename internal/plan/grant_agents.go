package plan

import (
	"cmp"
	"maps"
	"slices"

	"cordon/internal/adapters/agent"
	"cordon/profiles"
)

// agentGrants is what the user has set up for the agents.
type agentGrants struct {
	agents []*agent.Setup
	// replacedFiles counts the copies that lie over plugins' files.
	replacedFiles int
}

const agentsOwn because = "your agent's set-up names it"

// discoverAgents reads the agents' settings on the host, grants what they name, and adds to the plan's
// copy of the policy the servers that the user has pointed them at.
func (g *grants) discoverAgents() {
	for _, name := range slices.Sorted(maps.Keys(g.policy.Agents)) {
		g.discoverAgent(name, g.policy.Agents[name])
	}
	if g.agents == nil {
		return
	}
	// A flag that names the variable is the way to hand over the real key.
	isUsers := func(e profiles.Entry) bool { return !e.Origin.Builtin() }
	maps.DeleteFunc(g.policy.Secrets, func(name string, s profiles.Secret) bool {
		return g.passedByFlag(name) && len(s.Hosts) > 0 && !slices.ContainsFunc(s.Hosts, isUsers)
	})
}

func (g *grants) discoverAgent(name string, described profiles.Agent) {
	setup := agent.Discover(name, described, agent.Host{
		Planner: agentPlanner{g}, User: g.host.User, Project: g.host.Workspace.Root, Main: g.host.Workspace.Main, Home: g.home,
		Env: g.env, Secrets: g.policy.Secrets, Args: g.options.Args, Note: g.agentNote(), HasTerminal: g.host.Terminal.Any,
		Builtin: slices.Contains(g.policy.Builtins, name), LoggedIn: g.hasLogin(name),
		Writes: g.policy.Workspace == profiles.WorkspaceWrite, LacksTmp: g.options.LandlockOnly,
	})
	g.agents = append(g.agents, setup)
	g.options.Args = setup.Args
	for _, bindsOnly := range []bool{false, true} {
		for _, e := range setup.Endpoints {
			if e.BindsOnly == bindsOnly {
				g.addEndpoint(name, e, setup)
			}
		}
	}
	for _, c := range setup.KeyCommands {
		s := profiles.Secret{Hosts: slices.Clone(g.policy.Secrets[c.Like].Hosts), Optional: new(true)}
		for _, word := range c.Args {
			s.Command = append(s.Command, profiles.Entry{Value: word, Origin: profiles.AgentOrigin(name)})
		}
		g.policy.Secrets[c.Name] = s
	}
	for _, server := range slices.Sorted(maps.Keys(setup.Logins)) {
		g.addLogin(name, "mcp-"+server, setup.Logins[server])
	}
	for variable, value := range setup.Env {
		if _, set := g.policy.Env.Set[variable]; !set {
			g.env[variable] = value
		}
	}
	g.tellOfAgent(setup.Notices...)
	if args := g.options.Args; len(args) > 0 && setup.Step != "" && !slices.Contains(args, "login") {
		g.warn("%s", setup.Step)
	}
}

// tellOfAgent warns at every start of what leaves the user less guarded than on the host.
func (in *inputs) tellOfAgent(notices ...agent.Notice) {
	for _, n := range notices {
		switch {
		case n.Level != agent.Unguarded:
			in.leaveOut(LeftOut{File: n.File, Setting: n.Setting, Why: n.Why, Expected: n.Level == agent.Expected})
		case n.Setting == "":
			in.warn("%s %s", n.File, n.Why)
		default:
			in.warn("%s: %s: %s", n.File, n.Setting, n.Why)
		}
	}
}

func (g *grants) passedByFlag(name string) bool {
	if set, ok := g.policy.Env.Set[name]; ok && !set.Origin.InFile() {
		return true
	}
	return slices.ContainsFunc(g.policy.Env.Pass, func(e profiles.Entry) bool { return e.Value == name && !e.Origin.InFile() })
}

// givesKey reports whether a key comes from somewhere that the agent's own files do not show.
func (g *grants) givesKey(name string) bool {
	_, set := g.policy.Env.Set[name]
	return set || g.envKeys[name].value != "" || g.policy.Secrets[name].File.Value != "" || len(g.policy.Secrets[name].Command) > 0
}

// inHome returns where a path under the jail's home lies in the view.
func (g *grants) inHome(path string) string { return g.statePath(g.home + "/" + path).Path }

// addEndpoint allows an agent's server, and binds its keys to it.
func (g *grants) addEndpoint(name string, e agent.Endpoint, setup *agent.Setup) {
	host, isHTTPS := agent.HostOf(e.URL)
	if host == "" {
		return
	}
	entry := profiles.Entry{Value: host, Origin: profiles.AgentOrigin(name)}
	isEntry := func(other profiles.Entry) bool { return other.Value == host }
	isAllowed := slices.ContainsFunc(g.policy.Network.Allow, isEntry)
	if !isAllowed && e.BindsOnly && !slices.ContainsFunc(g.httpHosts(), isEntry) {
		return
	} else if !isAllowed {
		g.policy.Network.Allow = append(g.policy.Network.Allow, entry)
	}
	for _, variable := range e.Secrets {
		s := g.policy.Secrets[variable]
		hasValue := g.host.User.Env[variable] != "" || setup.Keys[variable] != ""
		switch {
		case !IsShellName(variable) || g.passedByFlag(variable):
		case !isHTTPS && hasValue:
			g.warn("%s is plain HTTP, so it gets only a placeholder for %s; to send the real key, add --env %[2]s", host, variable)
		case isHTTPS && (hasValue || len(s.Hosts) > 0 || g.givesKey(variable)):
			if !slices.ContainsFunc(s.Hosts, isEntry) {
				s.Hosts = append(s.Hosts, entry)
			}
			if e.Header != "" {
				s.Headers = append(s.Headers, profiles.Entry{Value: e.Header, Origin: entry.Origin})
			}
			s.Optional = cmp.Or(s.Optional, new(true))
			g.policy.Secrets[variable] = s
		}
	}
}

// foundKey returns a key that an agent keeps in a file on the host.
func (g *grants) foundKey(name string) string {
	for _, setup := range g.agents {
		if key := setup.Keys[name]; key != "" {
			return key
		}
	}
	return ""
}

// RemoteServers are the agents' remote MCP servers, approved or not.
func (p *Plan) RemoteServers() (servers []agent.RemoteServer) {
	for _, setup := range p.agents {
		servers = append(servers, setup.Remote...)
	}
	return servers
}
