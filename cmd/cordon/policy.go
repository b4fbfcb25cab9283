package main

import (
	"cmp"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/pattern"
	"cordon/internal/state"
	"cordon/internal/workspace"
	"cordon/jail"
	"cordon/profiles"
)

// addProfileFlags adds the flags that choose profiles.
func addProfileFlags(set *pflag.FlagSet, o *profiles.Options) {
	set.StringArrayVarP(&o.Profiles, "profile", "p", nil, "apply the profile `NAME`")
	set.StringArrayVarP(&o.Files, "file", "f", nil, "read profiles from `FILE`, and apply its default")
	set.StringVar(&o.Workspace, "workspace", "", workspaceUsage)
}

const workspaceUsage = "work on `DIR` (default: the git work tree, else the current directory)"

// policyFlags choose a policy, and add its last layer.
type policyFlags struct {
	options                       profiles.Options
	net                           string
	read, write, hide, env, allow []string
	expose, sockets               []string
	hostPorts, publish, secrets   []string
	ephemeral, review, checkpoint bool
	ask, fetch                    bool
	push                          []string
	namespaces, noNamespaces      bool
	timeout, runtime              string
	set                           *pflag.FlagSet
	// assignments are the NAME=VALUE words before the command.
	assignments []string
	// quietProfiles leaves their warnings to a later reading.
	quietProfiles bool
	// isElsewhere is true if --worktree has chosen a workspace that the user is not in.
	isElsewhere bool
}

func addPolicyFlags(set *pflag.FlagSet) *policyFlags {
	f := &policyFlags{set: set}
	addProfileFlags(set, &f.options)
	set.StringArrayVar(&f.read, "read", nil, "let the jail read `PATH`")
	set.StringArrayVar(&f.write, "write", nil, "let the jail read and write `PATH`")
	set.StringArrayVar(&f.sockets, "socket", nil, "let the jail connect to the Unix socket at `PATH`")
	set.StringArrayVar(&f.hide, "hide", nil, "hide what the gitignore-style `GLOB` matches")
	set.StringArrayVar(&f.expose, "expose", nil, "neither hide nor guard what `GLOB` matches, such as a .env file")
	set.StringArrayVar(&f.env, "env", nil, "pass a variable, or set it: `NAME[=VALUE]`")
	set.StringVar(&f.net, "net", "", "network `MODE`: allowlist, public, none or host (default: allowlist)")
	set.StringArrayVar(&f.allow, "allow", nil, "let the jail connect to `HOST[:PORT]` (default: ports 80 and 443)")
	set.BoolVar(&f.ask, "ask", false, "make a connection to an unlisted host wait up to 45 s while you decide, as in cordon watch")
	addPortFlags(set, &f.hostPorts, &f.publish)
	set.StringArrayVar(&f.secrets, "secret", nil, "give the jail a placeholder for a variable, which works at one host: `NAME@HOST[:PORT]`")
	set.BoolVar(&f.fetch, "fetch", false, "let git fetch from this repository's remotes, with credentials that stay outside")
	set.StringArrayVar(&f.push, "push", nil, "let git fetch, and push the branches that `GLOB` matches, such as 'agent/*'")
	set.BoolVar(&f.ephemeral, "ephemeral", false, "keep no writes to caches or state")
	set.BoolVar(&f.options.NoAuto, "no-auto", false, "leave out the toolchains' and the agent's profiles")
	set.BoolVar(&f.review, "review", false, "keep the command's changes apart, until cordon apply")
	set.BoolVar(&f.checkpoint, "checkpoint", false, "keep a copy of the workspace, for cordon undo")
	set.StringVar(&f.timeout, "timeout", "", "stop the command after `TIME`, such as 90s or 10m, and exit 124")
	set.StringVar(&f.runtime, "runtime", "", "run on the kernel `NAME`: gvisor, or native for the host's (default: native)")
	set.BoolVar(&f.noNamespaces, "no-namespaces", false, "where namespaces are forbidden, use only Landlock and seccomp, which is weaker")
	set.BoolVar(&f.namespaces, "namespaces", false, "use the full jail, though your config has namespaces = false")
	return f
}

// command adds what the flags say that no policy holds.
func (f *policyFlags) command(policy *profiles.Policy, args []string) *jail.Cmd {
	return &jail.Cmd{
		Policy: policy, Args: args, Dir: f.options.Dir, Workspace: f.options.Workspace,
		Ephemeral: f.ephemeral, NoNamespaces: f.noNamespaces,
	}
}

// plan returns what a run would enforce, and what it would first need approval for.
func (f *policyFlags) plan() (*jail.Plan, profiles.Widening, error) {
	stack, policy, err := f.open()
	if err != nil {
		return nil, nil, err
	}
	plan, err := f.command(policy, nil).Plan()
	return plan, stack.Pending(false), err
}

// approved returns the policy for a command, once the user has agreed to it.
func (f *policyFlags) approved(command []string) (*profiles.Policy, error) {
	if len(command) > 0 {
		f.options.Command = command[0]
	}
	stack, policy, err := f.open()
	if err != nil {
		return nil, err
	}
	return policy, approve(stack, f.options)
}

// openProfiles also warns of likely mistakes in them.
func openProfiles(o profiles.Options) (*profiles.Stack, error) {
	stack, err := profiles.Open(o)
	if err == nil {
		warn(stack.Warnings()...)
	}
	return stack, err
}

// open returns the policy that the flags choose. The stack says whether it is approved.
func (f *policyFlags) open() (*profiles.Stack, *profiles.Policy, error) {
	stack, err := profiles.Open(f.options)
	if err != nil {
		return nil, nil, err
	}
	if !f.quietProfiles {
		warn(stack.Warnings()...)
	}
	policy, err := stack.Policy()
	if err != nil {
		return nil, nil, err
	}
	policy.Files.Read.Add(mapped(f.read, flagPath)...)
	policy.Files.Write.Add(mapped(f.write, flagPath)...)
	policy.Files.Sockets.Add(mapped(f.sockets, flagPath)...)
	for _, glob := range f.hide {
		policy.Files.Hide.Add(f.globs(glob, stack.Root())...)
	}
	for _, glob := range f.expose {
		// This one grants, so it gets a single meaning: ./.env in a package is not the one at the top as well.
		meanings := f.globs(glob, stack.Root())
		policy.Files.Expose.Add(meanings[len(meanings)-1])
	}
	for _, variable := range f.env {
		if name, value, set := strings.Cut(variable, "="); set {
			policy.Env.Set[name] = profiles.Entry{Value: value}
		} else {
			policy.Env.Pass.Add(name)
			delete(policy.Env.Set, name)
		}
	}
	if f.set.Changed("runtime") {
		policy.Runtime = profiles.Runtime(f.runtime)
		if err := policy.Runtime.Check(); err != nil {
			return nil, nil, err
		}
	}
	if err := f.chooseNamespaces(policy); err != nil {
		return nil, nil, err
	}
	if f.review {
		policy.Workspace = profiles.WorkspaceReview
	}
	if f.set.Changed("checkpoint") {
		policy.Checkpoint = &f.checkpoint
	}
	if f.timeout != "" {
		policy.Limits.Timeout, err = time.ParseDuration(f.timeout)
		if err != nil || policy.Limits.Timeout <= 0 {
			return nil, nil, fault.New("write a time with its unit, such as 90s, 10m or 2h", "--timeout %s is not a time", f.timeout)
		}
	}
	return stack, policy, f.addNetwork(policy)
}

func (f *policyFlags) addNetwork(policy *profiles.Policy) error {
	policy.Network.Allow.Add(f.allow...)
	policy.Network.HostPorts.Add(f.hostPorts...)
	policy.Network.Publish.Add(f.publish...)
	if f.set.Changed("ask") {
		policy.Network.Ask = &f.ask
	}
	if f.set.Changed("fetch") {
		policy.Git.Fetch = &f.fetch
	}
	policy.Git.Push.Add(f.push...)
	if err := f.checkNetFlag(); err != nil {
		return err
	}
	if f.net != "" {
		policy.Network.Mode = profiles.NetworkMode(f.net)
	}
	for _, text := range f.secrets {
		// The text is not repeated: it may be the value, given by mistake.
		name, host, ok := strings.Cut(text, "@")
		if !ok || strings.Contains(name, "=") {
			return fault.New("write the variable's name and the host, as in --secret API_TOKEN@api.example.com",
				"--secret takes NAME@HOST[:PORT]")
		}
		secret := policy.Secrets[name]
		secret.Hosts.Add(host)
		secret.Optional = new(false)
		policy.Secrets[name] = secret
	}
	return nil
}

func addPortFlags(set *pflag.FlagSet, hostPorts, publish *[]string) {
	set.StringArrayVar(hostPorts, "host-port", nil, "let the jail reach the host's localhost:`PORT`")
	set.StringArrayVar(publish, "publish", nil, "let the host reach a port of the jail's localhost: `[HOST:]JAIL`")
}

// globs returns the pattern as it is. In a subdirectory a path may be meant from there, so that follows.
func (f *policyFlags) globs(glob, root string) []string {
	globs := []string{pattern.Literal(glob)}
	if inner := strings.TrimRight(glob, "/"); strings.Contains(inner, "/") && !strings.ContainsAny(glob[:1], "/~*") {
		cwd, _ := os.Getwd()
		if dir := cmp.Or(f.options.Dir, cwd); dir != root {
			globs = append(globs, pattern.Literal(pattern.Escape(dir)+"/"+glob))
		}
	}
	return globs
}

// flagPath makes a pattern of a path that the shell has already expanded. It is
// relative to the current directory, where a profile's is to the workspace.
func flagPath(path string) string {
	if path != "" && path != "~" && !strings.HasPrefix(path, "~/") {
		cwd, _ := os.Getwd()
		path = linux.Join(cwd, path)
	}
	return pattern.Literal(path)
}

// locate finds the workspace, and the user's store.
func locate(dir string) (workspace.Workspace, state.Store, error) {
	files := new(linux.Resolver)
	user := linux.CurrentUser(nil)
	w, err := workspace.Find(files, user, "", dir)
	return w, state.Open(files, user), err
}
