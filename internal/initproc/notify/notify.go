// Package notify lets init see some of the jail's system calls before the kernel carries them out.
//
// What an argument points to, and what a descriptor stands for, can change once init has looked. So no
// protection rests on those in a call that goes on: that meets every other layer, as if init had not seen it.
package notify

import (
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"cordon/seccomp"
)

// Handler returns 0 to let a call go on, Done if it has carried it out, or the error that it is to fail with.
type Handler func(Call) unix.Errno

const (
	// Done makes a call succeed.
	Done = ^unix.Errno(0)
	// Later leaves a call waiting for Call.Answer.
	Later = Done - 1
)

type rule struct {
	Condition
	handle Handler
}

// Table has the handlers for each call's number.
type Table map[uint32][]rule

// Add passes over a call that this architecture lacks.
func (t Table) Add(name string, h Handler) { t.AddIf(name, Condition{}, h) }

// AddIf is Add for only some calls. The kernel tests the condition.
func (t Table) AddIf(name string, when Condition, h Handler) {
	if number, ok := seccomp.Number(name); ok {
		t[number] = append(t[number], rule{when, h})
	}
}

// Serve answers one call at a time, until no process is left that could make one.
func (t Table) Serve(listener int, handling sync.Locker) {
	// The kernel then fails every call that was to come here.
	defer unix.Close(listener)
	var waiting sync.WaitGroup
	defer waiting.Wait()
	for {
		var call Call
		errno := ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&call))
		if errno == unix.ENOENT && !hasHungUp(listener) {
			continue
		} else if errno != 0 {
			return
		}
		waiting.Add(1)
		call.listener, call.waiting = listener, &waiting
		handling.Lock()
		errno = t.handle(call)
		handling.Unlock()
		if errno != Later {
			call.Answer(errno)
		}
	}
}

func (t Table) handle(c Call) unix.Errno {
	for _, r := range t[c.Number] {
		if !r.holds(c) {
			continue
		}
		if errno := r.handle(c); errno != 0 {
			return errno
		}
	}
	return 0
}

func hasHungUp(listener int) bool {
	fds := []unix.PollFd{{Fd: int32(listener)}}
	_, _ = unix.Poll(fds, 0)
	return fds[0].Revents&unix.POLLHUP != 0
}

func ioctl(listener int, request uintptr, argument unsafe.Pointer) unix.Errno {
	_, errno := ioctlValue(listener, request, argument)
	return errno
}

func ioctlValue(listener int, request uintptr, argument unsafe.Pointer) (uintptr, unix.Errno) {
	for {
		if value, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), request, uintptr(argument)); errno != unix.EINTR {
			return value, errno
		}
	}
}
