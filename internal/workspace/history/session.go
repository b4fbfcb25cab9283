package history

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"cordon/internal/linux"
	"cordon/internal/state"
	"cordon/internal/workspace"
	"cordon/internal/workspace/tree"
)

// heartbeat is how often a run records that it is alive. After a kill, what changed after
// the last heartbeat is the user's.
const heartbeat = time.Second

// Session is a checkpoint or a review whose command is running.
type Session struct {
	*Run
	history *History
	runLock *os.File
	stop    chan struct{}
	// before is the workspace when a checkpoint began. index is git's index when a review began.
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

func (h *History) newSession(id string, kind Kind, w workspace.Workspace, command []string) *Session {
	s := &Session{Run: h.newRun(id, kind), history: h, stop: make(chan struct{})}
	s.Command = command
	s.Trees = Trees(w)
	if w.Git.Dir != "" {
		head, _ := linux.ReadFile(w.Git.Dir + "/HEAD")
		s.repository = repository{w.Git.Dir, w.Git.Common, strings.TrimSpace(strings.TrimPrefix(string(head), "ref: "))}
	}
	return s
}

func (s *Session) begin(doing string, prepare func(*tree.Meter) error) (*Session, error) {
	err := s.history.locked(doing, func(meter *tree.Meter) (err error) {
		if s.runLock, err = s.history.lockRun(s.ID); err != nil {
			return err
		}
		if err = os.MkdirAll(s.dir, 0o700); err == nil {
			err = prepare(meter)
		}
		if err == nil {
			err = s.save()
		}
		if err != nil {
			_ = s.history.drop(s.Run)
			s.runLock.Close()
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
	s = h.newSession(id, Checkpoint, w, command)
	s, err = s.begin("take a checkpoint", func(meter *tree.Meter) error {
		return using(s.Trees, func(rs roots) (err error) {
			var changed bool
			if s.before, changed, err = h.take(s.Run, rs, meter); err != nil {
				return err
			}
			s.packs = s.before.packNames()
			s.LeftOut = s.before.leftOut(rs, h.store.Dir())
			if changed {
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

// MakeRoom is that of the session's History.
func (s *Session) MakeRoom() { s.history.MakeRoom() }

// End is for when nothing in the jail runs any more. It records what has changed, and
// returns what the user must be told. After an error, the next call does that.
func (s *Session) End() (notices []string, err error) {
	close(s.stop)
	defer s.runLock.Close()
	defer s.index.Close()
	err = s.history.locked("record what the run changed", func(meter *tree.Meter) error {
		if err := s.history.recordChanges(s, meter); err != nil {
			return err
		}
		return os.Remove(s.runLock.Name())
	})
	if err != nil {
		return nil, fmt.Errorf("%w; nothing is lost, and the next cordon undo, diff or run here tries again", err)
	}
	return s.Notices(), nil
}

// recordChanges also takes the session of a run that was killed, which holds only the Run.
func (h *History) recordChanges(s *Session, meter *tree.Meter) error {
	recreate(s.Trees)
	diff := s.diffCheckpoint
	if s.Kind == Review {
		diff = s.diffLayers
	}
	changes, err := diff(meter)
	if err != nil {
		return err
	}
	if len(changes) == 0 {
		return s.remove()
	}
	s.Ended = min(tree.Clock(), cmp.Or(s.lastSeen, math.MaxInt64))
	if err := h.keepResults(s.Run, changes, meter); err != nil {
		return err
	}
	if err := s.setChanges(changes); err != nil {
		return err
	}
	if s.Kind == Checkpoint {
		// Without this record, undo works it out from the refs as they are then.
		if g, err := h.readMoves(s.Run, changes); err == nil {
			g.killed = s.lastSeen != 0
			_ = s.saveGit(g)
		}
	}
	if err := s.save(); err != nil {
		return err
	}
	_ = os.Remove(s.dir + "/before")
	_ = linux.RemoveAll(s.surveyDir())
	h.prune()
	return nil
}

func (s *Session) diffCheckpoint(meter *tree.Meter) (changes []tree.Change, err error) {
	if s.before == nil {
		s.before = new(snapshot)
		if err := state.ReadData(s.dir+"/before", snapshotKind, s.before); err != nil {
			return nil, s.explain(err)
		}
	}
	err = using(s.Trees, func(rs roots) (err error) {
		changes, err = s.before.since(s.Run, rs, meter)
		return err
	})
	s.Mass = s.isMass(changes, s.before.listings[0])
	return changes, err
}

// recreate brings back a tree's own directory, which a jail can remove if it can write above it.
func recreate(paths []string) {
	for _, path := range paths {
		if file, err := new(linux.Resolver).Resolve(path); linux.Missing(err) && len(file.Links) == 0 {
			_ = os.MkdirAll(path, 0o755)
		}
	}
}
