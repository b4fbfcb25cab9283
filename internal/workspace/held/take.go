package held

import (
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/spec"
)

const tempPrefix = ".cordon-"

// TempGlob matches the file that stands beside a guarded one for a moment, if there is no spare directory.
const TempGlob = tempPrefix + "??????????????????????????"

// Mounter puts a root's copy in front of a running jail.
type Mounter struct {
	// Mount returns once the jail has the copy of root at path.
	Mount func(path, root string) error
	// Spare is a directory in which a file can be for a moment without git's adding it. It may be empty.
	Spare string
}

// Take moves into a root's copy what a jail has written on the host's side, and reports whether
// there was any. Files that last changed before since stay, and so do hidden ones that are older than
// the run. With a Mounter, the jail goes on finding the files where it wrote them.
func (r *Record) Take(wanted Root, since int64, rules Rules, m *Mounter) (took bool, err error) {
	root := r.add(wanted)
	// A run that has started meanwhile may have taken the jail's file for the user's.
	isNew := since == 0 && !root.Suspect
	root.Suspect = true
	root.Made = root.Kind != Config
	if root.Kind == Config {
		return r.takeConfig(root, isNew, m)
	}
	if root.Kind != Aside {
		if err := r.makeCopy(root); err != nil {
			return false, err
		}
	}
	host, err := r.list(root, "", nil)
	if err != nil {
		return false, err
	}
	if host.bytes > maxRead {
		return false, ErrTooLarge
	}
	for path, stat := range host.files {
		f := r.file(path)
		if isNew {
			f.base = absent
		}
		switch isUnchanged := host.refresh(&f.host, path) == nil && f.host.version == f.base; {
		case isUnchanged, stat.Ctim.Nano() < rules.Began && rules.hides(path):
		case stat.Ctim.Nano() >= since:
			continue
		case f.private.version == f.base && root.Kind != Aside:
			// Or a run that began later would take the user's file for a jail's.
			_ = r.bringIn(root, path)
		}
		delete(host.files, path)
	}
	if m == nil || root.Kind == Dir {
		return len(host.files)+len(host.odd) > 0, r.takeAll(root, host, m)
	}
	if len(host.files) == 0 {
		return false, m.Mount(root.Path, root.Path)
	}
	return true, r.takeFile(root, m)
}

// takeAll copies first and removes last, so that the jail never misses a file.
func (r *Record) takeAll(root *Root, host *listing, m *Mounter) (err error) {
	var all []*taken
	for _, path := range slices.Sorted(maps.Keys(host.files)) {
		t, err := r.startTaking(path)
		if err != nil && !linux.Missing(err) {
			return err
		}
		if err == nil && m == nil {
			err = r.finishTaking(t, root)
		} else if err == nil {
			all = append(all, t.release())
		}
		if err != nil && !linux.Missing(err) {
			return err
		}
	}
	if m != nil {
		for _, dir := range host.dirs {
			_ = linux.MakeDir(r.copyOf(dir))
		}
		err = m.Mount(root.Path, root.Path)
	}
	for _, t := range all {
		err = errors.Join(err, r.finishTaking(t, root))
	}
	for _, path := range host.odd {
		err = errors.Join(err, remove(path, root.Path))
	}
	return err
}

// takeFile mounts the copy on an empty file, which then changes places with the jail's in one step.
func (r *Record) takeFile(root *Root, m *Mounter) error {
	awaitQuiet(root.Path)
	var t *taken
	err := swap(root.Path, nil, m, func() (err error) {
		t, err = r.startTaking(root.Path)
		return err
	})
	if err == nil {
		r.finish(t)
	}
	return err
}

// swap replaces a file by one that holds text, or by a place to mount on. A mount moves with
// its file, so the jail has the copy from the same moment. lastly runs just before that.
func swap(path string, text []byte, m *Mounter, lastly func() error) error {
	dir := filepath.Dir(path)
	if m.Spare != "" && sameMount(dir, m.Spare) {
		dir = m.Spare
	}
	temp := dir + "/" + tempPrefix + rand.Text()
	err := inParent(temp, func(parent int, name string) error { return unix.Mknodat(parent, name, spec.MountPointMode, 0) })
	if err != nil {
		return err
	}
	defer remove(temp, temp) //nolint:errcheck // It is gone, unless an error is being returned.
	if text != nil {
		if _, err := write(temp, textContent(text, 0o644)); err != nil {
			return err
		}
	}
	if err := m.Mount(temp, path); err != nil {
		return err
	}
	if err := lastly(); err != nil {
		return err
	}
	return inParent(temp, func(from int, old string) error {
		return inParent(path, func(to int, name string) error { return unix.Renameat(from, old, to, name) })
	})
}

func sameMount(a, b string) bool {
	var x, y unix.Statx_t
	return unix.Statx(unix.AT_FDCWD, a, 0, unix.STATX_MNT_ID, &x) == nil && unix.Statx(unix.AT_FDCWD, b, 0, unix.STATX_MNT_ID, &y) == nil &&
		x.Mnt_id == y.Mnt_id
}

// awaitQuiet gives a program a moment to finish a file. A hostile one gains no more than that.
func awaitQuiet(path string) {
	const pause, patience = 2 * time.Millisecond, 100 * time.Millisecond
	var before unix.Stat_t
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(pause) {
		var now unix.Stat_t
		if unix.Lstat(path, &now) != nil || now == before && !IsBeingWritten(path) {
			return
		}
		before = now
	}
}

// IsBeingWritten reports whether a file is open for writing.
func IsBeingWritten(path string) bool {
	fd, err := linux.Open(path, unix.O_RDONLY)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	return linux.HasWriters(fd)
}

// taken is a file that has been copied, and may have changed since.
type taken struct {
	path string
	// file is nil for a link, and while it is released.
	file *os.File
	stat unix.Stat_t
}

func (r *Record) startTaking(path string) (*taken, error) {
	c, err := open(path)
	if err != nil {
		return nil, err
	}
	t := &taken{path: path}
	if t.file, _ = c.Reader.(*os.File); t.file != nil {
		_ = unix.Fstat(int(t.file.Fd()), &t.stat)
		c.Reader = io.LimitReader(t.file, t.stat.Size)
	}
	v, err := write(r.copyOf(path), c)
	if err != nil {
		t.file.Close()
		return nil, err
	}
	*r.file(path) = file{private: sighting{version: v}, since: time.Now().UnixNano()}
	return t, nil
}

// release spares a descriptor for each file of a large directory.
func (t *taken) release() *taken {
	t.file.Close()
	t.file = nil
	return t
}

func (r *Record) finishTaking(t *taken, root *Root) error {
	if t.file == nil {
		c, _ := open(t.path)
		t.file, _ = c.Reader.(*os.File)
	}
	err := remove(t.path, root.Path)
	r.finish(t)
	return err
}

// finish follows a file that has left the tree for as long as somebody writes it.
func (s *Store) finish(t *taken) {
	const maxLingering = 64
	if t.file == nil {
		return
	}
	stillOpen := linux.HasWriters(int(t.file.Fd()))
	s.catchUp(t)
	if stillOpen && len(s.lingering) < maxLingering {
		s.lingering = append(s.lingering, t)
	} else {
		t.file.Close()
	}
}

// catchUp appends what a file has gained, since the copy may have been appended to as well.
func (s *Store) catchUp(t *taken) {
	before := t.stat
	err := unix.Fstat(int(t.file.Fd()), &t.stat)
	if err != nil || t.stat.Size > maxRead || t.stat.Mtim == before.Mtim && t.stat.Size == before.Size && t.stat.Mode == before.Mode {
		return
	}
	if t.stat.Size <= before.Size || t.stat.Ino != before.Ino {
		_, _ = write(s.copyOf(t.path), content{Reader: io.NewSectionReader(t.file, 0, t.stat.Size), mode: os.FileMode(t.stat.Mode & 0o777)})
		return
	}
	if fd, err := linux.Open(s.copyOf(t.path), unix.O_WRONLY|unix.O_APPEND); err == nil {
		to := os.NewFile(uintptr(fd), t.path)
		_, _ = io.Copy(to, io.NewSectionReader(t.file, before.Size, t.stat.Size-before.Size))
		_ = to.Chmod(os.FileMode(t.stat.Mode & 0o777))
		to.Close()
	}
}

// CatchUp copies what has been written to files after they were taken. It reports whether more may come.
func (s *Store) CatchUp() bool {
	list := s.lingering
	s.lingering = nil
	for _, t := range list {
		s.finish(t)
	}
	return len(s.lingering) > 0
}
