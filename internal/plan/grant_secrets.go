package plan

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/credentials"
	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/pattern"
	"cordon/internal/proxy/endpoint"
	"cordon/profiles"
)

// Secret says where a value will come from, and what it may be used for.
type Secret struct {
	credentials.Secret
	Optional bool
	// InFile is true if the placeholder stands in a copy of some settings, and Name is no variable's.
	InFile bool
	// Source is nil if Missing says why there will be no value.
	Source  credentials.Source
	Missing error
}

// bindSecret keeps outside a credential that was found in the user's settings, and returns the placeholder to
// write in its place. It allows no host. It fails in a jail that has no proxy, and for a value that no header can hold.
func (g *grants) bindSecret(s credentials.Secret, origin, value string) (placeholder string, ok bool) {
	if mode := g.policy.Network.Mode; mode == profiles.NetworkHost || mode == profiles.NetworkNone {
		return "", false
	}
	value = strings.TrimSpace(value)
	if value == "" || credentials.Check(value) != nil {
		return "", false
	}
	g.bound = append(g.bound, Secret{Secret: s, InFile: true, Source: credentials.Known(origin, value)})
	return credentials.Placeholder(s.Name, value), true
}

// usesSecrets may be true of a jail whose secrets all turn out to have no value.
func (g *grants) usesSecrets() bool { return len(g.policy.Secrets)+len(g.bound)+len(g.logins) > 0 }

func (g *grants) addSecrets() error {
	g.network.Secrets = slices.Clone(g.bound)
	for _, name := range g.secretNames() {
		declared := g.policy.Secrets[name]
		used, err := g.addSecret(name, declared)
		if err != nil {
			return err
		}
		// If the host's variable is the source, its copies get the placeholder instead.
		if !used || declared.File.Value != "" || len(declared.Command) > 0 {
			g.withhold(g.host.User.Env[name])
		}
	}
	if len(g.network.Secrets) > 0 || (len(g.logins) > 0 || g.network.Intercepts) && g.network.Proxied() {
		g.trustRunCA()
	}
	return nil
}

func (g *grants) addSecret(name string, declared profiles.Secret) (used bool, err error) {
	// Even for a secret that is not used, since this is what hides its file.
	s, err := g.planSecret(name, declared)
	switch mode := g.network.Mode; {
	case len(declared.Hosts) == 0:
		if declared.File.Value == "" && len(declared.Command) == 0 {
			g.warn("the secret %s has no hosts, so the jail runs without it; add hosts, or --secret %[1]s@HOST", name)
		}
	case mode == profiles.NetworkNone:
	case mode == profiles.NetworkHost && !s.Optional:
		return false, fault.New("use --net allowlist or public; or remove the secret, and hand the jail the real value with --env "+name,
			"the secret %s cannot be kept out of a jail that shares the host's network", name)
	case mode == profiles.NetworkHost:
		if s.Missing == nil {
			g.warn("the jail runs without the secret %s, which needs --net allowlist or public", name)
		}
	case err != nil:
		return false, err
	case s.Missing == nil || !s.Optional:
		g.network.Secrets = append(g.network.Secrets, s)
		g.env[name] = ""
		return true, nil
	}
	return false, nil
}

// withhold drops the host's variables that hold a secret's value, whatever env.pass says.
func (g *grants) withhold(value string) {
	value = strings.TrimSpace(value)
	maps.DeleteFunc(g.env, func(name, text string) bool {
		_, set := g.policy.Env.Set[name]
		return value != "" && !set && text == g.host.User.Env[name] && credentials.Holds(strings.TrimSpace(text), value)
	})
}

func (g *grants) planSecret(name string, declared profiles.Secret) (s Secret, err error) {
	s.Secret = credentials.Secret{
		Name: name, Methods: declared.Methods.Values(), Paths: declared.Paths.Values(), Headers: declared.Headers.Values(),
	}
	s.Optional = declared.Optional != nil && *declared.Optional
	for _, e := range declared.Hosts {
		rule, _ := endpoint.ParseRule(e.Value)
		s.Hosts = append(s.Hosts, rule)
	}
	switch found, variable := g.foundKey(name), g.host.User.Env[name]; {
	case declared.File.Value != "":
		err = g.planSecretFile(&s, declared.File)
	case len(declared.Command) > 0:
		err = g.planSecretCommand(&s, declared.Command)
	case found != "":
		s.Source = credentials.Known("the agent's settings", found)
	case strings.TrimSpace(variable) != "":
		s.Source = credentials.Known("the host's variable", variable)
	case g.envKeys[name].value != "":
		s.Source = g.envKeys[name].source()
	default:
		s.Missing = fault.New("export "+name+", set it in .env, name a file or command for it in your own config, or make it optional",
			"the secret %s is not set on the host", name)
	}
	return s, err
}

func (g *grants) planSecretFile(s *Secret, entry profiles.Entry) error {
	path, err := pattern.ExpandPath(entry.Value, g.host.User.Getenv)
	if err != nil || !filepath.IsAbs(path) {
		return fault.New("write an absolute path, or one that starts with ~/",
			"%s: the file of the secret %s has no fixed place", entry.Origin, s.Name)
	}
	file, err := g.resolve(path)
	if l, planted := g.plantedLink(file); planted {
		return fault.New("keep the file where no jail can write",
			"%s: the file of the secret %s is behind the link %s, which a jail could have made", entry.Origin, s.Name, l.Path)
	}
	if g.view.shows(file.Path) {
		g.secretFiles = append(g.secretFiles, profiles.Entry{Value: pattern.Literal(pattern.Escape(file.Path)), Origin: entry.Origin})
	}
	if err != nil {
		s.Missing = fault.New("create it, or make the secret optional", "%s: the secret %s: %s: %w", entry.Origin, s.Name, path, err)
		return nil
	}
	s.Source = credentials.File(file.Path)
	return nil
}

// planSecretCommand sees to it that nothing a jail can write is run on the host.
func (g *grants) planSecretCommand(s *Secret, command profiles.List) error {
	untrusted := func(path string) bool {
		file, _ := g.resolve(path)
		return !filepath.IsAbs(path) || !g.trusts(file)
	}
	env := maps.Clone(g.host.User.Env)
	env["PATH"] = strings.Join(slices.DeleteFunc(filepath.SplitList(env["PATH"]), untrusted), ":")
	args, origin := command.Values(), command[0].Origin
	for i, word := range args {
		if rest, ok := strings.CutPrefix(word, "~/"); ok {
			args[i] = linux.Join(g.host.User.Home, rest)
		}
	}
	program, err := linux.LookPath(args[0], "/", env["PATH"])
	if err != nil {
		s.Missing = fault.New(`write the program and each argument as an entry of its own, as in ["gh", "auth", "token"]`,
			"%s: the secret %s: %s: %w", origin, s.Name, args[0], err)
		return nil
	}
	args[0] = program
	// An argument may be a script.
	for _, word := range args {
		if strings.Contains(word, "/") && untrusted(linux.Join("/", word)) {
			return fault.New("keep it where no jail can write",
				"%s: the secret %s would run %s, which a jail could have changed", origin, s.Name, word)
		}
	}
	s.Source = credentials.Command{Args: args, Env: env}
	return nil
}
