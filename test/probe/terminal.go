package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// countSignals prints each signal as it comes, and the totals at SIGQUIT.
func countSignals([]string) error {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, unix.SIGINT, unix.SIGWINCH, unix.SIGQUIT)
	fmt.Println("ready")
	interrupts := 0
	for sig := range signals {
		switch sig {
		case unix.SIGINT:
			interrupts++
			fmt.Println("interrupt", interrupts)
		case unix.SIGWINCH:
			fd, err := unix.Open("/dev/tty", unix.O_RDWR, 0)
			if err != nil {
				return err
			}
			size, err := unix.IoctlGetWinsize(fd, unix.TIOCGWINSZ)
			if err != nil {
				return err
			}
			fmt.Printf("size %dx%d\n", size.Col, size.Row)
		default:
			fmt.Printf("total %d.\n", interrupts)
			return nil
		}
	}
	return nil
}

// suspend puts the terminal in raw mode and stops only itself, as a full-screen
// program may. After that it reports whether the mode held, and reads a key.
func suspend([]string) error {
	cooked, err := unix.IoctlGetTermios(0, unix.TCGETS)
	if err != nil {
		return err
	}
	raw := *cooked
	raw.Lflag &^= unix.ICANON | unix.ECHO
	if err := unix.IoctlSetTermios(0, unix.TCSETS, &raw); err != nil {
		return err
	}
	if err := unix.Tgkill(unix.Getpid(), unix.Gettid(), unix.SIGSTOP); err != nil {
		return err
	}
	now, err := unix.IoctlGetTermios(0, unix.TCGETS)
	if err != nil {
		return err
	}
	fmt.Printf("raw=%t\n", now.Lflag == raw.Lflag)
	key := make([]byte, 1)
	_, err = os.Stdin.Read(key)
	fmt.Printf("key=%s\n", key)
	return errors.Join(err, unix.IoctlSetTermios(0, unix.TCSETS, cooked))
}

// typeInto makes an ioctl request on standard input with a pointer to "x".
func typeInto(args []string) error {
	request, err := strconv.ParseUint(args[0], 0, 64)
	if err != nil {
		return err
	}
	key := [8]byte{'x'}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, 0, uintptr(request), uintptr(unsafe.Pointer(&key))); errno != 0 {
		return errno
	}
	return nil
}

// signalDrivenInput turns O_ASYNC on for a descriptor that nothing writes to.
func signalDrivenInput([]string) error {
	var pipe [2]int
	if err := unix.Pipe(pipe[:]); err != nil {
		return err
	}
	_, err := unix.FcntlInt(uintptr(pipe[0]), unix.F_SETFL, unix.O_ASYNC)
	return err
}
