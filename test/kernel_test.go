package test

import (
	"maps"
	"os/exec"
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"cordon/landlock"
)

// kernel changes what the real kernel answers cordon, through a seccomp filter
// around it. So a test can take away one layer, or play an older host, while the
// binary has no switch for either.
type kernel struct {
	// answers maps a syscall to its errno. With 0, it does nothing and succeeds.
	answers map[uint32]unix.Errno
	// abi is the Landlock version to report, if not 0.
	abi int64
	// noIPv6 refuses sockets of that family, as a kernel booted without it does.
	noIPv6 bool
	fatal  uint32
}

// A layer is the syscalls that apply it.
var (
	landlockLayer = []uint32{unix.SYS_LANDLOCK_RESTRICT_SELF}
	seccompLayer  = []uint32{unix.SYS_SECCOMP}
	readOnlyLayer = []uint32{unix.SYS_MOUNT_SETATTR}
	newRootLayer  = []uint32{unix.SYS_PIVOT_ROOT, unix.SYS_UMOUNT2}
)

func (w world) failing(errno unix.Errno, calls ...uint32) *world {
	answers := map[uint32]unix.Errno{}
	maps.Copy(answers, w.kernel.answers)
	for _, call := range calls {
		answers[call] = errno
	}
	w.kernel.answers = answers
	return &w
}

func (w *world) without(layer []uint32) *world { return w.failing(0, layer...) }

func (w world) withABI(abi landlock.ABI) *world {
	w.kernel.abi = int64(min(abi, hostABI(w.t)))
	return &w
}

func (w world) withoutIPv6() *world { w.kernel.noIPv6 = true; return &w }

// killedAt has the kernel kill the command when it first makes a call.
func (w world) killedAt(call uint32) *world { w.kernel.fatal = call; return &w }

func hostABI(t *testing.T) landlock.ABI {
	t.Helper()
	abi, err := landlock.Detect()
	must(t, err)
	return abi
}

func (k kernel) start(t *testing.T, cmd *exec.Cmd) error {
	if k.answers == nil && k.abi == 0 && !k.noIPv6 && k.fatal == 0 {
		return cmd.Start()
	}
	started := make(chan error)
	go func() {
		// The thread ends with the goroutine, and takes the filter along.
		runtime.LockOSThread()
		listener, err := k.install()
		if err == nil {
			err = cmd.Start()
		}
		if started <- err; err == nil && k.abi != 0 {
			go k.reportABI(t, listener)
		}
	}()
	return <-started
}

func (k kernel) install() (listener int, err error) {
	const load, ifEqual, ret = unix.BPF_LD | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_RET
	const firstArgument, thirdArgument = 16, 32
	program := []unix.SockFilter{{Code: load}}
	for call, errno := range k.answers {
		program = append(program,
			unix.SockFilter{Code: ifEqual, K: call, Jf: 1},
			unix.SockFilter{Code: ret, K: unix.SECCOMP_RET_ERRNO | uint32(errno)})
	}
	if k.fatal != 0 {
		program = append(program, unix.SockFilter{Code: ifEqual, K: k.fatal, Jf: 1}, unix.SockFilter{Code: ret, K: unix.SECCOMP_RET_KILL_PROCESS})
	}
	if k.noIPv6 {
		program = append(program,
			unix.SockFilter{Code: ifEqual, K: unix.SYS_SOCKET, Jf: 3},
			unix.SockFilter{Code: load, K: firstArgument},
			unix.SockFilter{Code: ifEqual, K: unix.AF_INET6, Jf: 1},
			unix.SockFilter{Code: ret, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EAFNOSUPPORT)},
			unix.SockFilter{Code: load})
	}
	var flags uintptr
	if k.abi != 0 {
		flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER
		program = append(program,
			unix.SockFilter{Code: ifEqual, K: unix.SYS_LANDLOCK_CREATE_RULESET, Jf: 3},
			unix.SockFilter{Code: load, K: thirdArgument},
			unix.SockFilter{Code: ifEqual, K: unix.LANDLOCK_CREATE_RULESET_VERSION, Jf: 1},
			unix.SockFilter{Code: ret, K: unix.SECCOMP_RET_USER_NOTIF})
	}
	program = append(program, unix.SockFilter{Code: ret, K: unix.SECCOMP_RET_ALLOW})
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	fprog := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&fprog)))
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}

func (k kernel) reportABI(t *testing.T, listener int) {
	defer unix.Close(listener)
	for t.Context().Err() == nil {
		fds := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, _ = unix.Poll(fds, 100); fds[0].Revents&unix.POLLHUP != 0 {
			return
		} else if fds[0].Revents == 0 {
			continue
		}
		// struct seccomp_notif and seccomp_notif_resp; both start with the id.
		var question [10]int64
		_, _, _ = unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&question)))
		answer := [3]int64{question[0], k.abi}
		_, _, _ = unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&answer)))
	}
}
