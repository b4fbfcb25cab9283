package guard

import (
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
