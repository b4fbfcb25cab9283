package jail

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/host"
	"cordon/internal/inotify"
	"cordon/internal/store"
	"cordon/internal/text"
	"cordon/internal/workspace/guard"
)

// keeper does a run's work on the host's files: caches, state and the guard.
type keeper struct {
	plan    *Plan
	jail    guard.Jail
	notices *[]string

	slot    *store.Slot
	guard   *guard.Guard
	watcher *inotify.Watcher
	// syncing is held while files are used or changed.
	syncing sync.Mutex
	files   []*store.Synced
}

const storeHint = "make it a directory of yours, or set XDG_STATE_HOME to one"

func (k *keeper) start() error {
	p := k.plan
	for _, dir := range p.missingDirs {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return fault.New(storeHint, "protect %s: %w", dir, host.Cause(err))
		}
	}
	covers := map[string]bool{}
	for i := range p.spec.mounts {
		if err := k.ready(&p.spec.mounts[i]); err != nil {
			return err
		}
	}
	for path, m := range p.view {
		if around := p.view.at(filepath.Dir(path)).kind; m.hidden() && around.fromHost() || m.kept && around == hostWrite {
			covers[path] = m.hidden()
		}
	}
	g, notices, err := p.guard.Start(k.jail, covers)
	for _, notice := range notices {
		p.warnings = append(p.warnings, text.Escape(notice))
	}
	k.guard = g
	return err
}

// ready gives a cache or state its directory in the store.
func (k *keeper) ready(m *mount) (err error) {
	p := k.plan
	switch {
	case m.kind == ownState && p.ephemeral:
		if _, err := os.Lstat(m.source); err == nil {
			m.lower = []string{m.source}
		}
		m.source = ""
	case m.kind == ownState:
		if err := os.MkdirAll(m.source, 0o700); err != nil {
			return fault.New(storeHint, "keep the state of %s: %w", m.path, err)
		}
	case m.kind == hostCache:
		if k.slot == nil {
			k.slot, err = store.TakeSlot(p.store.Project(p.workspace.Project()))
		}
		var layer string
		if err == nil {
			layer, err = k.slot.Layer(m.path, len(m.lower) > 0)
		}
		if err != nil {
			p.warnings = append(p.warnings, text.Escape(fmt.Sprintf("writes to %s will not be kept: %v", m.path, err)))
		} else if m.source = layer + "/upper"; p.ephemeral {
			m.source, m.lower = "", append([]string{m.source}, m.lower...)
		}
	}
	return nil
}

// startSyncing puts the kept files into the jail, whose root is built and in which
// nothing runs yet, and then follows their changes.
func (k *keeper) startSyncing(initPID int) (err error) {
	k.syncing.Lock()
	defer k.syncing.Unlock()
	if k.watcher, err = inotify.New(k.sync); err != nil {
		return err
	}
	for _, f := range k.plan.synced {
		synced, err := k.open(initPID, f)
		if err != nil {
			return fault.New(storeHint, "keep %s: %w", f.path, err)
		}
		// The last jail may have spoilt its copy, and this one must be able to mend that.
		k.files = append(k.files, synced)
		_ = synced.Sync(false)
	}
	return nil
}

func (k *keeper) open(initPID int, f syncedFile) (*store.Synced, error) {
	root, err := unix.Open("/proc/"+strconv.Itoa(initPID)+"/root", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(root)
	inside, err := openIn(root, filepath.Dir(f.path))
	if err != nil {
		return nil, err
	}
	defer unix.Close(inside)
	kept, err := store.Lock(f.kept, unix.LOCK_SH)
	if err != nil {
		return nil, err
	}
	defer kept.Close()
	_, insideErr := k.watcher.Add(inside, filepath.Dir(f.path))
	_, keptErr := k.watcher.Add(int(kept.Fd()), f.kept)
	if err := errors.Join(insideErr, keptErr); err != nil {
		return nil, err
	}
	dir, err := os.OpenRoot(host.FDPath(inside))
	return &store.Synced{Dir: dir, Name: filepath.Base(f.path), Kept: f.kept, ReadOnly: k.plan.ephemeral}, err
}

// sync waits for a file to be closed or renamed into place, when it is whole. What
// fails here is tried again at the end, and reported then.
func (k *keeper) sync(e inotify.Event) {
	k.syncing.Lock()
	defer k.syncing.Unlock()
	for _, f := range k.files {
		named := e.Name == f.Name || e.Dir == f.Kept && e.Name == store.KeptName
		if e.Has(inotify.Overflow) || named && e.Has(unix.IN_CLOSE_WRITE|unix.IN_MOVED_TO) {
			_ = f.Sync(false)
		}
	}
}

func (k *keeper) started() {
	if k.slot != nil {
		k.slot.Mounted()
	}
}

// stop, sweep and release end a run, in that order. sweep needs the jail to be empty,
// and release needs its mounts to be gone.
func (k *keeper) stop() {
	if k.guard != nil {
		k.guard.Stop()
	}
	if k.watcher != nil {
		k.watcher.Stop()
	}
}

func (k *keeper) sweep(ran bool) {
	if k.guard == nil {
		return
	}
	notices, err := k.guard.Sweep()
	if *k.notices = append(*k.notices, notices...); err != nil {
		k.jail.Abort(err)
	} else if !ran {
		k.guard.Abandon()
	}
}

func (k *keeper) release() {
	if k.watcher != nil {
		k.watcher.Close()
	}
	for i, f := range k.files {
		if err := errors.Join(f.Sync(true), f.Dir.Close()); err != nil {
			*k.notices = append(*k.notices, fmt.Sprintf("%s was not kept: %v", k.plan.synced[i].path, err))
		}
	}
	if k.slot != nil {
		k.slot.Release()
	}
}
