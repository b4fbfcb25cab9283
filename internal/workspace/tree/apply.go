package tree

import (
	"cmp"
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

// Errors for single paths, which Apply leaves as they are.
var (
	ErrDamaged = errors.New("cordon's copy of it is missing or damaged")
	ErrChanged = errors.New("it has just been changed")
)

// Source opens what a change's file is to hold. Apply closes it.
type Source func(Change) (Section, error)

// Applier makes changes in a tree. Each file takes its place by a rename, so whatever
// stops the work, every path is as it was, as it should be, or between two types.
type Applier struct {
	Root   *Root
	Source Source
	// Temp is a name that nothing else has.
	Temp  string
	Meter *Meter
	// KeepACLs is for changes that were made in an overlay, where a file does not inherit
	// every ACL that it would in the tree. It lets them set an ACL, and never remove one.
	KeepACLs bool
	// Warn, if set, is told of what a file has to do without.
	Warn func(line string)

	// linked has a name for each file with several that is now in place.
	linked map[identity]Item
	// replaced are the paths of such files, where the old file is no good as another name.
	replaced map[string]bool
}

func (a Applier) warn(line string) {
	if a.Warn != nil {
		a.Warn(line)
	}
}

// Apply takes what Check returned. It goes on past the paths that it has to skip, and
// stops at any other error. Directories get their modes when the Root is closed.
func (a Applier) Apply(todo []Change) (skipped []error, err error) {
	a.linked, a.replaced = map[identity]Item{}, map[string]bool{}
	var paths []string
	for _, c := range slices.Backward(todo) {
		paths = append(paths, c.Path)
		if c.To.Linked {
			a.replaced[c.Path] = true
		}
		if c.From.Exists() && (!c.To.Exists() || c.From.IsDir() != c.To.IsDir()) {
			if err := a.step(c, a.remove, &skipped); err != nil {
				return skipped, err
			}
		}
	}
	for _, c := range todo {
		if c.To.Exists() {
			if err := a.step(c, a.put, &skipped); err != nil {
				return skipped, err
			}
		}
	}
	// The caller is about to drop the only other copy.
	return skipped, a.Root.Sync(paths)
}

// step returns only the errors that stop the work.
func (a Applier) step(c Change, do func(dir int, name string, c Change) error, skipped *[]error) error {
	a.Meter.add(1, 0)
	parent, name := Split(c.Path)
	dir, err := a.Root.openDir(parent, unix.S_IRWXU)
	if err == nil {
		defer unix.Close(dir)
		err = retry(func() error { return do(dir, name, c) })
	}
	if gone(err) || errors.Is(err, os.ErrExist) || errors.Is(err, unix.EISDIR) {
		err = ErrChanged
	}
	if errors.Is(err, ErrDamaged) || errors.Is(err, ErrChanged) || errors.Is(err, os.ErrPermission) {
		*skipped = append(*skipped, a.Root.explain("skipped", c.Path, err))
		return nil
	}
	return a.Root.explain("change", c.Path, err)
}

// Tidy removes what a kill may have left of the work on these changes.
func (a Applier) Tidy(changes []Change) {
	seen := map[string]bool{}
	for _, c := range changes {
		if parent, _ := Split(c.Path); !seen[parent] {
			seen[parent] = true
			if dir, err := a.Root.open(parent, unix.O_PATH|unix.O_DIRECTORY); err == nil {
				_ = unix.Unlinkat(dir, a.Temp, 0)
				unix.Close(dir)
			}
		}
	}
}

// stillThere looks once more, just before a file is lost.
func stillThere(dir int, name string, was Entry) error {
	var stat unix.Stat_t
	if err := unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	// Not by ctime, which removing another link to it changes.
	if !was.sameStat(entryOf(&stat)) {
		return ErrChanged
	}
	return nil
}

func (a Applier) remove(dir int, name string, c Change) error {
	if c.From.IsDir() {
		return unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
	}
	if err := stillThere(dir, name, c.From); err != nil {
		return err
	}
	return unix.Unlinkat(dir, name, 0)
}

func (a Applier) put(dir int, name string, c Change) (err error) {
	if c.To.IsDir() {
		return a.putDir(dir, name, c)
	}
	linked := a.link(dir, c)
	if !linked {
		err = a.prepare(dir, c)
	}
	if err == nil {
		err = a.rename(dir, name, c.From)
	}
	// A rename between two names of one file leaves both.
	if err != nil || linked {
		_ = retry(func() error { return unix.Unlinkat(dir, a.Temp, 0) })
	}
	if err == nil {
		a.noteLinked(c)
	}
	return err
}

func (a Applier) putDir(parent int, name string, c Change) error {
	if !c.From.IsDir() {
		if err := unix.Mkdirat(parent, name, 0o700); err != nil {
			return err
		}
	}
	dir, err := a.Root.openDir(c.Path, unix.S_IRWXU)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	a.Root.modes[c.Path] = c.To.Permissions()
	if c.From.IsDir() && c.From.Attrs == c.To.Attrs {
		return nil
	}
	return a.setAttrs(dir, c)
}

// rename replaces nothing but the file that was expected.
func (a Applier) rename(dir int, name string, was Entry) error {
	if !was.Exists() || was.IsDir() {
		err := unix.Renameat2(dir, a.Temp, dir, name, unix.RENAME_NOREPLACE)
		// Some file systems lack the flag.
		if !errors.Is(err, unix.EINVAL) || !gone(stillThere(dir, name, Entry{})) {
			return err
		}
	} else if err := stillThere(dir, name, was); err != nil {
		return err
	}
	return unix.Renameat(dir, a.Temp, dir, name)
}

// prepare makes the new file under the temporary name. An Mtime of 0 leaves it the present.
func (a Applier) prepare(dir int, c Change) (err error) {
	switch {
	case c.To.IsLink():
		err = unix.Symlinkat(c.To.Target, dir, a.Temp)
	case c.To.IsRegular():
		err = a.write(dir, c)
	default:
		err = makeFIFO(dir, a.Temp, c.To.Permissions())
	}
	if err != nil || c.To.Mtime == 0 {
		return err
	}
	times := []unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(c.To.Mtime)}
	return unix.UtimesNanoAt(dir, a.Temp, times, unix.AT_SYMLINK_NOFOLLOW)
}

func makeFIFO(dir int, name string, mode uint32) error {
	if err := unix.Mkfifoat(dir, name, 0o600); err != nil {
		return err
	}
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.Fchmod(fd, mode)
}

func (a Applier) write(dir int, c Change) (err error) {
	var source Section
	if c.To.Size > 0 {
		if source, err = a.Source(c); err != nil {
			return ErrDamaged
		}
		defer source.File.Close()
	}
	fd, err := unix.Openat(dir, a.Temp, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), a.Temp)
	sum, err := source.Copy(file, 0, a.Meter)
	if err == nil && sum != c.To.Sum {
		err = ErrDamaged
	}
	if err == nil {
		err = a.setAttrs(fd, c)
	}
	if err == nil {
		err = unix.Fchmod(fd, c.To.Permissions())
	}
	closeErr := file.Close()
	return linux.Cause(cmp.Or(err, closeErr))
}
