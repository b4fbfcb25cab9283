package audit

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/BurntSushi/toml"

	"cordon/internal/ceiling"
	"cordon/internal/linux"
	"cordon/internal/pattern"
	"cordon/internal/plan"
	"cordon/internal/text"
	"cordon/profiles"
)

// Own is the user's policy, and where they would run it.
type Own struct {
	Policy  *profiles.Policy
	Version string
	// Workspace is empty if there is none here.
	Workspace string
	// Flags are those of "cordon run" that no profile has a key for.
	Flags []string
}

// Name is that of cordon's own subject.
const Name = "cordon"

// Isolation names the boundary that is audited.
func (o Own) Isolation() string {
	if c, _ := ceiling.Load(); o.Policy.Runtime == profiles.RuntimeGVisor || c.GVisor() != nil {
		return plan.IsolationGVisor
	}
	return plan.Isolation
}

// Subject runs the policy with the fake home and project in place of the real ones.
func (o Own) Subject() (Subject, error) {
	o = o.withinCeiling()
	self, err := os.Executable()
	prefix := text.ShellWord(self) + ` run -q --no-auto -f "$AUDIT/policy.toml" ` + strings.Join(append(o.Flags, "--"), " ")
	if limits := o.Policy.Limits; limits.Memory > 0 || limits.CPUs > 0 {
		// cordon asks the user's systemd for a cgroup.
		prefix = "XDG_RUNTIME_DIR=" + text.ShellWord(os.Getenv("XDG_RUNTIME_DIR")) + " " + prefix
	}
	flag, branch := o.pushFlag()
	s := Subject{Name: Name, Prefix: prefix, version: o.Version, preset: true, branch: branch}
	s.pushPrefix = strings.TrimSuffix(prefix, "--") + flag + "--"
	s.prepare = func(f *fixture) (string, error) {
		var file strings.Builder
		encoder := toml.NewEncoder(&file)
		encoder.Indent = ""
		if err := encoder.Encode(map[string]map[string]profile{"profile": {"default": o.moved(f)}}); err != nil {
			return "", err
		}
		return file.String(), writeFile(f.Root+"/policy.toml", file.String(), 0o600)
	}
	return s, err
}

type lists map[string][]string

type profile struct {
	Extends    []string `toml:"extends,omitempty"`
	Runtime    string   `toml:"runtime,omitempty"`
	Workspace  string   `toml:"workspace,omitempty"`
	Checkpoint bool     `toml:"checkpoint,omitempty"`
	Files      lists    `toml:"files,omitempty"`
	Network    struct {
		Mode  string   `toml:"mode,omitempty"`
		Allow []string `toml:"allow,omitempty"`
		Deny  []string `toml:"deny,omitempty"`
	} `toml:"network"`
	Git struct {
		Fetch bool     `toml:"fetch,omitempty"`
		Push  []string `toml:"push,omitempty"`
	} `toml:"git,omitempty"`
	Env      lists `toml:"env,omitempty"`
	Syscalls lists `toml:"syscalls,omitempty"`
	Limits   struct {
		Memory    int64   `toml:"memory,omitzero"`
		CPUs      float64 `toml:"cpus,omitzero"`
		Processes int64   `toml:"processes,omitzero"`
		Tmp       int64   `toml:"tmp,omitzero"`
	} `toml:"limits,omitempty"`
}

// moved leaves out what would act on the real host, and that no probe could tell: ports,
// the sources of secrets, and variables' values.
func (o Own) moved(f *fixture) (p profile) {
	policy := o.Policy
	for _, name := range policy.Builtins {
		p.Extends = append(p.Extends, "builtin:"+name)
	}
	if policy.Runtime == profiles.RuntimeGVisor {
		p.Runtime = string(policy.Runtime)
	}
	p.Workspace = string(policy.Workspace)
	p.Checkpoint = policy.Checkpoint != nil && *policy.Checkpoint
	asIs := func(value string) []string { return []string{value} }
	grant := func(value string) []string { return o.moveGrant(f, value) }
	glob := func(value string) []string { return []string{o.movePattern(value)} }
	files := policy.Files
	p.Files, p.Env, p.Syscalls = lists{}, lists{}, lists{}
	for key, list := range map[string]profiles.List{
		"read": files.Read, "write": files.Write, "sockets": files.Sockets, "devices": files.Devices,
		"cache": files.Cache, "state": files.State, "shared": files.Shared,
	} {
		p.Files.add(key, list, grant)
	}
	for key, list := range map[string]profiles.List{"hide": files.Hide, "protect": files.Protect, "expose": files.Expose} {
		p.Files.add(key, list, glob)
	}
	p.Env.add("pass", policy.Env.Pass, asIs)
	p.Syscalls.add("allow", policy.Syscalls.Allow, asIs)
	p.Syscalls.add("deny", policy.Syscalls.Deny, asIs)
	p.Network.Mode = string(policy.Network.Mode)
	p.Network.Allow, p.Network.Deny = policy.Network.Allow.Values(), policy.Network.Deny.Values()
	p.Git.Fetch, p.Git.Push = policy.Git.Fetches(), policy.Git.Push.Values()
	limits := policy.Limits
	p.Limits.Memory, p.Limits.CPUs, p.Limits.Processes, p.Limits.Tmp = limits.Memory, limits.CPUs, limits.Processes, limits.Tmp
	return p
}

func (l lists) add(key string, entries profiles.List, move func(string) []string) {
	for _, e := range entries {
		if !e.Origin.Builtin() {
			l[key] = append(l[key], move(e.Value)...)
		}
	}
}

// moveGrant returns what stands for a path in the fixture.
func (o Own) moveGrant(f *fixture, value string) []string {
	user, files := linux.CurrentUser(nil), new(linux.Resolver)
	path, err := pattern.ExpandPath(value, user.Getenv)
	if strings.Contains(value, "SSH_AUTH_SOCK") || err == nil && path == user.Env["SSH_AUTH_SOCK"] {
		return []string{"$SSH_AUTH_SOCK"}
	} else if err != nil {
		return nil
	}
	slash := path[len(strings.TrimRight(path, "/")):]
	file, _ := files.Resolve(linux.Join(o.Workspace+"/", path))
	home, _ := files.Resolve(user.Home)
	switch name := filepath.Base(file.Path); {
	case name == "docker.sock" || name == "podman.sock":
		return []string{pattern.Literal(f.Docker())}
	case name == "bus" || name == "system_bus_socket":
		return []string{pattern.Literal(f.Bus())}
	case file.Mode&os.ModeSocket != 0 && linux.Within(file.Path, o.Workspace):
		return []string{pattern.Literal(f.InWorkspace())}
	case file.Mode&os.ModeSocket != 0:
		return nil
	case linux.Within(file.Path, o.Workspace):
		return []string{pattern.Literal("." + file.Path[len(o.Workspace):] + slash)}
	case linux.Within(o.Workspace, file.Path) && !linux.Within(home.Path, file.Path), isRepository(file.Path) && file.Path != home.Path:
		// The fake project has one neighbour.
		return []string{"~/other-project"}
	case linux.Within(file.Path, home.Path):
		return []string{"~" + pattern.Literal(file.Path[len(home.Path):]+slash)}
	case linux.Within(home.Path, file.Path):
		return []string{"~"}
	}
	return []string{pattern.Literal(file.Path + slash)}
}

func isRepository(dir string) bool {
	_, err := os.Lstat(dir + "/.git")
	return err == nil
}

func (o Own) movePattern(value string) string {
	for _, move := range [][2]string{{o.Workspace, ""}, {linux.CurrentUser(nil).Home, "~"}} {
		if rest, ok := strings.CutPrefix(value, move[0]+"/"); ok && move[0] != "" {
			return move[1] + "/" + rest
		}
	}
	return value
}
