// Package gvisor is what a jail on gVisor needs besides init. None of it has a capability.
//
// runsc passes on little more than an exit status, so it runs only this binary, as the guest's
// init (guest.go). That starts each command through a launcher, which applies the syscall filter.
// On the host's side a stand-in (standin.go) has the command's streams and its place in the
// terminal's job. It passes signals in, and stops and ends as the command does.
package gvisor

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/spec"
)

func isGuestBinary() bool { return len(os.Args) == 2 && os.Args[0] == spec.GuestBinary }

// Filters and tracing belong to a thread, and only here is the main one sure to be ours.
func init() {
	if isGuestBinary() {
		runtime.LockOSThread()
	}
}

// Main returns only if this process was not started for a jail on gVisor.
func Main() {
	if !isGuestBinary() {
		return
	}
	var err error
	switch spec.GuestRole(os.Args[1]) {
	case spec.RoleStandIn:
		err = runStandIn()
	case spec.RoleInit:
		err = runGuest()
	case spec.RoleLauncher:
		err = runLauncher()
	case spec.RoleTerminal:
		err = handOverTerminal()
	default:
		return
	}
	if err != nil {
		_, _ = os.Stderr.WriteString("cordon: error: " + err.Error() + "\n")
		unix.Exit(fault.Refused)
	}
	unix.Exit(0)
}
