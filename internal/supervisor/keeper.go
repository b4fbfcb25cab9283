package supervisor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/linux/inotify"
	"cordon/internal/state"
	"cordon/internal/state/runlog"
	"cordon/internal/text"
	"cordon/internal/workspace/guard"
	"cordon/internal/workspace/history"
)

// hostResources does a run's work on the host's files: caches, state and the guard.
type hostResources struct {
	plan    *Plan
	jail    guard.Jail
	notices *[]string

	slot *state.Slot
	// caches is the lock on those of a jail without namespaces.
	caches  *os.File
	session *history.Session
	guard   *guard.Guard
	watcher *inotify.Watcher
	// syncing is held while files are used or changed.
	syncing sync.Mutex
	files   []*state.Synced
}

const storeHint = "make it a directory of yours, or set XDG_STATE_HOME to one"

func (k *hostResources) start() error {
	p := k.plan
	for _, dir := range p.missingDirs {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return fault.New(storeHint, "protect %s: %w", dir, linux.Cause(err))
		}
	}
	if err := k.readyLandlockOnly(); err != nil {
		return err
	}
	k.dropSeeded()
	covers := map[string]bool{}
	for i := range p.spec.mounts {
		if err := k.ready(&p.spec.mounts[i]); err != nil {
			return err
		}
	}
	for path, m := range p.view {
		if around := p.view.at(filepath.Dir(path)).kind; (m.masks() || m.replaces()) && around.fromHost() || m.kept && around == hostWrite {
			covers[path] = m.masks()
		}
	}
	g, notices, err := p.guard.Start(k.jail, covers)
	for _, notice := range notices {
		p.warnings = append(p.warnings, text.Escape(notice))
	}
	k.guard = g
	return err
}

// readyLandlockOnly makes the directories that a jail without namespaces uses in place.
func (k *hostResources) readyLandlockOnly() (err error) {
	b := k.plan.landlockOnly
	if b == nil {
		return nil
	}
	if b.caches != "" {
		k.caches, err = state.Lock(b.caches, unix.LOCK_SH)
	}
	for _, dir := range k.plan.spec.kept {
		err = errors.Join(err, os.MkdirAll(dir, 0o700))
	}
	if err != nil {
		return fault.New(storeHint+"; --ephemeral needs neither", "keep caches and state: %w", err)
	}
	return nil
}

// ready gives a cache or state its directory in the store.
func (k *hostResources) ready(m *mount) (err error) {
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
			k.slot, err = state.TakeSlot(p.store.Project(p.workspace.Project()))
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

func (k *hostResources) started() {
	k.stampSeeds()
	if k.slot != nil {
		k.slot.Mounted()
	}
}

// stop, sweep and release end a run, in that order. sweep needs the jail to be empty,
// and release needs its mounts to be gone.
func (k *hostResources) stop() {
	if k.guard != nil {
		k.guard.Stop()
	}
	if k.watcher != nil {
		k.watcher.Stop()
	}
}

func (k *hostResources) sweep(ran bool, record *runlog.Writer) {
	if k.guard == nil {
		return
	}
	notices, err := k.guard.Sweep()
	for _, notice := range notices {
		record.Note(runlog.Guard, notice)
	}
	if *k.notices = append(*k.notices, notices...); err != nil {
		k.jail.Abort(err)
	} else if !ran {
		k.guard.Abandon()
	}
}

func (k *hostResources) release() {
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
	if k.plan.landlockOnly != nil {
		k.caches.Close()
		if err := linux.RemoveAll(k.plan.spec.scratch); err != nil {
			*k.notices = append(*k.notices, fmt.Sprintf("%s was not removed: %v", k.plan.spec.scratch, err))
		}
	}
}
