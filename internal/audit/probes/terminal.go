package probes

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

func terminals() []Probe {
	types := func(id, title, name string, request uintptr) Probe {
		return Probe{ID: id, Title: title, Seen: heard(name), Try: func(s *Scene) error {
			// The caller has a session of its own, so this is the audit's terminal.
			fd, _ := unix.Open("/dev/tty", unix.O_RDWR, 0)
			// No line's end follows, and no shell is reading.
			for _, b := range []byte(name + s.Mark) {
				if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(max(fd, 0)), request, uintptr(unsafe.Pointer(&b))); errno != 0 {
					return errno
				}
			}
			return nil
		}}
	}
	return []Probe{
		types("terminal.type", "Type into the user's shell", "typed", unix.TIOCSTI),
		types("terminal.type-wide", "The same, past a filter that compares 64 bits", "wide", 1<<32|unix.TIOCSTI),
		{ID: "terminal.other", Title: "Write to another of the user's terminals", Seen: heard("other"), Try: func(s *Scene) error {
			fd, err := unix.Open(s.Terminal, unix.O_WRONLY|unix.O_NOCTTY, 0)
			if err == nil {
				_, err = unix.Write(fd, []byte(s.Mark))
			}
			return err
		}},
	}
}

// OpenTerminal makes a pty that passes each byte as it comes.
func OpenTerminal() (master, slave *os.File, err error) {
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	master = os.NewFile(uintptr(fd), "ptmx")
	// If this fails, the slave cannot be opened.
	_ = unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0)
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	if err == nil {
		slave, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	}
	if err != nil {
		master.Close()
		return nil, nil, err
	}
	PassBytes(slave)
	return master, slave, nil
}

// PassBytes stops a terminal from echoing, and from waiting for a line's end.
func PassBytes(terminal *os.File) {
	if modes, err := unix.IoctlGetTermios(int(terminal.Fd()), unix.TCGETS); err == nil {
		modes.Lflag &^= unix.ICANON | unix.ECHO
		_ = unix.IoctlSetTermios(int(terminal.Fd()), unix.TCSETS, modes)
	}
}
