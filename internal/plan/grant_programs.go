package plan

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/adapters/programs"
	"cordon/internal/linux"
	"cordon/internal/workspace"
)

// programGrants is what was found out about the user's programs and variables.
type programGrants struct {
	// assigned names the variables that the shell set for this command.
	assigned []string
}

// addPrograms makes what is on the user's PATH runnable.
func (g *grants) addPrograms() {
	// The built-in profiles grant some installations whole.
	for _, path := range slices.Collect(maps.Keys(g.view.view)) {
		if g.isSystem(path) {
			programs.ConcealCredentials(g, path)
		}
	}
	programs.Grant(g, g.host.User, g.home)
	g.addVirtualEnvs()
	g.addSSHConfig()
	g.dropStalled()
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

// dropStalled takes dead network shares off PATH, where each search for a command would hang.
func (g *grants) dropStalled() {
	mounts := g.host.Files.Stalled()
	if len(mounts) == 0 {
		return
	}
	g.warn("%s does not answer, so the jail runs without the programs there; mount it again, or take it off PATH",
		strings.Join(mounts, ", "))
	answering := func(path string) string {
		return strings.Join(slices.DeleteFunc(filepath.SplitList(path), func(dir string) bool {
			_, err := g.host.Files.ResolveOrGiveUp(dir)
			return errors.Is(err, linux.ErrStalled)
		}), ":")
	}
	g.env["PATH"] = answering(g.env["PATH"])
	g.host.User.Env = maps.Clone(g.host.User.Env)
	g.host.User.Env["PATH"] = answering(g.host.User.Env["PATH"])
}

// Peek, Offer and Conceal serve the grants that nobody asked for by name. They
// skip, rather than refuse, whatever is missing or doubtful.
func (g *grants) Peek(path string) (linux.File, bool) {
	if !filepath.IsAbs(path) {
		return linux.File{}, false
	}
	file, err := g.host.Files.ResolveOrGiveUp(path)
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
	if !g.mayOffer(path, file) {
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
