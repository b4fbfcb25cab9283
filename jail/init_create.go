package jail

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

// createIn makes the file, or the place to mount on, with its parents. The plan
// asks for this only on the jail's own file systems.
func (m mount) createIn(root int) error {
	dir, name := filepath.Dir(m.path), filepath.Base(m.path)
	parent, err := OpenIn(root, dir+"/.")
	if dir != "/" && (linux.Missing(err) || errors.Is(err, unix.ELOOP)) {
		if err = (mount{path: dir, dir: true}).createIn(root); err == nil {
			parent, err = OpenIn(root, dir)
		}
	}
	if err != nil {
		return err
	}
	defer unix.Close(parent)
	err = m.createAt(parent, name)
	if errors.Is(err, unix.EEXIST) && m.misfits(parent, name) {
		// In kept state, an earlier jail may have put anything there.
		if err = unix.Renameat(parent, name, parent, name+".cordon-old-"+rand.Text()[:6]); err == nil {
			err = m.createAt(parent, name)
		}
	}
	return err
}

// misfits reports whether what is there cannot serve.
func (m mount) misfits(parent int, name string) bool {
	if m.kind == link {
		target := make([]byte, unix.PathMax)
		n, _ := unix.Readlinkat(parent, name, target)
		return string(target[:max(n, 0)]) != m.source
	}
	var stat unix.Stat_t
	return unix.Fstatat(parent, name, &stat, unix.AT_SYMLINK_NOFOLLOW) == nil && (stat.Mode&unix.S_IFMT == unix.S_IFDIR) != m.dir
}

func (m mount) createAt(parent int, name string) error {
	switch {
	case m.kind == link:
		return unix.Symlinkat(m.source, parent, name)
	case m.kind == textFile:
		return writeFile(parent, name, m.source)
	case m.dir:
		return unix.Mkdirat(parent, name, m.mode())
	}
	return unix.Mknodat(parent, name, unix.S_IFREG|m.mode(), 0)
}

func writeFile(dir int, name, content string) error {
	_ = unix.Unlinkat(dir, name, 0)
	fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o644)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	_, err = file.WriteString(content)
	return linux.Cause(err)
}
