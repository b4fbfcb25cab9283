package supervisor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cordon/internal/adapters/agent"
	"cordon/internal/linux"
	"cordon/internal/pattern"
	"cordon/internal/state"
	"cordon/internal/text"
	"cordon/internal/workspace"
	"cordon/internal/workspace/guard"
	"cordon/profiles"
	"cordon/seccomp"
)

// Plan is a policy resolved on this host: exactly what a jail will enforce.
type Plan struct {
	spec      jailSpec
	policy    *profiles.Policy
	workspace workspace.Workspace
	store     state.Store
	warnings  []string
	// hostPath is the PATH outside, to explain a command that is missing inside.
	hostPath string
	// home is the jail's, and ownDirs are cordon's configuration and state.
	home    string
	ownDirs []string

	// These are readied on the host when the jail starts.
	missingDirs []string
	synced      []syncedFile
	seeds       []seed
	guard       *guard.Plan
	ephemeral   bool
	network     networkPlan
	// landlockOnly is nil in a jail with namespaces.
	landlockOnly *landlockPlan

	// These explain the plan.
	view     view
	files    *linux.Resolver
	hide     patterns
	syscalls seccomp.Options
	pins     map[string]bool
	// unmatched are the entries of hide and protect that name nothing.
	unmatched func() []string
}

// Label says in one line what kind of boundary this is, and what is in force.
func (p *Plan) Label() string {
	label := fmt.Sprintf("%s jail, weaker than a VM; profiles: %s; network: %s; workspace: %s",
		Isolation, strings.Join(p.policy.Profiles, ", "), p.network.label(), p.workspace.Root)
	if p.reviewed() != nil {
		label += ", under review"
	} else if p.checkpoints() {
		label += ", with a checkpoint"
	}
	if p.landlockOnly != nil {
		label += "; no namespaces, so weaker still: " + strings.Join(p.landlockOnly.gaps, "; ")
	} else if !p.spec.abi.Sockets() {
		label += fmt.Sprintf("; Landlock ABI %d leaves host sockets in granted directories reachable", p.spec.abi)
	}
	return text.Escape(label)
}

// Warnings returns what the user must be told even in a quiet run. Each is one
// line, and safe to print on a terminal.
func (p *Plan) Warnings() []string { return slices.Clone(p.warnings) }

// planner builds one Plan.
type planner struct {
	hostInfo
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
	chosen, chosenCaches []string
	// pins are the directories that the jail cannot rename.
	pins      map[string]bool
	expose    pattern.Rules
	protected patterns
	agents    []*agent.Setup
	// goSettings are what "go env -w" has set.
	goSettings map[string]string
	// otherCheckouts is what the repository keeps for its other worktrees.
	otherCheckouts []string
	// secretFiles are patterns that hide the files from which secrets are read.
	secretFiles profiles.List
}

func newPlan(policy *profiles.Policy, f hostInfo, args []string) (*Plan, error) {
	if err := policy.Validate(); err != nil {
		return nil, err
	}
	p := &planner{
		hostInfo: f, policy: policy, view: view{}, env: map[string]string{}, pins: map[string]bool{}, homes: f.user.Homes(f.files),
		plan: &Plan{policy: policy, workspace: f.workspace, store: f.store, files: f.files, hostPath: f.user.Env["PATH"], ephemeral: f.ephemeral},
	}
	if f.landlockOnly {
		if err := p.beginLandlockOnly(); err != nil {
			return nil, err
		}
	}
	p.addSkeleton()
	if err := p.addGrants(); err != nil {
		return nil, err
	}
	p.addHome()
	p.addEnv()
	p.addPrograms()
	p.addToolchains()
	git := p.readGit()
	if err := p.addStores(); err != nil {
		return nil, err
	}
	p.discoverAgents(args)
	if err := cmp.Or(p.addNetwork(), p.addSyscalls()); err != nil {
		return nil, err
	}
	p.provisionAgents()
	p.addLocations()
	p.addCAs()
	if err := p.addSecrets(git); err != nil {
		return nil, err
	}
	// What takes away comes last, so that nothing can grant it back.
	p.view.prune()
	p.hideFromRoot()
	if err := p.addGuard(git); err != nil {
		return nil, err
	}
	if err := p.protect(); err != nil {
		return nil, err
	}
	p.addGit(git)
	s := &p.plan.spec
	s.uid, s.gid = f.user.UID, f.user.GID
	s.abi, s.args, s.dir, s.waits = f.abi, args, p.workingDir(), len(p.plan.synced) > 0
	s.mounts, s.env, p.plan.view = p.view.ordered(p.pins), p.environ(), p.view
	p.plan.home, p.plan.pins = p.home, p.pins
	p.addReview()
	if p.addLimits(); f.landlockOnly {
		return p.plan, p.finishLandlockOnly()
	}
	return p.plan, nil
}

func (p *planner) warn(format string, args ...any) {
	p.plan.warnings = append(p.plan.warnings, text.Escape(fmt.Sprintf(format, args...)))
}

var keyringCalls = []string{"keyctl", "add_key", "request_key"}

func (p *planner) addSyscalls() (err error) {
	options := seccomp.Options{
		Allow:   p.policy.Syscalls.Allow.Values(),
		Deny:    p.policy.Syscalls.Deny.Values(),
		NoAsync: p.terminal.Any && !p.abi.Scopes(),
	}
	if p.landlockOnly {
		if err := p.restrictLandlockOnly(&options); err != nil {
			return err
		}
	}
	p.plan.spec.newKeyring = slices.ContainsFunc(keyringCalls, options.Allows)
	p.plan.spec.filterLast = len(options.Deny) > 0
	if p.plan.spec.learn = p.learn; p.learn {
		// A refusal by the filter would outrank the trap, and go unseen.
		p.plan.spec.refusedCalls = options.Allowable()
		options.Allow = append(options.Allow, p.plan.spec.refusedCalls...)
	}
	p.plan.syscalls = options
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
