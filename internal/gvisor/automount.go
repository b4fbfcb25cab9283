package gvisor

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Debian 12's gVisor answers EINVAL to AT_NO_AUTOMOUNT, with which GNU ls and stat look at every file.
// There, the guest's init traces each process, and a filter stops just those calls, for init to clear
// the flag. No protection rests on this.

func refusesNoAutomount() bool {
	var stat unix.Statx_t
	return errors.Is(unix.Statx(unix.AT_FDCWD, "/", unix.AT_NO_AUTOMOUNT, 0, &stat), unix.EINVAL)
}

// The filter tells init which argument has the flags, or that the call is to ptrace(2), and a debugger may want init's place.
const (
	statxFlags   = 2
	fstatatFlags = 3
	callsPtrace  = 0
)

func trapNoAutomount() error {
	const load, arguments = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, 16
	const ifEqual, ifSet = unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_JMP | unix.BPF_JSET
	var program []unix.SockFilter
	for _, call := range []struct {
		number, argument uint32
		test             uint16
		value            uint32
	}{
		{unix.SYS_STATX, statxFlags, ifSet, unix.AT_NO_AUTOMOUNT},
		{unix.SYS_NEWFSTATAT, fstatatFlags, ifSet, unix.AT_NO_AUTOMOUNT},
		{unix.SYS_PTRACE, callsPtrace, ifEqual, unix.PTRACE_TRACEME},
		{unix.SYS_PTRACE, callsPtrace, ifEqual, unix.PTRACE_ATTACH},
		{unix.SYS_PTRACE, callsPtrace, ifEqual, unix.PTRACE_SEIZE},
	} {
		program = append(program,
			unix.SockFilter{Code: load},
			unix.SockFilter{Code: ifEqual, K: call.number, Jf: 3},
			unix.SockFilter{Code: load, K: arguments + 8*call.argument},
			unix.SockFilter{Code: call.test, K: call.value, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_TRACE | call.argument})
	}
	program = append(program, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	filter := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&filter))); errno != 0 {
		return errno
	}
	return nil
}

func ptrace(request, pid, data int) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(pid), 0, uintptr(data), 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// trace also takes all that the process starts.
func trace(pid int) error {
	const options = unix.PTRACE_O_TRACESECCOMP | unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK | unix.PTRACE_O_TRACECLONE
	return ptrace(unix.PTRACE_SEIZE, pid, options)
}

// tracer has the debuggers that wait for init to let go of a thread, by that thread.
type tracer map[int]int

// changed lets a traced thread go on. It returns true if there is news for its parent: it has ended, or job control has stopped it.
func (t tracer) changed(pid int, status unix.WaitStatus) (isNews bool) {
	goOn := unix.PTRACE_CONT
	debugger, isWanted := t[pid]
	if isWanted {
		goOn = unix.PTRACE_DETACH
		delete(t, pid)
		defer func() { _ = ptrace(unix.PTRACE_CONT, debugger, 0) }()
	}
	if !status.Stopped() {
		return true
	}
	sig := status.StopSignal()
	switch event := int(status >> 16); {
	case event == unix.PTRACE_EVENT_STOP && isStop(sig) && !isWanted:
		_ = ptrace(unix.PTRACE_LISTEN, pid, 0)
		return true
	case event == unix.PTRACE_EVENT_SECCOMP && t.serveCall(pid) && !isWanted:
		return false
	case event != 0:
		sig = 0
	}
	// One that init no longer traces has really stopped.
	return ptrace(goOn, pid, int(sig)) != nil && isStop(sig)
}

// serveCall returns true if the thread is not to be resumed now.
func (t tracer) serveCall(pid int) (isTakenCareOf bool) {
	var registers unix.PtraceRegs
	argument, err := unix.PtraceGetEventMsg(pid)
	if err != nil || unix.PtraceGetRegs(pid, &registers) != nil {
		return false
	}
	if argument == statxFlags || argument == fstatatFlags {
		*argumentIn(&registers, argument) &^= unix.AT_NO_AUTOMOUNT
		_ = unix.PtraceSetRegs(pid, &registers)
		return false
	}
	if *argumentIn(&registers, 0) == unix.PTRACE_TRACEME {
		return unix.PtraceDetach(pid) == nil
	}
	target := int(int32(*argumentIn(&registers, 1)))
	if _, isTaken := t[target]; isTaken || target == pid || ptrace(unix.PTRACE_INTERRUPT, target, 0) != nil {
		return false
	}
	t[target] = pid
	return true
}
