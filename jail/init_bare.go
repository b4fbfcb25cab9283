package jail

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"cordon/internal/child"
	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/wire"
	"cordon/landlock"
)

// startLandlockOnly stands in for the rest of startCommand without namespaces. No thread of init's
// may be confined: the command could signal that thread, and only PID 1 would survive it.
// So another process applies the layers, and becomes the command.
func (a *initProcess) startLandlockOnly(s *jailSpec) (pid int, err error) {
	if err := errors.Join(linux.BecomeSubreaper(), unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)); err != nil {
		return 0, StepPrepare.Failed(err)
	}
	if err := buildScratch(s); err != nil {
		return 0, err
	}
	if err := a.awaitSupervisor(s); err != nil {
		return 0, StepPrepare.Failed(err)
	}
	job := s.job(a.prepareGroup(s))
	job.Pdeathsig = unix.SIGKILL
	ours, theirs, err := child.SocketPair()
	if err != nil {
		return 0, StepPrepare.Failed(err)
	}
	defer ours.Close()
	pid, err = syscall.ForkExec("/proc/self/exe", []string{launcherName}, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2, theirs.Fd()}, Sys: job})
	if theirs.Close(); err != nil {
		return 0, StepPrepare.Failed(err)
	}
	// The socket closes on execve.
	var e Event
	if _ = wire.Write(ours, s); wire.Read(ours, &e) == nil {
		a.report(e)
		a.exit(fault.Refused)
	}
	return pid, nil
}

// becomeCommand returns only after it has told init why it could not.
func becomeCommand() {
	var s jailSpec
	init := os.NewFile(controlFD, "init")
	err := StepPrepare.Failed(errors.Join(child.KeepOnlyStreams(), wire.Read(init, &s)))
	if err == nil {
		err = confineAndExecute(&s)
	}
	_ = wire.Write(init, new(Failure(err)))
}

func confineAndExecute(s *jailSpec) error {
	ruleset, err := landlock.New(s.abi)
	if err != nil {
		return StepLandlock.Failed(err)
	}
	if err := cmp.Or(addRules(s.rules, unix.AT_FDCWD, ruleset), settle(s, ruleset)); err != nil {
		return err
	}
	path, err := confine(s, func() *landlock.Ruleset { return ruleset }, func() error { return nil })
	if err != nil {
		return err
	}
	return execute(path, s.args, func(path string, args []string) error { return syscall.Exec(path, args, s.env) })
}

// buildScratch makes the jail's temporary directory, and the files in it.
func buildScratch(s *jailSpec) error {
	defer unix.Umask(unix.Umask(0))
	if err := unix.Mkdir(s.scratch, 0o700); err != nil {
		return StepScratch.Failed(fmt.Errorf("%s: %w", s.scratch, err))
	}
	for _, m := range s.mounts {
		// In a kept directory, the last run's is still there.
		if err := m.createUnder(s.ownerOf(m)); err != nil && !errors.Is(err, unix.EEXIST) {
			return StepScratch.Failed(fmt.Errorf("%s: %w", m.path, err))
		}
	}
	return nil
}

// ownerOf returns the jail's own directory that a file is made in: the temporary one, or one that is kept.
func (s *jailSpec) ownerOf(m mount) string {
	for _, dir := range s.kept {
		if linux.Within(m.path, dir) {
			return dir
		}
	}
	return s.scratch
}

// createUnder changes nothing above dir.
func (m mount) createUnder(dir string) error {
	root, err := linux.Open(dir, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer unix.Close(root)
	if !linux.Within(filepath.Dir(m.path), dir) {
		return unix.EXDEV
	}
	m.path = m.path[len(dir):]
	return m.createIn(root)
}

// ownsGroup reports whether a process of the jail is in a group, whose leader may be gone.
func (a *initProcess) ownsGroup(group int) bool {
	for _, entry := range linux.List("/proc") {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if in, err := unix.Getpgid(pid); err == nil && in == group {
				return linux.IsDescendant(pid)
			}
		}
	}
	return false
}

// leaveLandlockOnly does what the end of the namespaces would.
func (a *initProcess) leaveLandlockOnly() {
	// For good: a second caller would exit in the middle of this.
	a.leaving.Lock()
	linux.KillDescendants()
	// A supervisor that has only hung up still has state to copy out, and cleans up itself.
	fds := []unix.PollFd{{Fd: controlFD}}
	if _, _ = unix.Poll(fds, 0); fds[0].Revents&unix.POLLHUP != 0 && a.spec.scratch != "" {
		_ = linux.RemoveAll(a.spec.scratch)
	}
}
