package notify

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

// AddRenames makes it possible to rename the directories of a review's overlays. Without
// privilege, overlayfs refuses that for one that came from below. So it is first rebuilt in
// the upper layer, under the same name, and the kernel then does what the caller asked.
func (t Table) AddRenames(overlays []string) {
	// The overlays are not mounted yet.
	mounts := sync.OnceValue(func() (ids []uint64) {
		for _, path := range overlays {
			if stat, err := statx(unix.AT_FDCWD, path); err == nil {
				ids = append(ids, stat.Mnt_id)
			}
		}
		return ids
	})
	lift := func(c Call, from, to [2]int, exchange bool) unix.Errno {
		source, err := openPlace(c, from)
		if err != nil {
			return 0
		}
		defer unix.Close(source.parent)
		stat, err := statx(source.parent, source.name)
		// Rebuilding has a price, so it is not done for a rename that would fail anyway.
		if err == nil && isDir(stat) && slices.Contains(mounts(), stat.Mnt_id) && canReceive(c, to, stat.Mnt_id, exchange) &&
			errors.Is(rebuild(source.parent, source.name), unix.EBUSY) {
			// With EXDEV, mv would copy it, and then delete all but the protected files.
			return unix.EBUSY
		}
		return 0
	}
	// Each pair is the arguments for a directory and a path.
	first, second := [2]int{0, 1}, [2]int{2, 3}
	t.Add("rename", func(c Call) unix.Errno { return lift(c, [2]int{NoDir, 0}, [2]int{NoDir, 1}, false) })
	t.Add("renameat", func(c Call) unix.Errno { return lift(c, first, second, false) })
	t.Add("renameat2", func(c Call) unix.Errno {
		exchange := c.Argument[4]&unix.RENAME_EXCHANGE != 0
		if errno := lift(c, first, second, exchange); errno != 0 || !exchange {
			return errno
		}
		return lift(c, second, first, true)
	})
}

type place struct {
	parent int
	name   string
}

func openPlace(c Call, arguments [2]int) (place, error) {
	return openPath(c.Path(arguments[0], arguments[1]))
}

func openPath(start, path string) (place, error) {
	dir, name := filepath.Split(strings.TrimRight(path, "/"))
	if name == "" || name == "." || name == ".." {
		return place{}, unix.EINVAL
	}
	from, err := unix.Open(start, unix.O_PATH|unix.O_CLOEXEC, 0)
	// An absolute path needs no start.
	if err == nil {
		defer unix.Close(from)
	}
	// A link in /proc/self would be init's.
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS}
	parent, err := unix.Openat2(from, dir+".", &how)
	return place{parent, name}, err
}

func canReceive(c Call, arguments [2]int, mount uint64, exchange bool) bool {
	target, err := openPlace(c, arguments)
	if err != nil {
		return false
	}
	defer unix.Close(target.parent)
	if parent, err := statx(target.parent, ""); err != nil || parent.Mnt_id != mount {
		return false
	}
	err = each(target.parent, target.name, func(int, string) error { return unix.ENOTEMPTY })
	return exchange || err == nil || errors.Is(err, unix.ENOENT)
}

func statx(dir int, name string) (stat unix.Statx_t, err error) {
	err = unix.Statx(dir, name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH, unix.STATX_BASIC_STATS|unix.STATX_MNT_ID, &stat)
	return stat, err
}

func isDir(stat unix.Statx_t) bool { return stat.Mode&unix.S_IFMT == unix.S_IFDIR }

func rebuild(parent int, name string) error {
	// overlayfs says EXDEV before it finds that the target is not empty.
	temp := ".cordon-" + rand.Text()
	if err := unix.Mkdirat(parent, temp, 0o700); err != nil {
		return err
	}
	err := unix.Mkdirat(parent, temp+"/full", 0o700)
	fromBelow := err == nil && errors.Is(unix.Renameat(parent, name, parent, temp), unix.EXDEV)
	_ = unix.Unlinkat(parent, temp+"/full", unix.AT_REMOVEDIR)
	if err := unix.Unlinkat(parent, temp, unix.AT_REMOVEDIR); err != nil || !fromBelow {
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
	err = unix.Renameat2(from, name, to, newName, unix.RENAME_NOREPLACE)
	if !isDir(stat) || !errors.Is(err, unix.EXDEV) && !errors.Is(err, unix.EEXIST) {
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
	if err := each(from, name, func(dir int, name string) error { return move(dir, name, target, name) }); err != nil {
		return err
	}
	if err := copyAttributes(from, name, target); err != nil {
		return err
	}
	if err := unix.Fchmod(target, uint32(stat.Mode)&0o7777); err != nil {
		return err
	}
	times := []unix.Timespec{{Sec: stat.Atime.Sec, Nsec: int64(stat.Atime.Nsec)}, {Sec: stat.Mtime.Sec, Nsec: int64(stat.Mtime.Nsec)}}
	if err := unix.UtimesNano(linux.FDPath(target), times); err != nil {
		return err
	}
	return unix.Unlinkat(from, name, unix.AT_REMOVEDIR)
}

// copyAttributes takes a directory's ACLs and user attributes. Overlayfs does not list its own.
func copyAttributes(parent int, name string, target int) error {
	const maxSize = 64 << 10
	source, err := openDir(parent, name)
	if err != nil {
		return err
	}
	defer unix.Close(source)
	if size, _ := unix.Flistxattr(source, nil); size <= 0 {
		return nil
	}
	buffer := make([]byte, maxSize)
	size, err := unix.Flistxattr(source, buffer)
	for attribute := range strings.SplitSeq(string(buffer[:max(size, 0)]), "\x00") {
		if err != nil || !strings.HasPrefix(attribute, "user.") && !strings.HasPrefix(attribute, "system.posix_acl_") {
			continue
		}
		// An ACL that names another user cannot be set from here, and must not stop the rename.
		if size, err = unix.Fgetxattr(source, attribute, buffer); err == nil {
			_ = unix.Fsetxattr(target, attribute, buffer[:size], 0)
		}
	}
	return err
}
