package tree

import (
	"errors"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Item is an entry of a directory.
type Item struct {
	Name string
	Entry
}

// Listing has the items of each directory, by its path and in order of name. The top
// itself is the one item under "". An opaque directory has none.
type Listing map[string][]Item

type scanner struct {
	root  *Root
	old   Listing
	skips func(dir string) bool
	meter *Meter
	// began is the earliest ctime that a change from now on can have.
	began int64

	spare chan struct{}
	wg    sync.WaitGroup
	mu    sync.Mutex
	new   Listing
	err   error
}

// Scan lists the tree. What is untouched since old keeps its entry, with its sum, and a
// directory in which all is untouched keeps its very slice.
func (r *Root) Scan(old Listing, skips func(dir string) bool, meter *Meter) (Listing, error) {
	s := &scanner{
		root: r, old: old, skips: skips, meter: meter, began: Clock(),
		new: make(Listing, len(old)), spare: make(chan struct{}, min(runtime.GOMAXPROCS(0), 8)),
	}
	top, err := r.Look(Top)
	if err != nil {
		return nil, err
	}
	s.new[""] = old[""]
	untouched := len(old[""]) == 1 && old[""][0].Untouched(top)
	if !untouched {
		s.new[""] = []Item{{Top, s.clearRacyCtime(top)}}
	}
	s.read(Top, untouched)
	s.wg.Wait()
	return s.new, s.err
}

// Clock returns the earliest time, in nanoseconds, that a file changed from now on can get.
// Any margin beyond that would take the user's last save for the jail's work.
func Clock() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now)
	return now.Nano()
}

// ChangedSince allows for file systems that keep whole seconds, or every other one.
func (e Entry) ChangedSince(when int64) bool {
	if e.Ctime%int64(time.Second) == 0 {
		when -= 2 * int64(time.Second)
	}
	return e.Ctime == 0 || e.Ctime >= when
}

// clearRacyCtime is for a file that could change again within the same tick of the clock.
func (s *scanner) clearRacyCtime(e Entry) Entry {
	if e.ChangedSince(s.began) {
		e.Ctime = 0
	}
	return e
}

// read spares itself the listing of a directory that is untouched, which is the slower half.
func (s *scanner) read(path string, untouched bool) {
	old, known := s.old[path]
	items, subdirs, err := s.list(path, old, untouched && known)
	s.mu.Lock()
	s.new[path] = items
	if err != nil && !gone(err) && s.err == nil {
		s.err = s.root.explain("read", path, err)
	}
	s.mu.Unlock()
	s.meter.add(len(items), 0)
	for _, sub := range subdirs {
		select {
		case s.spare <- struct{}{}:
			s.wg.Go(func() {
				s.read(sub.path, sub.untouched)
				<-s.spare
			})
		default:
			s.read(sub.path, sub.untouched)
		}
	}
}

type subdir struct {
	path      string
	untouched bool
}

func (s *scanner) list(path string, old []Item, sameNames bool) (items []Item, subdirs []subdir, err error) {
	dir, err := s.root.openDir(path, unix.S_IRUSR|unix.S_IXUSR)
	if err != nil {
		return nil, nil, err
	}
	defer unix.Close(dir)
	// items shares old's memory until something differs.
	items, shared := old, sameNames
	if !sameNames {
		names, err := readNames(dir)
		if err != nil {
			return nil, nil, err
		}
		items = make([]Item, len(names))
		for i, name := range names {
			items[i] = Item{name, entryIn(old, name)}
		}
	}
	var stat unix.Stat_t
	for i := range items {
		var now Entry
		var untouched bool
		err := unix.Fstatat(dir, items[i].Name, &stat, unix.AT_SYMLINK_NOFOLLOW)
		if err == nil && items[i].isUntouchedFile(&stat) {
			continue
		} else if err == nil {
			now, untouched, err = s.compare(dir, path, &items[i], &stat)
		}
		if err != nil && !gone(err) {
			return nil, nil, err
		}
		if !untouched {
			if shared {
				items = slices.Clone(items)
				shared = false
			}
			items[i].Entry = now
		}
		if items[i].IsDir() && !items[i].Opaque {
			subdirs = append(subdirs, subdir{Join(path, items[i].Name), untouched})
		}
	}
	if !shared {
		items = slices.DeleteFunc(items, func(it Item) bool { return !it.Exists() })
	}
	return items, subdirs, nil
}

// isUntouchedFile settles nearly every item of a scan, so it copies nothing.
func (it *Item) isUntouchedFile(stat *unix.Stat_t) bool {
	return stat.Mode&unix.S_IFMT == unix.S_IFREG && it.Attrs != "" && it.Ctime != 0 && it.Ctime == stat.Ctim.Nano() &&
		it.Mode == stat.Mode && it.Size == stat.Size && it.Mtime == stat.Mtim.Nano() && it.Inode == stat.Ino
}

// compare returns no entry for what has gone.
func (s *scanner) compare(dir int, path string, it *Item, stat *unix.Stat_t) (now Entry, untouched bool, err error) {
	now = entryOf(stat)
	// An older cordon did not note attributes.
	untouched = it.Untouched(now) && (it.Attrs != "" || it.Opaque || !now.IsDir() && !now.IsRegular())
	if untouched && !now.IsDir() {
		return now, true, nil
	}
	path = Join(path, it.Name)
	if untouched {
		now.Attrs = it.Attrs
	} else {
		now, err = s.root.describe(dir, it.Name, path, stat)
	}
	if gone(err) || errors.Is(err, unix.EINVAL) {
		return Entry{}, false, nil // The link has just been replaced.
	} else if err != nil {
		return Entry{}, false, err
	}
	if now.IsDir() {
		foreign := stat.Uid != s.root.user && errors.Is(unix.Faccessat(dir, it.Name, unix.R_OK|unix.X_OK, 0), fs.ErrPermission)
		now.Opaque = foreign || TooDeep(path) || s.skips(path)
	}
	return s.clearRacyCtime(now), untouched && it.Opaque == now.Opaque, nil
}

// Find returns where a name is among a directory's items.
func Find(items []Item, name string) (int, bool) {
	return slices.BinarySearchFunc(items, name, func(it Item, name string) int { return strings.Compare(it.Name, name) })
}

// Get returns the entry at a path.
func (l Listing) Get(path string) Entry {
	dir, name := Split(path)
	if path == Top {
		dir = ""
	}
	return entryIn(l[dir], name)
}

func entryIn(items []Item, name string) Entry {
	if i, found := Find(items, name); found {
		return items[i].Entry
	}
	return Entry{}
}

// Shares reports whether two listings have the very same items for a directory.
func (l Listing) Shares(other Listing, dir string) bool {
	a, b := l[dir], other[dir]
	return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0])
}

// Touched returns each path that is not certainly as it was in old, in order.
func (l Listing) Touched(old Listing) (changes []Change) {
	for dir, items := range l {
		if l.Shares(old, dir) {
			continue
		}
		for _, it := range items {
			if was := entryIn(old[dir], it.Name); !was.Untouched(it.Entry) {
				changes = append(changes, Change{Path: Join(dir, it.Name), From: was, To: it.Entry})
			}
		}
	}
	for dir, items := range old {
		if _, listed := l[dir]; listed && l.Shares(old, dir) || !listed && l.hides(dir) {
			continue
		}
		for _, it := range items {
			if !entryIn(l[dir], it.Name).Exists() {
				changes = append(changes, Change{Path: Join(dir, it.Name), From: it.Entry})
			}
		}
	}
	slices.SortFunc(changes, Compare)
	return changes
}

// hides reports whether a directory is unlisted only because it is in an opaque one.
func (l Listing) hides(dir string) bool {
	for ; dir != Top; dir, _ = Split(dir) {
		if e := l.Get(dir); e.Exists() {
			return e.Opaque && e.IsDir()
		}
	}
	return false
}
