package terminal

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// action is the kernel's struct sigaction, with its handler first.
type action [4]uint64

var (
	byDefault = action{0}
	ignored   = action{1}
)

// withAction runs fn with a signal's handler put aside. os/signal cannot bring
// back the default action of a signal that it has handled.
func withAction(sig unix.Signal, temporary action, fn func()) {
	var saved action
	if setAction(sig, &temporary, &saved) {
		defer setAction(sig, &saved, nil)
	}
	fn()
}

func setAction(sig unix.Signal, next, previous *action) bool {
	const maskSize = 8
	_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig),
		uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(previous)), maskSize, 0, 0)
	return errno == 0
}

// raise lets a signal do to this process what it does by default. It is aimed at
// the calling thread, so that a stop has come and gone when raise returns.
func raise(sig unix.Signal) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	withAction(sig, byDefault, func() { _ = unix.Tgkill(unix.Getpid(), unix.Gettid(), sig) })
}

// signalOthers signals the rest of this process's group.
func signalOthers(sig unix.Signal) {
	withAction(sig, ignored, func() { _ = unix.Kill(0, sig) })
}

// DieOfInterrupt ends this process by SIGINT if a shell on its terminal may be
// waiting for it. A shell abandons a loop or a script only when Ctrl-C killed
// the command, and reports 130 either way.
func DieOfInterrupt() {
	onTerminal := isControlling(unix.Stdin) || isControlling(unix.Stdout) || isControlling(unix.Stderr)
	if session, _ := unix.Getsid(0); onTerminal && session != unix.Getpid() {
		raise(unix.SIGINT)
	}
}
