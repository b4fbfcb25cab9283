package linux

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// RemoveAll removes a directory of cordon's own, whatever a jail has made in it.
func RemoveAll(path string) error {
	parent, err := Open(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY)
	if Missing(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer unix.Close(parent)
	for again := true; again && err == nil; {
		again, err = remove(parent, filepath.Base(path), noDescriptor, 0)
	}
	return err
}

const noDescriptor = -1

// remove moves what lies deep up to the top, for another round, so that no depth uses up
// the descriptors.
func remove(parent int, name string, top, depth int) (again bool, err error) {
	const maxDepth = 64
	if err = unix.Unlinkat(parent, name, 0); !errors.Is(err, unix.EISDIR) {
		if Missing(err) {
			return false, nil
		}
		return false, err
	}
	dir, err := unix.Openat(parent, name, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return false, err
	}
	defer unix.Close(dir)
	_ = unix.Chmod(FDPath(dir), 0o700)
	if top == noDescriptor {
		top = dir
	} else if depth == maxDepth {
		return true, unix.Renameat(parent, name, top, rand.Text())
	}
	entries, err := os.ReadDir(FDPath(dir))
	for _, entry := range entries {
		more, removeErr := remove(dir, entry.Name(), top, depth+1)
		again = again || more
		err = errors.Join(err, removeErr)
	}
	if err != nil || again && top == dir {
		return again, err
	}
	return again, unix.Unlinkat(parent, name, unix.AT_REMOVEDIR)
}
