package linux

import (
	"bytes"
	"encoding/binary"
	"errors"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// Open opens a path that has no links in it, and fails if it has one by now. It
// does not wait for a FIFO's other end.
func Open(path string, flags int) (int, error) {
	if flags&unix.O_PATH == 0 {
		flags |= unix.O_NONBLOCK | unix.O_NOCTTY
	}
	return unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{
		Flags:   uint64(flags | unix.O_CLOEXEC),
		Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
}

// OpenOrMakeDir opens a directory by a path that has no links in it. It makes what is missing.
func OpenOrMakeDir(path string) (int, error) {
	fd, err := Open(path, unix.O_PATH|unix.O_DIRECTORY)
	if !errors.Is(err, unix.ENOENT) {
		return fd, err
	}
	parent, err := OpenOrMakeDir(filepath.Dir(path))
	if err != nil {
		return -1, err
	}
	defer unix.Close(parent)
	if err := unix.Mkdirat(parent, filepath.Base(path), 0o777); err != nil && !errors.Is(err, unix.EEXIST) {
		return -1, err
	}
	return Open(path, unix.O_PATH|unix.O_DIRECTORY)
}

// MakeDir is os.MkdirAll for a path that has no links in it.
func MakeDir(path string) error {
	fd, err := OpenOrMakeDir(path)
	if err == nil {
		unix.Close(fd)
	}
	return err
}

// FDPath names an open file for the calls that take only a path.
func FDPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// Unlock gives the owner back the use of an open directory, and reports whether it had to.
func Unlock(dir int) bool {
	var stat unix.Stat_t
	return unix.Fstat(dir, &stat) == nil && stat.Mode&0o700 != 0o700 && unix.Chmod(FDPath(dir), stat.Mode&0o7777|0o700) == nil
}

// HasWriters reports whether a file that is open for reading is open for writing too. The kernel then refuses a read lease.
func HasWriters(fd int) bool {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK)
	return errors.Is(err, unix.EAGAIN)
}

// Lister reads directories without an allocation for each name.
type Lister struct{ buffer []byte }

// Each visits the entries of a directory whose path has no links in it. The name
// is valid only during the visit, which may not use the Lister. The kind is a
// unix.DT_ constant.
func (l *Lister) Each(dir string, visit func(name []byte, kind byte)) error {
	const lengthOffset, kindOffset, nameOffset = 16, 18, 19
	fd, err := Open(dir, unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if l.buffer == nil {
		l.buffer = make([]byte, 32<<10)
	}
	for {
		n, err := unix.Getdents(fd, l.buffer)
		if n <= 0 {
			return err
		}
		for data := l.buffer[:n]; len(data) > 0; data = data[binary.NativeEndian.Uint16(data[lengthOffset:]):] {
			name, kind := data[nameOffset:], data[kindOffset]
			name = name[:bytes.IndexByte(name, 0)]
			if string(name) == "." || string(name) == ".." {
				continue
			}
			if kind == unix.DT_UNKNOWN {
				var stat unix.Stat_t
				_ = unix.Fstatat(fd, string(name), &stat, unix.AT_SYMLINK_NOFOLLOW)
				kind = byte(stat.Mode >> 12)
			}
			visit(name, kind)
		}
	}
}

// OpenIn returns an O_PATH descriptor for an absolute path under root, or on the host if root
// is AT_FDCWD. A link at the end is opened itself, and one before the end is an error.
func OpenIn(root int, path string) (int, error) {
	if root != unix.AT_FDCWD {
		path = "." + path
	}
	return unix.Openat2(root, path, &unix.OpenHow{
		Flags:   unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
}
