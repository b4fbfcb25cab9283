package supervisor

import (
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/adapters/agent"
	"cordon/internal/credentials"
	"cordon/internal/linux"
	"cordon/internal/pattern"
	"cordon/internal/proxy/endpoint"
	"cordon/internal/state"
	"cordon/profiles"
)

// seed is a file in kept state that is written only when cordon has something new for it.
type seed struct {
	// path is its mount's, and kept where it lies in the store.
	path, kept string
	// stamp is a file beside the state, which holds the digest of what was last written.
	stamp, digest string
}

const agentNote = `# You are in a cordon jail

- You can work on this project. Your home and /tmp are private, and the user's other files are not here.
- Git's hooks and config, and editors' and agents' settings in the project, are read-only.
- Only allowed hosts can be reached. The file named by $CORDON_DENIALS, if that is set, lists what was denied, and the command with which the user can allow it.
- A denial is the user's policy, not a fault. Do not work around it; tell the user what you need.
`

// discoverAgents adds to the policy the servers that the user has pointed an agent at. It
// must come before the network is planned.
func (p *planner) discoverAgents(args []string) {
	for _, name := range p.policy.Builtins {
		if !agent.Is(name) {
			continue
		}
		if p.agents == nil {
			own := *p.policy
			own.Secrets = map[string]profiles.Secret{}
			maps.Copy(own.Secrets, p.policy.Secrets)
			p.policy, p.plan.policy = &own, &own
		}
		setup := agent.Discover(name, agent.Host{
			Read: p.readAgentFile, Env: p.user.Env, Project: p.workspace.Root, Home: p.home, Note: agentNote, Given: p.givesKey,
			LoggedIn: func(path string) bool {
				info, err := os.Stat(p.store.Shared(p.inHome(path)) + "/" + state.KeptName)
				return err == nil && info.Size() > 0
			},
		})
		p.agents = append(p.agents, setup)
		for _, e := range setup.Endpoints {
			p.addEndpoint(name, e, setup)
		}
		for variable, value := range setup.Env {
			if _, set := p.policy.Env.Set[variable]; !set {
				p.env[variable] = value
			}
		}
		for _, err := range setup.Problems {
			p.warn("some of %s's settings were left out: %v", name, err)
		}
		if len(args) > 0 && setup.Step != "" && !slices.Contains(args, "login") {
			p.warn("%s", setup.Step)
		}
	}
	if p.agents != nil {
		// A flag that names the variable is the way to hand over the real key.
		maps.DeleteFunc(p.policy.Secrets, func(name string, s profiles.Secret) bool {
			return p.byFlag(name) && len(s.Hosts) > 0 && !slices.ContainsFunc(s.Hosts, func(e profiles.Entry) bool { return !e.Origin.Builtin() })
		})
	}
}

func (p *planner) byFlag(name string) bool {
	set, isSet := p.policy.Env.Set[name]
	return isSet && !set.Origin.InFile() || slices.ContainsFunc(p.policy.Env.Pass, func(e profiles.Entry) bool { return e.Value == name && !e.Origin.InFile() })
}

// givesKey reports whether a key comes from somewhere that the agent's own files do not show.
func (p *planner) givesKey(name string) bool {
	_, set := p.policy.Env.Set[name]
	return set || p.policy.Secrets[name].File.Value != "" || len(p.policy.Secrets[name].Command) > 0
}

// inHome returns where a path under the jail's home lies in the view.
func (p *planner) inHome(path string) string { return p.statePath(p.home + "/" + path).Path }

// readAgentFile allows for Claude Code's records, which grow with every project.
func (p *planner) readAgentFile(spelled string) []byte {
	const limit = 64 << 20
	path, _ := pattern.ExpandPath(spelled, p.user.Getenv)
	file, ok := p.Peek(path)
	if !ok || p.holdsSecrets(file) {
		return nil
	}
	data, _ := linux.ReadUpTo(file.Path, limit)
	return data
}

func (p *planner) addEndpoint(name string, e agent.Endpoint, setup *agent.Setup) {
	address, err := url.Parse(e.URL)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" {
		return
	}
	if address.Port() == "" {
		address.Host += map[string]string{"http": ":80", "https": ":443"}[address.Scheme]
	}
	if rule, err := endpoint.ParseRule(address.Host); err != nil || rule.Wildcard {
		return
	}
	entry := profiles.Entry{Value: address.Host, Origin: profiles.AgentOrigin(name)}
	p.policy.Network.Allow = append(slices.Clip(p.policy.Network.Allow), entry)
	for _, variable := range e.Secrets {
		s := p.policy.Secrets[variable]
		switch {
		case !isShellName(variable) || p.byFlag(variable) || p.user.Env[variable] == "" && setup.Keys[variable] == "" && len(s.Hosts) == 0:
		case address.Scheme == "http":
			if p.user.Env[variable] != "" || setup.Keys[variable] != "" {
				p.warn("%s is plain HTTP, so it gets only a stand-in for %s; to send the real key, add --env %[2]s", address.Host, variable)
			}
		default:
			if s.Hosts = append(slices.Clip(s.Hosts), entry); s.Optional == nil {
				s.Optional = new(true)
			}
			p.policy.Secrets[variable] = s
		}
	}
}

// foundKey returns a key that an agent keeps in a file on the host.
func (p *planner) foundKey(name string) string {
	for _, setup := range p.agents {
		if key := setup.Keys[name]; key != "" {
			return key
		}
	}
	return ""
}

// provisionAgents comes once their state is in the view.
func (p *planner) provisionAgents() {
	for _, setup := range p.agents {
		for _, b := range setup.Brought {
			from, _ := pattern.ExpandPath(b.From, p.user.Getenv)
			dir, ok := p.Peek(from)
			if ok && b.Each == "" {
				p.bring(dir.Path, p.inHome(b.To))
			}
			for _, entry := range linux.List(dir.Path) {
				// An installed skill is often a link to a checkout.
				if path := dir.Path + "/" + entry.Name(); ok && b.Each != "" && entry.Name()[0] != '.' && pattern.MatchName(b.Each, entry.Name()) && entry.Name() != b.Except {
					p.bring(path, p.inHome(b.To+"/"+entry.Name()))
				} else if ok && b.Each == "" && entry.Type() == fs.ModeSymlink {
					p.offer(path, agentsOwn)
				}
			}
		}
		for _, f := range setup.Files {
			p.seed(p.inHome(f.Path), f)
		}
	}
}

// protectAgents is for every run. The agents' own files can lie in a writable tree, as among
// dotfiles, and both the agent on the host and later jails take commands and hosts from them.
func (p *planner) protectAgents() {
	for _, f := range agent.HostFiles() {
		path, _ := pattern.ExpandPath(f.Path, p.user.Getenv)
		file, err := p.files.Resolve(path)
		switch {
		case err != nil || !filepath.IsAbs(path) || !linux.WithinAny(file.Path, p.writable...) || p.expose.Covers(file.Path, true):
		case slices.Contains(p.chosen, file.Path) || linux.Within(p.workspace.Root, file.Path):
			// It was asked for by name.
		case f.Login && p.view.shows(file.Path):
			p.makeReadOnly(file, agentsOnHost)
			p.view.mask(file.Path, file.Mode.IsDir(), agentsOnHost)
		default:
			p.makeReadOnly(file, agentsOnHost)
		}
	}
}

const agentsOnHost because = "it belongs to an agent on the host"

const agentsOwn because = "it holds your agent's instructions or skills"

// bring shows a file at its real path, with a link to that where the agent looks.
func (p *planner) bring(from, to string) {
	if file, _ := p.offer(from, agentsOwn); file.Path != to && p.view.shows(file.Path) {
		p.view.putNew(mount{path: to, kind: link, source: file.Path})
	}
}

func (p *planner) seed(path string, f agent.File) {
	// A remembered command, say, may quote the key.
	for _, name := range secretNames(p.policy) {
		for _, value := range []string{strings.TrimSpace(p.user.Env[name]), p.foundKey(name)} {
			if f.Content != value && credentials.Holds(f.Content, value) {
				f.Content = strings.ReplaceAll(f.Content, value, credentials.Placeholder(name, value))
			}
		}
	}
	p.view.putNew(mount{path: path, kind: textFile, source: f.Content})
	if around := p.view.at(path); around.kind == ownState {
		s := seed{path: path, kept: around.source + strings.TrimPrefix(path, around.path), stamp: filepath.Dir(around.source) + "/seeds/" + state.Name(path)}
		if !f.Once {
			s.digest = state.Digest(f.Content)
		}
		p.plan.seeds = append(p.plan.seeds, s)
	}
}
