package initproc

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/opencontainers/runc/libcontainer/utils"
	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/spec"
	"cordon/internal/wire"
	"cordon/landlock"
)

// startLandlockOnly is startCommand without namespaces. No thread of init's may be confined:
// the command could signal that thread, and only PID 1 would survive it. So another process
// applies the layers, and becomes the command.
func (p *process) startLandlockOnly() (pid int, err error) {
	if err := wire.Read(p.control, &p.jail); err != nil {
		return 0, err
	}
	if err := linux.BecomeSubreaper(); err != nil {
		return 0, err
	}
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return 0, err
	}
	if err := buildScratch(&p.jail); err != nil {
		return 0, spec.StepScratch.Failed(err)
	}
	if p.notified, err = p.landlockOnlyNotifications(); err != nil {
		return 0, spec.StepNetwork.Failed(err)
	}
	if len(p.notified) > 0 {
		p.jail.NotifyFilter = p.notified.Filter()
	}
	if err := p.awaitSupervisor(); err != nil {
		return 0, err
	}

	p.joined.fork = p.forkLauncher
	return p.forkLauncher(firstCommand(&p.jail, p.prepareGroup()))
}

// forkLauncher returns when the command runs.
func (p *process) forkLauncher(c command) (pid int, err error) {
	ours, theirs, err := utils.NewSockPair("launcher")
	if err != nil {
		return 0, err
	}
	defer ours.Close()
	j := p.jail
	j.Args, j.Env, j.Pipes = c.args, c.env, c.pipes
	if c.dir != "" {
		j.Dir = "."
	}
	attr := &syscall.ProcAttr{Dir: c.dir, Env: os.Environ(), Files: c.files(), Sys: c.sys}
	attr.Files[spec.ControlFD] = theirs.Fd()
	attr.Sys.Pdeathsig = unix.SIGKILL
	pid, err = syscall.ForkExec("/proc/self/exe", []string{spec.LauncherName}, attr)
	theirs.Close()
	if err != nil {
		return 0, err
	}

	_ = wire.Write(ours, &j)
	if err := p.followLauncher(ours); err != nil {
		return 0, err
	}
	return pid, nil
}

// becomeCommand returns only after it has told init why it could not.
func becomeCommand() {
	init := os.NewFile(spec.ControlFD, "init")
	failure := spec.Failure(confineAndExec(init))
	_ = wire.Write(init, &failure)
}

func confineAndExec(init *os.File) error {
	if err := utils.CloseExecFrom(spec.ControlFD); err != nil {
		return err
	}
	j := new(spec.Jail)
	if err := wire.Read(init, j); err != nil {
		return err
	}
	for _, fd := range j.Pipes {
		if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETFD, 0); err != nil {
			return err
		}
	}
	ruleset, err := landlock.New(j.ABI)
	if err != nil {
		return spec.StepLandlock.Failed(err)
	}
	if err := addRules(j.Rules, unix.AT_FDCWD, ruleset); err != nil {
		return err
	}
	if err := enterWorkingDir(j, ruleset); err != nil {
		return err
	}
	none, err := noCapabilities()
	if err != nil {
		return err
	}
	if err := beginConfinement(j, none); err != nil {
		return err
	}
	path, err := enforceLandlock(j, ruleset)
	if err != nil {
		return err
	}
	if err := sendListener(j, init); err != nil {
		return err
	}
	if err := finishConfinement(j); err != nil {
		return err
	}
	return execute(".", path, j.Args, func(path string, args []string) error { return syscall.Exec(path, args, j.Env) })
}

// buildScratch makes the jail's temporary directory, and the files in it.
func buildScratch(j *spec.Jail) error {
	defer unix.Umask(unix.Umask(0))
	if err := unix.Mkdir(j.Scratch, 0o700); err != nil {
		return fmt.Errorf("%s: %w", j.Scratch, err)
	}
	for _, m := range j.Mounts {
		if err := createInOwnDir(j, m); err != nil {
			return fmt.Errorf("%s: %w", m.Path, err)
		}
	}
	return nil
}

// createInOwnDir changes nothing outside the temporary directory and those that are kept.
func createInOwnDir(j *spec.Jail, m spec.Mount) error {
	for _, dir := range slices.Concat(j.Kept, []string{j.Scratch}) {
		if !linux.Within(filepath.Dir(m.Path), dir) {
			continue
		}
		root, err := linux.Open(dir, unix.O_PATH|unix.O_DIRECTORY)
		if err != nil {
			return err
		}
		defer unix.Close(root)
		m.Path = m.Path[len(dir):]
		return create(root, m)
	}
	return unix.EXDEV
}

// leaveLandlockOnly does what the end of the namespaces would.
func (p *process) leaveLandlockOnly() {
	// Never unlocked: a second caller would exit in the middle of this.
	p.exiting.Lock()
	linux.KillDescendants()
	// A supervisor that has only hung up still has state to copy out, and cleans up itself.
	supervisorGone := pollControl(0)&unix.POLLHUP != 0
	if supervisorGone && p.jail.Scratch != "" {
		_ = linux.RemoveAll(p.jail.Scratch)
	}
}
