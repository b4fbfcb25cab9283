package supervisor

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/adapters/programs"
	"cordon/internal/linux"
	"cordon/internal/pattern"
	netpolicy "cordon/internal/proxy/policy"
	"cordon/profiles"
)

// addEnv copies the variables that the policy names. What cordon has set for the
// jail, such as HOME, is not replaced by the host's.
func (p *planner) addEnv() {
	p.addRuntimeDir()
	for _, entry := range p.policy.Env.Pass {
		if !strings.Contains(entry.Value, "*") {
			p.pass(entry.Value)
			continue
		}
		for name := range p.user.Env {
			// The relay uses the host's proxy, which the jail cannot reach.
			isProxy := p.policy.Network.Mode != profiles.NetworkHost && slices.Contains(netpolicy.ProxyVariables(), strings.ToUpper(name))
			if pattern.MatchName(entry.Value, name) && !isProxy {
				p.pass(name)
			}
		}
	}
	p.passRegistries()
	for name, entry := range p.policy.Env.Set {
		p.env[name] = entry.Value
	}
	if _, ok := p.env["PATH"]; !ok {
		p.env["PATH"] = "/usr/local/bin:/usr/bin:/bin"
	}
	p.env["CORDON_ISOLATION"] = Isolation
}

func (p *planner) pass(name string) {
	_, taken := p.env[name]
	if value, ok := p.user.Env[name]; ok && !taken {
		p.env[name] = value
	}
}

// passSocketVariables passes SSH_AUTH_SOCK, DOCKER_HOST and the like with the
// socket that they name, which is of no use without them.
func (p *planner) passSocketVariables(socket linux.File) {
	for name, value := range p.user.Env {
		path := strings.TrimPrefix(value, "unix://")
		// Comparing names first keeps clear of unrelated, perhaps stalled, mounts.
		sameName := func(l linux.Link) bool { return filepath.Base(l.Path) == filepath.Base(path) }
		if !filepath.IsAbs(path) || filepath.Base(path) != filepath.Base(socket.Path) && !slices.ContainsFunc(socket.Links, sameName) {
			continue
		}
		if file, err := p.files.Resolve(path); err == nil && file.Path == socket.Path {
			p.view.addLinks(file.Links)
			p.pass(name)
		}
	}
}

const linkedSetting because = "a link in the system's or your own settings leads to it"

// addLocations settles the variables that hold paths, once the view is known.
func (p *planner) addLocations() {
	// Distributions and dotfile managers make links of these.
	for _, path := range []string{"/etc/localtime", p.user.Home + "/.terminfo"} {
		p.offer(path, linkedSetting)
	}
	for _, name := range programs.Variables {
		if path := p.user.Env[name]; filepath.IsAbs(path) && p.reaches(filepath.Clean(path)) {
			p.pass(name)
		}
	}
	if dir, ok := p.env["TMPDIR"]; ok {
		p.addTempDir(dir)
	}
}

// reaches reports whether anything at or under a path is in the jail. It looks
// at the plan only: the path may be on a stalled mount.
func (p *planner) reaches(path string) bool {
	return p.view.leadsIn(filepath.Dir(p.view.through(path + "/x")))
}

// addTempDir sees to it that a TMPDIR from the policy can be written.
func (p *planner) addTempDir(dir string) {
	if !filepath.IsAbs(dir) {
		return
	}
	file, err := p.files.Resolve(dir)
	p.view.prune()
	switch around := p.view.at(file.Path); {
	case around.kind == private && around.path != "/":
		p.view.addLinks(file.Links)
		p.view.putNew(mount{path: file.Path, kind: ownerDir, dir: true})
	case around.kind == hostWrite && err == nil:
		p.view.addLinks(file.Links)
	default:
		p.env["TMPDIR"] = "/tmp"
	}
}

func (p *planner) environ() []string {
	env := make([]string, 0, len(p.env))
	for _, name := range slices.Sorted(maps.Keys(p.env)) {
		env = append(env, name+"="+p.env[name])
	}
	return env
}
