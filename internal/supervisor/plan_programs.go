package supervisor

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/adapters/programs"
	"cordon/internal/linux"
	"cordon/internal/workspace"
)

// addPrograms makes what is on the user's PATH runnable.
func (p *planner) addPrograms() {
	// The built-in profiles grant some installations whole.
	for _, path := range slices.Collect(maps.Keys(p.view)) {
		if p.isSystem(path) {
			programs.ConcealCredentials(p, path)
		}
	}
	programs.Grant(p, p.user, p.home)
	config, ok := p.Peek(filepath.Join(p.user.Dir("XDG_CONFIG_HOME", ".config"), programs.MiseConfig))
	if !ok {
		return
	}
	if tools, err := programs.MiseTools(config.Path); err == nil {
		p.view.putNew(mount{path: p.home + "/.config/" + programs.MiseConfig, kind: textFile, source: string(tools)})
	}
}

// Peek, Offer and Conceal make the grants that nobody asked for by name. They
// skip, rather than refuse, whatever is missing or doubtful.

func (p *planner) Peek(path string) (linux.File, bool) {
	if !filepath.IsAbs(path) {
		return linux.File{}, false
	}
	file, err := p.files.Resolve(path)
	_, planted := p.plantedLink(file)
	holds := func(dir string) bool { return linux.Within(dir, file.Path) }
	ok := err == nil && !planted && (file.Mode.IsDir() || file.Mode.IsRegular()) &&
		!linux.WithinAny(file.Path, p.untrusted...) && !linux.WithinAny(file.Path, "/proc", "/sys", "/dev") &&
		!slices.ContainsFunc(p.homes, holds) && !holds("/var/tmp") && p.view[file.Path].kind != private
	if ok && file.Mode.IsDir() {
		_, escapes := workspace.EscapingLink(p.files, file, p.homes)
		ok = !escapes
	}
	return file, ok
}

// holdsSecrets picks out what no mistake on PATH or in a setting may bring in.
func (p *planner) holdsSecrets(file linux.File) bool {
	if p.user.Home == "" || p.view.shows(file.Path) {
		return false
	}
	at := func(name string) string {
		dir, _ := p.files.Resolve(p.user.Home + "/" + name)
		return dir.Path
	}
	public := strings.HasSuffix(file.Path, ".pub") || strings.HasSuffix(file.Path, "allowed_signers")
	return slices.Contains([]string{at(".config"), at(".cache"), at(".local"), at(".local/share")}, file.Path) ||
		!public && linux.WithinAny(file.Path, at(".ssh"), at(".gnupg"), at(".aws"))
}

func (p *planner) Offer(path string) (linux.File, bool) {
	return p.offer(path, "a program on your PATH is there, or needs it")
}

func (p *planner) offer(path string, why because) (linux.File, bool) {
	file, ok := p.Peek(path)
	if !ok || p.holdsSecrets(file) {
		return file, false
	}
	if p.view.shows(file.Path) {
		p.view.addLinks(file.Links)
		return file, false
	}
	p.view.bind(file, hostRead, why)
	return file, true
}

func (p *planner) Conceal(path string) {
	if file, err := p.files.Resolve(path); err == nil && p.isSystem(file.Path) {
		p.view.mask(file.Path, file.Mode.IsDir(), because("it may hold a toolchain's credentials"))
	}
}
