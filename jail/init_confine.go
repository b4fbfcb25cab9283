package jail

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"cordon/internal/initproc/notify"
	"cordon/internal/linux"
	"cordon/landlock"
)

// launcher is the thread that starts the command. Capabilities, Landlock and
// seccomp belong to a thread, and a child inherits them from the one that forks
// it.
type launcher struct {
	spec *jailSpec
	// ruleset arrives once the root is built.
	ruleset chan *landlock.Ruleset
	// group is the process group to join, or 0 for a new one.
	group int
	traps notify.Table
	// listener takes the traps' descriptor to the thread that serves them.
	listener chan int
	done     chan struct{}
	pid      int
	err      error
}

func newLauncher(s *jailSpec) *launcher {
	l := &launcher{spec: s, ruleset: make(chan *landlock.Ruleset, 1), done: make(chan struct{})}
	go func() {
		runtime.LockOSThread()
		l.pid, l.err = l.confineAndStart()
		close(l.done)
		// If this thread ended, a command that asked for a parent-death signal
		// would get it.
		select {}
	}()
	return l
}

func (l *launcher) start(ruleset *landlock.Ruleset, traps notify.Table, handling sync.Locker, group int) (pid int, err error) {
	if l.group, l.traps = group, traps; len(traps) > 0 {
		// The launcher's own fork may be trapped, and a collection would wait for it to return.
		defer debug.SetGCPercent(debug.SetGCPercent(-1))
		l.listener = make(chan int)
		go func() { traps.Serve(<-l.listener, handling) }()
	}
	l.ruleset <- ruleset
	<-l.done
	return l.pid, l.err
}

func (l *launcher) confineAndStart() (int, error) {
	if err := buildNetwork(l.spec); err != nil {
		return 0, err
	}
	path, err := confine(l.spec, func() *landlock.Ruleset { return <-l.ruleset }, func() error {
		if len(l.traps) == 0 {
			return nil
		}
		listener, err := l.traps.Install()
		if err == nil {
			l.listener <- listener
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	var pid int
	attr := &syscall.ProcAttr{Env: l.spec.env, Files: []uintptr{0, 1, 2}, Sys: l.spec.job(l.group)}
	err = execute(path, l.spec.args, func(path string, args []string) (err error) {
		pid, err = syscall.ForkExec(path, args, attr)
		return err
	})
	return pid, err
}

// confine applies every layer to the calling thread, and returns the command's path.
func confine(s *jailSpec, ruleset func() *landlock.Ruleset, addTraps func() error) (path string, err error) {
	if err := dropPrivileges(s.newKeyring); err != nil {
		return "", StepPrivileges.Failed(err)
	}
	// Loading is slow, so it overlaps the mounts when it can.
	if !s.filterLast {
		if err := s.filter.Load(); err != nil {
			return "", StepSeccomp.Failed(err)
		}
	}
	if err := ruleset().Enforce(); err != nil {
		return "", StepLandlock.Failed(err)
	}
	if path, err = LookPath(s.args[0], ".", getenv(s.env, "PATH")); err != nil {
		return "", StepFind.Failed(err)
	}
	if err := addTraps(); err != nil {
		return "", StepNotify.Failed(err)
	}
	if s.filterLast {
		return path, StepSeccomp.Failed(s.filter.Load())
	}
	return path, nil
}

// job puts the command in a group of its own, where kill(0, ...) reaches nothing on the host.
func (s *jailSpec) job(group int) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pgid: group, Foreground: s.foreground, Ctty: s.terminal}
}

func execute(path string, args []string, exec func(path string, args []string) error) error {
	err := exec(path, args)
	if errors.Is(err, unix.ENOEXEC) && !isELF(path) {
		// Shells and execvp take a file with no #! line for a shell script.
		err = exec("/bin/sh", slices.Concat([]string{"sh", path}, args[1:]))
	}
	return StepExec.Failed(err)
}

func isELF(path string) bool {
	magic := make([]byte, 4)
	if file, err := os.Open(path); err == nil {
		_, _ = file.Read(magic)
		file.Close()
	}
	return string(magic) == "\x7fELF"
}

func dropPrivileges(newKeyring bool) error {
	if newKeyring {
		// Not for every jail: each keyring counts against a quota of 200. It has no name,
		// by which it could be one that exists.
		if _, _, errno := unix.Syscall(unix.SYS_KEYCTL, unix.KEYCTL_JOIN_SESSION_KEYRING, 0, 0); errno != 0 && errno != unix.ENOSYS {
			return fmt.Errorf("join a new session keyring: %w", errno)
		}
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held, none [2]unix.CapUserData
	if err := unix.Capget(&header, &held[0]); err != nil {
		return err
	}
	// With the bounding set empty too, execve gives root nothing back. Without namespaces
	// it may not be ours to empty, and no_new_privs sees to that.
	for c := uintptr(0); c < 64 && held[0].Effective&(1<<unix.CAP_SETPCAP) != 0; c++ {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, c, 0, 0, 0); errors.Is(err, unix.EINVAL) && c > unix.CAP_CHECKPOINT_RESTORE {
			break
		} else if err != nil {
			return err
		}
	}
	// The ambient set goes with these.
	if err := unix.Capset(&header, &none[0]); err != nil {
		return err
	}
	return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
}

// LookPath finds a command as a shell in dir would. It fails with ENOENT, or with
// EACCES if all that it found cannot be executed.
func LookPath(name, dir, searchPath string) (string, error) {
	candidates := []string{name}
	if !strings.Contains(name, "/") {
		candidates = nil
		for entry := range strings.SplitSeq(searchPath, ":") {
			if entry == "" {
				entry = "."
			}
			candidates = append(candidates, linux.Join(entry, name))
		}
	}
	reason := unix.ENOENT
	for _, path := range candidates {
		if dir != "." {
			path = linux.Join(dir, path)
		}
		info, err := os.Stat(path)
		switch {
		case errors.Is(err, unix.EACCES) && strings.Contains(name, "/"):
			reason = unix.EACCES
		case err != nil, info.IsDir() && !strings.Contains(name, "/"):
		case info.Mode().IsRegular() && unix.Access(path, unix.X_OK) == nil:
			return path, nil
		default:
			reason = unix.EACCES
		}
	}
	return "", reason
}

func getenv(env []string, name string) string {
	for _, pair := range env {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}
