package git

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

// ErrLocked means that git, or something else, is changing the file. Try again later.
var ErrLocked = errors.New("git's lock on the file is taken")

// UpdateConfig changes a file as git does, by a path that has no links in it. A missing
// file counts as empty. It writes nothing if change returns the same bytes.
//
// Whoever can write the directory can swap the lock file before it is renamed. So the
// result is to be trusted only if no jail could write there meanwhile.
func UpdateConfig(path string, change func(old []byte) ([]byte, error)) error {
	return updateConfig(path, change, func(lock *lockFile, _, text []byte) error { return lock.commit(text, false) })
}

// UpdateConfigInPlace is UpdateConfig for a directory that a jail can write, and a file that has
// mounts on it. It takes git's lock, but writes the file itself, which must exist.
func UpdateConfigInPlace(path string, change func(old []byte) ([]byte, error)) error {
	return updateConfig(path, change, func(lock *lockFile, old, text []byte) error { return lock.overwrite(path, old, text) })
}

func updateConfig(path string, change func(old []byte) ([]byte, error), write func(lock *lockFile, old, text []byte) error) error {
	lock, err := takeLock(path)
	if err != nil {
		return err
	}
	defer lock.release()
	old, err := linux.ReadFile(path)
	if err != nil && !errors.Is(err, unix.ENOENT) {
		return err
	}
	text, err := change(bytes.Clone(old))
	if err != nil || bytes.Equal(text, old) {
		return err
	}
	// It could not be read again.
	if len(text) > linux.MaxFileSize {
		return linux.ErrTooLarge
	}
	return write(lock, old, text)
}

func (l *lockFile) overwrite(path string, old, text []byte) error {
	// Writing it once there shows that the disk has room, and leaves a whole copy after a crash.
	if _, err := l.file.Write(text); err != nil {
		return err
	}
	fd, err := linux.Open(path, unix.O_WRONLY)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	// Git reads without the lock, so the old text's end is blanked in the same write.
	if _, err := file.Write(slices.Concat(text, bytes.Repeat([]byte("\n"), max(0, len(old)-len(text))))); err != nil {
		return err
	}
	return file.Truncate(int64(len(text)))
}

// Replace gives a file the content that next returns while git's lock on it is held, or removes it
// if that is nil. The content is on the disk before it has the name.
func Replace(path string, next func() ([]byte, error)) error {
	lock, err := takeLock(path)
	if err != nil {
		return err
	}
	defer lock.release()
	content, err := next()
	if err != nil {
		return err
	}
	if content == nil {
		if err := unix.Unlinkat(lock.dir, lock.name, 0); !linux.Missing(err) {
			return err
		}
		return nil
	}
	if _, err := lock.file.Write(content); err != nil {
		return err
	}
	if err := lock.file.Sync(); err != nil {
		return err
	}
	// Git leaves the directory of refs that are gone, and removes it as this does.
	_ = unix.Unlinkat(lock.dir, lock.name, unix.AT_REMOVEDIR)
	return lock.commit(nil, false)
}

// lockFile is NAME.lock, which takes the new content and then NAME's place.
type lockFile struct {
	dir       int
	name      string
	file      *os.File
	committed bool
}

func takeLock(path string) (*lockFile, error) {
	dir, err := linux.Open(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	name := filepath.Base(path)
	fd, err := unix.Openat(dir, name+".lock", unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o666)
	if err != nil {
		unix.Close(dir)
		if errors.Is(err, unix.EEXIST) {
			err = ErrLocked
		}
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	return &lockFile{dir: dir, name: name, file: os.NewFile(uintptr(fd), path+".lock")}, nil
}

func (l *lockFile) commit(content []byte, keepTime bool) error {
	var old unix.Stat_t
	exists := unix.Fstatat(l.dir, l.name, &old, unix.AT_SYMLINK_NOFOLLOW) == nil && old.Mode&unix.S_IFMT == unix.S_IFREG
	if exists {
		// Root must not take a user's file over. Anyone else may be refused, as git would be.
		_ = l.file.Chown(int(old.Uid), int(old.Gid))
		if err := l.file.Chmod(fs.FileMode(old.Mode).Perm()); err != nil {
			return err
		}
	}
	if _, err := l.file.Write(content); err != nil {
		return err
	}
	if exists && keepTime {
		if err := unix.UtimesNano(linux.FDPath(int(l.file.Fd())), []unix.Timespec{old.Atim, old.Mtim}); err != nil {
			return err
		}
	}
	err := unix.Renameat(l.dir, l.name+".lock", l.dir, l.name)
	l.committed = err == nil
	return err
}

func (l *lockFile) release() {
	// After the rename, a lock of that name is somebody else's.
	if !l.committed {
		_ = unix.Unlinkat(l.dir, l.name+".lock", 0)
	}
	l.file.Close()
	unix.Close(l.dir)
}
