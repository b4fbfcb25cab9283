package initproc

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/spec"
)

// create makes the file, or the place to mount on, with its parents. The plan asks for
// this only on the jail's own file systems. In kept state, the last run's may still be there.
func create(root int, m spec.Mount) error {
	parent, err := openParent(root, filepath.Dir(m.Path))
	if err != nil {
		return err
	}
	defer unix.Close(parent)

	name := filepath.Base(m.Path)
	err = createAt(parent, name, m)
	if !errors.Is(err, unix.EEXIST) {
		return err
	}
	if fits(parent, name, m) {
		return nil
	}
	// An earlier jail has put something else there.
	if err := unix.Renameat(parent, name, parent, name+".cordon-old-"+rand.Text()[:6]); err != nil {
		return err
	}
	// Another jail of this project may be doing the same.
	if err := createAt(parent, name, m); !errors.Is(err, unix.EEXIST) {
		return err
	}
	return nil
}

func openParent(root int, dir string) (int, error) {
	fd, err := linux.OpenIn(root, dir+"/.")
	if dir == "/" || !linux.Missing(err) && !errors.Is(err, unix.ELOOP) {
		return fd, err
	}
	if err := create(root, spec.Mount{Path: dir, Kind: spec.MakeDir, Dir: true, Mode: 0o755}); err != nil {
		return -1, err
	}
	return linux.OpenIn(root, dir)
}

// fits reports whether what is there already can serve.
func fits(parent int, name string, m spec.Mount) bool {
	if m.Kind == spec.MakeLink {
		target := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(parent, name, target)
		return err == nil && spec.LinkTarget(target[:n]) == m.Target
	}
	var stat unix.Stat_t
	err := unix.Fstatat(parent, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	isDir := stat.Mode&unix.S_IFMT == unix.S_IFDIR
	return err != nil || isDir == m.Dir
}

func createAt(parent int, name string, m spec.Mount) error {
	switch {
	case m.Kind == spec.MakeDir:
		return unix.Mkdirat(parent, name, uint32(m.Mode))
	case m.Kind == spec.MakeFile:
		return writeFile(parent, name, m)
	case m.Kind == spec.MakeLink:
		return unix.Symlinkat(string(m.Target), parent, name)
	case m.Dir:
		return unix.Mkdirat(parent, name, 0o755)
	default:
		return unix.Mknodat(parent, name, unix.S_IFREG|0o644, 0)
	}
}

// writeFile never opens a file that is there, which could be a link to any other.
func writeFile(dir int, name string, m spec.Mount) error {
	_ = unix.Unlinkat(dir, name, 0)
	fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, uint32(m.Mode))
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	_, err = file.WriteString(string(m.Content))
	return linux.Cause(err)
}
