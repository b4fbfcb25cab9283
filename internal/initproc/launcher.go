package initproc

import (
	"cmp"
	"runtime"
	"runtime/debug"
	"sync"
	"syscall"

	"github.com/opencontainers/runc/libcontainer/capabilities"

	"cordon/internal/initproc/netns"
	"cordon/internal/initproc/notify"
	"cordon/internal/spec"
	"cordon/landlock"
)

// launcher is the thread that starts the command. Capabilities, Landlock and seccomp
// belong to a thread, and a child inherits them from the one that forks it.
type launcher struct {
	jail          *spec.Jail
	notifications notify.Table
	// listener takes the notifications' descriptor to the thread that serves them.
	listener chan int

	// These are set before ready is closed, once the root is built.
	ready   chan struct{}
	ruleset *landlock.Ruleset
	// group is the process group to join, or 0 for a new one.
	group int

	// These are set before done is closed.
	done chan struct{}
	pid  int
	err  error

	// later has work for the thread, once it has every layer.
	later chan func()
}

func startLauncher(j *spec.Jail, none *capabilities.Caps, notifications notify.Table) *launcher {
	l := &launcher{
		jail: j, notifications: notifications,
		listener: make(chan int, 1), ready: make(chan struct{}), done: make(chan struct{}), later: make(chan func()),
	}
	go func() {
		runtime.LockOSThread()
		l.pid, l.err = l.confineAndFork(none)
		close(l.done)
		// If this thread ended, a command that asked for a parent-death signal would get it.
		for l.err == nil {
			work := <-l.later
			work()
		}
	}()
	return l
}

// confineAndFork is all that the launcher's thread does.
func (l *launcher) confineAndFork(none *capabilities.Caps) (pid int, err error) {
	j := l.jail
	// This needs no files, so the root may change under it.
	if err := netns.Build(j); err != nil {
		return 0, err
	}
	if err := beginConfinement(j, none); err != nil {
		return 0, err
	}
	// Those for private versions are about no call that this thread makes before the fork, so they need not wait.
	// If an outer sandbox has the only listener, the jail does without them.
	if !j.NeedsNotifications() {
		_ = l.installNotifications()
	}

	<-l.ready
	path, err := enforceLandlock(j, l.ruleset)
	if err != nil {
		return 0, err
	}
	if j.NeedsNotifications() {
		if err := l.installNotifications(); err != nil {
			return 0, spec.StepNotify.Failed(err)
		}
	}
	if err := finishConfinement(j); err != nil {
		return 0, err
	}

	return forkExec(path, firstCommand(j, l.group))
}

// forkAgain starts a command from the same thread, and so in the same Landlock domain, under the same filters.
func (l *launcher) forkAgain(c command) (pid int, err error) {
	done := make(chan struct{})
	l.later <- func() {
		defer close(done)
		var path string
		if path, err = findCommand(c.args[0], c.dir, c.env); err == nil {
			pid, err = forkExec(path, c)
		}
	}
	<-done
	return pid, err
}

func forkExec(path string, c command) (pid int, err error) {
	attr := &syscall.ProcAttr{Dir: c.dir, Env: c.env, Files: c.files(), Sys: c.sys}
	err = execute(cmp.Or(c.dir, "."), path, c.args, func(path string, args []string) (err error) {
		pid, err = syscall.ForkExec(path, args, attr)
		return err
	})
	return pid, err
}

func (l *launcher) installNotifications() error {
	if len(l.notifications) == 0 {
		return nil
	}
	listener, err := notify.Install(l.notifications.Filter())
	if err == nil {
		l.listener <- listener
	}
	return err
}

// launch lets the launcher go on, and returns when the command runs.
func (l *launcher) launch(ruleset *landlock.Ruleset, group int, handling sync.Locker) (pid int, err error) {
	if l.jail.NeedsNotifications() || l.jail.AwaitsGit {
		// The launcher's own fork may wait for an answer, and a collection would wait for the fork.
		defer debug.SetGCPercent(debug.SetGCPercent(-1))
	}
	go func() { l.notifications.Serve(<-l.listener, handling) }()
	l.ruleset = ruleset
	l.group = group
	close(l.ready)
	<-l.done
	return l.pid, l.err
}
