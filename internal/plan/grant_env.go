package plan

import (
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
func (g *grants) addEnv() {
	g.addRuntimeDir()
	g.assigned = linux.AssignedByShell()
	for _, entry := range g.policy.Env.Pass {
		if !strings.Contains(entry.Value, "*") {
			g.pass(entry.Value)
			continue
		}
		for name := range g.host.User.Env {
			if pattern.MatchName(entry.Value, name) && !g.namesUpstream(name) {
				g.pass(name)
			}
		}
	}
	for name, entry := range g.policy.Env.Set {
		g.env[name] = entry.Value
	}
	if _, ok := g.env["PATH"]; !ok {
		g.env["PATH"] = "/usr/local/bin:/usr/bin:/bin"
	}
	g.env["CORDON_ISOLATION"] = g.Isolation()
}

// namesUpstream picks out the host's own proxy settings. cordon's proxy uses them, and the jail cannot.
func (in *inputs) namesUpstream(name string) bool {
	return in.policy.Network.Mode != profiles.NetworkHost && slices.Contains(netpolicy.ProxyVariables(), strings.ToUpper(name))
}

func (g *grants) pass(name string) {
	_, taken := g.env[name]
	if value, ok := g.host.User.Env[name]; ok && !taken {
		g.env[name] = value
	}
}

// passSocketVariables passes SSH_AUTH_SOCK, DOCKER_HOST and the like with the
// socket that they name, which is of no use without them.
func (g *grants) passSocketVariables(socket linux.File) {
	names := []string{filepath.Base(socket.Path)}
	for _, l := range socket.Links {
		names = append(names, filepath.Base(l.Path))
	}
	for name, value := range g.host.User.Env {
		path := strings.TrimPrefix(value, "unix://")
		// Comparing names first keeps clear of unrelated, perhaps stalled, mounts.
		if !filepath.IsAbs(path) || !slices.Contains(names, filepath.Base(path)) {
			continue
		}
		if file, err := g.resolve(path); err == nil && file.Path == socket.Path {
			g.view.addLinks(file.Links)
			g.pass(name)
		}
	}
}

const linkedSetting because = "a link in the system's or your own settings leads to it"

// addLocations settles the variables that hold paths.
func (g *grants) addLocations() {
	// Distributions and dotfile managers make links of these.
	for _, path := range []string{"/etc/localtime", g.host.User.Home + "/.terminfo"} {
		g.offer(path, linkedSetting)
	}
	for _, name := range programs.Variables {
		g.passIfReached(name)
	}
	if dir := g.env["TMPDIR"]; filepath.IsAbs(dir) {
		g.addTempDir(dir)
	}
}

// passIfReached passes a variable if anything at or under its path is in the jail. It looks
// at the view only: the path may be on a stalled mount.
func (g *grants) passIfReached(name string) {
	path := g.host.User.Env[name]
	if filepath.IsAbs(path) && g.view.leadsIn(filepath.Dir(g.view.through(filepath.Join(path, "x")))) {
		g.pass(name)
	}
}

// addTempDir sees to it that a TMPDIR from the policy can be written.
func (g *grants) addTempDir(dir string) {
	file, err := g.resolve(dir)
	g.view.prune()
	switch around := g.view.at(file.Path); {
	case around.Kind == Private && around.Path != "/":
		g.view.addLinks(file.Links)
		g.view.putNew(ownerDir(file.Path))
	case around.Kind == HostWrite && err == nil:
		g.view.addLinks(file.Links)
	default:
		g.env["TMPDIR"] = "/tmp"
	}
}

// IsShellName reports whether a shell takes name for a variable's.
func IsShellName(name string) bool {
	return name != "" && name[0] > '9' && strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789_") == ""
}
