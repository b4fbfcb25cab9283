package jail

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

// restore covers a path again after the host has replaced it, which takes the mount
// off. It runs in the finished jail, on a thread that has kept its capabilities.
func restore(r Request, fail func(error)) error {
	var stat unix.Statx_t
	fd, err := OpenIn(unix.AT_FDCWD, r.Path)
	if err == nil {
		defer unix.Close(fd)
		err = unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_TYPE, &stat)
	}
	if err == nil && stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT == 0 {
		err = mountAgain(r, fd, stat.Mode&unix.S_IFMT, fail)
	}
	// If it has gone again, the guard hears of its return. A link on the way is new,
	// and is the guard's to disarm.
	if err == nil || linux.Missing(err) || errors.Is(err, unix.ELOOP) {
		return nil
	}
	return StepRestore.Failed(fmt.Errorf("%s: %w", r.Path, err))
}

func mountAgain(r Request, fd int, fileType uint16, fail func(error)) error {
	m, flags := mount{source: r.Path}, uint64(inert|readOnly)
	switch {
	case r.Kind == PinPath:
		flags = inert
	case r.Kind == ReplacePath && fileType == unix.S_IFDIR:
		return nil
	case r.Kind == ReplacePath:
		m.source = r.From
	case r.Kind == MaskPath && fileType == unix.S_IFDIR:
		m.source = MaskDir
	case r.Kind == MaskPath:
		m.source = MaskFile
	}
	tree, err := m.bind(unix.AT_FDCWD, flags)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	if err := attach(tree, unix.AT_FDCWD, r.Path); err != nil {
		return err
	}
	// Not for a hidden file, which may be a new one that its maker keeps open.
	if fileType == unix.S_IFREG && r.Kind == ReadOnlyPath {
		if file, err := unix.Open(linux.FDPath(fd), unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0); err == nil {
			go awaitWriters(file, r.Path, fail)
		}
	}
	return nil
}

// awaitWriters stops the jail if the file stays open for writing: a descriptor from
// before the cover would outlast it. The host's editor closes its own at once.
func awaitWriters(file int, path string, fail func(error)) {
	const patience, pause = 2 * time.Second, 20 * time.Millisecond
	defer unix.Close(file)
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(pause) {
		// The kernel refuses a read lease while anyone can write.
		if _, err := unix.FcntlInt(uintptr(file), unix.F_SETLEASE, unix.F_RDLCK); !errors.Is(err, unix.EAGAIN) {
			return
		}
	}
	fail(StepRestore.Failed(fmt.Errorf("%s: it was opened for writing before it could be covered", path)))
}
