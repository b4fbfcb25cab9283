package notify

import (
	"bytes"
	"cmp"
	"os"
	"strconv"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Call is a struct seccomp_notif, and where it came from.
type Call struct {
	id       uint64
	PID      uint32
	_        uint32
	Number   uint32
	_        uint32
	_        uint64
	Argument [6]uint64

	listener int
	// waiting keeps the listener open.
	waiting *sync.WaitGroup
}

// response is a struct seccomp_notif_resp.
type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

// Answer takes what a Handler would return. It is for a call that was left for Later, and only once.
func (c Call) Answer(errno unix.Errno) {
	defer c.waiting.Done()
	answer := response{id: c.id}
	if errno == 0 {
		answer.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	} else if errno != Done {
		answer.errno = -int32(errno)
	}
	_ = ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&answer))
}

// Waits is false once the caller has died. What was learnt by its PID may then be about another process.
func (c Call) Waits() bool {
	return ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.id)) == 0
}

// addFD is a struct seccomp_notif_addfd.
type addFD struct {
	id                       uint64
	flags, from, to, fdFlags uint32
}

// ReturnFile ends the call, which returns a copy of fd. The flags are O_CLOEXEC or 0.
func (c Call) ReturnFile(fd int, flags uint32) unix.Errno {
	// In two steps. With SECCOMP_ADDFD_FLAG_SEND, a signal to init makes the call return 0, and no file.
	request := addFD{id: c.id, from: uint32(fd), fdFlags: flags}
	number, errno := ioctlValue(c.listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&request))
	if errno != 0 {
		return errno
	}
	answer := response{id: c.id, value: int64(number)}
	return cmp.Or(ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&answer)), Done)
}

// ProcDir is the calling thread's directory in /proc.
func (c Call) ProcDir() string { return "/proc/" + strconv.Itoa(int(c.PID)) }

// FD returns the number of the descriptor in an argument, as /proc names it.
func (c Call) FD(argument int) string { return strconv.Itoa(int(int32(c.Argument[argument]))) }

// Memory reads up to size bytes of the caller's.
func (c Call) Memory(address uint64, size int) []byte {
	data := make([]byte, size)
	// In two parts, since the second page may not be mapped.
	first := min(size, os.Getpagesize()-int(address%uint64(os.Getpagesize())))
	n, _ := unix.ProcessVMReadv(int(c.PID), []unix.Iovec{{Base: &data[0], Len: uint64(size)}},
		[]unix.RemoteIovec{{Base: uintptr(address), Len: first}, {Base: uintptr(address) + uintptr(first), Len: size - first}}, 0)
	return data[:max(n, 0)]
}

// Read is Memory for a value that must be whole.
func (c Call) Read(address uint64, size int) ([]byte, error) {
	data := make([]byte, size)
	local, remote := unix.Iovec{Base: &data[0], Len: uint64(size)}, unix.RemoteIovec{Base: uintptr(address), Len: size}
	switch n, err := unix.ProcessVMReadv(int(c.PID), []unix.Iovec{local}, []unix.RemoteIovec{remote}, 0); {
	case err != nil:
		return nil, err
	case n < size:
		return nil, unix.EFAULT
	case !c.Waits():
		return nil, unix.ESRCH
	}
	return data, nil
}

// Write writes the caller's memory, and reports whether it could.
func (c Call) Write(address uint64, data []byte) bool {
	// By descriptor, and checked once that is open: the PID may pass to a process of the host's.
	memory, err := unix.Open(c.ProcDir()+"/mem", unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(memory)
	if !c.Waits() {
		return false
	}
	n, err := unix.Pwrite(memory, data, int64(address))
	return err == nil && n == len(data)
}

// NoDir says that a call has no argument for a directory.
const NoDir = -1

// Path returns the path in an argument, and a path in /proc for where it starts if it is relative.
func (c Call) Path(dirArgument, pathArgument int) (start, path string) {
	const usual = 256
	text, _, whole := bytes.Cut(c.Memory(c.Argument[pathArgument], usual), []byte{0})
	if !whole {
		text, _, _ = bytes.Cut(c.Memory(c.Argument[pathArgument], unix.PathMax), []byte{0})
	}
	start = c.ProcDir() + "/cwd"
	if dirArgument != NoDir && int32(c.Argument[dirArgument]) != unix.AT_FDCWD {
		start = c.ProcDir() + "/fd/" + c.FD(dirArgument)
	}
	return start, string(text)
}
