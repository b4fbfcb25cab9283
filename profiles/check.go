package profiles

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/proxy/endpoint"
	"cordon/internal/text"
	"cordon/seccomp"
)

func checkProfileName(name string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."
	if name == "" || strings.Trim(name, allowed) != "" {
		return fault.New("use letters, digits, dots, dashes and underscores", "%q is not a valid profile name", name)
	}
	return nil
}

func checkWorkspaceMode(mode WorkspaceMode) error {
	return checkMode("workspace", string(mode), string(WorkspaceWrite), string(WorkspaceRead), string(WorkspaceReview))
}

func checkNetworkMode(mode NetworkMode) error {
	return checkMode("network", string(mode), string(NetworkAllowlist), string(NetworkNone), string(NetworkPublic), string(NetworkHost))
}

func checkMode(what, mode string, modes ...string) error {
	if slices.Contains(modes, mode) {
		return nil
	}
	return fault.New(text.Suggest(mode, modes), "unknown %s mode %q", what, mode)
}

func checkHost(rule string) error {
	_, err := endpoint.ParseRule(rule)
	return err
}

func checkPort(port string) error {
	_, err := endpoint.ParsePort(port)
	return err
}

func checkMapping(ports string) error {
	_, err := endpoint.ParseMapping(ports)
	return err
}

func checkEnvName(name string) error {
	if name == "CORDON_ISOLATION" || name == "CORDON_DENIALS" {
		return fault.New("remove it", "%s is set by cordon", name)
	}
	if name == "" || strings.ContainsAny(name, "=*$ \t\n\x00") {
		return fault.New("write a name such as LOG_LEVEL", "%q is not a variable's name", name)
	}
	return nil
}

func checkEnvPattern(name string) error {
	if name == "" || strings.ContainsAny(name, "=$,?[ \t\n\x00") {
		return fault.New("write one name such as CI, or a pattern such as MYAPP_*", "%q is not a variable's name", name)
	}
	return nil
}

func checkAllowedSyscall(name string) error {
	_, err := seccomp.New(seccomp.Options{Allow: []string{name}})
	return err
}

func checkDeniedSyscall(name string) error {
	_, err := seccomp.New(seccomp.Options{Deny: []string{name}})
	return err
}

// Warnings names what the files say to no effect, which is likely a mistake.
func (s *Stack) Warnings() (lines []string) {
	const maxWarnings = 10 // Finding a line parses the file again, and a hostile file may have thousands.
	lines = slices.Clone(s.stalePaths)
	if s.shadowed != "" && !slices.ContainsFunc(s.files, func(f *file) bool { return f.source.name == s.shadowed }) {
		lines = append(lines, s.shadowed+" is not read, since .cordon/profiles.toml exists; move its profiles there")
	}
	for _, f := range s.files {
		for _, name := range slices.Sorted(maps.Keys(f.profiles)) {
			// A name such as default2 is meant.
			misspelled := name != defaultProfile && text.Distance(name, defaultProfile) <= 2 && !strings.ContainsAny(name, "0123456789-_")
			if misspelled && !slices.Contains(s.policy.Profiles, name) && len(lines) < maxWarnings {
				at := f.profiles[name].table.at
				lines = append(lines, fmt.Sprintf(`%s: profile %q is not applied; did you mean "default"?`, at, name))
			}
		}
	}
	// Such characters do occur inside file names, but hardly at either end.
	for _, e := range slices.Concat(s.policy.Files.Hide, s.policy.Files.Protect) {
		runes := []rune(e.Value)
		if name := cmp.Or(lookalike(runes[0]), lookalike(runes[len(runes)-1])); name != "" && len(lines) < maxWarnings {
			lines = append(lines, fmt.Sprintf("%s: %.200q starts or ends with %s, so it may match nothing", e.Origin, e.Value, name))
		}
	}
	return lines
}

// Validate checks a policy that a program has changed, as loading checks a file.
func (p *Policy) Validate() error {
	// These only look, so all may run. The first error is returned.
	errs := []error{
		cmp.Or(p.Runtime, RuntimeNative).Check(),
		checkWorkspaceMode(cmp.Or(p.Workspace, WorkspaceRead)),
		checkNetworkMode(cmp.Or(p.Network.Mode, NetworkNone)),
	}
	for name := range p.Env.Set {
		errs = append(errs, checkEnvName(name))
	}
	lists, err := p.validateHTTP()
	errs = append(errs, err)
	lists = append(lists, p.lists()...)
	for name, s := range p.Secrets {
		errs = append(errs, checkEnvName(name), s.checkSource())
		lists = append(lists, s.lists()...)
	}
	if err := cmp.Or(errs...); err != nil {
		return err
	}
	for _, l := range lists {
		for _, entry := range *l.entries {
			if err := l.check(entry.Value); err != nil {
				hint, _ := fault.Details(err)
				return fault.New(hint, "%s: %w", entry.Origin, err)
			}
		}
	}
	return p.Limits.check()
}
