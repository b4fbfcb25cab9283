package supervisor

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/linux"
	"cordon/internal/pattern"
	"cordon/internal/proxy/endpoint"
	"cordon/internal/text"
	"cordon/internal/workspace/guard"
	"cordon/profiles"
)

// Access is what a jail can do with a path of the host.
type Access string

// The kinds of access.
const (
	// AccessWrite means that changes reach the host's file.
	AccessWrite Access = "write"
	AccessRead  Access = "read"
	// AccessPrivate means that the jail can write there, and no change reaches the
	// host's file. Only in a cache can it read the host's.
	AccessPrivate Access = "private"
	AccessHidden  Access = "hidden"
)

// Grant explains the access to one path. Its strings are not escaped.
type Grant struct {
	Access Access `json:"access"`
	Path   string `json:"path"`
	// Kind is "socket", "device", "cache", "state" or "shared", or empty for plain files.
	Kind string `json:"kind,omitempty"`
	// Origin is the profile and line, or cordon's own reason.
	Origin string `json:"origin"`
	// Change says how to get another access. Only Explain sets it.
	Change string `json:"change,omitempty"`
}

// Setting is an entry of the policy that is not a path.
type Setting struct {
	Key    string `json:"key"`
	Value  string `json:"value"`
	Origin string `json:"origin"`
}

// Report is a plan, for people and programs to read. It holds no variable's value
// from the host.
type Report struct {
	Isolation   string               `json:"isolation"`
	Workspace   string               `json:"workspace"`
	Profiles    []string             `json:"profiles"`
	Network     profiles.NetworkMode `json:"network"`
	LandlockABI int                  `json:"landlock_abi"`
	Files       []Grant              `json:"files"`
	Settings    []Setting            `json:"settings"`
	// Variables names the command's environment.
	Variables []string `json:"variables"`
	// Namespaces is false for a jail of Landlock and seccomp alone.
	Namespaces bool `json:"namespaces"`
	// Gaps are what this kernel, or the lack of namespaces, leaves open.
	Gaps     []string `json:"gaps"`
	Warnings []string `json:"warnings"`
}

// Report describes the whole plan.
func (p *Plan) Report() Report {
	r := Report{
		Isolation: Isolation, Workspace: p.workspace.Root, Profiles: p.policy.Profiles, Network: p.network.mode,
		LandlockABI: int(p.spec.abi), Settings: p.settings(), Gaps: p.spec.abi.Gaps(), Namespaces: p.landlockOnly == nil,
		Warnings: append(append([]string{}, p.warnings...), slices.Concat(p.unmatched(), p.network.unsetSecrets())...),
	}
	if p.landlockOnly != nil {
		r.Gaps = slices.Clone(p.landlockOnly.gaps)
	}
	for _, path := range slices.Sorted(maps.Keys(p.view)) {
		if m := p.view[path]; m.kind.isMount() && (!linux.Within(path, "/proc") || path == "/proc") {
			r.Files = append(r.Files, p.grantOf(m))
		}
	}
	for _, f := range p.synced {
		r.Files = append(r.Files, f.grant())
	}
	for _, pair := range p.spec.env {
		name, _, _ := strings.Cut(pair, "=")
		r.Variables = append(r.Variables, name)
	}
	return r
}

type keyedList struct {
	key     string
	entries profiles.List
}

func (p *Plan) pathLists() []keyedList {
	f := p.policy.Files
	return []keyedList{
		{"files.read", f.Read}, {"files.write", f.Write}, {"files.sockets", f.Sockets}, {"files.devices", f.Devices},
		{"files.cache", f.Cache}, {"files.state", f.State}, {"files.shared", f.Shared},
	}
}

func (p *Plan) otherLists() []keyedList {
	policy := p.policy
	return []keyedList{
		{"files.hide", policy.Files.Hide}, {"files.protect", policy.Files.Protect}, {"files.expose", policy.Files.Expose},
		{"network.allow", policy.Network.Allow}, {"network.deny", policy.Network.Deny},
		{"network.host_ports", policy.Network.HostPorts}, {"network.publish", policy.Network.Publish}, {"env.pass", policy.Env.Pass},
		{"syscalls.allow", policy.Syscalls.Allow}, {"syscalls.deny", policy.Syscalls.Deny},
	}
}

func (p *Plan) settings() []Setting {
	policy, settings := p.policy, append([]Setting{}, p.scalarSettings()...)
	for _, l := range p.otherLists() {
		for _, e := range l.entries {
			if rule, err := endpoint.ParseRule(e.Value); err == nil && strings.HasPrefix(l.key, "network.") {
				e.Value = rule.String()
			}
			settings = append(settings, Setting{l.key, e.Value, e.Origin.String()})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(policy.Env.Set)) {
		e := policy.Env.Set[name]
		settings = append(settings, Setting{"env.set", name + "=" + e.Value, e.Origin.String()})
	}
	return append(settings, p.secretSettings()...)
}

func (f syncedFile) grant() Grant {
	g := Grant{Access: AccessPrivate, Path: f.path, Kind: "state", Origin: f.origin.String()}
	if f.shared {
		g.Kind = "shared"
	}
	return g
}

func (p *Plan) grantOf(m mount) Grant {
	g := Grant{Access: AccessRead, Path: m.path, Origin: "every jail has it"}
	switch m.kind {
	case hostWrite:
		g.Access = AccessWrite
	case hostSocket:
		g.Access, g.Kind = AccessWrite, "socket"
	case hostDevice:
		g.Access, g.Kind = AccessWrite, "device"
	case hostCache:
		g.Access, g.Kind = AccessPrivate, "cache"
	case ownState:
		g.Access, g.Kind = AccessPrivate, "state"
		if linux.Within(m.source, filepath.Dir(p.store.Shared(""))) {
			g.Kind = "shared"
		}
	case private, freshProc, freshPts:
		g.Access, g.Origin = AccessPrivate, "the jail has its own, without the host's files, and gone at exit"
	default:
		if m.masks() {
			g.Access = AccessHidden
		}
	}
	if m.why != nil {
		g.Origin = m.why.String()
	}
	return g
}

// Explain says what the jail can do with a path, by which rule, and how to change
// that. A relative path starts at the directory that the command starts from.
func (p *Plan) Explain(path string) Grant {
	file, err := p.files.Resolve(linux.Join(p.workspace.Dir, path))
	// The jail follows only the links that it can see.
	for _, l := range file.Links {
		if p.landlockOnly == nil && !p.view.shows(l.Path) && p.view[l.Path].kind != link {
			file.Path = l.Path
			break
		}
	}
	m, word := p.view.at(file.Path), text.ShellWord(file.Path)
	g := p.grantOf(m)
	entry, byPattern := p.hide.find(file.Path, err != nil || file.Mode.IsDir())
	i := slices.IndexFunc(p.synced, func(f syncedFile) bool { return f.path == file.Path })
	switch {
	case i >= 0:
		g = p.synced[i].grant()
	case byPattern && m.kind.fromHost():
		g.Access, g.Origin = AccessHidden, byEntry{"files.hide", entry}.String()
	case m.path == "/":
		g.Access, g.Origin = AccessHidden, "nothing grants it"
	}
	g.Change = p.advise(g, m, file.Path, word)
	if by, ok := p.guard.Unplanted(file.Path); ok && g.Access == AccessWrite && errors.Is(err, os.ErrNotExist) {
		g.Origin = fmt.Sprintf("%s, but a file made there is disarmed, because of %s", g.Origin, by)
		g.Change = "to let it stay, add it to files.expose"
	}
	g.Path = file.Path
	return g
}

func (p *Plan) advise(g Grant, m mount, path, word string) string {
	reason, own := m.why.(because)
	switch {
	case strings.HasPrefix(g.Origin, "files."):
		return "no grant overrides that; remove the entry to change it"
	case reason == cordonsOwn:
		return "nothing can change that"
	case reason == guard.ReasonEnv, own && m.kept && m.kind != hostWrite && m.path != p.workspace.Root:
		return "to lift that, add it to files.expose in a profile"
	case g.Kind == "cache":
		return "it starts as the host's, and writes are kept for this project; --ephemeral keeps none"
	case g.Kind == "state" || g.Kind == "shared":
		return "the host's is not visible, and writes are kept; --ephemeral keeps none"
	case g.Access == AccessWrite:
		return "to restrict it, add it to files.protect, or run with --hide " + text.ShellWord(pattern.Literal(pattern.Escape(path)))
	case g.Access == AccessRead:
		return "to change it, run with --write " + word + ", or add it to files.write"
	}
	return "to see the host's, run with --read " + word + ", or add it to files.read"
}
