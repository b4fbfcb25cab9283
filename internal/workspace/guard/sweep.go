package guard

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"cordon/internal/host"
	"cordon/internal/pattern"
	"cordon/internal/store"
)

// sweeper disarms what was not there when a run began.
type sweeper struct {
	scope
	// began is when, in nanoseconds. Files' times may lag it by a clockTick.
	began int64
	known map[string]bool
	// walked is true if known covers the whole workspace, and not only its places.
	walked  bool
	ledger  ledger
	lister  *host.Lister
	indexes *indexCache

	// disarmed is by this sweeper, and adopted is what the user restored meanwhile.
	disarmed []Disarmed
	adopted  []string
}

// sweep checks the places, and then whatever more looks at. It returns the last scan.
func (w *sweeper) sweep(more func(*scan)) (*scan, error) {
	// Each round can open a directory, or bring what a link hid into view.
	const maxRounds = 64
	for range maxRounds {
		s := w.newScan(w.lister, w.indexes, w.known)
		s.run()
		certain := maps.Clone(s.items)
		more(s)
		changed, err := w.disarmNew(s, certain)
		for _, path := range s.blocked {
			if dir, openErr := host.Open(path, unix.O_PATH|unix.O_DIRECTORY); openErr == nil {
				changed = w.writes(path) && w.changed(path) && unlock(dir) || changed
				unix.Close(dir)
			}
		}
		if err != nil || !changed {
			return s, err
		}
	}
	return nil, errors.New("guarded files keep appearing")
}

// disarmNew takes an item outside certain for new only if it changed during the
// run: nobody looked there before.
func (w *sweeper) disarmNew(s *scan, certain map[string]item) (changed bool, err error) {
	var restored map[string]string
	for _, path := range slices.Sorted(maps.Keys(s.items)) {
		it := s.items[path]
		_, sure := certain[path]
		if w.isCovered(path) || !sure && !w.walked && !w.changed(path) || s.isInert(path, it) {
			continue
		}
		if restored == nil {
			_, restored = w.ledger.read(w.began)
		}
		if restored[path] == inode(path) {
			w.known[path], w.adopted, changed = true, append(w.adopted, path), true
			continue
		}
		d, problem := disarm(path, it)
		switch {
		case problem == nil:
			w.disarmed, changed = append(w.disarmed, d), true
			// Without the record it is still disarmed, and still reported.
			_ = w.ledger.add(store.Row{"disarmed", d.Path, d.Now, d.by})
		case host.Missing(problem) || errors.Is(problem, unix.ELOOP):
			changed = true
		default:
			err = errors.Join(err, fmt.Errorf("disarm %s: %w", path, problem))
		}
	}
	return changed, err
}

// isCovered is true inside a covered directory too, where only the host can write.
func (w *sweeper) isCovered(path string) bool {
	for ; path != "/"; path = filepath.Dir(path) {
		if w.known[path] {
			return true
		}
	}
	return false
}

// changed goes by ctime, which a jail cannot set.
func (w *sweeper) changed(path string) bool {
	var stat unix.Stat_t
	return unix.Lstat(path, &stat) == nil && stat.Ctim.Nano() >= w.began-int64(clockTick)
}

// finalSweep also looks into what the run changed below the places, at a cost in
// proportion to that. If dirs is given, it looks at each of those that changed.
func (w *sweeper) finalSweep(dirs []string) error {
	_, err := w.sweep(func(s *scan) {
		if dirs == nil && (w.walked || len(s.unindexed) > 0) {
			dirs = walk(pattern.Rules{{Base: w.places[0], Glob: "**/.git"}}, func(string) bool { return true }).dirs
		}
		for _, dir := range w.places {
			w.descend(s, dir)
		}
		for _, dir := range dirs {
			if w.changed(dir) {
				// A guarded path has up to two elements.
				if s.place(dir); dir != w.places[0] {
					s.place(filepath.Dir(dir))
				}
				w.descend(s, dir)
			}
		}
	})
	return err
}

func (w *sweeper) descend(s *scan, dir string) {
	if !s.first("descend", dir) || len(dir) > maxPath {
		return
	}
	isDir := func(name string, kind byte) bool { return kind == unix.DT_DIR && name != ".git" }
	for _, name := range s.list(dir, isDir) {
		if sub := dir + "/" + name; w.changed(sub) && !w.known[sub] && !isDisarmed(name) {
			s.place(sub)
			w.descend(s, sub)
		}
	}
}
