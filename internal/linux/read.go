package linux

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// MaxFileSize bounds every file that is parsed.
const MaxFileSize = 1 << 20

// Errors from ReadFile.
var (
	ErrTooLarge   = errors.New("larger than 1 MiB")
	ErrNotRegular = errors.New("not a regular file")
)

// ReadFile reads a small regular file by a path that has no links in it. It
// cannot be redirected, stalled by a FIFO, or made to fill memory.
func ReadFile(path string) ([]byte, error) { return ReadUpTo(path, MaxFileSize) }

// ReadUpTo is ReadFile with another limit.
func ReadUpTo(path string, limit int) ([]byte, error) {
	fd, err := Open(path, unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	switch err := unix.Fstat(fd, &stat); {
	case err != nil:
		return nil, err
	case stat.Mode&unix.S_IFMT != unix.S_IFREG:
		return nil, ErrNotRegular
	case stat.Size > int64(limit):
		return nil, ErrTooLarge
	}
	data := make([]byte, 0, stat.Size+1)
	for len(data) <= limit {
		data = slices.Grow(data, 1)
		n, err := unix.Read(fd, data[len(data):cap(data)])
		if n <= 0 {
			return data, err
		}
		data = data[:len(data)+n]
	}
	return nil, ErrTooLarge
}

// List returns a directory's entries in order, or none if it cannot be read.
func List(dir string) []fs.DirEntry {
	entries, _ := os.ReadDir(dir)
	return entries
}

// Cause strips the operation and the path from an error, for messages that name
// the path themselves.
func Cause(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}

// Missing reports whether err says that a path leads nowhere.
func Missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR)
}

// Retry makes a call again for as long as a signal interrupts it.
func Retry[T any](call func() (T, error)) (T, error) {
	for {
		if result, err := call(); !errors.Is(err, unix.EINTR) {
			return result, err
		}
	}
}

// Sysctl returns the value of a kernel setting such as "user/max_user_namespaces".
func Sysctl(name string) string {
	data, _ := os.ReadFile("/proc/sys/" + name)
	return strings.TrimSpace(string(data))
}

// WriteSetting writes a file of the kernel's, such as one in /proc or a cgroup. It creates nothing.
func WriteSetting(path, text string) error {
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	_, err = unix.Write(fd, []byte(text))
	return err
}
