package held

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/spec"
)

// A directory of the host's that has more than this gets no copy.
const (
	maxFiles = 10_000
	maxBytes = 256 << 20
)

// maxRead bounds what is read of one side at a time, since a sparse file of any size costs a jail
// nothing. A file beyond it counts as changed.
const maxRead = 2 * maxBytes

// ErrTooLarge is why a directory can have no private version.
var ErrTooLarge = fmt.Errorf("it has more than %d files, or %d MiB", maxFiles, maxBytes>>20)

// checkouts are where agents keep git worktrees. Those are ordinary work, and no part of the directory above.
var checkouts = []string{".claude/worktrees", ".gemini/worktrees", ".kilo/worktrees", ".kilocode/worktrees", ".qwen/tmp"}

// Checkouts returns the directory under a guarded one in which a tool keeps worktrees, if it does.
func Checkouts(dir string) (string, bool) {
	i := slices.IndexFunc(checkouts, func(c string) bool { return filepath.Dir(c) == filepath.Base(dir) })
	if i < 0 {
		return "", false
	}
	return filepath.Join(filepath.Dir(dir), checkouts[i]), true
}

// Covers reports whether a path is a part of the guarded one.
func Covers(root, path string) bool {
	if !linux.Within(path, root) {
		return false
	}
	work, has := Checkouts(root)
	return !has || !linux.Within(path, work)
}

// isSample is true of git's sample hooks, which nothing runs. They are copied once and never
// compared, since most repositories have a dozen, and nothing else that is guarded.
func (root *Root) isSample(dir, name string) bool {
	return dir == root.Path && strings.HasSuffix(name, ".sample") && filepath.Base(dir) == "hooks" && strings.Contains(dir, ".git/")
}

// listing is one side of a root. Its paths are the host's.
type listing struct {
	// prefix leads from those to the side that is listed.
	prefix string
	// jails is true if a jail can write this side.
	jails bool
	root  *Root
	skips func(path string, dir bool) bool

	files map[string]*unix.Stat_t
	// dirs has parents first. odd are FIFOs and sockets.
	dirs, odd, skipped []string
	// bytes is the size of the files, and read is how much of that has been read.
	bytes, read int64
}

func (r *Record) list(root *Root, prefix string, skips func(string, bool) bool) (*listing, error) {
	l := &listing{prefix: prefix, jails: prefix != "" || root.Suspect, root: root, skips: skips, files: map[string]*unix.Stat_t{}}
	return l, l.add(&r.lister, root.Path)
}

func (l *listing) add(lister *linux.Lister, path string) error {
	stat := new(unix.Stat_t)
	if err := unix.Lstat(l.prefix+path, stat); linux.Missing(err) {
		return nil
	} else if err != nil {
		return err
	}
	switch kind := stat.Mode & unix.S_IFMT; {
	case kind == unix.S_IFDIR && !Covers(l.root.Path, path):
	case l.skips != nil && l.skips(path, kind == unix.S_IFDIR):
		l.skipped = append(l.skipped, path)
	case kind == unix.S_IFDIR:
		return l.addDir(lister, path, stat.Mode)
	case kind != unix.S_IFREG && kind != unix.S_IFLNK:
		l.odd = append(l.odd, path)
	case l.prefix == "" && spec.IsMountPoint(stat.Mode, stat.Size), l.prefix != "" && spec.IsGone(stat.Size, stat.Mtim.Sec):
	default:
		l.files[path] = stat
		l.bytes += min(stat.Size, maxRead+1)
	}
	// What a jail has written is never refused, but it cannot fill memory.
	if n := len(l.files) + len(l.dirs); n > 50*maxFiles || !l.jails && (n > maxFiles || l.bytes > maxBytes) {
		return ErrTooLarge
	}
	return nil
}

func (l *listing) addDir(lister *linux.Lister, dir string, mode uint32) error {
	if l.jails && mode&0o700 != 0o700 {
		if fd, err := linux.Open(l.prefix+dir, unix.O_PATH|unix.O_DIRECTORY); err == nil {
			linux.Unlock(fd)
			unix.Close(fd)
		}
	}
	var names []string
	err := lister.Each(l.prefix+dir, func(name []byte, _ byte) {
		if !l.root.isSample(dir, string(name)) {
			names = append(names, string(name))
		}
	})
	if err != nil && !errors.Is(err, unix.ENOENT) {
		return err
	}
	l.dirs = append(l.dirs, dir)
	for _, name := range names {
		if err := l.add(lister, dir+"/"+name); err != nil {
			return err
		}
	}
	return nil
}
