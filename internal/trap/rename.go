package trap

import (
	"cmp"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/host"
)

// AddRenames makes it possible to rename the directories of a review's overlays. Without
// privilege, overlayfs refuses that for one that came from below. So it is first rebuilt in
// the upper layer, under the same name, and the kernel then does what the caller asked.
func (t Table) AddRenames(overlays []string) {
	var mounts []uint64
	for _, path := range overlays {
		if stat, err := statx(unix.AT_FDCWD, path); err == nil {
			mounts = append(mounts, stat.Mnt_id)
		}
	}
	lift := func(c Call, dirArgument, pathArgument int) unix.Errno {
		start, path := c.Path(dirArgument, pathArgument)
		if errors.Is(liftAt(start, strings.TrimRight(path, "/"), mounts), unix.EBUSY) {
			// With EXDEV, mv would copy it, and then delete all but the covered files.
			return unix.EBUSY
		}
		return 0
	}
	t.Add("rename", func(c Call) unix.Errno { return lift(c, NoDir, 0) })
	t.Add("renameat", func(c Call) unix.Errno { return lift(c, 0, 1) })
	t.Add("renameat2", func(c Call) unix.Errno {
		if errno := lift(c, 0, 1); errno != 0 || c.Argument[4]&unix.RENAME_EXCHANGE == 0 {
			return errno
		}
		return lift(c, 2, 3)
	})
}

func statx(dir int, name string) (stat unix.Statx_t, err error) {
	err = unix.Statx(dir, name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH, unix.STATX_BASIC_STATS|unix.STATX_MNT_ID, &stat)
	return stat, err
}

func isDir(stat unix.Statx_t) bool { return stat.Mode&unix.S_IFMT == unix.S_IFDIR }

func liftAt(start, path string, mounts []uint64) error {
	from, err := unix.Open(start, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil && !filepath.IsAbs(path) {
		return err
	} else if err == nil {
		defer unix.Close(from)
	}
	dir, name := filepath.Split(path)
	// A link in /proc/self would be init's.
	parent, err := unix.Openat2(from, dir+".", &unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS})
	if err != nil {
		return err
	}
	defer unix.Close(parent)
	stat, err := statx(parent, name)
	if err != nil || name == "" || name == "." || name == ".." || !isDir(stat) || !slices.Contains(mounts, stat.Mnt_id) {
		return err
	}
	// overlayfs says EXDEV before it finds that the target is not empty.
	temp := ".cordon-" + rand.Text()
	if err := cmp.Or(unix.Mkdirat(parent, temp, 0o700), unix.Mkdirat(parent, temp+"/full", 0o700)); err != nil {
		return err
	}
	fromBelow := errors.Is(unix.Renameat(parent, name, parent, temp), unix.EXDEV)
	if err := cmp.Or(unix.Unlinkat(parent, temp+"/full", unix.AT_REMOVEDIR), unix.Unlinkat(parent, temp, unix.AT_REMOVEDIR)); err != nil || !fromBelow {
		return err
	}
	if err := findMount(parent, name, 0); err != nil {
		return err
	}
	if err := move(parent, name, parent, temp); err != nil {
		// Whatever has been moved goes back.
		return errors.Join(err, move(parent, temp, parent, name))
	}
	return unix.Renameat(parent, temp, parent, name)
}

// each stays on the overlay, and follows no link.
func each(parent int, name string, visit func(dir int, name string) error) error {
	fd, err := openDir(parent, name)
	if err != nil {
		return err
	}
	dir := os.NewFile(uintptr(fd), name)
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	for _, name := range names {
		if err == nil {
			err = visit(fd, name)
		}
	}
	return err
}

func openDir(parent int, name string) (int, error) {
	return unix.Openat2(parent, name, &unix.OpenHow{
		Flags: unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_NO_XDEV | unix.RESOLVE_BENEATH,
	})
}

func findMount(parent int, name string, depth int) error {
	const maxDepth = 400
	switch stat, err := statx(parent, name); {
	case err != nil:
		return err
	case stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0:
		return unix.EBUSY
	case depth > maxDepth:
		return unix.ELOOP
	case !isDir(stat):
		return nil
	}
	return each(parent, name, func(dir int, name string) error { return findMount(dir, name, depth+1) })
}

// move renames, or else moves a directory's entries one by one, into what may be there already.
func move(from int, name string, to int, newName string) error {
	stat, err := statx(from, name)
	if err != nil {
		return err
	}
	if err = unix.Renameat2(from, name, to, newName, unix.RENAME_NOREPLACE); !isDir(stat) || !errors.Is(err, unix.EXDEV) && !errors.Is(err, unix.EEXIST) {
		return err
	}
	if err := unix.Mkdirat(to, newName, 0o700); err != nil && !errors.Is(err, unix.EEXIST) {
		return err
	}
	target, err := openDir(to, newName)
	if err != nil {
		return err
	}
	defer unix.Close(target)
	err = each(from, name, func(dir int, name string) error { return move(dir, name, target, name) })
	times := []unix.Timespec{{Sec: stat.Atime.Sec, Nsec: int64(stat.Atime.Nsec)}, {Sec: stat.Mtime.Sec, Nsec: int64(stat.Mtime.Nsec)}}
	if err = cmp.Or(err, unix.Fchmod(target, uint32(stat.Mode)&0o7777), unix.UtimesNano(host.FDPath(target), times)); err != nil {
		return err
	}
	return unix.Unlinkat(from, name, unix.AT_REMOVEDIR)
}
