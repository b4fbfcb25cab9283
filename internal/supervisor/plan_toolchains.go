package supervisor

import (
	"path/filepath"
	"slices"

	"cordon/internal/adapters/toolchain"
	"cordon/internal/linux"
	"cordon/internal/pattern"
)

func (p *planner) toolchains() []toolchain.Toolchain {
	if len(p.policy.Builtins) <= 1 {
		return nil
	}
	return slices.DeleteFunc(toolchain.All(), func(t toolchain.Toolchain) bool { return !slices.Contains(p.policy.Builtins, t.Name) })
}

// passRegistries passes the variables that choose a registry, without their logins.
func (p *planner) passRegistries() {
	for _, t := range p.toolchains() {
		for _, name := range t.Variables {
			if _, taken := p.env[name]; !taken && p.user.Env[name] != "" {
				p.env[name] = toolchain.StripLogins(p.user.Env[name])
			}
		}
	}
}

// addToolchains copies the user's registry settings, without their credentials.
func (p *planner) addToolchains() {
	inside := func(name string) string { return p.env[name] }
	for _, t := range p.toolchains() {
		for _, s := range t.Settings {
			text := s.Filter(p.readSettings(s.From))
			if s.From == toolchain.GoEnvFile {
				p.goSettings = toolchain.GoSettings(text)
			}
			if to, err := pattern.ExpandPath(s.To, inside); err == nil && filepath.IsAbs(to) && s.Always+text != "" {
				p.view.putNew(mount{path: filepath.Clean(to), kind: textFile, source: s.Always + text})
			}
		}
	}
}

// readSettings passes over a file that a jail can write, which could otherwise move a
// cache onto any directory of the host.
func (p *planner) readSettings(spelled string) string {
	path, _ := pattern.ExpandPath(spelled, p.user.Getenv)
	file, ok := p.Peek(path)
	if !ok {
		return ""
	}
	data, _ := linux.ReadFile(file.Path)
	return string(data)
}
