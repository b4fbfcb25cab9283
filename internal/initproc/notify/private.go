package notify

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/spec"
)

// Private makes the mounts of private versions behave as files do. The kernel refuses to
// remove or replace a mount point, which is how git and editors change a file, so those
// calls are carried out on the private version instead.
//
// No protection rests on this. A call that slips past is refused by the kernel, or leaves a
// file on the host for the guard to take.
type Private struct {
	// Claimable are the names, in each of Places, that get a private version as they are made.
	Places    []string
	Claimable spec.Names
	// Mount puts the private version of a path on it.
	Mount func(path string) error
	// Mounting is held while a mount is made or taken away. The guard asks for the same ones, and a
	// second mount on a path would keep its file from being removed.
	Mounting sync.Mutex

	// names are the last elements of all the paths that matter. Most calls are about no such name.
	names sync.Map
}

// Follow is for each path that has a private version mounted on it.
func (p *Private) Follow(path string) { p.names.Store(filepath.Base(path), true) }

// AddPrivate sees only calls that name their file from the current directory, so those
// that walk a tree by descriptor, as rm -r does, cost nothing.
func (t Table) AddPrivate(p *Private) {
	const exclusive = unix.O_CREAT | unix.O_EXCL | unix.O_WRONLY
	here := func(argument int) Condition {
		fd := int32(unix.AT_FDCWD)
		return Condition{argument: argument, mask: ^uint32(0), value: uint32(fd)}
	}
	creates := func(argument int) Condition {
		return Condition{argument: argument, mask: exclusive | unix.O_RDWR, value: exclusive}
	}
	// Each pair is the arguments for a directory and a path.
	plain, at := [2]int{NoDir, 0}, [2]int{0, 1}

	t.AddIf("openat", creates(2), func(c Call) unix.Errno { return p.create(c, at, c.Argument[2], c.Argument[3]) })
	t.AddIf("open", creates(1), func(c Call) unix.Errno { return p.create(c, plain, c.Argument[1], c.Argument[2]) })
	t.Add("unlink", func(c Call) unix.Errno { return p.remove(c, plain, false) })
	t.Add("rmdir", func(c Call) unix.Errno { return p.remove(c, plain, true) })
	t.AddIf("unlinkat", here(0), func(c Call) unix.Errno { return p.remove(c, at, c.Argument[2]&unix.AT_REMOVEDIR != 0) })
	t.Add("mkdir", func(c Call) unix.Errno { return p.makeDir(c, plain) })
	t.AddIf("mkdirat", here(0), func(c Call) unix.Errno { return p.makeDir(c, at) })
	t.Add("rename", func(c Call) unix.Errno { return p.rename(c, plain, [2]int{NoDir, 1}, 0) })
	t.AddIf("renameat", here(2), func(c Call) unix.Errno { return p.rename(c, at, [2]int{2, 3}, 0) })
	t.AddIf("renameat2", here(2), func(c Call) unix.Errno { return p.rename(c, at, [2]int{2, 3}, c.Argument[4]) })
}

// target is a path that a call names.
type target struct {
	place
	path string
	// isPrivate is true if the private version is mounted there. stat is then that version's.
	exists, isPrivate bool
	stat              unix.Statx_t
}

func (t target) isGone() bool {
	return t.isPrivate && spec.IsGone(int64(t.stat.Size), t.stat.Mtime.Sec)
}

func (p *Private) matters(name string) bool {
	_, followed := p.names.Load(name)
	return followed || p.Claimable.MayEnd(name)
}

// find returns false at once for a name that does not matter. Otherwise the caller closes the parent.
func (p *Private) find(c Call, arguments [2]int) (t target, ok bool) {
	start, path := c.Path(arguments[0], arguments[1])
	if !p.matters(filepath.Base(path)) {
		return t, false
	}
	return locate(start, path)
}

func locate(start, path string) (t target, ok bool) {
	var err error
	if t.place, err = openPath(start, path); err != nil {
		return t, false
	}
	dir, _ := os.Readlink(linux.FDPath(t.parent))
	t.path = dir + "/" + t.name
	t.stat, err = statx(t.parent, t.name)
	t.exists = !errors.Is(err, unix.ENOENT)
	t.isPrivate = err == nil && t.stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 && isVersionOf(t.path, t.stat)
	return t, true
}

// isVersionOf reports whether a file is the private version of a path.
func isVersionOf(path string, stat unix.Statx_t) bool {
	own, err := statx(unix.AT_FDCWD, spec.PrivateFiles+path)
	return err == nil && own.Ino == stat.Ino && own.Dev_major == stat.Dev_major && own.Dev_minor == stat.Dev_minor
}

// claim gives a missing path a private version, if it is one that should have one. The host gets only a place to mount on.
func (p *Private) claim(t target, dir bool) bool {
	suffix := map[bool]string{true: "/"}[dir]
	listed := slices.ContainsFunc(p.Places, func(place string) bool {
		name, inside := strings.CutPrefix(t.path, place+"/")
		return inside && p.Claimable.Has(name+suffix)
	})
	own := spec.PrivateFiles + t.path
	if t.exists || !listed || linux.MakeDir(filepath.Dir(own)) != nil {
		return false
	}
	// The version may be there from before, so only the last step of each counts.
	var err error
	if dir {
		_ = unix.Mkdir(own, 0o777)
		err = unix.Mkdirat(t.parent, t.name, 0o777)
	} else {
		_ = unix.Mknod(own, unix.S_IFREG|0o666, 0)
		err = unix.Mknodat(t.parent, t.name, spec.MountPointMode, 0)
	}
	if err != nil {
		return false
	}
	if p.Mount(t.path) != nil {
		_ = unix.Unlinkat(t.parent, t.name, map[bool]int{true: unix.AT_REMOVEDIR}[dir])
		return false
	}
	return true
}

// openVersion empties a file's private version, and gives it the executable bit of mode.
// That of a git configuration is a link.
func openVersion(t target, mode uint64) (*os.File, error) {
	path := spec.PrivateFiles + t.path
	if linked, err := os.Readlink(path); err == nil && filepath.Dir(linked) == spec.GitConfigs {
		path = linked
	}
	fd, err := linux.Open(path, unix.O_WRONLY|unix.O_TRUNC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), path)
	if info, err := file.Stat(); err == nil {
		perm := info.Mode().Perm()&^0o111 | 0o600
		_ = file.Chmod(perm | perm&0o444>>2&os.FileMode(mode))
	}
	return file, nil
}

// create is for O_EXCL, with which git writes a file after it has removed it.
func (p *Private) create(c Call, arguments [2]int, flags, mode uint64) unix.Errno {
	t, ok := p.find(c, arguments)
	if !ok {
		return 0
	}
	defer unix.Close(t.parent)
	if !t.isGone() && !p.claim(t, false) {
		return 0
	}
	file, err := openVersion(t, mode)
	if err != nil {
		return 0
	}
	defer file.Close()
	// The caller gets it by way of the mount that it named.
	fd, err := unix.Openat(t.parent, t.name, unix.O_WRONLY|unix.O_NOFOLLOW|unix.O_CLOEXEC|int(flags&unix.O_APPEND), 0)
	if err != nil {
		return 0
	}
	defer unix.Close(fd)
	if !sameFile(fd, int(file.Fd())) {
		return 0
	}
	return c.ReturnFile(fd, uint32(flags&unix.O_CLOEXEC))
}

func sameFile(a, b int) bool {
	var x, y unix.Stat_t
	return unix.Fstat(a, &x) == nil && unix.Fstat(b, &y) == nil && x.Dev == y.Dev && x.Ino == y.Ino
}

// makeDir succeeds for an empty private directory too, which is how a missing one looks.
func (p *Private) makeDir(c Call, arguments [2]int) unix.Errno {
	t, ok := p.find(c, arguments)
	if !ok {
		return 0
	}
	defer unix.Close(t.parent)
	if t.isPrivate && isDir(t.stat) && isEmpty(t) || p.claim(t, true) {
		return Done
	}
	return 0
}

func isEmpty(t target) bool {
	empty := true
	return new(linux.Lister).Each(spec.PrivateFiles+t.path, func([]byte, byte) { empty = false }) == nil && empty
}

// remove leaves an empty file or directory, unless the host has nothing there to keep.
func (p *Private) remove(c Call, arguments [2]int, dir bool) unix.Errno {
	t, ok := p.find(c, arguments)
	if !ok {
		return 0
	}
	defer unix.Close(t.parent)
	switch kind := t.stat.Mode & unix.S_IFMT; {
	case !t.isPrivate || kind == unix.S_IFLNK || dir != (kind == unix.S_IFDIR):
		return 0
	case dir && !isEmpty(t):
		return unix.ENOTEMPTY
	case dir:
		return Done
	case p.removeVersion(t) != nil:
		return 0
	}
	return Done
}

func (p *Private) removeVersion(t target) error {
	file, err := openVersion(t, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := unix.UtimesNano(linux.FDPath(int(file.Fd())), make([]unix.Timespec, 2)); err != nil {
		return err
	}
	p.Mounting.Lock()
	defer p.Mounting.Unlock()
	if liesOnMountPoint(t) && unix.Unmount(linux.FDPath(t.parent)+"/"+t.name, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW) == nil {
		_ = unix.Unlinkat(t.parent, t.name, 0)
	}
	return nil
}

// liesOnMountPoint looks beneath the mount, through a clone of the one around it.
func liesOnMountPoint(t target) bool {
	tree, err := unix.OpenTree(t.parent, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH)
	if err != nil {
		return false
	}
	defer unix.Close(tree)
	stat, err := statx(tree, t.name)
	return err == nil && spec.IsMountPoint(uint32(stat.Mode), int64(stat.Size))
}
