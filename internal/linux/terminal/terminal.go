// Package terminal makes a jail behave as part of the shell job that started it.
//
// The command runs in a process group of its own, so that it cannot signal the
// host through the group. A Job acts for it in the original group: it
// passes signals in, passes stops out, and lends the jail the terminal.
package terminal

import (
	"os"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

// None stands for no descriptor.
const None = -1

// Terminal is how a command's standard streams relate to a terminal.
type Terminal struct {
	// Device is the path of a terminal among the streams, or empty.
	Device string
	// Any is true if there is one, even if it has no path here.
	Any bool
	// Stream is the number, 0 to 2, of a stream that is this process's
	// controlling terminal, or None.
	Stream int
	// Shared is true if other processes may be in this process's group: a
	// script that runs it, or the rest of a pipeline.
	Shared bool

	fd int
	// direct is true if input and output are both the terminal.
	direct bool
}

// Inspect looks at the three standard streams. Nil stands for a pipe.
func Inspect(streams [3]*os.File) Terminal {
	t := Terminal{Stream: None, fd: None, direct: true, Shared: unix.Getpgrp() != unix.Getpid()}
	for i, stream := range streams {
		fd := descriptor(stream)
		if !Is(fd) {
			t.direct = t.direct && i == unix.Stderr
			t.Shared = t.Shared || fd == None || IsPipe(fd)
			continue
		}
		if !t.Any {
			t.Any, t.Device = true, devicePath(fd)
		}
		if t.Stream == None && isControlling(fd) {
			t.Stream, t.fd = i, fd
		}
	}
	return t
}

// descriptor avoids File.Fd, which would take the file out of non-blocking mode.
func descriptor(f *os.File) int {
	fd := None
	if conn, err := f.SyscallConn(); err == nil {
		_ = conn.Control(func(raw uintptr) { fd = int(raw) })
	}
	return fd
}

// Is reports whether fd is a terminal.
func Is(fd int) bool {
	_, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	return err == nil
}

// IsPipe reports whether fd is a pipe, or a socket, which some shells use for one.
func IsPipe(fd int) bool {
	var stat unix.Stat_t
	return unix.Fstat(fd, &stat) == nil && (stat.Mode&unix.S_IFMT == unix.S_IFIFO || stat.Mode&unix.S_IFMT == unix.S_IFSOCK)
}

func isControlling(fd int) bool {
	session, err := unix.IoctlGetUint32(fd, unix.TIOCGSID)
	ours, _ := unix.Getsid(0)
	return err == nil && int(session) == ours
}

// devicePath returns nothing for a path that names another terminal here, as one
// from a container's host does, or for a multiplexer that opens a new one.
func devicePath(fd int) string {
	const multiplexers = 5 // The major number of /dev/tty and /dev/ptmx.
	var open, named unix.Stat_t
	path, err := os.Readlink(linux.FDPath(fd))
	if err != nil || unix.Fstat(fd, &open) != nil || unix.Stat(path, &named) != nil ||
		open.Dev != named.Dev || open.Ino != named.Ino || unix.Major(open.Rdev) == multiplexers {
		return ""
	}
	return path
}

// Foreground returns the process group that holds the terminal at fd. It is 0
// for a group outside the caller's PID namespace, and None on an error.
func Foreground(fd int) int {
	group, err := unix.IoctlGetUint32(fd, unix.TIOCGPGRP)
	if err != nil {
		return None
	}
	return int(group)
}

// SetForeground gives the terminal at fd to a group, also from the background.
func SetForeground(fd, group int) (err error) {
	linux.IgnoringSignal(unix.SIGTTOU, func() { err = unix.IoctlSetPointerInt(fd, unix.TIOCSPGRP, group) })
	return err
}

func (t Terminal) inForeground() bool { return t.fd != None && Foreground(t.fd) == unix.Getpgrp() }

// heldByJob is also true while a jail in this job has been lent the terminal: this
// one, or a neighbour in the pipeline. It is false once the shell has it back.
func (t Terminal) heldByJob() bool {
	ours := unix.Getpgrp()
	for pid := Foreground(t.fd); pid > 1; pid = linux.ParentPID(pid) {
		if group, _ := unix.Getpgid(pid); pid == ours || group == ours {
			return true
		}
	}
	return false
}

// LendNow reports whether the jail should have the terminal before it asks.
// Otherwise, as in "cordon run make | less", it gets it on first use.
func (t Terminal) LendNow() bool { return (t.direct || !t.Shared) && t.inForeground() }

// DieOfInterrupt ends this process by SIGINT if a shell on its terminal may be
// waiting for it. A shell abandons a loop or a script only when Ctrl-C killed
// the command, and reports 130 either way.
func DieOfInterrupt() {
	onTerminal := isControlling(unix.Stdin) || isControlling(unix.Stdout) || isControlling(unix.Stderr)
	if session, _ := unix.Getsid(0); onTerminal && session != unix.Getpid() {
		linux.Raise(unix.SIGINT)
	}
}
