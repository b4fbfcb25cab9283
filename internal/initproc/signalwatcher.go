package initproc

import (
	"runtime"
	"syscall"
	"unsafe"

	"cordon/internal/spec"
	"cordon/internal/wire"

	"golang.org/x/sys/unix"
)

// signalWatcher is a process in the command's group that reports Ctrl-C and Ctrl-\.
//
// While the jail holds the terminal, those keys reach no one else, yet a script
// that runs cordon must get them too. The command's death by SIGINT proves
// nothing, since it can signal itself; only the signal's si_code tells that the
// kernel sent it. Go's runtime hides that, so the watcher is a fork without a runtime.
type signalWatcher struct{ pid int }

// watch is all that the forked process may touch.
type watch struct {
	signals         uint64
	info            unix.Siginfo
	interrupt, quit []byte
}

// startSignalWatcher forks a watcher into a process group, or a new one if that is 0.
func startSignalWatcher(group int) (*signalWatcher, error) {
	w := &watch{
		signals:   1<<(unix.SIGINT-1) | 1<<(unix.SIGQUIT-1) | 1<<(unix.SIGTERM-1),
		interrupt: wire.Encode(&spec.Event{Kind: spec.Typed, Signal: unix.SIGINT}),
		quit:      wire.Encode(&spec.Event{Kind: spec.Typed, Signal: unix.SIGQUIT}),
	}
	// The child must never enter Go's signal handler.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var all, saved unix.Sigset_t
	all.Val[0] = ^uint64(0)
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &saved); err != nil {
		return nil, err
	}
	pid, errno := forkSignalWatcher(w)
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &saved, nil); err != nil {
		return nil, err
	}
	if errno != 0 {
		return nil, errno
	}
	return &signalWatcher{int(pid)}, unix.Setpgid(int(pid), group)
}

// forkSignalWatcher returns only in the parent. The child has no runtime: it may not
// allocate, grow its stack or be instrumented.
//
//go:nosplit
//go:norace
//go:nocheckptr
func forkSignalWatcher(w *watch) (uintptr, syscall.Errno) {
	const fromKernel, maskSize = 0x80, 8
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0)
	if pid != 0 || errno != 0 {
		return pid, errno
	}
	// Without namespaces, nothing else would end it along with init.
	_, _, _ = syscall.RawSyscall6(unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0, 0)
	for fd := range uintptr(3) {
		_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE, fd, 0, 0, 0, 0, 0)
	}
	for {
		sig, _, _ := syscall.RawSyscall6(unix.SYS_RT_SIGTIMEDWAIT,
			uintptr(unsafe.Pointer(&w.signals)), uintptr(unsafe.Pointer(&w.info)), 0, maskSize, 0, 0)
		var report []byte
		switch unix.Signal(sig) {
		case unix.SIGINT:
			report = w.interrupt
		case unix.SIGQUIT:
			report = w.quit
		case unix.SIGTERM:
			_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT, 0, 0, 0, 0, 0, 0)
		default:
			continue
		}
		if len(report) > 0 && w.info.Code == fromKernel {
			_, _, _ = syscall.RawSyscall6(unix.SYS_WRITE, spec.ControlFD,
				uintptr(unsafe.Pointer(&report[0])), uintptr(len(report)), 0, 0, 0)
		}
	}
}

// finish returns once the watcher has reported all that it saw. The kernel hands
// out pending signals lowest first, so SIGTERM comes after the other two.
func (w *signalWatcher) finish() {
	_ = unix.Kill(w.pid, unix.SIGTERM)
	_ = unix.Kill(w.pid, unix.SIGCONT)
	_, _ = unix.Wait4(w.pid, nil, unix.WUNTRACED, nil)
}
