package broker

import (
	"errors"

	"golang.org/x/sys/unix"

	"cordon/internal/initproc/notify"
	"cordon/internal/spec"
)

const typeMask = 0xf

// inode tells sockets apart. The jail can change what a descriptor stands for, so it only ever chooses among init's own.
type inode uint64

// socket makes what the jail asks for, or what stands in for it.
func (b *Broker) socket(c notify.Call) unix.Errno {
	family, kind, protocol := int(int32(c.Argument[0])), int(c.Argument[1]&typeMask), int(int32(c.Argument[2]))
	flags := int(uint32(c.Argument[1])) &^ typeMask
	if flags&^(unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC) != 0 {
		return unix.EINVAL
	}
	var fd int
	var err error
	switch {
	case family == unix.AF_UNIX && (b.checksSends || !isDatagram(kind)):
		fd, err = b.held.add(family, kind, func() (int, error) { return unix.Socket(family, kind|flags|unix.SOCK_CLOEXEC, protocol) })
	case family == unix.AF_UNIX:
		err = unix.EPERM
	case kind == unix.SOCK_STREAM && (protocol == 0 || protocol == unix.IPPROTO_TCP):
		fd, err = b.held.add(family, kind, func() (int, error) { return loopbackSocket(family, flags) })
	case kind == unix.SOCK_DGRAM && (protocol == 0 || protocol == unix.IPPROTO_UDP):
		fd, err = b.newDatagram(family, flags)
	default:
		err = unix.EPERM
	}
	if err != nil {
		return outcome(err)
	}
	defer unix.Close(fd)
	defer b.held.arrived(inodeOf(fd))
	return c.ReturnFile(fd, uint32(flags&unix.SOCK_CLOEXEC))
}

// isDatagram is true of the Unix sockets that can send to any path. Raw means datagram.
func isDatagram(kind int) bool { return kind == unix.SOCK_DGRAM || kind == unix.SOCK_RAW }

func inodeOf(fd int) inode {
	var stat unix.Stat_t
	_ = unix.Fstat(fd, &stat)
	return inode(stat.Ino)
}

// inodeAt takes a descriptor's path in /proc.
func inodeAt(path string) (inode, error) {
	var stat unix.Statx_t
	// The descriptor may be for a file on a mount that has stalled.
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE|unix.STATX_INO, &stat)
	switch {
	case errors.Is(err, unix.ENOENT):
		return 0, unix.EBADF
	case err != nil:
		return 0, err
	case stat.Mode&unix.S_IFMT != unix.S_IFSOCK:
		return 0, unix.ENOTSOCK
	}
	return inode(stat.Ino), nil
}

// subject returns the socket in a call's first argument.
func subject(c notify.Call) (inode, error) { return inodeAt(c.ProcDir() + "/fd/" + c.FD(0)) }

// explain says once why every connection of some program fails.
func (b *Broker) explain(err error) error {
	const why = "a program's connections fail, because cordon may not read its memory: " +
		"its file is not readable, or kernel.yama.ptrace_scope is above 1, or an outer sandbox refuses process_vm_readv"
	if errors.Is(err, unix.EACCES) || errors.Is(err, unix.EPERM) {
		b.unreadable.Do(func() { b.report(spec.Event{Kind: spec.Warned, Message: why}) })
	}
	return err
}

// bind lets the kernel do it, under the jail's own rights. A socket that is only bound receives nothing.
func (b *Broker) bind(c notify.Call) unix.Errno {
	id, err := subject(c)
	if err != nil {
		return 0
	}
	at, err := readAddress(c, 1)
	if err != nil {
		return 0
	}
	if d, found := b.datagrams.get(id); found {
		return b.bindDatagram(id, d, at)
	}
	b.held.free(at)
	return 0
}
