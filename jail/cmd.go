// Package jail runs a command confined by Linux namespaces, Landlock and seccomp.
// A jail shares the host's kernel, so it is weaker than a VM.
//
// Call [Init] first in main, then use a [Cmd] as you would one from os/exec.
// The calling process is the supervisor: when it ends, so does the jail.
package jail

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"cordon/internal/fault"
	"cordon/internal/plan"
	"cordon/internal/supervisor"
	"cordon/profiles"
)

// Isolation names the boundary that a jail gives. It is the value of
// CORDON_ISOLATION inside.
const Isolation = plan.Isolation

// IsolationGVisor takes its place if the policy's Runtime is gVisor.
const IsolationGVisor = plan.IsolationGVisor

// Cmd is a command to run in a jail of its own. It can be started once.
//
// An error that stops the command from starting also has the methods
// Hint() string, the next step for the user, and ExitCode() int: 125 if cordon
// refused or failed, 126 if the command cannot be executed, and 127 if it was
// not found.
type Cmd struct {
	Policy *profiles.Policy
	// LoadPolicy is called by Start if Policy is nil, while the kernel makes the
	// namespaces, which saves its time.
	LoadPolicy func() (*profiles.Policy, error)
	// Args holds the command and its arguments. The command is looked up on the
	// PATH inside the jail.
	Args []string
	// Dir is the directory to start from. Empty means the current one.
	Dir string
	// Workspace is the tree to work on. Empty means the git work tree that
	// encloses Dir, or else Dir.
	Workspace string
	// Env stands for the host's environment, from which the policy picks. Nil
	// means this process's.
	Env []string

	// Continue names a pending review, by its id or a part of that. The command then starts from
	// that review's changes, and adds to them. The policy must ask for a review.
	Continue string

	// FirstCheckout is for "cordon run --worktree", whose command here is git's, and fills an empty
	// worktree. Files.Hide and Files.Protect then do not apply in the workspace.
	FirstCheckout bool

	// Summary adds to Messages what a run with a checkpoint or a review changed. An agent's run always does.
	Summary bool

	// Ephemeral keeps none of the command's writes to caches and state.
	Ephemeral bool

	// NoNamespaces confines the command by Landlock and seccomp alone, for hosts that
	// forbid user namespaces. The plan's label says what is weaker. Policy.NoNamespaces does the same.
	NoNamespaces bool

	// Learn notes what the command is denied, for Learned. It grants nothing.
	Learn bool

	// The standard streams are as in os/exec.
	Stdin          io.Reader
	Stdout, Stderr io.Writer

	// JobControl makes this process act for the command while it runs:
	// signals to it are passed on, it stops when the command does, and the
	// command may use its terminal. It also gets each pipe that this process has
	// inherited and Args names as /dev/fd/N. Set it on one Cmd at a time.
	JobControl bool
	// Planned, if set, is called before the command starts. It is the place to
	// show the plan's label and warnings.
	Planned func(*Plan)
	// Progress, if set, is given a line now and then while a checkpoint or a review takes
	// long, before the command starts and after it has ended. While the command runs, it is told
	// of a file that had to be moved out of the workspace.
	Progress func(line string)

	ctx context.Context
	// run is the last attempt to start, and started is true if that succeeded.
	run     *supervisor.Run
	started bool
}

// Command returns a Cmd that runs the named program under policy.
func Command(policy *profiles.Policy, name string, arg ...string) *Cmd {
	return &Cmd{Policy: policy, Args: append([]string{name}, arg...)}
}

// CommandContext is like [Command], and kills the jail when ctx is done.
func CommandContext(ctx context.Context, policy *profiles.Policy, name string, arg ...string) *Cmd {
	c := Command(policy, name, arg...)
	c.ctx = ctx
	return c
}

// Start builds the jail and starts the command. If any layer cannot be applied,
// it returns an error and the command never runs.
func (c *Cmd) Start() error {
	switch {
	case c.started:
		return errors.New("jail: already started")
	case !initCalled.Load():
		return fault.New("call jail.Init() first in main", "jail: Init was not called")
	case c.Policy == nil && c.LoadPolicy == nil || len(c.Args) == 0:
		return fault.New("make the Cmd with jail.Command", "jail: no policy, or no command")
	}
	c.run = supervisor.New(c.config())
	err := c.run.Start(cmp.Or(c.ctx, context.Background()))
	c.started = err == nil
	return err
}

func (c *Cmd) config() supervisor.Config {
	config := supervisor.Config{
		Policy: c.Policy, LoadPolicy: c.loadPolicy, Dir: c.Dir, Workspace: c.Workspace, Env: c.Env,
		Continue: c.Continue, Summary: c.Summary,
		Options: plan.Options{Args: c.Args, Ephemeral: c.Ephemeral, Learn: c.Learn, LandlockOnly: c.NoNamespaces},
		Stdin:   c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr, JobControl: c.JobControl, Progress: c.Progress,
		FirstCheckout: c.FirstCheckout,
	}
	if c.Planned != nil {
		config.Planned = func(p *plan.Plan, warnings []string) { c.Planned(&Plan{p, warnings}) }
	}
	return config
}

// loadPolicy keeps no policy that comes with an error, or another Start would run it.
func (c *Cmd) loadPolicy() (*profiles.Policy, error) {
	policy, err := c.LoadPolicy()
	if err != nil {
		return nil, err
	}
	if policy == nil {
		return nil, fault.New("return a policy or an error", "jail: LoadPolicy returned neither")
	}
	c.Policy = policy
	return policy, nil
}

// Wait returns when the command has exited and nothing in the jail is left
// running. If the status is not 0, the error is an [*ExitError].
func (c *Cmd) Wait() error {
	if !c.started {
		return errors.New("jail: not started")
	}
	outcome := c.run.Wait()
	if outcome.Err != nil || outcome.ExitCode() == 0 {
		return outcome.Err
	}
	return &ExitError{outcome}
}

// Run starts the command and waits for it.
func (c *Cmd) Run() error {
	if err := c.Start(); err != nil {
		return err
	}
	return c.Wait()
}

// Output runs the command and returns its standard output.
func (c *Cmd) Output() ([]byte, error) {
	if c.Stdout != nil {
		return nil, errors.New("jail: Stdout already set")
	}
	var out bytes.Buffer
	c.Stdout = &out
	err := c.Run()
	return out.Bytes(), err
}

// Notices returns what the user must be told after Wait, or after a Start that failed:
// what the network denied, changes that are held back from the host, and new git remotes. Each is
// one line, and safe to print on a terminal.
func (c *Cmd) Notices() []string {
	lines := []string{}
	for _, m := range c.Messages() {
		lines = append(lines, m.Text)
	}
	return lines
}

// Message is one of a command's notices.
type Message struct {
	Text string
	// Warning is true if the user may have to act. Otherwise it tells of something that they asked for.
	Warning bool
}

// Messages is [Cmd.Notices], with the warnings told apart.
func (c *Cmd) Messages() (list []Message) {
	if c.run != nil {
		for _, notice := range c.run.Notices() {
			list = append(list, Message(notice))
		}
	}
	return list
}

// ID returns, after Start, the name of the run in "cordon log", "diff" and "undo".
func (c *Cmd) ID() string {
	if !c.started {
		return ""
	}
	return c.run.ID()
}

// Learned returns, after Wait, a profile file that would allow what a run with Learn was
// denied. It is for the user to read, and is safe to print on a terminal.
func (c *Cmd) Learned() string {
	if !c.started || !c.Learn {
		return ""
	}
	c.run.Wait()
	return c.run.Learned()
}

// Plan returns what Start would enforce. It changes nothing.
func (c *Cmd) Plan() (*Plan, error) {
	if c.Policy == nil {
		return nil, errors.New("jail: no policy")
	}
	config := c.config()
	p, err := config.Plan()
	if err != nil {
		return nil, err
	}
	return &Plan{p, p.Warnings()}, nil
}

// Signal sends a signal to the command. After the jail has ended, it returns
// [os.ErrProcessDone].
func (c *Cmd) Signal(sig syscall.Signal) error {
	if !c.started {
		return errors.New("jail: not started")
	}
	if c.run.Signal(sig) != nil {
		return os.ErrProcessDone
	}
	return nil
}

// ExitError reports a command that ran and did not succeed.
type ExitError struct{ outcome supervisor.Outcome }

// ExitCode returns the command's exit status, 128+N if signal N killed it, or 124 if
// it ran into the policy's timeout.
func (e *ExitError) ExitCode() int { return e.outcome.ExitCode() }

// Signal returns the signal that killed the command, if one did.
func (e *ExitError) Signal() (sig syscall.Signal, killed bool) {
	return e.outcome.Status.Signal(), e.outcome.Status.Signaled()
}

func (e *ExitError) Error() string {
	if e.outcome.TimedOut {
		return "timed out"
	}
	if sig, killed := e.Signal(); killed {
		return "signal: " + sig.String()
	}
	return fmt.Sprintf("exit status %d", e.ExitCode())
}
