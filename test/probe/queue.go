package main

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// queue takes "create", "open" or "remove", and the name of a POSIX message queue.
func queue(args []string) error {
	name, err := unix.BytePtrFromString(args[1])
	if err != nil {
		return err
	}
	call, flags := uintptr(unix.SYS_MQ_OPEN), uintptr(unix.O_RDWR)
	switch args[0] {
	case "create":
		flags |= unix.O_CREAT
	case "remove":
		call = unix.SYS_MQ_UNLINK
	}
	if _, _, errno := unix.Syscall6(call, uintptr(unsafe.Pointer(name)), flags, 0o600, 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
