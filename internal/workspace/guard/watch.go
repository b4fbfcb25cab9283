package guard

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/host"
	"cordon/internal/inotify"
)

// Jail is what a Guard needs of the jail that it guards.
type Jail interface {
	// Cover makes sure that a path is read-only, or hidden. The jail stops if that
	// cannot be done.
	Cover(path string, hidden bool)
	// Pin makes sure that a directory cannot be renamed.
	Pin(dir string)
	// Abort stops the jail.
	Abort(reason error)
}

// Guard watches a workspace during a run.
type Guard struct {
	plan    *Plan
	jail    Jail
	sweeper *sweeper
	watcher *inotify.Watcher
	journal *os.File
	// existing is as much of the path of the workspace's record as there was before.
	existing string
	git      *gitReport
	// dirty wakes the checker, which closes checked when dirty is closed.
	dirty, checked chan struct{}
	// missing is since when each known item has been gone.
	missing map[string]time.Time

	mu sync.Mutex
	// covers maps each covered path to whether it is hidden.
	covers map[string]bool
	// fresh are directories that were made in a place during the run.
	fresh    []string
	stopping bool
}

// Start begins watching. It must come before the jail's mounts are made, so that no
// change falls between the two. covers is every path that the jail will cover, for
// whatever reason. Notices are for the user.
func (p *Plan) Start(jail Jail, covers map[string]bool) (g *Guard, notices []string, err error) {
	c := p.config
	g = &Guard{
		plan: p, jail: jail, covers: covers, missing: map[string]time.Time{},
		dirty: make(chan struct{}, 1), checked: make(chan struct{}),
		sweeper: &sweeper{
			scope: p.scope, began: time.Now().UnixNano(), known: map[string]bool{}, walked: p.dirs != nil,
			firstRun: p.memory.since,
			ledger:   ledgerOf(c.Store, c.Workspace.Root), lister: p.scan.lister, indexes: &p.memory.indexes,
		},
	}
	for path := range p.scan.items {
		g.sweeper.known[path] = true
	}
	for _, rule := range c.Hide {
		if _, covered := covers[rule.Base]; rule.Glob == "" && !covered && c.Shows(rule.Base) {
			covers[rule.Base] = true
		}
	}
	g.git = newGitReport(p)
	g.sweeper.firstIndex = g.git.firstIndex
	if g.watcher, err = inotify.New(g.handle); err == nil {
		if err = g.watch(p.scan, false); err != nil {
			g.watcher.Close()
		}
	}
	if err != nil {
		g.git.close()
		return nil, nil, err
	}
	g.existing = existingPart(p.memory.path)
	if err = p.memory.save(c.Workspace.Root); err == nil && len(c.Writable) > 0 {
		g.journal, err = g.sweeper.writeJournal(journalDir(c.Store, c.Workspace.Root))
	}
	if err != nil {
		notices = append(notices, "cannot keep records ("+err.Error()+"), so the guard knows only this run; set XDG_STATE_HOME to a directory of yours")
	}
	go g.keepChecking()
	return g, notices, nil
}

// watch follows the directories of a scan, and those that hold covers. In one that
// has been replaced, the covers are put back.
func (g *Guard) watch(s *scan, running bool) error {
	g.mu.Lock()
	covers := maps.Clone(g.covers)
	g.mu.Unlock()
	for path := range covers {
		for dir := filepath.Dir(path); !s.done["above"+dir] && g.plan.config.Shows(dir); dir = filepath.Dir(dir) {
			s.watch[dir], s.done["above"+dir] = true, true
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(s.watch)) {
		fd, err := host.Open(dir, unix.O_PATH|unix.O_DIRECTORY)
		if err != nil {
			continue // If it comes back, its parent will say so.
		}
		added, err := g.watcher.Add(fd, dir)
		if errors.Is(err, fs.ErrPermission) && running && g.sweeper.writes(dir) && unlock(fd) {
			added, err = g.watcher.Add(fd, dir)
		}
		if unix.Close(fd); err != nil && (!errors.Is(err, fs.ErrPermission) || running && g.sweeper.writes(dir)) {
			return err
		}
		if added && running {
			g.coverWithin(dir, covers)
			// Something may have appeared before the watch did.
			g.wake()
		}
	}
	return nil
}

// coverWithin pins last: a process that is already in the directory stays on the
// mount beneath the pin, so the covers must be there too.
func (g *Guard) coverWithin(dir string, covers map[string]bool) {
	pin := false
	for path, hidden := range covers {
		if host.Within(path, dir) {
			g.jail.Cover(path, hidden)
			pin = true
		}
	}
	if pin && dir != "/" {
		g.jail.Pin(dir)
	}
}

// handle is quick, because a cover that the host knocked off is missing until then.
func (g *Guard) handle(e inotify.Event) {
	g.mu.Lock()
	defer g.mu.Unlock()
	path, isDir := e.Dir+"/"+e.Name, e.Has(unix.IN_ISDIR)
	g.git.saw(e)
	switch hidden, covered := g.covers[path]; {
	case g.stopping:
		return
	case e.Has(inotify.Overflow):
		g.coverWithin("/", g.covers)
	case !e.Has(inotify.Appeared):
	case covered:
		g.jail.Cover(path, hidden)
	case g.plan.config.Hide.Covers(path, isDir):
		g.covers[path] = true
		g.jail.Cover(path, true)
	case isDir && slices.Contains(g.plan.scope.places, e.Dir) && !slices.Contains(g.fresh, path):
		const maxFresh = 32
		g.fresh = append(g.fresh[max(0, len(g.fresh)-maxFresh):], path)
	}
	g.wakeLocked()
}

func (g *Guard) wake() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.wakeLocked()
}

func (g *Guard) wakeLocked() {
	if !g.stopping {
		select {
		case g.dirty <- struct{}{}:
		default:
		}
	}
}

func (g *Guard) keepChecking() {
	defer close(g.checked)
	var rested time.Time
	for range g.dirty {
		// A busy directory may cost a tenth of a core, and no more.
		for time.Now().Before(rested) && !g.isStopping() {
			time.Sleep(time.Millisecond)
		}
		if g.isStopping() {
			return
		}
		began := time.Now()
		if err := g.check(); err != nil {
			g.jail.Abort(err)
			return
		}
		rested = time.Now().Add(min(9*time.Since(began), time.Second))
	}
}

func (g *Guard) isStopping() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.stopping
}

func (g *Guard) check() error {
	g.forgetRemoved()
	g.mu.Lock()
	fresh := slices.Clone(g.fresh)
	g.mu.Unlock()
	// Only git's part: renaming the rest under a running checkout would fail it.
	s, err := g.sweeper.sweep(func(s *scan) {
		for _, dir := range fresh {
			s.workTree(dir)
		}
	})
	if err != nil {
		return err
	}
	g.mu.Lock()
	for _, path := range g.sweeper.adopted {
		g.covers[path] = false
		g.jail.Cover(path, false)
	}
	g.sweeper.adopted = nil
	g.mu.Unlock()
	return g.watch(s, true)
}

// forgetRemoved stops taking a path for the user's once the host has deleted it.
// Editors and git delete a file to save it, so it gets a moment to come back.
func (g *Guard) forgetRemoved() {
	const grace = time.Second
	for path := range g.sweeper.known {
		since, wasMissing := g.missing[path]
		if wasMissing && time.Since(since) > grace {
			delete(g.sweeper.known, path)
			delete(g.missing, path)
		} else if _, err := os.Lstat(path); !host.Missing(err) {
			delete(g.missing, path)
		} else if !wasMissing {
			g.missing[path] = time.Now()
		}
	}
}

// Stop is called when the command has ended, while the jail is being torn down.
func (g *Guard) Stop() {
	g.mu.Lock()
	g.stopping = true
	close(g.dirty)
	g.mu.Unlock()
	g.watcher.Stop()
}

// Abandon follows Sweep if the command never started. It removes the records that
// the run added, unless another run has come to use them.
func (g *Guard) Abandon() {
	c := g.plan.config
	if err := unix.Rmdir(journalDir(c.Store, c.Workspace.Root)); err != nil && !host.Missing(err) {
		return
	}
	for path := g.plan.memory.path; path != g.existing && os.Remove(path) == nil; {
		path = filepath.Dir(path)
	}
}

func existingPart(path string) string {
	for unix.Lstat(path, new(unix.Stat_t)) != nil && path != "/" {
		path = filepath.Dir(path)
	}
	return path
}

// Sweep is called after Stop, when no process of the jail is left. It returns what
// the user must be told. After an error, the next run tries again.
func (g *Guard) Sweep() (notices []string, err error) {
	<-g.checked
	if len(g.missing) > 0 {
		g.forgetRemoved()
	}
	if len(g.sweeper.writable) > 0 {
		err = g.sweeper.finalSweep(g.plan.dirs)
	}
	g.watcher.Close()
	for _, d := range g.sweeper.disarmed {
		notices = append(notices, d.notice())
	}
	notices = append(notices, g.git.finish()...)
	if g.journal != nil {
		if err == nil {
			err = os.Remove(g.journal.Name())
		}
		g.journal.Close()
		// This only spares the next start from reading an index.
		_ = g.plan.memory.save(g.plan.config.Workspace.Root)
	}
	return notices, err
}
