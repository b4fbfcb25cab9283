package supervisor

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/credentials"
	"cordon/internal/fault"
	"cordon/internal/git"
	"cordon/internal/linux"
	"cordon/internal/pattern"
	"cordon/internal/proxy/endpoint"
	"cordon/profiles"
)

// plannedSecret says where a value will come from. A plan never holds one.
type plannedSecret struct {
	credentials.Secret
	optional bool
	// file is a real path. Without it or a command, the value is the host's variable.
	file    string
	command []string
	// found returns a key from an agent's own files.
	found func() string
	// searchPath is the command's PATH.
	searchPath string
	// missing is why there will be no value, if that is known already.
	missing error
}

func secretNames(policy *profiles.Policy) []string { return slices.Sorted(maps.Keys(policy.Secrets)) }

func (p *planner) addSecrets(git git.UserConfig) error {
	n := &p.plan.network
	for _, name := range secretNames(p.policy) {
		spec := p.policy.Secrets[name]
		s, err := p.planSecret(name, spec)
		switch {
		case len(spec.Hosts) == 0:
			if spec.File.Value == "" && len(spec.Command) == 0 {
				p.warn("the secret %s has no hosts, so the jail runs without it; add hosts, or --secret %s@HOST", name, name)
			}
		case n.mode == profiles.NetworkNone:
		case n.mode == profiles.NetworkHost && !s.optional:
			return fault.New("use --net allowlist or public; or remove the secret, and hand the jail the real value with --env "+name,
				"the secret %s cannot be kept out of a jail that shares the host's network", name)
		case n.mode == profiles.NetworkHost:
			if s.missing == nil {
				p.warn("the jail runs without the secret %s, which needs --net allowlist or public", name)
			}
		case err != nil:
			return err
		case s.missing == nil || !s.optional:
			if n.secrets, p.env[name] = append(n.secrets, s), ""; s.file == "" && s.command == nil {
				continue // Its copies get the stand-in.
			}
		}
		p.withhold(p.user.Env[name])
	}
	if len(n.secrets) > 0 {
		p.trustRunCA(git)
	}
	return nil
}

// withhold drops the host's variables that hold a secret's value, whatever env.pass says.
func (p *planner) withhold(value string) {
	value = strings.TrimSpace(value)
	maps.DeleteFunc(p.env, func(name, text string) bool {
		_, set := p.policy.Env.Set[name]
		return value != "" && !set && text == p.user.Env[name] && credentials.Holds(strings.TrimSpace(text), value)
	})
}

func (p *planner) planSecret(name string, spec profiles.Secret) (s plannedSecret, err error) {
	s.Secret = credentials.Secret{Name: name, Methods: spec.Methods.Values(), Paths: spec.Paths.Values(), Headers: spec.Headers.Values()}
	s.optional = spec.Optional != nil && *spec.Optional
	for _, e := range spec.Hosts {
		rule, _ := endpoint.ParseRule(e.Value)
		s.Hosts = append(s.Hosts, rule)
	}
	switch {
	case spec.File.Value != "":
		err = p.planSecretFile(&s, spec.File)
	case len(spec.Command) > 0:
		err = p.planSecretCommand(&s, spec.Command)
	case p.foundKey(name) != "":
		key := p.foundKey(name)
		s.found = func() string { return key }
	case strings.TrimSpace(p.user.Env[name]) == "":
		s.missing = fault.New("export "+name+", name a file or command for it in your own config, or make it optional",
			"the secret %s is not set on the host", name)
	}
	return s, err
}

func (p *planner) planSecretFile(s *plannedSecret, entry profiles.Entry) error {
	path, err := pattern.ExpandPath(entry.Value, p.user.Getenv)
	if err != nil || !filepath.IsAbs(path) {
		return fault.New("write an absolute path, or one that starts with ~/", "%s: the file of the secret %s has no fixed place", entry.Origin, s.Name)
	}
	file, err := p.files.Resolve(path)
	if l, planted := p.plantedLink(file); planted {
		return fault.New("keep the file where no jail can write", "%s: the file of the secret %s is behind the link %s, which a jail could have made", entry.Origin, s.Name, l.Path)
	}
	if s.file = file.Path; err != nil {
		s.missing = fault.New("create it, or make the secret optional", "%s: the secret %s: %s: %w", entry.Origin, s.Name, path, linux.Cause(err))
	}
	if p.view.shows(file.Path) {
		p.secretFiles = append(p.secretFiles, profiles.Entry{Value: pattern.Literal(pattern.Escape(file.Path)), Origin: entry.Origin})
	}
	return nil
}

// planSecretCommand sees to it that nothing a jail can write is run on the host.
func (p *planner) planSecretCommand(s *plannedSecret, command profiles.List) error {
	trusted := func(path string) bool {
		file, _ := p.files.Resolve(path)
		_, planted := p.plantedLink(file)
		return filepath.IsAbs(path) && !planted && !linux.WithinAny(file.Path, p.untrusted...)
	}
	dirs := slices.DeleteFunc(filepath.SplitList(p.user.Env["PATH"]), func(dir string) bool { return !trusted(dir) })
	s.command, s.searchPath = command.Values(), strings.Join(dirs, ":")
	for i, word := range s.command {
		if rest, ok := strings.CutPrefix(word, "~/"); ok {
			s.command[i] = linux.Join(p.user.Home, rest)
		}
	}
	program, err := linux.LookPath(s.command[0], "/", s.searchPath)
	if err != nil {
		s.missing = fault.New(`write the program and each argument as an entry of its own, as in ["gh", "auth", "token"]`,
			"%s: the secret %s: %s: %w", command[0].Origin, s.Name, s.command[0], err)
		return nil
	}
	// An argument may be a script.
	s.command[0] = program
	if i := slices.IndexFunc(s.command, func(word string) bool { return strings.Contains(word, "/") && !trusted(linux.Join("/", word)) }); i >= 0 {
		return fault.New("keep it where no jail can write", "%s: the secret %s would run %s, which a jail could have changed", command[0].Origin, s.Name, s.command[i])
	}
	return nil
}

// unsetSecrets says what would stop a run.
func (n *networkPlan) unsetSecrets() (lines []string) {
	for _, s := range n.secrets {
		if s.missing != nil {
			lines = append(lines, s.missing.Error()+", so no run can start")
		}
	}
	return lines
}
