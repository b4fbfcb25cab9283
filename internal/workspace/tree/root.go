package tree

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

// Root is an open tree. A directory that its owner may not use is unlocked while the
// Root is open, and is reported with the mode that it gets back.
type Root struct {
	Path string
	fd   int
	user uint32

	mu sync.Mutex
	// modes holds the permissions that Close gives directories.
	modes map[string]uint32
}

// Open takes a path with no links in it.
func Open(path string) (*Root, error) {
	fd, err := linux.Retry(func() (int, error) { return linux.Open(path, unix.O_PATH|unix.O_DIRECTORY) })
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return &Root{Path: path, fd: fd, user: uint32(os.Geteuid()), modes: map[string]uint32{}}, nil
}

// Close sets the modes of directories, each before its parent.
func (r *Root) Close() (err error) {
	defer unix.Close(r.fd)
	for _, path := range slices.Backward(slices.SortedFunc(maps.Keys(r.modes), comparePaths)) {
		if fd, openErr := r.resolve(path, unix.O_PATH|unix.O_DIRECTORY); openErr == nil {
			err = errors.Join(err, r.explain("chmod", path, unix.Chmod(linux.FDPath(fd), r.modes[path])))
			unix.Close(fd)
		}
	}
	return err
}

// Abs returns a path for people.
func (r *Root) Abs(path string) string { return filepath.Join(r.Path, path) }

func (r *Root) explain(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: r.Abs(path), Err: err}
}

// gone reports whether err says that a path leads nowhere, or through a link.
func gone(err error) bool { return linux.Missing(err) || errors.Is(err, unix.ELOOP) }

// retry is needed since FUSE and CIFS can be interrupted, whatever SA_RESTART says.
func retry(call func() error) error {
	_, err := linux.Retry(func() (any, error) { return nil, call() })
	return err
}

func (r *Root) resolve(path string, flags int) (int, error) {
	if path == Top {
		return unix.Open(linux.FDPath(r.fd), flags|unix.O_CLOEXEC, 0)
	}
	return openBeneath(r.fd, path, flags|unix.O_NOFOLLOW)
}

// openBeneath goes in steps where a path is too long for the kernel.
func openBeneath(dir int, path string, flags int) (int, error) {
	if len(path) < unix.PathMax {
		how := unix.OpenHow{Flags: uint64(flags | unix.O_CLOEXEC), Resolve: unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_BENEATH}
		return linux.Retry(func() (int, error) { return unix.Openat2(dir, path, &how) })
	}
	cut := max(0, strings.LastIndexByte(path[:unix.PathMax-1], '/'))
	step, err := openBeneath(dir, path[:cut], unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return -1, err
	}
	defer unix.Close(step)
	return openBeneath(step, path[cut+1:], flags)
}

// open unlocks the directories on the way, if it has to.
func (r *Root) open(path string, flags int) (int, error) {
	fd, err := r.resolve(path, flags)
	if dir, _ := Split(path); errors.Is(err, unix.EACCES) && path != Top {
		if parent, parentErr := r.openDir(dir, unix.S_IXUSR); parentErr == nil {
			unix.Close(parent)
			return r.resolve(path, flags)
		}
	}
	return fd, err
}

// openDir returns a directory in which the owner has the given permissions.
func (r *Root) openDir(path string, need uint32) (int, error) {
	fd, err := r.open(path, unix.O_PATH|unix.O_DIRECTORY)
	var stat unix.Stat_t
	if err != nil || r.user == 0 || unix.Fstat(fd, &stat) != nil || stat.Mode&need == need {
		return fd, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	// If it is somebody else's, what is done with it will tell.
	err = unix.Chmod(linux.FDPath(fd), stat.Mode&^unix.S_IFMT|unix.S_IRWXU)
	if _, noted := r.modes[path]; err == nil && !noted {
		r.modes[path] = stat.Mode &^ unix.S_IFMT
	}
	return fd, nil
}

// describe adds to a file's status what else an Entry holds before it is read.
func (r *Root) describe(dir int, name, path string, stat *unix.Stat_t) (e Entry, err error) {
	e = entryOf(stat)
	switch {
	case e.IsLink():
		target := make([]byte, unix.PathMax)
		var n int
		n, err = unix.Readlinkat(dir, name, target)
		e.Target = string(target[:max(n, 0)])
	case e.IsDir():
		e.Opaque = TooDeep(path)
		// An overlay's top is a directory of cordon's, which lacks the attributes of the workspace's.
		if path != Top {
			e.Attrs = dirAttrs(dir, name)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if mode, unlocked := r.modes[path]; unlocked {
			e.Mode = unix.S_IFDIR | mode
		}
	}
	return e, err
}

// dirAttrs takes an empty name for dir itself.
func dirAttrs(dir int, name string) Attrs {
	if name == "" {
		return readAttrs(dir)
	}
	fd, err := openBeneath(dir, name, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	return readAttrs(fd)
}

// Born returns when a file was made, or 0 if its file system does not tell.
func (r *Root) Born(path string) int64 {
	fd, err := r.open(path, unix.O_PATH)
	if err != nil {
		return 0
	}
	defer unix.Close(fd)
	var stat unix.Statx_t
	if unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &stat) != nil || stat.Mask&unix.STATX_BTIME == 0 {
		return 0
	}
	return time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec)).UnixNano()
}

// Look returns what is at a path now, without reading it.
func (r *Root) Look(path string) (Entry, error) {
	fd, err := r.open(path, unix.O_PATH)
	if gone(err) {
		return Entry{}, nil
	} else if err != nil {
		return Entry{}, r.explain("open", path, err)
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return Entry{}, r.explain("stat", path, err)
	}
	e, err := r.describe(fd, "", path, &stat)
	return e, r.explain("read", path, err)
}

// Names lists a directory, in order. One that is too deep, and so opaque, has none.
func (r *Root) Names(path string) ([]string, error) {
	if TooDeep(path) {
		return nil, nil
	}
	dir, err := r.openDir(path, unix.S_IRUSR|unix.S_IXUSR)
	if err != nil {
		return nil, r.explain("open", path, err)
	}
	defer unix.Close(dir)
	names, err := readNames(dir)
	return names, r.explain("read", path, err)
}

func readNames(dir int) ([]string, error) {
	fd, err := unix.Openat(dir, ".", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), ".")
	defer file.Close()
	names, err := file.Readdirnames(0)
	slices.Sort(names)
	return names, linux.Cause(err)
}

// Attribute returns a short extended attribute of a directory, or nothing if it has none.
func (r *Root) Attribute(path, name string) (string, error) {
	dir, err := r.openDir(path, unix.S_IRUSR)
	if err != nil {
		return "", r.explain("open", path, err)
	}
	defer unix.Close(dir)
	value := make([]byte, 16)
	n, err := unix.Getxattr(linux.FDPath(dir), name, value)
	if errors.Is(err, unix.ENODATA) {
		return "", nil
	}
	return string(value[:max(n, 0)]), r.explain("read", path, err)
}

// Sync puts changed paths on the disk: a few one by one, and many with their whole file system.
func (r *Root) Sync(paths []string) error {
	const few = 64
	flush := func(path string, call func(int) error) error {
		if e, _ := r.Look(path); !e.IsDir() && !e.IsRegular() {
			return nil
		}
		fd, err := r.open(path, unix.O_RDONLY|unix.O_NONBLOCK)
		if err != nil {
			return nil //nolint:nilerr // It has gone, or its mode forbids reading, which is no reason to fail.
		}
		defer unix.Close(fd)
		if err = retry(func() error { return call(fd) }); errors.Is(err, unix.EINVAL) {
			return nil // Not every file system can.
		}
		return r.explain("sync", path, err)
	}
	if len(paths) > few {
		return flush(Top, unix.Syncfs)
	}
	all := slices.Clone(paths)
	for _, path := range paths {
		dir, _ := Split(path)
		all = append(all, dir)
	}
	var err error
	for _, path := range slices.Compact(slices.Sorted(slices.Values(all))) {
		err = errors.Join(err, flush(path, unix.Fsync))
	}
	return err
}

// Read opens a regular file, also one that its owner may not read.
func (r *Root) Read(path string) (*os.File, error) {
	// First by O_PATH, since opening a FIFO or a device has effects.
	handle, err := r.open(path, unix.O_PATH)
	if err != nil {
		return nil, r.explain("open", path, err)
	}
	defer unix.Close(handle)
	var stat unix.Stat_t
	if unix.Fstat(handle, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, r.explain("open", path, unix.ENOENT)
	}
	byHandle, mode := linux.FDPath(handle), stat.Mode&^unix.S_IFMT
	fd, err := unix.Open(byHandle, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.EACCES) && unix.Chmod(byHandle, mode|unix.S_IRUSR) == nil {
		fd, err = unix.Open(byHandle, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		_ = unix.Chmod(byHandle, mode)
	}
	if err != nil {
		return nil, r.explain("open", path, err)
	}
	return os.NewFile(uintptr(fd), r.Abs(path)), nil
}
