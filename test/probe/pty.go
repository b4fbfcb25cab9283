package main

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"

	"golang.org/x/sys/unix"
)

// newTerminal returns a master that is unlocked, and the path of its other end.
func newTerminal() (master int, path string, err error) {
	if master, err = unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC, 0); err != nil {
		return -1, "", err
	}
	if err := unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0); err != nil {
		return -1, "", err
	}
	number, err := unix.IoctlGetInt(master, unix.TIOCGPTN)
	return master, "/dev/pts/" + strconv.Itoa(number), err
}

// pty makes a terminal, and sends a byte through it. It opens the other end as "peer" or by "name", or has a shell write "stderr".
func pty(args []string) error {
	master, path, err := newTerminal()
	if err != nil {
		return err
	}
	var peer int
	if args[0] == "peer" {
		peer, err = unix.IoctlRetInt(master, unix.TIOCGPTPEER)
		unix.Close(peer)
	}
	if err == nil {
		peer, err = unix.Open(path, unix.O_RDWR|unix.O_NOCTTY, 0)
	}
	if err != nil {
		return err
	}
	writer := exec.Command("sh", "-c", "printf x >&2")
	if args[0] == "stderr" {
		writer = exec.Command("sh", "-c", "printf x >/dev/stderr")
	}
	writer.Stderr = os.NewFile(uintptr(peer), path)
	if err := writer.Run(); err != nil {
		return err
	}
	got := make([]byte, 1)
	if _, err := unix.Read(master, got); err != nil || got[0] == 'x' {
		return err
	}
	return fmt.Errorf("read %q", got)
}

// openWith takes a path, and the flags as a number.
func openWith(args []string) error {
	flags, err := strconv.Atoi(args[1])
	if err != nil {
		return err
	}
	return open(args[0], flags)
}
