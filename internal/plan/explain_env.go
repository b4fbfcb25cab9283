package plan

import (
	"maps"
	"slices"
	"strings"

	"cordon/internal/adapters/programs"
	"cordon/internal/credentials"
	"cordon/internal/pattern"
	"cordon/internal/text"
	"cordon/profiles"
)

// EnvGrant explains one variable. jail.EnvGrant describes the fields.
type EnvGrant struct{ Name, State, Origin, Change string }

func (p *Plan) explainEnv(name string) EnvGrant {
	word := text.ShellWord(name)
	toPass := "to pass it, run with --env " + word + ", or add it to env.pass; for a token, use --secret " + word + "@HOST"
	toSet := "to give it another value, run with --env " + word + "=VALUE, or add it to env.set"
	value, inJail := p.env[name]
	hostValue, onHost := p.host.User.Env[name]
	set, isSet := p.policy.Env.Set[name]
	pass, isListed := p.passEntry(name)
	_, isDeclared := p.policy.Secrets[name]
	secret := slices.IndexFunc(p.network.Secrets, func(s Secret) bool {
		if s.InFile {
			return hostValue != "" && value == credentials.Placeholder(s.Name, strings.TrimSpace(hostValue))
		}
		return s.Name == name
	})
	explained := slices.IndexFunc(p.leftOut, func(l LeftOut) bool { return l.File == "" && l.Setting == name })
	switch {
	case secret >= 0:
		return explainSecret(name, p.network.Secrets[secret])
	case name == "CORDON_ISOLATION" || name == "CORDON_DENIALS" && inJail:
		return EnvGrant{name, "set", "cordon sets it", "nothing can change that"}
	case inJail && isSet:
		return EnvGrant{name, "set", byEntry{"env.set", profiles.Entry{Value: name, Origin: set.Origin}}.String(), toSet}
	case name == "PATH" && onHost && value != hostValue:
		return EnvGrant{name, "passed", "cordon adds its own programs and those that jails install, and drops any dead share", toSet}
	case inJail && (!onHost || value != hostValue || name == "HOME" || name == "PWD"):
		if explained >= 0 {
			return EnvGrant{name, "set", "yours is changed: " + p.leftOut[explained].Why, toSet}
		}
		return EnvGrant{name, "set", "cordon sets it to fit the jail", toSet}
	case inJail && isListed:
		return EnvGrant{name, "passed", pass.String(), toSet}
	case inJail:
		return EnvGrant{name, "passed", "it is a setting of a program, a toolchain or a socket that the jail has", toSet}
	case isDeclared && !onHost:
		return EnvGrant{name, "unset", "it is a secret, and has no value on the host", "export it, and the jail gets a placeholder"}
	case isDeclared:
		return EnvGrant{name, "left out", "it is a secret, and this jail has no host to use it at",
			"give it a host with --secret " + word + "@HOST, under --net allowlist or public"}
	case !onHost && isListed:
		return EnvGrant{name, "unset", pass.String() + ", but the host has no such variable", "export it, and it will pass"}
	case explained >= 0:
		return EnvGrant{name, "left out", p.leftOut[explained].Why, toPass}
	case p.namesUpstream(name):
		return EnvGrant{name, "left out", "cordon's own proxy uses it, and programs in the jail need none", "--net host lets you pass it"}
	case isListed:
		return EnvGrant{name, "left out", "it holds the value of a secret", "remove that secret, or take its value out of the variable"}
	case !onHost:
		return EnvGrant{name, "left out", "the host has no such variable, and env.pass does not name it", toPass}
	case slices.Contains(programs.Variables, name):
		return EnvGrant{name, "left out", "the path that it names is not in the jail", "grant that path with --read, and it will pass"}
	}
	return EnvGrant{name, "left out", "no profile passes it, and any variable could hold a credential", toPass}
}

func explainSecret(name string, s Secret) EnvGrant {
	var hosts []string
	for _, rule := range s.Hosts {
		hosts = append(hosts, rule.String())
	}
	rule := "it is a secret, and the proxy puts its value into requests to " + strings.Join(hosts, ", ")
	if s.Missing != nil {
		rule += "; but " + s.Missing.Error()
	}
	return EnvGrant{name, "placeholder", rule, "to use it at another host, run with --secret " + text.ShellWord(name) + "@HOST"}
}

func (p *Plan) passEntry(name string) (by byEntry, found bool) {
	for _, entry := range p.policy.Env.Pass {
		if pattern.MatchName(entry.Value, name) {
			return byEntry{"env.pass", entry}, true
		}
	}
	return by, false
}

// missedVariables are those of the host's that the jail lacks, and that were evidently meant for the command.
func (p *Plan) missedVariables() (list []LeftOut) {
	missed := map[string]bool{}
	for name, value := range p.host.User.Env {
		if value != "" && programs.SteersPrograms(name) {
			missed[name] = true
		}
	}
	for _, name := range p.assigned {
		// These are as likely to be meant for cordon itself.
		isOurs := strings.HasPrefix(name, "XDG_") || name == "TMPDIR" || p.namesUpstream(name) || slices.Contains(programs.Variables, name)
		if p.host.User.Env[name] != "" && !isOurs {
			missed[name] = true
		}
	}
	for _, l := range p.leftOut {
		if l.File == "" {
			delete(missed, l.Setting)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(missed)) {
		_, inJail := p.askedEnv()[name]
		_, isSecret := p.policy.Secrets[name]
		if _, isListed := p.passEntry(name); !inJail && !isSecret && !isListed {
			const why = "no profile passes it; use --env NAME, or NAME=VALUE just before the command (see cordon why --env NAME)"
			list = append(list, LeftOut{Setting: name, Why: why})
		}
	}
	return list
}
