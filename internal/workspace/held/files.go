package held

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/spec"
	"cordon/internal/workspace/tree"
)

// version stands for what git would record of a file: its type, its executable bit and its content.
type version string

const absent version = ""

func versionOf(mode fs.FileMode, sum []byte) version {
	kind := "f"
	if mode&fs.ModeSymlink != 0 {
		kind = "l"
	} else if mode&0o100 != 0 {
		kind = "x"
	}
	return version(kind + hex.EncodeToString(sum[:16]))
}

// sighting spares reading a file that has not changed.
type sighting struct {
	// stamp is empty if the file could change again and keep it.
	stamp   string
	version version
}

// refresh brings a sighting of one of the listed files up to date.
func (l *listing) refresh(s *sighting, path string) error {
	stat := l.files[path]
	if stat == nil {
		*s = sighting{}
		return nil
	}
	stamp := strconv.FormatUint(stat.Ino, 36) + "-" + strconv.FormatInt(stat.Ctim.Nano(), 36)
	if stamp == s.stamp {
		return nil
	}
	if stat.Size > maxRead-l.read {
		*s = sighting{stamp, version("?" + stamp)}
		return nil
	}
	l.read += stat.Size
	if (tree.Entry{Ctime: stat.Ctim.Nano()}).ChangedSince(tree.Clock()) {
		stamp = ""
	}
	c, err := open(l.prefix + path)
	if err != nil {
		return err
	}
	defer c.close()
	c.Reader = io.LimitReader(c.Reader, maxRead)
	v, err := c.copyTo(io.Discard)
	if err == nil {
		*s = sighting{stamp, v}
	}
	return err
}

// content is a file that is open for reading, or a link's target.
type content struct {
	io.Reader
	mode  fs.FileMode
	mtime unix.Timespec
}

// open also reads a file that its owner may not.
func open(path string) (content, error) {
	fd, err := linux.OpenIn(unix.AT_FDCWD, path)
	if err != nil {
		return content{}, err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return content{}, err
	}
	c := content{mode: fs.FileMode(stat.Mode & 0o777), mtime: stat.Mtim}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFLNK:
		target := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(fd, "", target)
		c.Reader = bytes.NewReader(target[:max(n, 0)])
		c.mode = fs.ModeSymlink
		return c, err
	case unix.S_IFREG:
		c.Reader, err = reopen(fd, unix.O_RDONLY, c.mode)
		return c, err
	}
	return c, linux.ErrNotRegular
}

// reopen lends the owner the access that it needs.
func reopen(fd, flags int, mode fs.FileMode) (*os.File, error) {
	if mode&0o600 != 0o600 && (flags != unix.O_RDONLY || mode&0o400 == 0) && os.Chmod(linux.FDPath(fd), mode|0o600) == nil {
		defer os.Chmod(linux.FDPath(fd), mode) //nolint:errcheck // The first change worked.
	}
	opened, err := unix.Open(linux.FDPath(fd), flags|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	return os.NewFile(uintptr(opened), "held"), err
}

func (c content) close() {
	if file, ok := c.Reader.(*os.File); ok {
		file.Close()
	}
}

func (c content) copyTo(w io.Writer) (version, error) {
	hash := sha256.New()
	_, err := io.CopyBuffer(io.MultiWriter(w, hash), struct{ io.Reader }{c.Reader}, make([]byte, 8<<10))
	return versionOf(c.mode, hash.Sum(nil)), err
}

// write changes a plain file in place, so that the mounts on it stay. It makes the directories above.
func write(path string, c content) (version, error) {
	parent, err := linux.OpenOrMakeDir(filepath.Dir(path))
	if err != nil {
		return absent, err
	}
	defer unix.Close(parent)
	name := filepath.Base(path)
	if c.mode&fs.ModeSymlink != 0 {
		var target strings.Builder
		v, _ := c.copyTo(&target)
		unlink(parent, name)
		return v, unix.Symlinkat(target.String(), parent, name)
	}
	file, err := openToWrite(parent, name, c.mode)
	if err != nil {
		return absent, err
	}
	defer file.Close()
	v, err := c.copyTo(file)
	if err != nil {
		return absent, err
	}
	// Cut last, so that a reader never finds it empty.
	size, _ := file.Seek(0, io.SeekCurrent)
	if err := errors.Join(file.Truncate(size), file.Chmod(c.mode)); err != nil || c.mtime.Sec == spec.GoneTime {
		return v, err
	}
	return v, unix.UtimesNano(linux.FDPath(int(file.Fd())), []unix.Timespec{c.mtime, c.mtime})
}

func openToWrite(parent int, name string, mode fs.FileMode) (*os.File, error) {
	if fd, err := linux.OpenIn(parent, "/"+name); err == nil {
		defer unix.Close(fd)
		var stat unix.Stat_t
		if unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Nlink == 1 {
			return reopen(fd, unix.O_WRONLY, fs.FileMode(stat.Mode&0o777))
		}
		unlink(parent, name)
	}
	fd, err := unix.Openat(parent, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, uint32(mode))
	return os.NewFile(uintptr(fd), name), err
}

// unlink also takes a directory with no file beneath it. What it cannot take makes the next step fail.
func unlink(parent int, name string) {
	if errors.Is(unix.Unlinkat(parent, name, 0), unix.EISDIR) {
		removeEmpty(parent, name)
	}
}

func removeEmpty(parent int, name string) {
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	dir := os.NewFile(uintptr(fd), name)
	defer dir.Close()
	names, _ := dir.Readdirnames(-1)
	for _, child := range names {
		removeEmpty(fd, child)
	}
	_ = unix.Unlinkat(parent, name, unix.AT_REMOVEDIR)
}

func copyFile(from, to string) (version, error) {
	c, err := open(from)
	if err != nil {
		return absent, err
	}
	defer c.close()
	return write(to, c)
}

// writeGone leaves an empty file that stands for none, for a mount to show or to lie on.
func writeGone(path string) error {
	if _, err := write(path, content{Reader: strings.NewReader(""), mode: 0o644}); err != nil {
		return err
	}
	return inParent(path, func(parent int, name string) error {
		return unix.UtimesNanoAt(parent, name, make([]unix.Timespec, 2), unix.AT_SYMLINK_NOFOLLOW)
	})
}

// inParent unlocks the directory if it must: a jail can make one read-only, to keep its file there.
func inParent(path string, change func(parent int, name string) error) error {
	parent, err := linux.Open(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer unix.Close(parent)
	if err = change(parent, filepath.Base(path)); errors.Is(err, unix.EACCES) && linux.Unlock(parent) {
		err = change(parent, filepath.Base(path))
	}
	return err
}

func removeDir(path string) error {
	return inParent(path, func(parent int, name string) error { return unix.Unlinkat(parent, name, unix.AT_REMOVEDIR) })
}

// remove also takes the directories that this empties, below top.
func remove(path, top string) error {
	err := inParent(path, func(parent int, name string) error { return unix.Unlinkat(parent, name, 0) })
	if err != nil && !linux.Missing(err) {
		return err
	}
	for dir := filepath.Dir(path); len(dir) > len(top) && removeDir(dir) == nil; {
		dir = filepath.Dir(dir)
	}
	return nil
}
