// Package initproc is the privileged code: the jail's first process. It has capabilities in
// the jail's own user namespace, builds the jail from a spec.Jail, and starts the command
// without them. It makes no choices, and reads no profile.
//
// Read startCommand first, then root.go and confine.go.
package initproc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"unsafe"

	"github.com/opencontainers/runc/libcontainer/utils"
	"github.com/sirupsen/logrus"
	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/spec"
	"cordon/internal/wire"
	"cordon/landlock"
)

// Only here is the main thread sure to be ours. It must not become the launcher, since it is
// the one called PID 1, and it alone has the parent-death signal.
func init() {
	if len(os.Args) == 1 && strings.HasPrefix(os.Args[0], "cordon-") {
		runtime.LockOSThread()
	}
}

// Main returns only if this process was not started as a part of a jail.
func Main() {
	switch {
	case len(os.Args) != 1:
	case os.Args[0] == spec.InitName && os.Getpid() == 1:
		run(false)
	case os.Args[0] == spec.ClonerName && os.Getpid() == 1:
		runCloner()
	case os.Args[0] == spec.LandlockInitName:
		run(true)
	case os.Args[0] == spec.LauncherName:
		becomeCommand()
		unix.Exit(fault.Refused)
	}
}

func run(landlockOnly bool) {
	p := &process{control: os.NewFile(spec.ControlFD, "control"), landlockOnly: landlockOnly}
	if err := p.prepare(); err != nil {
		p.fail(err)
	}
	start := p.startCommand
	if landlockOnly {
		start = p.startLandlockOnly
	}
	pid, err := start()
	if err != nil {
		p.fail(err)
	}
	p.wait(pid)
	p.exit(0)
}

// prepare ends by reading the first part of the jail's spec.
func (p *process) prepare() (err error) {
	nameSelf()
	// libcontainer's log would land in the command's output.
	logrus.SetOutput(io.Discard)

	// Go's handlers would let a stray "kill 1" end the jail. The kernel drops a signal to
	// PID 1 that has no handler.
	stray := []unix.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGABRT}
	if p.landlockOnly {
		linux.DropSignals(stray...)
	} else {
		linux.ResetSignals(stray...)
	}

	// Whatever the caller left open stops here (CVE-2024-21626).
	if err := utils.CloseExecFrom(spec.ControlFD); err != nil {
		return err
	}
	if p.noCapabilities, err = noCapabilities(); err != nil {
		return err
	}
	return wire.Read(p.control, &p.jail.Base)
}

// startCommand runs as PID 1, with capabilities in the new user namespace only.
// Every step must succeed, and the command is the last.
func (p *process) startCommand() (pid int, err error) {
	j := &p.jail
	if err := mapIDs(j.UID, j.GID); err != nil {
		return 0, spec.StepNamespaces.Failed(err)
	}
	// The command has init's uid. This keeps it from tracing init, or reaching the
	// binary through /proc/1/exe (CVE-2019-5736).
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return 0, err
	}
	ruleset, err := landlock.New(j.ABI)
	if err != nil {
		return 0, spec.StepLandlock.Failed(err)
	}
	if err := allowQueues(ruleset); err != nil {
		return 0, err
	}
	root, err := beginRoot(&j.Base, ruleset, &p.trees, p.warn)
	if err != nil {
		return 0, err
	}
	if err := wire.Read(p.control, j); err != nil {
		return 0, err
	}
	if j.GVisor.IsOn() {
		return p.startOnGVisor(root)
	}

	// Another thread makes the network and drops its privileges, while this one uses its own.
	launcher := startLauncher(j, p.noCapabilities, p.notifications())
	if err := p.finishRoot(root); err != nil {
		return 0, err
	}
	if err := enterWorkingDir(j, ruleset); err != nil {
		return 0, err
	}
	if err := p.awaitSupervisor(); err != nil {
		return 0, err
	}
	group := p.prepareGroup()
	if err := limitProcesses(j); err != nil {
		return 0, spec.StepLimits.Failed(err)
	}
	p.joined.fork = launcher.forkAgain
	return launcher.launch(ruleset, group, &p.handling)
}

// finishRoot also opens what the supervisor is to be handed.
func (p *process) finishRoot(root *newRoot) error {
	j := &p.jail
	if err := root.finish(j); err != nil {
		return err
	}
	for _, path := range j.HandOver {
		fd, err := linux.OpenIn(unix.AT_FDCWD, path)
		if err != nil {
			return spec.StepMount.Failed(fmt.Errorf("%s: %w", path, err))
		}
		p.handOver = append(p.handOver, fd)
	}
	return nil
}

// awaitSupervisor lets it put files into the jail, and get ready, before anything runs there.
func (p *process) awaitSupervisor() error {
	reserveThreads(&p.jail)
	if p.jail.ReportsBuilt {
		p.report(spec.Event{Kind: spec.Built})
	}
	var r spec.Request
	if err := wire.Read(p.control, &r); err != nil {
		return err
	}
	// It may have given up since it said so.
	if r.Kind != spec.Proceed || pollControl(unix.POLLRDHUP) != 0 {
		return errors.New("the supervisor has called it off")
	}
	return nil
}

// pollControl does not wait. The kernel adds POLLHUP, whether or not it is asked for.
func pollControl(events int16) int16 {
	fds := []unix.PollFd{{Fd: spec.ControlFD, Events: events}}
	_, _ = unix.Poll(fds, 0)
	return fds[0].Revents
}

// nameSelf is for top, which would otherwise call init "exe".
func nameSelf() {
	name := []byte(spec.InitName + "\x00")
	_, _, _ = unix.RawSyscall(unix.SYS_PRCTL, unix.PR_SET_NAME, uintptr(unsafe.Pointer(&name[0])), 0)
}

// mapIDs maps the user's own ids to themselves, and no others.
func mapIDs(uid, gid int) error {
	for _, file := range []struct{ name, text string }{
		{"uid_map", fmt.Sprintln(uid, uid, 1)},
		{"setgroups", "deny"},
		{"gid_map", fmt.Sprintln(gid, gid, 1)},
	} {
		if err := linux.WriteSetting("/proc/self/"+file.name, file.text); err != nil {
			return fmt.Errorf("write %s: %w", file.name, err)
		}
	}
	return nil
}
