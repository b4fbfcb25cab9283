package guard

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/linux/inotify"
	"cordon/internal/workspace/tree"
)

// Jail is what a Guard needs of the jail that it guards.
type Jail interface {
	// Protect makes sure that a path is read-only, or hidden. The jail stops if that
	// cannot be done.
	Protect(path string, hidden bool)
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
	// dirty wakes the checker. Closing stop ends it, and it then closes checked.
	dirty, stop, checked chan struct{}
	// missing is since when each known item has been gone.
	missing map[string]time.Time

	mu sync.Mutex
	// protected maps each path that has a mount over it to true for a mask, and false for a read-only mount.
	protected map[string]bool
	// fresh are directories that were made in a place during the run.
	fresh []string
}

// Start begins watching. It must come before the jail's mounts are made, so that no
// change falls between the two. protected is every path that the jail will mask (true) or
// make read-only (false), for whatever reason. Notices are for the user.
func (p *Plan) Start(jail Jail, protected map[string]bool) (g *Guard, notices []string, err error) {
	c := p.config
	g = &Guard{
		plan: p, jail: jail, protected: protected, missing: map[string]time.Time{},
		dirty: make(chan struct{}, 1), stop: make(chan struct{}), checked: make(chan struct{}),
		sweeper: &sweeper{
			scope: p.scope, began: tree.Clock(), firstRun: p.record.since, known: setOf(sortedKeys(p.scan.items)), walked: p.dirs != nil,
			ledger: ledgerOf(c.Store, c.Workspace.Root), lister: p.scan.lister, indexes: p.record.indexes,
		},
	}
	// What appears there is the user's.
	g.sweeper.writable = slices.DeleteFunc(slices.Clone(c.Writable), func(dir string) bool { return linux.WithinAny(dir, c.Reviewed...) })
	for _, rule := range c.Hide {
		if _, isProtected := protected[rule.Base]; rule.Glob == "" && !isProtected && c.Shows(rule.Base) {
			protected[rule.Base] = true
		}
	}
	g.git = newGitReport(p)
	g.sweeper.firstIndex = g.git.index
	if g.watcher, err = inotify.New(g.handle); err == nil {
		if err = g.watch(p.scan, false); err != nil {
			g.watcher.Close()
		}
	}
	if err != nil {
		g.git.index.file.Close()
		return nil, nil, err
	}
	g.existing = existingPart(p.record.path)
	err = p.record.save(c.Workspace.Root)
	if err == nil && len(g.sweeper.writable) > 0 {
		g.journal, err = g.sweeper.writeJournal(journalDir(c.Store, c.Workspace.Root))
	}
	if err != nil {
		notices = append(notices, "cannot keep records ("+err.Error()+"), so the guard knows only this run; "+
			"set XDG_STATE_HOME to a directory of yours")
	}
	go g.keepChecking()
	return g, notices, nil
}

// Stop is called when the command has ended, while the jail is being torn down.
func (g *Guard) Stop() {
	g.mu.Lock()
	close(g.stop)
	g.mu.Unlock()
	g.watcher.Stop()
}

// Abandon follows Sweep if the command never started. It removes the records that
// the run added, unless another run has come to use them.
func (g *Guard) Abandon() {
	c := g.plan.config
	if err := unix.Rmdir(journalDir(c.Store, c.Workspace.Root)); err != nil && !linux.Missing(err) {
		return
	}
	for path := g.plan.record.path; path != g.existing && os.Remove(path) == nil; {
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
	for _, d := range g.sweeper.quarantined {
		notices = append(notices, d.Notice())
	}
	notices = append(notices, g.git.finish()...)
	if g.journal != nil {
		if err == nil {
			err = os.Remove(g.journal.Name())
		}
		g.journal.Close()
		// This only spares the next start from reading an index.
		_ = g.plan.record.save(g.plan.config.Workspace.Root)
	}
	return notices, err
}

// watch follows the directories of a scan, and those that hold protected paths. In one that
// has been replaced, the mounts are put back.
func (g *Guard) watch(s *scan, running bool) error {
	g.mu.Lock()
	protected := maps.Clone(g.protected)
	g.mu.Unlock()
	for path := range protected {
		for dir := filepath.Dir(path); s.first("above", dir) && g.plan.config.Shows(dir); dir = filepath.Dir(dir) {
			s.watch[dir] = true
		}
	}
	for _, dir := range sortedKeys(s.watch) {
		fd, err := linux.Open(dir, unix.O_PATH|unix.O_DIRECTORY)
		if err != nil {
			continue // If it comes back, its parent will say so.
		}
		added, err := g.watcher.Add(fd, dir)
		if errors.Is(err, unix.EACCES) && running && g.sweeper.writes(dir) && unlock(fd) {
			added, err = g.watcher.Add(fd, dir)
		}
		unix.Close(fd)
		if err != nil && (!errors.Is(err, unix.EACCES) || running && g.sweeper.writes(dir)) {
			return err
		}
		if added && running {
			g.protectWithin(dir, protected)
			// Something may have appeared before the watch did.
			g.wake()
		}
	}
	return nil
}

// protectWithin pins last: a process that is already in the directory stays on the
// mount beneath the pin, so the protections must be there too.
func (g *Guard) protectWithin(dir string, protected map[string]bool) {
	pin := false
	for path, hidden := range protected {
		if linux.Within(path, dir) {
			g.jail.Protect(path, hidden)
			pin = true
		}
	}
	if pin && dir != "/" {
		g.jail.Pin(dir)
	}
}

// handle is quick, because a file that the host has replaced is unprotected until then.
func (g *Guard) handle(e inotify.Event) {
	g.mu.Lock()
	defer g.mu.Unlock()
	path := e.Dir + "/" + e.Name
	isDir := e.Has(unix.IN_ISDIR)
	g.git.saw(e)
	switch hidden, isProtected := g.protected[path]; {
	case g.isStopping():
		return
	case e.Has(inotify.Overflow):
		g.protectWithin("/", g.protected)
	case !e.Has(inotify.Appeared):
	case isProtected:
		g.jail.Protect(path, hidden)
	case g.plan.config.Hide.Covers(path, isDir):
		g.protected[path] = true
		g.jail.Protect(path, true)
	case isDir && slices.Contains(g.plan.scope.places, e.Dir) && !slices.Contains(g.fresh, path):
		const maxFresh = 32
		g.fresh = append(g.fresh[max(0, len(g.fresh)-maxFresh):], path)
	}
	g.wake()
}

func (g *Guard) wake() {
	select {
	case g.dirty <- struct{}{}:
	default:
	}
}

func (g *Guard) keepChecking() {
	defer close(g.checked)
	for {
		select {
		case <-g.dirty:
		case <-g.stop:
		}
		if g.isStopping() {
			return
		}
		began := time.Now()
		if err := g.check(); err != nil {
			g.jail.Abort(err)
			return
		}
		// A busy directory may cost a tenth of a core, and no more.
		select {
		case <-time.After(min(9*time.Since(began), time.Second)):
		case <-g.stop:
		}
	}
}

func (g *Guard) isStopping() bool {
	select {
	case <-g.stop:
		return true
	default:
		return false
	}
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
		g.protected[path] = false
		g.jail.Protect(path, false)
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
		} else if _, err := os.Lstat(path); !linux.Missing(err) {
			delete(g.missing, path)
		} else if !wasMissing {
			g.missing[path] = time.Now()
		}
	}
}
