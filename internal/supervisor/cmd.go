// Package supervisor runs a command confined by Linux namespaces, Landlock and seccomp.
// A jail shares the host's kernel, so it is weaker than a VM.
//
// Call [Init] first in main, then use a [Cmd] as you would one from os/exec.
// The calling process is the supervisor: when it ends, so does the jail.
package supervisor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"cordon/internal/child"
	"cordon/internal/fault"
	"cordon/internal/linux/terminal"
	"cordon/internal/spec"
	"cordon/internal/text"
	"cordon/profiles"
)

// Isolation names the boundary that a jail gives. It is the value of
// CORDON_ISOLATION inside.
const Isolation = "kernel-shared"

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

	// Ephemeral keeps none of the command's writes to caches and state.
	Ephemeral bool

	// NoNamespaces confines the command by Landlock and seccomp alone, for hosts that
	// forbid user namespaces. The plan's label says what is weaker.
	NoNamespaces bool

	// Learn notes what the command is denied, for Learned. It grants nothing.
	Learn bool

	// The standard streams are as in os/exec.
	Stdin          io.Reader
	Stdout, Stderr io.Writer

	// JobControl makes this process the command's stand-in while it runs:
	// signals to it are passed on, it stops when the command does, and the
	// command may use its terminal. Set it on one Cmd at a time.
	JobControl bool
	// Planned, if set, is called before the command starts. It is the place to
	// show the plan's label and warnings.
	Planned func(*Plan)
	// Progress, if set, is given a line now and then while a checkpoint or a review takes
	// long, before the command starts and after it has ended.
	Progress func(line string)

	ctx        context.Context
	supervisor *supervisor
	notices    []string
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
	if c.supervisor != nil {
		return errors.New("jail: already started")
	}
	s, err := supervise(c)
	c.supervisor = s
	return err
}

// Wait returns when the command has exited and nothing in the jail is left
// running. If the status is not 0, the error is an [*ExitError].
func (c *Cmd) Wait() error {
	if c.supervisor == nil {
		return errors.New("jail: not started")
	}
	<-c.supervisor.finished
	return c.supervisor.result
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
// what the network denied, files that were disarmed, and what git could not do. Each is
// one line, and safe to print on a terminal.
func (c *Cmd) Notices() []string {
	lines := make([]string, len(c.notices))
	for i, notice := range c.notices {
		lines[i] = text.Escape(notice)
	}
	return lines
}

// ID returns, after Start, the name of the run in "cordon log", "diff" and "undo".
func (c *Cmd) ID() string {
	if c.supervisor == nil {
		return ""
	}
	return c.supervisor.id
}

// Plan returns what Start would enforce. It changes nothing.
func (c *Cmd) Plan() (*Plan, error) {
	if c.Policy == nil {
		return nil, errors.New("jail: no policy")
	}
	f, err := readHostInfo(c, terminal.Inspect(c.streams()))
	if err != nil {
		return nil, err
	}
	return newPlan(c.Policy, f, c.Args)
}

// Signal sends a signal to the command. After the jail has ended, it returns
// [os.ErrProcessDone].
func (c *Cmd) Signal(sig syscall.Signal) error {
	if c.supervisor == nil {
		return errors.New("jail: not started")
	}
	if c.supervisor.send(spec.Request{Kind: spec.SignalCommand, Signal: sig}) != nil {
		return os.ErrProcessDone
	}
	return nil
}

// ExitError reports a command that ran and did not succeed.
type ExitError struct {
	status   unix.WaitStatus
	timedOut bool
}

// ExitCode returns the command's exit status, 128+N if signal N killed it, or 124 if
// it ran into the policy's timeout.
func (e *ExitError) ExitCode() int {
	if e.timedOut {
		return fault.TimedOut
	}
	return child.ExitStatus(e.status)
}

// Signal returns the signal that killed the command, if one did.
func (e *ExitError) Signal() (sig syscall.Signal, killed bool) {
	return e.status.Signal(), e.status.Signaled()
}

func (e *ExitError) Error() string {
	if e.timedOut {
		return "timed out"
	} else if sig, killed := e.Signal(); killed {
		return "signal: " + sig.String()
	}
	return fmt.Sprintf("exit status %d", e.ExitCode())
}
