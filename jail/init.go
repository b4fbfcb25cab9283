package jail

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"cordon/internal/child"
	"cordon/internal/fault"
	"cordon/internal/initproc/netns"
	"cordon/internal/linux"
	"cordon/internal/wire"
	"cordon/landlock"
)

const (
	InitName = "cordon-init"
	// The next two are for a jail without namespaces.
	LandlockInitName = "cordon-init-bare"
	launcherName     = "cordon-launcher"
	controlFD        = 3
	// socketsFD is where the relay's sockets are handed over.
	socketsFD = 4
)

// initCalled guards against a program that would start itself without end.
var initCalled atomic.Bool

// Only here is the main thread sure to be ours. It stays out of the launcher's hands, since
// it is the one called PID 1; and it alone has the parent-death signal.
func init() {
	if len(os.Args) == 1 && strings.HasPrefix(os.Args[0], "cordon-") {
		runtime.LockOSThread()
	}
}

// Init must be called first in main, or in TestMain. A jail's first process is
// this same binary started again; in that process Init does not return. Package
// initialisers run there too, before the jail is built.
func Init() {
	initCalled.Store(true)
	if len(os.Args) == 1 && os.Args[0] == launcherName {
		becomeCommand()
		os.Exit(fault.Refused)
	}
	if len(os.Args) != 1 || os.Args[0] != LandlockInitName && (os.Args[0] != InitName || os.Getpid() != 1) {
		return
	}
	nameSelf()
	control := os.NewFile(controlFD, "control")
	var s jailSpec
	a := &initProcess{control: control, spec: &s, landlockOnly: os.Args[0] == LandlockInitName}
	pid, err := startCommand(a, &s)
	if err != nil {
		a.fail(err)
	}
	a.reap(&s, pid)
	a.exit(0)
}

// startCommand runs as PID 1, with capabilities in the new user namespace only.
// Every step must succeed, and the command is the last.
func startCommand(a *initProcess, s *jailSpec) (pid int, err error) {
	// The kernel drops a signal to PID 1 that has no handler. Go's would let a stray
	// "kill 1" end the jail.
	stray := []unix.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGABRT}
	if a.landlockOnly {
		linux.DropSignals(stray...)
	} else {
		linux.ResetSignals(stray...)
	}
	// Whatever the caller left open stops here (CVE-2024-21626).
	if err := child.KeepOnlyStreams(); err != nil {
		return 0, StepPrepare.Failed(err)
	}
	if err := wire.Read(a.control, s); err != nil {
		return 0, StepPrepare.Failed(err)
	}
	if a.landlockOnly {
		return a.startLandlockOnly(s)
	}
	if err := mapIDs(s.uid, s.gid); err != nil {
		return 0, StepNamespaces.Failed(err)
	}
	// The command has init's uid. This keeps it from tracing init, or reaching the
	// binary through /proc/1/exe (CVE-2019-5736).
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return 0, StepPrepare.Failed(err)
	}
	ruleset, err := landlock.New(s.abi)
	if err != nil {
		return 0, StepLandlock.Failed(err)
	}
	// Another thread makes the network and sheds its privileges, while this one uses its own.
	launcher := newLauncher(s)
	if err := buildRoot(s, ruleset, a.warn); err != nil {
		return 0, err
	}
	if err := settle(s, ruleset); err != nil {
		return 0, err
	}
	if err := a.awaitSupervisor(s); err != nil {
		return 0, StepPrepare.Failed(err)
	}
	group := a.prepareGroup(s)
	if err := limitProcesses(s.processes); err != nil {
		return 0, StepLimits.Failed(err)
	}
	return launcher.start(ruleset, a.traps(s), &a.handling, group)
}

// settle enters the working directory, and completes the ruleset.
func settle(s *jailSpec, ruleset *landlock.Ruleset) error {
	if err := unix.Chdir(s.dir); err != nil {
		return StepDirectory.Failed(fmt.Errorf("%s: %w", s.dir, err))
	}
	return StepLandlock.Failed(allowStreams(ruleset))
}

// nameSelf is for top, which would otherwise call init "exe".
func nameSelf() {
	name := []byte(InitName + "\x00")
	_, _, _ = unix.RawSyscall(unix.SYS_PRCTL, unix.PR_SET_NAME, uintptr(unsafe.Pointer(&name[0])), 0)
}

// mapIDs maps the user's own ids to themselves, and no others.
func mapIDs(uid, gid int) error {
	for _, file := range [][2]string{
		{"uid_map", fmt.Sprintln(uid, uid, 1)}, {"setgroups", "deny"}, {"gid_map", fmt.Sprintln(gid, gid, 1)},
	} {
		fd, err := unix.Open("/proc/self/"+file[0], unix.O_WRONLY|unix.O_CLOEXEC, 0)
		if err == nil {
			_, err = unix.Write(fd, []byte(file[1]))
			unix.Close(fd)
		}
		if err != nil {
			return fmt.Errorf("write %s: %w", file[0], err)
		}
	}
	return nil
}

// allowStreams lets /dev/stdout and its kin be opened again, for no more than the
// stream was opened for.
func allowStreams(ruleset *landlock.Ruleset) error {
	for fd := range 3 {
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
		if err != nil {
			return err
		}
		access := landlock.Ioctl
		if flags&unix.O_ACCMODE != unix.O_WRONLY {
			access |= landlock.ReadFile
		}
		if flags&unix.O_ACCMODE != unix.O_RDONLY {
			access |= landlock.WriteFile
		}
		// Pipes and sockets need no rule, and cannot have one.
		if err := ruleset.Allow(fd, access); err != nil && !errors.Is(err, unix.EBADFD) {
			return err
		}
	}
	return nil
}

// buildNetwork needs no files, so the root may change under it.
func buildNetwork(s *jailSpec) error {
	if s.loopback {
		if err := raiseLoopback(); err != nil {
			return StepLoopback.Failed(err)
		}
	}
	for _, o := range s.sockets {
		if err := netns.Serve(socketsFD, o); err != nil {
			return StepNetwork.Failed(err)
		}
	}
	return nil
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	device, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	device.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, device)
}
