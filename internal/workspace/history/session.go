package history

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"cordon/internal/linux"
	"cordon/internal/state"
	"cordon/internal/workspace"
	"cordon/internal/workspace/tree"
)

// heartbeat is how often a run shows that it lives. After a kill, what has changed since
// is the user's.
const heartbeat = time.Second

// Session is a checkpoint or a review whose command is running.
type Session struct {
	*Run
	history *History
	runLock *os.File
	stop    chan struct{}
	// before is a checkpoint's, and index is git's as a review found it.
	before *snapshot
	index  *os.File
}

// Trees returns what a checkpoint or a review of the workspace takes in.
func Trees(w workspace.Workspace) []string {
	if w.Git.Common == "" || linux.Within(w.Git.Common, w.Root) {
		return []string{w.Root}
	}
	return []string{w.Root, w.Git.Common}
}

func (h *History) begin(id string, kind Kind, w workspace.Workspace, command []string, doing string, prepare func(*Session, *tree.Meter) error) (*Session, error) {
	s := &Session{Run: h.newRun(id, kind), history: h, stop: make(chan struct{})}
	s.Command, s.Trees, s.gitDir, s.common = command, Trees(w), w.Git.Dir, w.Git.Common
	if head, _ := linux.ReadFile(w.Git.Dir + "/HEAD"); w.Git.Dir != "" {
		s.branch = strings.TrimSpace(strings.TrimPrefix(string(head), "ref: "))
	}
	err := h.locked(doing, func(meter *tree.Meter) (err error) {
		if s.runLock, err = h.lockRun(id); err != nil {
			return err
		}
		if err = os.MkdirAll(s.dir, 0o700); err == nil {
			err = prepare(s, meter)
		}
		if err == nil {
			err = s.save()
		}
		if err != nil {
			_ = errors.Join(s.remove(), os.Remove(s.runLock.Name()), s.runLock.Close())
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	go s.beat()
	return s, nil
}

func (s *Session) beat() {
	for ticks := time.Tick(heartbeat); ; {
		_ = os.Chtimes(s.runLock.Name(), time.Time{}, time.Now())
		select {
		case <-ticks:
		case <-s.stop:
			return
		}
	}
}

// Checkpoint copies the workspace. The warnings name what it has come to leave out.
func (h *History) Checkpoint(id string, w workspace.Workspace, command []string) (s *Session, warnings []string, err error) {
	s, err = h.begin(id, Checkpoint, w, command, "take a checkpoint", func(s *Session, meter *tree.Meter) error {
		return using(s.Trees, func(rs roots) (err error) {
			var changed bool
			if s.before, changed, err = h.take(s.Run, rs, meter); err != nil {
				return err
			}
			if s.packs, s.LeftOut = s.before.packIDs(), s.before.leftOut(rs, h.store.Dir()); changed {
				warnings = h.noteLatest(s.Run)
			}
			// Some file systems have no hard links.
			if os.Link(h.dir+"/latest", s.dir+"/before") == nil {
				return nil
			}
			return state.WriteData(s.dir+"/before", snapshotKind, s.before)
		})
	})
	return s, warnings, err
}

// End is for when nothing in the jail runs any more. It records what has changed, and
// returns what the user must be told. After an error, the next call does that.
func (s *Session) End() (notices []string, err error) {
	close(s.stop)
	defer s.runLock.Close()
	defer s.index.Close()
	err = s.history.locked("record what the run changed", func(meter *tree.Meter) error {
		if err := s.history.recordChanges(s.Run, s, meter); err != nil {
			return err
		}
		return os.Remove(s.runLock.Name())
	})
	if err != nil {
		return nil, fmt.Errorf("%w; nothing is lost, and the next cordon undo, diff or run here tries again", err)
	}
	return s.Notices(), nil
}

// recordChanges has no session after a kill.
func (h *History) recordChanges(r *Run, s *Session, meter *tree.Meter) error {
	if s == nil {
		s = &Session{}
	}
	var changes []tree.Change
	recreate(r.Trees)
	err := using(r.Trees, func(rs roots) (err error) {
		if r.Kind == Review {
			changes, err = diffLayers(r, rs, s.index, meter)
			return err
		}
		if s.before == nil {
			s.before = new(snapshot)
			if err := state.ReadData(r.dir+"/before", snapshotKind, s.before); err != nil {
				return r.explain(err)
			}
		}
		changes, err = s.before.since(r, rs, meter)
		r.Mass = r.isMass(changes, s.before.listings[0])
		return err
	})
	if err != nil {
		return err
	}
	if len(changes) == 0 {
		return r.remove()
	}
	if r.Ended = tree.Clock(); r.lastSeen != 0 {
		r.Ended = min(r.Ended, r.lastSeen)
	}
	if err := r.setChanges(changes); err != nil {
		return err
	}
	if err := r.save(); err != nil {
		return err
	}
	_ = os.Remove(r.dir + "/before")
	h.prune()
	return nil
}

// recreate brings back a tree's own directory, which a jail can remove if it can write above it.
func recreate(paths []string) {
	for _, path := range paths {
		if file, err := new(linux.Resolver).Resolve(path); linux.Missing(err) && len(file.Links) == 0 {
			_ = os.MkdirAll(path, 0o755)
		}
	}
}
