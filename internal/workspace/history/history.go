// Package history keeps what runs did to a workspace: the checkpoints that undo goes
// back to, and the changes that wait for review. Both come down to a list of changes.
//
//	latest      the newest checkpoint's listing, from which the next one starts
//	packs/      copies of files
//	reserve     room that is given up when the disk is full
//	runs/ID/    run, changes, and a review's layers; before, until the run has ended
//	open/ID     there until that run's work is finished, and locked while it goes on
//
// The directory itself is locked for each step, and never while a command runs.
package history

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/state"
	"cordon/internal/workspace/tree"
)

// History is one workspace's.
type History struct {
	dir   string
	store state.Store
	root  string
	// sizeCap is smaller in tests.
	sizeCap int64
	// Progress, if set, is given a line now and then during long work.
	Progress func(line string)
}

// Open returns the history of the workspace at a real path, which may be empty.
func Open(s state.Store, root string) *History {
	return &History{dir: s.Project(root) + "/history", store: s, root: root, sizeCap: sizeCap}
}

// Exists reports whether anything was ever kept.
func (h *History) Exists() bool { return unix.Access(h.dir, unix.F_OK) == nil }

// locked does one step of work under the history's lock, and gives its error a hint.
func (h *History) locked(doing string, work func(*tree.Meter) error) error {
	meter := new(tree.Meter)
	defer h.showProgress(doing, meter)()
	lock, err := state.Lock(h.dir, unix.LOCK_EX)
	if err == nil {
		defer lock.Close()
		h.makeRoom(0)
		err = work(meter)
	}
	if isFull(err) {
		// A quota does not show as a lack of room.
		h.releaseReserve()
	}
	if hint, _ := fault.Details(err); err == nil || hint != "" {
		return err
	}
	hint := "check that path, and try again"
	if isFull(err) {
		hint = h.fullHint()
	}
	return fault.New(hint, "%s: %w", doing, err)
}

func (h *History) showProgress(doing string, meter *tree.Meter) (stop func()) {
	const first, every = time.Second, 3 * time.Second
	if h.Progress == nil {
		return func() {}
	}
	done := make(chan struct{})
	var shown sync.WaitGroup
	shown.Go(func() {
		for wait := first; ; wait = every {
			select {
			case <-done:
				return
			case <-time.After(wait):
			}
			if files := meter.Files.Load(); files == 0 && meter.Bytes.Load() == 0 {
				h.Progress(doing + ": waiting for another cordon in this workspace, or for the disk")
			} else {
				h.Progress(fmt.Sprintf("%s: %d files, %d MB so far", doing, files, meter.Bytes.Load()/1e6))
			}
		}
	})
	return func() {
		close(done)
		shown.Wait()
	}
}

// Runs returns those that are kept, the newest first.
func (h *History) Runs() (runs []*Run) {
	for _, entry := range slices.Backward(linux.List(h.dir + "/runs")) {
		runs = append(runs, h.read(entry.Name()))
	}
	return runs
}

// lockRun marks a run as under way, until the file is closed.
func (h *History) lockRun(id string) (*os.File, error) {
	if err := os.MkdirAll(h.dir+"/open", 0o700); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(h.dir+"/open/"+id, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Recover finishes what a kill or a full disk has cut short, and says what it did. What
// it cannot finish stays, for the next call.
func (h *History) Recover() (notices []string, err error) {
	if len(linux.List(h.dir+"/open")) == 0 {
		return nil, nil
	}
	err = h.locked("finish what an earlier cordon began", func(meter *tree.Meter) (err error) {
		for _, entry := range linux.List(h.dir + "/open") {
			more, runErr := h.recoverRun(entry.Name(), meter)
			notices = append(notices, more...)
			err = errors.Join(err, runErr)
		}
		return err
	})
	return notices, err
}

func (h *History) recoverRun(id string, meter *tree.Meter) (notices []string, err error) {
	runLock, err := h.lockRun(id)
	if err != nil {
		return nil, nil //nolint:nilerr // It is still running.
	}
	defer runLock.Close()
	switch r := h.read(id); {
	case errors.Is(r.Err, os.ErrNotExist):
		// It had changed nothing yet.
		err = r.remove()
	case r.Err != nil:
		notices = []string{r.Err.Error()}
	case r.Ended != 0:
	case r.Kind == Undo || r.Kind == Apply:
		var outcome Outcome
		if outcome, err = h.execute(r, tree.Resuming, meter); err == nil {
			notices = append(notices, outcome.Notices...)
			for _, skipped := range outcome.Skipped[:min(len(outcome.Skipped), 10)] {
				notices = append(notices, skipped.Error())
			}
			notices = append(notices, fmt.Sprintf("an earlier cordon %s was cut short, and is now finished as far as it can be; "+
				"to take it back: cordon undo --run %s", r.Kind, r.ID))
		}
	default:
		if info, statErr := runLock.Stat(); statErr == nil {
			r.lastSeen = info.ModTime().Add(2 * heartbeat).UnixNano()
		}
		err = h.recordChanges(&Session{Run: r}, meter)
		if errors.Is(err, state.ErrDamaged) {
			return []string{err.Error()}, os.Remove(runLock.Name())
		} else if err == nil && r.Changed() {
			notices = append([]string{"run " + r.ID + " was cut short, and what it changed is now recorded"}, r.Notices()...)
		}
	}
	if err != nil {
		return notices, err
	}
	return notices, os.Remove(runLock.Name())
}
