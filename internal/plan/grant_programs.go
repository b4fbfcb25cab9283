package plan

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/adapters/programs"
	"cordon/internal/adapters/toolchain"
	"cordon/internal/linux"
	"cordon/internal/pattern"
	"cordon/internal/workspace"
)

// addPrograms makes what is on the user's PATH runnable.
func (g *grants) addPrograms() {
	// The built-in profiles grant some installations whole.
	for _, path := range slices.Collect(maps.Keys(g.view.view)) {
		if g.isSystem(path) {
			programs.ConcealCredentials(g, path)
		}
	}
	programs.Grant(g, g.host.User, g.home)
	config, ok := g.Peek(filepath.Join(g.host.User.Dir("XDG_CONFIG_HOME", ".config"), programs.MiseConfig))
	if !ok {
		return
	}
	tools, err := programs.MiseTools(config.Path)
	if err != nil {
		// The parser's own message could quote a token.
		g.warn("mise's tool versions were left out: %s cannot be parsed", config.Path)
		return
	}
	g.view.putNew(textFile(g.home+"/.config/"+programs.MiseConfig, string(tools)))
}

// Peek, Offer and Conceal serve the grants that nobody asked for by name. They
// skip, rather than refuse, whatever is missing or doubtful.
func (g *grants) Peek(path string) (linux.File, bool) {
	if !filepath.IsAbs(path) {
		return linux.File{}, false
	}
	file, err := g.resolve(path)
	switch {
	case err != nil, !g.trusts(file), linux.WithinAny(file.Path, "/proc", "/sys", "/dev"):
		return file, false
	case g.holdsHome(file.Path), linux.Within("/var/tmp", file.Path), g.view.view[file.Path].Kind == Private:
		return file, false
	case file.Mode.IsDir():
		_, escapes := workspace.EscapingLink(g.host.Files, file, g.homes)
		return file, !escapes
	}
	return file, file.Mode.IsRegular()
}

func (g *grants) Offer(path string) (file linux.File, added bool) {
	return g.offer(path, "a program on your PATH is there, or needs it")
}

func (g *grants) Conceal(path string) {
	if file, err := g.resolve(path); err == nil && g.isSystem(file.Path) {
		g.credentialFiles = append(g.credentialFiles, file)
	}
}

func (g *grants) offer(path string, why because) (file linux.File, added bool) {
	file, ok := g.Peek(path)
	if !ok || g.holdsSecrets(file) {
		return file, false
	}
	if g.view.shows(file.Path) {
		g.view.addLinks(file.Links)
		return file, false
	}
	g.view.bind(file, HostRead, why)
	return file, true
}

// holdsSecrets picks out what no mistake on PATH or in a setting may bring in.
func (g *grants) holdsSecrets(file linux.File) bool {
	if g.host.User.Home == "" || g.view.shows(file.Path) {
		return false
	}
	at := func(name string) string {
		dir, _ := g.resolve(g.host.User.Home + "/" + name)
		return dir.Path
	}
	public := strings.HasSuffix(file.Path, ".pub") || strings.HasSuffix(file.Path, "allowed_signers")
	return slices.Contains([]string{at(".config"), at(".cache"), at(".local"), at(".local/share")}, file.Path) ||
		!public && linux.WithinAny(file.Path, at(".ssh"), at(".gnupg"), at(".aws"))
}

func (g *grants) toolchains() []toolchain.Toolchain {
	// The base profile is always one, and most runs have no other.
	if len(g.policy.Builtins) <= 1 {
		return nil
	}
	return slices.DeleteFunc(toolchain.All(), func(t toolchain.Toolchain) bool { return !slices.Contains(g.policy.Builtins, t.Name) })
}

// passRegistries passes the variables that choose a registry, without their logins.
func (g *grants) passRegistries() {
	for _, t := range g.toolchains() {
		for _, name := range t.Variables {
			if _, taken := g.env[name]; !taken && g.host.User.Env[name] != "" {
				g.env[name] = toolchain.StripLogins(g.host.User.Env[name])
			}
		}
	}
}

// addToolchains copies the user's registry settings, without their credentials.
func (g *grants) addToolchains() {
	inside := func(name string) string { return g.env[name] }
	for _, t := range g.toolchains() {
		for _, s := range t.Settings {
			text, err := s.Clean(g.readSettings(s.From))
			if err != nil {
				g.warn("some %s settings were left out: %v", t.Name, err)
			}
			if s.From == toolchain.GoEnvFile {
				g.goSettings = toolchain.GoSettings(text)
			}
			if to, err := pattern.ExpandPath(s.To, inside); err == nil && filepath.IsAbs(to) && s.Always+text != "" {
				g.view.putNew(textFile(filepath.Clean(to), s.Always+text))
			}
		}
	}
}

// readSettings passes over a file that a jail can write, which could otherwise move a
// cache onto any directory of the host.
func (g *grants) readSettings(spelled string) string {
	path, _ := pattern.ExpandPath(spelled, g.host.User.Getenv)
	file, ok := g.Peek(path)
	if !ok {
		return ""
	}
	data, _ := linux.ReadFile(file.Path)
	return string(data)
}
