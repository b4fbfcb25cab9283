// Package supervisor is the part of a run that stays outside the jail. It binds a Plan to
// resources on the host, starts init, follows the run, and tears it all down.
//
// Read Run.Start first, then teardown.go.
package supervisor

import (
	"context"
	"io"
	"os"
	"sync/atomic"
	"time"

	"cordon/internal/control"
	"cordon/internal/fault"
	"cordon/internal/git/gate"
	"cordon/internal/linux/terminal"
	"cordon/internal/plan"
	"cordon/internal/proxy"
	"cordon/internal/proxy/githttp"
	"cordon/internal/spec"
	"cordon/internal/state/runlog"
	"cordon/internal/supervisor/cgroup"
	"cordon/internal/wire"
	"cordon/internal/workspace/branches"
	"cordon/internal/workspace/guard"
	"cordon/internal/workspace/history"
	"cordon/profiles"
)

// Config is a run to start. jail.Cmd describes the fields.
type Config struct {
	Policy     *profiles.Policy
	LoadPolicy func() (*profiles.Policy, error)
	plan.Options
	Dir, Workspace string
	Env            []string
	Continue       string
	Summary        bool
	// FirstCheckout is true if the command is git's, and fills a new worktree.
	FirstCheckout bool

	Stdin          io.Reader
	Stdout, Stderr io.Writer
	JobControl     bool

	// Planned gets the plan, and the warnings that have come up in readying the host for it.
	Planned  func(p *plan.Plan, warnings []string)
	Progress func(line string)
}

// Plan returns what a run would enforce. It changes nothing.
func (c *Config) Plan() (*plan.Plan, error) {
	host, err := plan.ReadHost(c.Env, c.Dir, c.Workspace, terminal.Inspect(c.streams()))
	if err != nil {
		return nil, err
	}
	return plan.New(c.Policy, host, c.Options)
}

// streams returns the standard streams that are files.
func (c *Config) streams() (files [3]*os.File) {
	files[0], _ = c.Stdin.(*os.File)
	files[1], _ = c.Stdout.(*os.File)
	files[2], _ = c.Stderr.(*os.File)
	return files
}

// Run is one jail, from its start to its end.
type Run struct {
	config Config
	id     string
	began  time.Time
	tty    terminal.Terminal
	init   *initProcess

	// Each of these is nil until it has been set up, and some runs never have it.
	plan      *plan.Plan
	record    *runlog.Writer
	proxy     *proxy.Proxy
	control   *control.Server
	resources *resources
	group     *cgroup.Group
	job       *terminal.Job

	credentials   heldOutside
	conversations conversations
	paths         livePaths
	sockets       lackedSockets
	asking        asking
	registries    registries
	joins         joins
	limits        watchedLimits
	pushes        gate.Log
	gitStage      *githttp.Stage

	bindings plan.Bindings
	// warnings are shown before the command starts, and notices after it has ended.
	warnings []string
	notices  []Notice
	denials  []spec.Denial
	untold   untold
	lent     lentTerminals

	// aborted holds the first reason for which the jail had to be stopped.
	aborted   atomic.Pointer[error]
	cancelled atomic.Bool
	// stopped is true after "cordon stop".
	stopped atomic.Bool
	// ignoreContext undoes the watch on Start's context.
	ignoreContext func() bool
	// mayHaveRun is true unless it is certain that the command did not start.
	mayHaveRun bool

	finished chan struct{}
	outcome  Outcome
}

// New returns a run that can be started once.
func New(c Config) *Run {
	now := time.Now()
	r := &Run{config: c, id: runlog.NewID(now), began: now, tty: terminal.Inspect(c.streams()), finished: make(chan struct{})}
	if !c.JobControl {
		r.tty.Stream = terminal.None
	}
	return r
}

// Start returns once the command runs. After an error it has not run, or has been stopped,
// and all is torn down. The jail is killed when ctx is done.
func (r *Run) Start(ctx context.Context) error {
	if os.Getuid() != os.Geteuid() || os.Getgid() != os.Getegid() {
		return fault.New("remove the setuid and setgid bits; cordon needs no privilege", "refusing to run setuid")
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := r.startInit(); err != nil {
		return err
	}
	r.ignoreContext = context.AfterFunc(ctx, func() {
		r.cancelled.Store(true)
		r.init.stop()
	})

	err := r.setUp(ctx)
	if err == nil {
		go r.follow()
		return nil
	}
	// Before the teardown, which can abort for reasons of its own.
	if r.cancelled.Load() {
		err = ctx.Err()
	} else if aborted := r.aborted.Load(); aborted != nil {
		err = *aborted
	}
	_ = r.tearDown(false)
	return err
}

// startInit also loads the policy, meanwhile, since both take time. Only the mode "host" and
// NoNamespaces change how init is started, so in those cases it is started again.
func (r *Run) startInit() (err error) {
	c := &r.config
	sharesNetwork := func() bool { return c.Policy != nil && c.Policy.Network.Mode == profiles.NetworkHost }
	c.LandlockOnly = c.LandlockOnly || c.Policy != nil && c.Policy.NoNamespaces
	r.init, err = spawnInit(c, r.tty, !sharesNetwork())
	if err != nil || c.Policy != nil {
		return err
	}
	policy, err := c.LoadPolicy()
	if err != nil {
		r.init.discard()
		return err
	}
	c.Policy = policy
	if (sharesNetwork() || policy.NoNamespaces) && !c.LandlockOnly {
		c.LandlockOnly = policy.NoNamespaces
		r.init.discard()
		r.init, err = spawnInit(c, r.tty, false)
	}
	return err
}

// setUp does all that can fail, and ends with the command running.
func (r *Run) setUp(ctx context.Context) error {
	// Up to r.init.started, this overlaps the kernel's making the namespaces, and init's own start.
	c := &r.config
	if err := checkStreams(c.streams(), c.Policy.Network.Mode); err != nil {
		return err
	}
	host, err := plan.ReadHost(c.Env, c.Dir, c.Workspace, r.tty)
	if err != nil {
		return err
	}
	host.Workspace.IsEmpty = c.FirstCheckout
	r.record = runlog.Open(host.Store, host.Workspace.Root).New(r.id)
	past := history.Open(host.Store, host.Workspace.Root)
	past.Progress = c.Progress

	// Before planning, or what a killed run left behind would pass for the user's own.
	if err := r.recoverKilledRuns(host, past); err != nil {
		return err
	}
	if r.plan, err = plan.New(c.Policy, host, c.Options); err != nil {
		return err
	}
	// Init makes these mounts while the guard starts. If it is gone, launch finds out why.
	base := r.plan.LowerBase()
	_ = wire.Write(r.init.control, base)
	if err := r.prepareProxy(ctx); err != nil {
		return err
	}
	if err := r.acquireResources(past); err != nil {
		return err
	}

	if err := r.init.started(); err != nil {
		return r.diagnose(spec.Failure(spec.StepNamespaces.Failed(err)))
	}
	if err := r.applyLimits(); err != nil {
		return err
	}
	return r.launch(base)
}

func (r *Run) recoverKilledRuns(host plan.Host, past *history.History) error {
	r.noteGuard(branches.Recover(host.Store, host.Workspace.Project()))
	quarantined, err := guard.Recover(host.Store, host.Workspace.Root)
	r.noteGuard(quarantined)
	if err != nil {
		return fault.New("move that file away, and run again", "%w", err)
	}
	finished, err := past.Recover()
	r.notify(finished...)
	if err != nil {
		r.notify(err.Error())
	}
	return nil
}

// ID is the run's name in "cordon log", "diff" and "undo".
func (r *Run) ID() string { return r.id }

// Wait follows a Start that succeeded. It returns when nothing in the jail is left running.
func (r *Run) Wait() Outcome {
	<-r.finished
	return r.outcome
}
