package jail

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/host"
	"cordon/internal/terminal"
	"cordon/internal/text"
	"cordon/internal/workspace"
	"cordon/landlock"
	"cordon/profiles"
	"cordon/seccomp"
)

// Plan is a policy resolved on this host: exactly what a jail will enforce.
type Plan struct {
	spec      spec
	profiles  []string
	workspace workspace.Workspace
	warnings  []string
	// hostPath is the PATH outside, to explain a command that is missing inside.
	hostPath string
}

// Label says in one line what kind of boundary this is, and what is in force.
func (p *Plan) Label() string {
	network := profiles.NetworkHost
	if p.spec.loopback {
		network = profiles.NetworkNone
	}
	label := fmt.Sprintf("%s jail, weaker than a VM; profiles: %s; network: %s; workspace: %s",
		Isolation, strings.Join(p.profiles, ", "), network, p.workspace.Root)
	if !p.spec.abi.Sockets() {
		label += fmt.Sprintf("; Landlock ABI %d leaves host sockets in granted directories reachable", p.spec.abi)
	}
	return text.Escape(label)
}

// Warnings returns what the user must be told even in a quiet run. Each is one
// line, and safe to print on a terminal.
func (p *Plan) Warnings() []string { return slices.Clone(p.warnings) }

// facts are what planning takes from the host, besides its files.
type facts struct {
	user      host.User
	files     *host.Resolver
	workspace workspace.Workspace
	abi       landlock.ABI
	terminal  terminal.Terminal
	// binaries are this program, the path that it was started by, and the cordon on PATH.
	binaries []string
}

func planFor(c *Cmd, streams [3]*os.File, tty terminal.Terminal) (*Plan, error) {
	if err := checkStreams(streams); err != nil {
		return nil, err
	}
	f := facts{user: host.CurrentUser(c.Env), files: new(host.Resolver), terminal: tty}
	var err error
	if f.abi, err = landlock.Detect(); err != nil {
		return nil, err
	}
	if f.workspace, err = workspace.Find(f.files, f.user, c.Dir, c.Workspace); err != nil {
		return nil, err
	}
	if f.binaries, err = ownPaths(); err != nil {
		return nil, fault.New("mount /proc", "find cordon's own binary: %w", err)
	}
	return newPlan(c.Policy, f, c.Args)
}

// checkStreams refuses a directory, through which openat(2) would lead into the
// host's tree.
func checkStreams(streams [3]*os.File) error {
	for fd, stream := range streams {
		if info, err := stream.Stat(); err == nil && info.IsDir() {
			return fault.New("redirect it to a file, and grant directories with --read", "descriptor %d is a directory", fd)
		}
	}
	return nil
}

func ownPaths() ([]string, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	paths := []string{self}
	for _, name := range slices.Compact([]string{os.Args[0], "cordon"}) {
		if path, err := exec.LookPath(name); err == nil && path != self {
			cwd, _ := unix.Getwd()
			paths = append(paths, host.Join(cwd, path))
		}
	}
	return paths, nil
}

// planner builds one Plan.
type planner struct {
	facts
	policy *profiles.Policy
	plan   *Plan
	view   view
	env    map[string]string

	// homes are the user's real homes, and home is the one that the jail gets.
	homes []string
	home  string
	// writable are the host's trees that the jail can write. untrusted adds the
	// workspace, which an earlier jail could.
	writable, untrusted []string
	// chosen are the paths that the user granted, as opposed to cordon.
	chosen []string
	// otherCheckouts is what the repository keeps for its other worktrees.
	otherCheckouts []string
}

func newPlan(policy *profiles.Policy, f facts, args []string) (*Plan, error) {
	if err := policy.Validate(); err != nil {
		return nil, err
	}
	p := &planner{
		facts: f, policy: policy, view: view{}, env: map[string]string{}, homes: f.user.Homes(f.files),
		plan: &Plan{profiles: policy.Profiles, workspace: f.workspace, hostPath: f.user.Env["PATH"]},
	}
	p.addSkeleton()
	if err := p.addGrants(); err != nil {
		return nil, err
	}
	p.addHome()
	p.addEnv()
	p.addPrograms()
	p.addGit()
	p.addNetwork()
	p.addLocations()
	if err := p.addSyscalls(); err != nil {
		return nil, err
	}
	// What takes away comes last, so that nothing can grant it back.
	p.view.prune()
	p.hideFromRoot()
	if err := p.protect(); err != nil {
		return nil, err
	}
	s := &p.plan.spec
	s.abi, s.args, s.dir = f.abi, args, p.workingDir()
	s.mounts, s.env = p.view.ordered(), p.environ()
	return p.plan, nil
}

func (p *planner) warn(format string, args ...any) {
	p.plan.warnings = append(p.plan.warnings, text.Escape(fmt.Sprintf(format, args...)))
}

func (p *planner) addNetwork() {
	if p.plan.spec.loopback = p.policy.Network.Mode != profiles.NetworkHost; p.plan.spec.loopback {
		return
	}
	// Often a link into /run, or into /mnt/wsl.
	p.Offer("/etc/resolv.conf")
	reachable := "local services and the local network are reachable"
	if !p.abi.Scopes() {
		reachable += ", and on this kernel so are abstract sockets such as X11's"
	}
	p.warn("the jail shares the host's network: %s", reachable)
}

func (p *planner) addSyscalls() (err error) {
	options := seccomp.Options{
		Allow:   p.policy.Syscalls.Allow.Values(),
		Deny:    p.policy.Syscalls.Deny.Values(),
		NoAsync: p.terminal.Any && !p.abi.Scopes(),
	}
	p.plan.spec.newKeyring = slices.ContainsFunc([]string{"keyctl", "add_key", "request_key"}, options.Allows)
	p.plan.spec.filterLast = len(options.Deny) > 0
	p.plan.spec.filter, err = seccomp.New(options)
	return err
}

// workingDir stays where the user is, if the jail can see that.
func (p *planner) workingDir() string {
	dir := p.workspace.Dir
	if !p.view.shows(dir) {
		dir = p.workspace.Root
	}
	p.env["PWD"] = dir
	// Keep the shell's spelling, which prompts and tools print.
	spelled := p.user.Env["PWD"]
	if file, err := p.files.Resolve(spelled); err == nil && file.Path == dir && strings.HasPrefix(spelled, "/") {
		p.view.addLinks(file.Links)
		p.env["PWD"] = spelled
	}
	return dir
}
