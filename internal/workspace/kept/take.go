package kept

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/state"
)

// Choice says what to bring out, and where to.
type Choice struct {
	// Paths are as they were in the jail. None means all.
	Paths []string
	// To is a directory with no link in its path. If it is empty, each file goes where it was in the jail.
	To string
	// Accept includes what the host would run.
	Accept bool
	// Sensitive are the host's directories from which programs are run, or take their settings.
	Sensitive []string
}

// Report is what Take did.
type Report struct {
	// Made are the tops of what is new on the host.
	Made []Item
	// Runnable has a line for each file that the host would run. Without Accept, those stay behind.
	Runnable []string
	Warnings []string
	Failures []error
}

type taker struct {
	*Run
	Choice
	Report
	data   *os.File
	buffer []byte
	// base is the directory that To stands for.
	base string
	// kept has every path in the index, and ours those on the host that this or an earlier Take made.
	kept map[string]*entry
	ours map[string]bool
	// dirs are the kept directories that are on the host by now.
	dirs   map[string]place
	inodes map[int]string
	made   []entry
}

// place is where an entry goes, and what it is a part of.
type place struct {
	dest string
	// item and gitDir are the kept paths of its top, and of the git directory around it, if any.
	item, gitDir string
	// checkouts are those of the work trees around it.
	checkouts []string
}

// Has reports whether anything was kept at or beneath a path.
func (r *Run) Has(path string) bool {
	return slices.ContainsFunc(r.entries, func(e entry) bool { return !e.ofGit && linux.Within(e.path, path) })
}

func (r *Run) newTaker(c Choice) (*taker, error) {
	data, err := os.Open(r.dir + "/data")
	t := &taker{
		Run: r, Choice: c, data: data, buffer: make([]byte, 256<<10),
		kept: map[string]*entry{}, ours: map[string]bool{}, dirs: map[string]place{}, inodes: map[int]string{},
	}
	for i := range r.entries {
		t.kept[r.entries[i].path] = &r.entries[i]
	}
	return t, err
}

// Take follows Load. It replaces nothing on the host, and follows no link there.
func (r *Run) Take(c Choice) (Report, error) {
	lock, err := state.Lock(r.dir, unix.LOCK_EX)
	if err != nil {
		return Report{}, err
	}
	defer lock.Close()
	t, err := r.newTaker(c)
	if err != nil {
		return Report{}, err
	}
	defer t.data.Close()
	rows, _ := state.Read(r.dir+"/out", outKind)
	for _, path := range state.Values(rows, "made") {
		t.ours[path] = true
	}
	if c.To != "" && len(linux.List(c.To)) == 0 {
		t.ours[c.To] = true
	}
	t.base = t.commonDir()
	for i := range r.entries {
		if e := &r.entries[i]; !e.ofGit && t.chosen(e.path) {
			t.take(e)
		}
	}
	t.Made = itemsOf(t.made)

	whole := len(c.Paths)+len(t.Failures) == 0 && (c.Accept || len(t.Runnable) == 0)
	rows = state.Rows("made", slices.Sorted(maps.Keys(t.ours)))
	if whole || r.IsOut() {
		rows = append(rows, state.Row{"whole", "yes"})
	}
	// Without this record, a second Take only finds more names taken.
	_ = state.Write(r.dir+"/out", outKind, rows)
	return t.Report, nil
}

// chosen includes the directories above a chosen path.
func (t *taker) chosen(path string) bool {
	related := func(chosen string) bool { return linux.Within(path, chosen) || linux.Within(chosen, path) }
	return len(t.Paths) == 0 || slices.ContainsFunc(t.Paths, related)
}

// commonDir returns the directory that all the chosen items are under.
func (t *taker) commonDir() (dir string) {
	for _, it := range t.Items() {
		if !t.chosen(it.Path) {
			continue
		}
		if dir == "" {
			dir = filepath.Dir(it.Path)
		}
		for !linux.Within(it.Path, dir) {
			dir = filepath.Dir(dir)
		}
	}
	return dir
}

// locate is false if the entry's directory has stayed behind.
func (t *taker) locate(e *entry) (at place, ok bool) {
	parent := filepath.Dir(e.path)
	switch {
	case t.kept[parent] != nil:
		at, ok = t.dirs[parent]
		at.dest += e.path[len(parent):]
	case t.To != "":
		at, ok = place{dest: filepath.Join(t.To, e.path[len(t.base):]), item: e.path}, true
	default:
		at, ok = place{dest: e.path, item: e.path}, true
	}
	if t.kept[e.path+"/.git"] != nil {
		at.checkouts = append(slices.Clip(at.checkouts), e.path)
	}
	// Git takes any directory for a repository if it has the right files.
	if at.gitDir == "" && e.is(unix.S_IFDIR) && (filepath.Base(e.path) == ".git" || t.looksLikeGitDir(e.path)) {
		at.gitDir = e.path
	}
	return at, ok
}

func (t *taker) take(e *entry) {
	at, ok := t.locate(e)
	if !ok {
		return
	}
	wanted := at.dest
	present, fits := t.compare(e, at)
	if !fits {
		at.dest += ".cordon-" + t.ID
		present, fits = t.compare(e, at)
	}
	if !fits {
		t.fail(at.dest, unix.EEXIST)
		return
	}
	if why := t.guarded(e, at, present); why != "" {
		t.Runnable = append(t.Runnable, fmt.Sprintf("%s: %s", Item{Path: at.dest, Dir: e.is(unix.S_IFDIR)}, why))
		if !t.Accept {
			return
		}
	}
	if !present {
		if err := t.create(e, at.dest); err != nil {
			t.fail(at.dest, err)
			return
		}
		t.ours[at.dest] = true
		t.made = append(t.made, entry{path: at.dest, mode: e.mode})
		t.remark(e, wanted, at.dest)
	}
	if slices.Contains(at.checkouts, e.path) {
		t.ours[at.dest] = true
	}
	if e.is(unix.S_IFDIR) {
		// Files can be added to a bare repository of the user's.
		if present && at.gitDir == "" && exists(at.dest+"/HEAD") && exists(at.dest+"/objects") {
			at.gitDir = e.path
		}
		t.dirs[e.path] = at
	} else if filepath.Base(at.dest) == ".git" && !present {
		if record, ok := t.recordOf(e, t.text(e)); ok {
			t.warn(t.connect(record, e.path, at.dest))
		}
	}
}

func (t *taker) remark(e *entry, wanted, dest string) {
	if dest != wanted {
		t.warn(fmt.Sprintf("%s exists already, and stays as it is; the jail's is %s", Item{Path: wanted}, Item{Path: dest}))
	}
	if e.is(unix.S_IFREG) && e.mode&(unix.S_ISUID|unix.S_ISGID) != 0 {
		t.warn(fmt.Sprintf("%s was setuid or setgid in the jail, and is not here", Item{Path: dest}))
	}
}

func (t *taker) warn(line string) {
	if line != "" {
		t.Warnings = append(t.Warnings, line)
	}
}

func (t *taker) fail(path string, err error) {
	if errors.Is(err, unix.ELOOP) {
		err = errors.New("a link is on the way to it")
	}
	t.Failures = append(t.Failures, fmt.Errorf("%s: %w", Item{Path: path}, linux.Cause(err)))
}

// compare reports whether the host has something at the place, and whether the entry can have that place all the same.
func (t *taker) compare(e *entry, at place) (present, fits bool) {
	fd, err := linux.OpenIn(unix.AT_FDCWD, at.dest)
	if err != nil {
		return false, true
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	switch {
	case unix.Fstat(fd, &stat) != nil || !e.is(stat.Mode&unix.S_IFMT):
		return true, false
	case t.ours[at.dest]:
		// The user may have worked on it since.
		return true, true
	case e.is(unix.S_IFDIR):
		// A repository is not mixed with other files.
		isRepository := slices.Contains(at.checkouts, e.path) || at.gitDir == e.path
		return true, !isRepository || len(linux.List(linux.FDPath(fd))) == 0
	}
	return true, t.sameAs(e, at.dest)
}

// sameAs reports whether the host has the same link or contents at a path.
func (t *taker) sameAs(e *entry, path string) bool {
	if !e.is(unix.S_IFREG) {
		target, _ := os.Readlink(path)
		return target == e.target
	}
	text, err := linux.ReadFile(path)
	return err == nil && int64(len(text)) == e.size && bytes.Equal(text, t.text(e))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// create leaves the owner able to read what it makes.
func (t *taker) create(e *entry, dest string) error {
	parent, err := linux.OpenOrMakeDir(filepath.Dir(dest))
	if err != nil {
		return err
	}
	defer unix.Close(parent)
	name := filepath.Base(dest)
	switch {
	case e.is(unix.S_IFDIR):
		return unix.Mkdirat(parent, name, e.mode&0o777|0o700)
	case e.is(unix.S_IFLNK):
		return unix.Symlinkat(e.target, parent, name)
	case e.is(unix.S_IFIFO):
		return unix.Mkfifoat(parent, name, e.mode&0o777)
	case e.inode != 0 && link(t.inodes[e.inode], parent, name) == nil:
		return nil
	}
	fd, err := unix.Openat(parent, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), dest)
	defer file.Close()
	if err := t.fill(file, e); err != nil {
		_ = unix.Unlinkat(parent, name, 0)
		return err
	}
	for _, a := range e.attrs {
		if err := unix.Fsetxattr(fd, a.name, []byte(a.value), 0); err != nil {
			t.warn(fmt.Sprintf("%s lacks its attribute %s: %v", Item{Path: dest}, a.name, err))
		}
	}
	t.inodes[e.inode] = dest
	// Some file systems have neither modes nor times, and the contents are what matters.
	_ = unix.Fchmod(fd, e.mode&0o777|0o400)
	_ = unix.UtimesNano(linux.FDPath(fd), []unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(e.mtime)})
	return nil
}

func link(existing string, parent int, name string) error {
	dir, err := linux.Open(filepath.Dir(existing), unix.O_PATH|unix.O_DIRECTORY)
	if existing == "" || err != nil {
		unix.Close(dir)
		return unix.ENOENT
	}
	defer unix.Close(dir)
	return unix.Linkat(dir, filepath.Base(existing), parent, name, 0)
}

func (t *taker) fill(file *os.File, e *entry) error {
	if err := t.read(e, func(start int64) io.Writer { return io.NewOffsetWriter(file, start) }); err != nil {
		return err
	}
	return file.Truncate(e.size)
}

// read copies each extent to the writer for its start, in order.
func (t *taker) read(e *entry, to func(start int64) io.Writer) error {
	damaged := fmt.Errorf("its copy in %s/data is damaged", t.dir)
	sum := crc32.NewIEEE()
	offset := e.offset
	for _, x := range e.extents {
		err := copyAll(io.MultiWriter(to(x.start), sum), t.data, offset, x.length, t.buffer)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return damaged
		} else if err != nil {
			return err
		}
		offset += x.length
	}
	if sum.Sum32() != e.sum {
		return damaged
	}
	return nil
}

// text returns a small file's contents, or else nil.
func (t *taker) text(e *entry) []byte {
	if !e.is(unix.S_IFREG) || e.size > linux.MaxFileSize {
		return nil
	}
	text := make([]byte, e.size)
	if t.read(e, func(start int64) io.Writer { return bytes.NewBuffer(text[start:start]) }) != nil {
		return nil
	}
	return text
}

// Show follows Load. It returns what a small file holds, or where a link leads.
func (r *Run) Show(path string) (string, error) {
	t, err := r.newTaker(Choice{})
	if err != nil {
		return "", err
	}
	defer t.data.Close()
	switch e := t.kept[path]; {
	case e != nil && e.is(unix.S_IFLNK):
		return "a link to " + e.target + "\n", nil
	case e == nil || !e.is(unix.S_IFREG):
		return "", linux.ErrNotRegular
	case e.size > linux.MaxFileSize:
		return "", linux.ErrTooLarge
	case t.text(e) == nil:
		return "", state.ErrDamaged
	default:
		return string(t.text(e)), nil
	}
}
