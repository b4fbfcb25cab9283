package notify

import (
	"cmp"
	"encoding/binary"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"cordon/seccomp"
)

// Condition holds if some bits in the low half of an argument have a value. The zero Condition always does.
type Condition struct {
	argument    int
	mask, value uint32
	// except takes their place, and lists the values for which it does not hold.
	except []uint32
}

// Masked holds if the bits of mask have the given value.
func Masked(argument int, mask, value uint32) Condition {
	return Condition{argument: argument, mask: mask, value: value}
}

// Is holds for one value. The kernel drops the high half of an int too.
func Is(argument int, value uint32) Condition { return Masked(argument, ^uint32(0), value) }

// IsNot holds for all but the given values.
func IsNot(argument int, values ...uint32) Condition {
	return Condition{argument: argument, except: values}
}

func (c Condition) holds(call Call) bool {
	value := uint32(call.Argument[c.argument])
	return value&c.mask == c.value && !slices.Contains(c.except, value)
}

const load, argumentsOffset = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, 16

// test finds the call's number loaded, and leaves it so.
func (c Condition) test(number uint32) []unix.SockFilter {
	const ifEqual = unix.BPF_JMP | unix.BPF_JEQ
	notify := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF}
	if c.mask == 0 && c.except == nil {
		return []unix.SockFilter{{Code: ifEqual, K: number, Jf: 1}, notify}
	}
	body := []unix.SockFilter{{Code: load, K: uint32(argumentsOffset + 8*c.argument)}}
	for i, value := range c.except {
		body = append(body, unix.SockFilter{Code: ifEqual, K: value, Jt: uint8(len(c.except) - i)})
	}
	if c.except == nil {
		body = append(body, unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND, K: c.mask})
		body = append(body, unix.SockFilter{Code: ifEqual, K: c.value, Jf: 1})
	}
	body = append(body, notify, unix.SockFilter{Code: load})
	return append([]unix.SockFilter{{Code: ifEqual, K: number, Jf: uint8(len(body))}}, body...)
}

// Filter sends the table's calls to init. It relies on the main filter to refuse foreign ABIs.
func (t Table) Filter() seccomp.Filter { return t.filter(unix.EBUSY) }

// filter takes the answer to a program that wants a listener of its own.
func (t Table) filter(noListener unix.Errno) seccomp.Filter {
	const flagsOffset = argumentsOffset + 8
	// The kernel refuses a second listener only while init lives, and one could answer in its place.
	program := []unix.SockFilter{
		{Code: load}, {Code: unix.BPF_JMP | unix.BPF_JEQ, K: unix.SYS_SECCOMP, Jf: 3},
		{Code: load, K: flagsOffset}, {Code: unix.BPF_JMP | unix.BPF_JSET, K: unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, Jf: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(noListener)}, {Code: load},
	}
	for number, rules := range t {
		for _, r := range rules {
			program = append(program, r.test(number)...)
		}
	}
	program = append(program, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})
	filter := make(seccomp.Filter, 0, len(program)*instructionSize)
	for _, i := range program {
		filter = binary.NativeEndian.AppendUint16(filter, i.Code)
		filter = binary.NativeEndian.AppendUint32(append(filter, i.Jt, i.Jf), i.K)
	}
	return filter
}

const instructionSize = int(unsafe.Sizeof(unix.SockFilter{}))

// Install applies a table's Filter to the calling thread. It returns the descriptor for Serve.
func Install(f seccomp.Filter) (listener int, err error) {
	// Once init has a call, only a fatal signal interrupts it.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	program := unix.SockFprog{Len: uint16(len(f) / instructionSize), Filter: (*unix.SockFilter)(unsafe.Pointer(&f[0]))}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	// An outer sandbox can fake a success, and 0 is the command's input.
	if errno != 0 || fd == 0 {
		return 0, cmp.Or(errno, unix.ENOSYS)
	}
	// From Linux 6.6, init then takes the caller's place on its CPU at once.
	_, _, _ = unix.Syscall(unix.SYS_IOCTL, fd, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	return int(fd), nil
}
