package broker

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"cordon/internal/initproc/notify"
	"cordon/internal/linux"
	"cordon/internal/spec"
)

// fileID is zero for no file.
type fileID struct{ device, inode uint64 }

func fileOf(fd int) fileID {
	var stat unix.Stat_t
	_ = unix.Fstat(fd, &stat)
	return fileID{stat.Dev, stat.Ino}
}

// pin opens the file that a path means to the caller, and returns its real path too.
func pin(c notify.Call, path string) (fd int, realPath string, err error) {
	if rest, isOwn := strings.CutPrefix(path, "/proc/self/"); isOwn {
		path = c.ProcDir() + "/" + rest
	} else if !filepath.IsAbs(path) {
		path = c.ProcDir() + "/cwd/" + path
	}
	if fd, err = unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0); err != nil {
		return none, "", err
	}
	realPath, _ = os.Readlink(linux.FDPath(fd))
	return fd, realPath, nil
}

// connectUnix leads to a server of the jail's, or to a socket that is granted.
func (b *Broker) connectUnix(c notify.Call, s socket, to address) error {
	switch {
	case to.family() != unix.AF_UNIX, len(to) == 2:
		return unix.EINVAL
	case to.isAbstract() && b.servers.has(func(own *server) bool { return own.name == to && own.kind == s.kind }):
		return connect(s.fd, to)
	case to.isAbstract():
		return unix.ECONNREFUSED
	}
	fd, realPath, err := pin(c, to.path())
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	file := fileOf(fd)
	switch {
	case b.isGranted(realPath, file), b.servers.has(func(own *server) bool { return own.pin != none && own.file == file }):
		return connect(s.fd, unixAddress(linux.FDPath(fd)))
	case linux.WithinAny(realPath, b.writable...):
		// Programs take this for a socket that its server has left behind.
		return unix.ECONNREFUSED
	}
	if b.lacked.add(realPath) {
		b.report(spec.Event{Kind: spec.LacksSocket, Message: realPath})
	}
	return unix.EACCES
}

// isGranted does not go by the name alone. Through /proc/PID/root, another jail's socket can have the same one.
func (b *Broker) isGranted(realPath string, file fileID) bool {
	var stat unix.Stat_t
	return slices.Contains(b.granted, realPath) && unix.Lstat(realPath, &stat) == nil && file == fileID{stat.Dev, stat.Ino}
}

// pinOwn returns the file of a socket that has just begun to listen, or none. The jail may have put
// another at that path, so init tries it: only the jail's sockets name init as the one that listens.
func (b *Broker) pinOwn(c notify.Call, s socket, path string) int {
	fd, realPath, err := pin(c, path)
	if err != nil {
		return none
	}
	if !linux.WithinAny(realPath, b.writable...) || listenerAt(fd, s.kind) != os.Getpid() {
		unix.Close(fd)
		return none
	}
	// The server is not to see that connection.
	if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(s.fd), Events: unix.POLLIN}}, 0); n > 0 {
		if tried, _, err := unix.Accept4(s.fd, unix.SOCK_CLOEXEC); err == nil {
			unix.Close(tried)
		}
	}
	return fd
}

// listenerAt returns the process that called listen on a socket's file, or 0.
func listenerAt(file, kind int) (pid int) {
	fd, err := unix.Socket(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return 0
	}
	defer unix.Close(fd)
	if connect(fd, unixAddress(linux.FDPath(file))) != nil {
		return 0
	}
	peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0
	}
	return int(peer.Pid)
}

// lackedSockets are the host's sockets that the supervisor has been told of.
type lackedSockets struct {
	mu    sync.Mutex
	paths []string
}

func (l *lackedSockets) add(path string) (isNew bool) {
	const most = 200
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.paths) == most || slices.Contains(l.paths, path) {
		return false
	}
	l.paths = append(l.paths, path)
	return true
}
