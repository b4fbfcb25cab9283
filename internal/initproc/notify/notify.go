// Package notify lets init see some of the jail's system calls before the kernel carries them
// out. No refusal rests on the arguments, which can change once they are read: a call is
// either refused by its number, or goes on to meet every other layer.
package notify

import (
	"bytes"
	"os"
	"strconv"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"cordon/seccomp"
)

// Handler returns 0 to let a call go on, or the error that it is to fail with.
type Handler func(Call) unix.Errno

// Table has the handlers for each call's number.
type Table map[uint32][]Handler

// Add passes over a call that this architecture lacks.
func (t Table) Add(name string, h Handler) {
	if number, ok := seccomp.Number(name); ok {
		t[number] = append(t[number], h)
	}
}

// Install applies to the calling thread, as the main filter does, which refuses foreign
// ABIs. It returns the descriptor for Serve.
func (t Table) Install() (listener int, err error) {
	const load, flagsOffset = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, 24
	// The kernel refuses a second listener only while init lives, and one could answer in its place.
	program := []unix.SockFilter{
		{Code: load}, {Code: unix.BPF_JMP | unix.BPF_JEQ, K: unix.SYS_SECCOMP, Jf: 3},
		{Code: load, K: flagsOffset}, {Code: unix.BPF_JMP | unix.BPF_JSET, K: unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, Jf: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EBUSY)}, {Code: load},
	}
	for number := range t {
		program = append(program,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: number, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF})
	}
	program = append(program, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})
	// Once init has a call, only a fatal signal interrupts it.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	filter := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&filter)))
	if errno != 0 {
		return 0, errno
	}
	// From Linux 6.6, init then takes the caller's place on its CPU at once.
	_, _, _ = unix.Syscall(unix.SYS_IOCTL, fd, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	return int(fd), nil
}

// Call is a struct seccomp_notif.
type Call struct {
	id       uint64
	PID      uint32
	_        uint32
	Number   uint32
	_        uint32
	_        uint64
	Argument [6]uint64
}

// Serve answers one call at a time, for as long as init lives.
func (t Table) Serve(listener int, handling sync.Locker) {
	for {
		var call Call
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&call)))
		if errno == unix.EINTR || errno == unix.ENOENT {
			continue
		} else if errno != 0 {
			// The kernel then fails every call that was to come here.
			unix.Close(listener)
			return
		}
		answer := struct {
			id    uint64
			_     int64
			errno int32
			flags uint32
		}{id: call.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		handling.Lock()
		for _, handle := range t[call.Number] {
			if errno := handle(call); errno != 0 {
				answer.errno = -int32(errno)
				answer.flags = 0
				break
			}
		}
		handling.Unlock()
		for errno := unix.EINTR; errno == unix.EINTR; {
			_, _, errno = unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&answer)))
		}
	}
}

// Memory reads up to size bytes of the caller's.
func (c Call) Memory(address uint64, size int) []byte {
	data := make([]byte, size)
	// In two parts, since the second page may not be mapped.
	first := min(size, os.Getpagesize()-int(address%uint64(os.Getpagesize())))
	n, _ := unix.ProcessVMReadv(int(c.PID), []unix.Iovec{{Base: &data[0], Len: uint64(size)}},
		[]unix.RemoteIovec{{Base: uintptr(address), Len: first}, {Base: uintptr(address) + uintptr(first), Len: size - first}}, 0)
	return data[:max(n, 0)]
}

// NoDir says that a call has no argument for a directory.
const NoDir = -1

// Path returns the path in an argument, and a path in /proc for where it starts if it is relative.
func (c Call) Path(dirArgument, pathArgument int) (start, path string) {
	text, _, _ := bytes.Cut(c.Memory(c.Argument[pathArgument], unix.PathMax), []byte{0})
	start = "/proc/" + strconv.Itoa(int(c.PID)) + "/cwd"
	if dirArgument != NoDir && int32(c.Argument[dirArgument]) != unix.AT_FDCWD {
		start = "/proc/" + strconv.Itoa(int(c.PID)) + "/fd/" + strconv.Itoa(int(int32(c.Argument[dirArgument])))
	}
	return start, string(text)
}
