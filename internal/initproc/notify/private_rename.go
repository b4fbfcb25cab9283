package notify

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

// rename copies a regular file into, out of or between private versions.
func (p *Private) rename(c Call, from, to [2]int, flags uint64) unix.Errno {
	fromStart, fromPath := c.Path(from[0], from[1])
	toStart, toPath := c.Path(to[0], to[1])
	if !p.leadsThrough(fromPath) && !p.leadsThrough(toPath) {
		return 0
	}
	source, ok := locate(fromStart, fromPath)
	if !ok {
		return 0
	}
	defer unix.Close(source.parent)
	t, ok := locate(toStart, toPath)
	if !ok {
		return 0
	}
	defer unix.Close(t.parent)
	isFree := !t.exists || t.isGone() || t.isPrivate && flags == 0
	switch {
	case source.isGone():
		return unix.ENOENT
	case flags&^unix.RENAME_NOREPLACE == 0 && isFree && source.path != t.path && !strings.HasSuffix(toPath, "/") &&
		p.move(source, t) == nil:
		return Done
	case source.isPrivate:
		// As between file systems. Programs then copy it, and remove it.
		return unix.EXDEV
	}
	return 0
}

// leadsThrough reports whether a path may be, or lie in, a private version.
func (p *Private) leadsThrough(path string) bool {
	return p.matters(filepath.Base(path)) || slices.ContainsFunc(strings.Split(path, "/"), func(name string) bool {
		_, followed := p.names.Load(name)
		return followed
	})
}

// move takes only what a rename would if there were no private versions: a file that has no other mount on
// it, within one mount. So init reads, writes and removes nothing that the caller could not.
func (p *Private) move(source, t target) error {
	handle, err := linux.OpenIn(source.parent, "/"+source.name)
	if err != nil {
		return err
	}
	defer unix.Close(handle)
	stat, err := statx(handle, "")
	isCovered := stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
	if err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG || isCovered && !isVersionOf(source.path, stat) {
		return unix.EXDEV
	}
	fromMount, fromOK := source.outerMount()
	toMount, toOK := t.outerMount()
	if !fromOK || !toOK || fromMount != toMount {
		return unix.EXDEV
	}
	if err := unix.Faccessat(source.parent, ".", unix.W_OK, 0); err != nil {
		return err
	}
	from, err := os.Open(linux.FDPath(handle))
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := p.openTarget(t, stat)
	if err != nil {
		return err
	}
	defer to.Close()
	if _, err := io.Copy(to, from); err != nil {
		if !t.exists {
			_ = unix.Unlinkat(t.parent, t.name, 0)
		}
		return err
	}
	_ = os.Chtimes(linux.FDPath(int(to.Fd())), time.Time{}, time.Unix(stat.Mtime.Sec, int64(stat.Mtime.Nsec)))
	if isCovered {
		return p.removeVersion(source)
	}
	return unix.Unlinkat(source.parent, source.name, 0)
}

// openTarget fails where the kernel can do the rename itself.
func (p *Private) openTarget(t target, source unix.Statx_t) (*os.File, error) {
	if t.isPrivate || p.claim(t, false) {
		return openVersion(t, uint64(source.Mode))
	}
	if parent, err := statx(t.parent, ""); err != nil || parent.Mnt_id == source.Mnt_id {
		return nil, unix.EINVAL
	}
	fd, err := unix.Openat(t.parent, t.name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, err
	}
	_ = unix.Fchmod(fd, uint32(source.Mode&0o777))
	return os.NewFile(uintptr(fd), t.path), nil
}

// outerMount returns the mount of the nearest directory above that is not part of a private version.
func (t target) outerMount() (id uint64, ok bool) {
	for dir, up := filepath.Dir(t.path), "."; ; dir, up = filepath.Dir(dir), up+"/.." {
		stat, err := statx(t.parent, up)
		if err != nil || !isVersionOf(dir, stat) {
			return stat.Mnt_id, err == nil
		}
	}
}
