package initproc

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/spec"
)

// restore protects a path again after the host has replaced it, which takes the mount off,
// or else ends the jail. It runs on a thread that has kept its capabilities.
func (p *process) restore(r spec.Request) {
	for _, at := range p.trees.locate(r.Path) {
		// If it has gone again, the guard hears of its return. A link on the way is new,
		// and is the guard's to quarantine.
		if err := p.mountAgain(r, at); err != nil && !linux.Missing(err) && !errors.Is(err, unix.ELOOP) {
			p.fail(spec.StepRestore.Failed(fmt.Errorf("%s: %w", r.Path, err)))
		}
	}
	if r.Kind == spec.PrivatePath {
		p.report(spec.Event{Kind: spec.Mounted})
	}
}

func (p *process) mountAgain(r spec.Request, at place) error {
	p.private.Mounting.Lock()
	defer p.private.Mounting.Unlock()
	fd, err := linux.OpenIn(at.root, at.path)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var stat unix.Statx_t
	if err := unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_TYPE, &stat); err != nil {
		return err
	}
	isDir := stat.Mode&unix.S_IFMT == unix.S_IFDIR
	if stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 || r.Kind == spec.ReplacePath && isDir {
		return nil
	}

	source := at
	flags := uint64(inert | readOnly)
	switch {
	case r.Kind == spec.PinPath:
		flags = inert
	case r.Kind == spec.PrivatePath && fitsPrivate(string(r.From), isDir):
		source = inJail(spec.PrivateFiles + string(r.From))
		flags = inert
		p.private.Follow(string(r.From))
	case r.Kind == spec.ReplacePath:
		source = inJail(string(r.From))
	case r.Kind == spec.MaskPath && isDir:
		source = inJail(spec.MaskDir)
	case r.Kind == spec.MaskPath:
		source = inJail(spec.MaskFile)
	}
	tree, err := clone(source.root, source.path, flags)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	if err := attach(tree, at.root, at.path); err != nil {
		return err
	}

	// Not for a masked file, which may be a new one that its maker keeps open.
	if (r.Kind == spec.ReadOnlyPath || r.Kind == spec.PrivatePath) && stat.Mode&unix.S_IFMT == unix.S_IFREG {
		if file, err := unix.Open(linux.FDPath(fd), unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0); err == nil {
			go p.awaitWriters(file, r.Path)
		}
	}
	return nil
}

// fitsPrivate is false if the host has put a file of another type there, which then becomes read-only.
func fitsPrivate(path string, isDir bool) bool {
	info, err := os.Lstat(spec.PrivateFiles + path)
	return err == nil && info.IsDir() == isDir
}

// awaitWriters ends the jail if the file stays open for writing: a descriptor from before
// the mount would still write through it. The host's editor closes its own at once.
func (p *process) awaitWriters(file int, path string) {
	const patience, pause = 2 * time.Second, 20 * time.Millisecond
	defer unix.Close(file)
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(pause) {
		if !linux.HasWriters(file) {
			return
		}
		_ = p.guest.send(spec.GuestRequest{Kind: spec.GuestCloseFiles, Path: path})
	}
	p.fail(spec.StepRestore.Failed(fmt.Errorf("%s: it was opened for writing before it could be protected", path)))
}
