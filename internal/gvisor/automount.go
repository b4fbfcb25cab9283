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

// The filter tells init which argument has the flags, or that the caller wants another tracer.
const (
	statxFlags   = 2
	fstatatFlags = 3
	wantsTracer  = 0
)

func trapNoAutomount() error {
	const load, arguments = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, 16
	allow := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}
	program := []unix.SockFilter{{Code: load}}
	for _, call := range []struct {
		number, argument uint32
		test             unix.SockFilter
	}{
		{unix.SYS_STATX, statxFlags, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JSET, K: unix.AT_NO_AUTOMOUNT, Jf: 1}},
		{unix.SYS_NEWFSTATAT, fstatatFlags, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JSET, K: unix.AT_NO_AUTOMOUNT, Jf: 1}},
		{unix.SYS_PTRACE, wantsTracer, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: unix.PTRACE_TRACEME, Jf: 1}},
	} {
		program = append(program,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: call.number, Jf: 4},
			unix.SockFilter{Code: load, K: arguments + 8*call.argument},
			call.test,
			unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_TRACE | call.argument},
			allow)
	}
	program = append(program, allow)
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

// resume lets a traced thread go on. It returns true instead if job control has stopped it.
func resume(pid int, status unix.WaitStatus) (isStopped bool) {
	sig := status.StopSignal()
	switch event := int(status >> 16); {
	case event == unix.PTRACE_EVENT_STOP && isStop(sig):
		_ = ptrace(unix.PTRACE_LISTEN, pid, 0)
		return true
	case event == unix.PTRACE_EVENT_SECCOMP:
		argument, _ := unix.PtraceGetEventMsg(pid)
		if argument == wantsTracer {
			_ = unix.PtraceDetach(pid)
			return false
		}
		clearNoAutomount(pid, argument)
		sig = 0
	case event != 0:
		sig = 0
	}
	// One that init no longer traces has really stopped.
	return unix.PtraceCont(pid, int(sig)) != nil && isStop(sig)
}

func clearNoAutomount(pid int, argument uint) {
	var registers unix.PtraceRegs
	if (argument == statxFlags || argument == fstatatFlags) && unix.PtraceGetRegs(pid, &registers) == nil {
		*argumentIn(&registers, argument) &^= unix.AT_NO_AUTOMOUNT
		_ = unix.PtraceSetRegs(pid, &registers)
	}
}
