package guard

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/pattern"
)

// sweeper quarantines what was not there when a run began.
type sweeper struct {
	scope
	// began is when, by tree.Clock.
	began int64
	// firstRun is when a jail could first write the workspace.
	firstRun int64
	// firstIndex has no file after a kill.
	firstIndex firstIndex
	known      map[string]bool
	// walked is true if known is of the whole workspace, and not only its places.
	walked  bool
	ledger  ledger
	lister  *linux.Lister
	indexes indexCache

	// quarantined is what this sweeper renamed, and adopted is what the user restored meanwhile.
	quarantined []Quarantined
	adopted     []string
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
		changed, err := w.quarantineNew(s, certain)
		for _, path := range s.blocked {
			if dir, openErr := linux.Open(path, unix.O_PATH|unix.O_DIRECTORY); openErr == nil {
				if w.writes(path) && w.changed(path) && unlock(dir) {
					changed = true
				}
				unix.Close(dir)
			}
		}
		if err != nil || !changed {
			return s, err
		}
	}
	return nil, errors.New("guarded files keep appearing")
}

// quarantineNew takes the items in certain for new, since the plan looked there too. The others must prove to be.
func (w *sweeper) quarantineNew(s *scan, certain map[string]item) (changed bool, err error) {
	var restored map[string]string
	for _, path := range sortedKeys(s.items) {
		it := s.items[path]
		_, sure := certain[path]
		if w.isProtected(path) || !w.madeByJail(path, it, sure && !it.late) || s.isHarmless(path, it) ||
			it.kind == plain && it.by != byProfile && w.isCopy(path) {
			continue
		}
		if restored == nil {
			_, restored = w.ledger.read(w.began)
		}
		if restored[path] == inode(path) {
			w.known[path] = true
			w.adopted = append(w.adopted, path)
			changed = true
			continue
		}
		d, problem := w.ledger.quarantine(path, it)
		switch {
		case problem == nil:
			w.quarantined = append(w.quarantined, d)
			changed = true
		case linux.Missing(problem) || errors.Is(problem, unix.ELOOP):
			changed = true
		default:
			err = errors.Join(err, fmt.Errorf("quarantine %s: %w", path, problem))
		}
	}
	return changed, err
}

// madeByJail judges an item that was not seen at the start, perhaps because nobody
// looked there.
func (w *sweeper) madeByJail(path string, it item, sure bool) bool {
	switch {
	case sure || w.walked:
		return true
	case it.late && it.by == byGit:
		// The host's git is about to run it, and an earlier jail may have put it there.
		return changedSince(path, w.firstRun)
	}
	return w.changed(path) && !w.isAsTracked(path)
}

// isProtected is true inside a protected directory too, where only the host can write.
func (w *sweeper) isProtected(path string) bool {
	for ; path != "/"; path = filepath.Dir(path) {
		if w.known[path] {
			return true
		}
	}
	return false
}

func (w *sweeper) changed(path string) bool { return changedSince(path, w.began) }

// changedSince goes by ctime, which a jail cannot set.
func changedSince(path string, when int64) bool {
	var stat unix.Stat_t
	return unix.Lstat(path, &stat) == nil && stat.Ctim.Nano() >= when
}

// finalSweep also looks into what the run changed below the places, at a cost in
// proportion to that. If dirs is given, it looks at each of those that changed, and at
// all that is not among them.
func (w *sweeper) finalSweep(dirs []string) error {
	_, err := w.sweep(func(s *scan) {
		all := dirs
		rewalked := dirs == nil && (w.walked || len(s.unindexed) > 0)
		if rewalked {
			all = walk(pattern.Rules{{Base: w.places[0], Glob: "**/.git"}}, func(string) bool { return true }).dirs
		}
		listed := setOf(all)
		enter := func(dir string) bool { return all != nil && !listed[dir] || w.changed(dir) }
		for _, dir := range w.places {
			w.descend(s, dir, enter)
		}
		for _, dir := range all {
			if rewalked || w.changed(dir) {
				// A guarded path has up to two elements.
				s.place(dir)
				if dir != w.places[0] {
					s.place(filepath.Dir(dir))
				}
				w.descend(s, dir, enter)
			}
		}
	})
	return err
}

func (w *sweeper) descend(s *scan, dir string, enter func(dir string) bool) {
	if !s.first("descend", dir) || len(dir) > maxPath {
		return
	}
	isDir := func(name string, kind byte) bool { return kind == unix.DT_DIR && name != ".git" }
	for _, name := range s.list(dir, isDir) {
		if sub := dir + "/" + name; !w.known[sub] && enter(sub) {
			s.place(sub)
			w.descend(s, sub, enter)
		}
	}
}
