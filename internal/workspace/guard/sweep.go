package guard

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/pattern"
	"cordon/internal/state"
	"cordon/internal/workspace/held"
	"cordon/internal/workspace/tree"
)

// sweeper takes out of the tree what was not there when a run began.
type sweeper struct {
	scope
	// began is when, by tree.Clock, to compare with files' times. That clock lags by up to a tick,
	// so the times in cordon's own records are compared with beganExactly.
	began, beganExactly int64
	// firstRun is when a jail could first write the workspace.
	firstRun int64
	known    map[string]bool
	// walked is true if known is of the whole workspace, and not only its places.
	walked bool
	// shared are the roots of which the jail has a private version. inside are the other mounts in those.
	shared map[string]bool
	inside []string
	// suspects are the roots whose side on the host a jail may be able to write.
	suspects map[string]bool
	// named are the paths that git's settings would run, even if they are missing.
	named []string
	// usersEnvs are the .env files that were hidden or tracked at the start, and jailsEnvs those that jails had written.
	// A journal of the first release lists neither.
	usersEnvs, jailsEnvs map[string]bool
	knowsEnvs            bool

	state   state.Store
	ledger  ledger
	store   *held.Store
	origins *origins
	lister  *linux.Lister
	indexes indexCache
	// record is set while the store is locked.
	record *held.Record
	// mounter is nil unless a jail with mounts is running.
	mounter *held.Mounter
	running bool

	// quarantined is what could only be renamed. adopted is what the user has restored meanwhile, and moved what
	// a running jail has lost sight of.
	quarantined    []Quarantined
	adopted, moved []string
	// pending is true if the last sweep left an empty file that is about to be written.
	pending bool
}

func (w *sweeper) begin() {
	w.began = tree.Clock()
	w.beganExactly = time.Now().UnixNano()
}

// sweep checks the places, and then whatever more looks at. It returns the last scan.
func (w *sweeper) sweep(more func(*scan)) (*scan, error) {
	// Each round can open a directory, or bring what a link hid into view.
	const maxRounds = 64
	for range maxRounds {
		s := w.newScan(w.lister, w.indexes, w.known)
		s.run()
		certain := maps.Clone(s.items)
		w.named = s.named
		more(s)
		w.addSteeringEnvs(s, certain)
		changed, err := w.takeNew(s, certain)
		for _, path := range s.blocked {
			if dir, openErr := linux.Open(path, unix.O_PATH|unix.O_DIRECTORY); openErr == nil {
				if w.writes(path) && w.changed(path) && linux.Unlock(dir) {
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

// newItem is one that the jail may have written.
type newItem struct {
	item
	path string
	// since is the time from which its files count as the jail's, or 0 if they all do.
	since int64
}

// takeNew takes the items in certain for new, since the plan looked there too. The others must prove to be.
func (w *sweeper) takeNew(s *scan, certain map[string]item) (changed bool, err error) {
	var found []newItem
	var dirs []string
	w.pending = false
	for _, path := range sortedKeys(s.items) {
		_, sure := certain[path]
		n := newItem{s.items[path], path, w.jailsSince(path, s.items[path], sure)}
		err = errors.Join(err, w.noteRepository(n))
		// Nobody uses a new worktree yet, so its files can wait, and stay as git wrote them.
		if w.isEmpty && w.running && linux.Within(path, w.places[0]) {
			continue
		}
		if w.isProtected(path) || coveredBy(dirs, path) || s.isHarmless(path, n.item) || w.isUsers(n) {
			continue
		}
		if n.mode.IsDir() {
			dirs = append(dirs, path)
		}
		found = append(found, n)
	}
	if len(found) == 0 {
		return false, err
	}
	takeAll := func(r *held.Record) error {
		for _, n := range found {
			took, problem := w.take(r, n)
			changed = changed || took
			err = errors.Join(err, problem)
		}
		found = nil
		return nil
	}
	if w.record != nil {
		_ = takeAll(w.record)
	} else if w.store.Edit(takeAll) != nil {
		_ = takeAll(nil)
	}
	return changed, err
}

// jailsSince is for an item that was not seen at the start, perhaps because nobody looked there.
func (w *sweeper) jailsSince(path string, it item, sure bool) int64 {
	var stat unix.Stat_t
	switch {
	case sure && !it.late || w.walked && w.grantOf(path) == "":
		return 0
	case it.late && it.by == byGit:
		// The host's git is about to run it, and an earlier jail may have put it there.
		return max(w.firstRun, 1)
	case it.mode.IsDir() && unix.Lstat(path, &stat) == nil && stat.Ctim != stat.Mtim && w.changed(path):
		return 0 // It has been moved here, with whatever it held.
	}
	return w.began
}

// isUsers reports whether all of an item is older than the run, or is as an old commit has it.
func (w *sweeper) isUsers(n newItem) bool {
	if n.since == 0 && (w.running || w.store.HasCopy(n.path)) {
		return false
	}
	defer w.origins.closeRepositories()
	return w.allFiles(n.path, func(file string) bool {
		if n.since != 0 && !changedSince(file, n.since) {
			return true
		}
		if hasOtherName(file) || w.store.HasCopy(n.path) {
			return false
		}
		side, err := held.ReadSide(file)
		return err == nil && side.Exists && !side.TooLarge && w.carries(held.Change{Path: file, Private: side})
	})
}

// take moves an item into the store, or else renames it. r is nil if there is no store.
func (w *sweeper) take(r *held.Record, n newItem) (changed bool, err error) {
	if w.isRestored(r, n.path) {
		w.known[n.path] = true
		delete(w.suspects, n.path)
		w.adopted = append(w.adopted, n.path)
		return true, nil
	}
	if w.running && n.mode.IsRegular() && isEmpty(n.path) && held.IsBeingWritten(n.path) {
		w.pending = true
		return false, nil
	}
	if r != nil {
		root, mounter := w.rootOf(n.path, n.item), w.mounter
		if root.Kind == held.Aside {
			mounter = nil
		}
		w.suspect(n.path)
		changed, err = r.Take(root, n.since, w.rules(n.path, false), mounter)
		if changed && w.running && mounter == nil {
			w.moved = append(w.moved, n.path)
		}
	}
	if r != nil && (err == nil || inode(n.path) == "none") {
		return changed || err != nil, nil
	}
	d, err := w.ledger.quarantine(n.path, n.item)
	switch {
	case err == nil:
		w.quarantined = append(w.quarantined, d)
	case !linux.Missing(err) && !errors.Is(err, unix.ELOOP):
		return false, fmt.Errorf("quarantine %s: %w", n.path, err)
	}
	return true, nil
}

func isEmpty(path string) bool {
	var stat unix.Stat_t
	return unix.Lstat(path, &stat) == nil && stat.Size == 0
}

func (w *sweeper) isRestored(r *held.Record, path string) bool {
	if r != nil {
		if root := r.Root(path); root != nil && root.Accepted >= w.beganExactly && !root.Suspect {
			w.shared[path] = root.Kind != held.Aside
			return true
		}
	}
	_, restored := w.ledger.read(w.beganExactly)
	return restored[path] == inode(path)
}

// isProtected is true inside a protected directory too, where only the host can write.
func (w *sweeper) isProtected(path string) bool {
	for root := path; root != "/"; root = filepath.Dir(root) {
		if w.known[root] && held.Covers(root, path) {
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
func (w *sweeper) finalSweep(dirs []string) (*scan, error) {
	w.running = false
	w.mounter = nil
	return w.sweep(func(s *scan) {
		all := dirs
		rewalked := dirs == nil && (w.walked || len(s.unindexed) > 0)
		if rewalked {
			all = walk(pattern.Rules{{Base: w.places[0], Glob: "**/.git"}}, func(string) bool { return true }).dirs
		}
		listed := setOf(all)
		enter := func(dir string) bool { return all != nil && !listed[dir] && w.grantOf(dir) == "" || w.changed(dir) }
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
}

func (w *sweeper) descend(s *scan, dir string, enter func(dir string) bool) {
	if !s.first("descend", dir) || len(dir) > maxPath {
		return
	}
	isDir := func(name string, kind byte) bool { return kind == unix.DT_DIR && name != ".git" }
	for _, name := range s.list(dir, isDir) {
		sub := dir + "/" + name
		if work, has := held.Checkouts(sub); has && w.known[sub] {
			sub = work
		}
		if !w.known[sub] && enter(sub) {
			s.place(sub)
			w.descend(s, sub, enter)
		}
	}
}
