package history

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/state"
	"cordon/internal/workspace"
	"cordon/internal/workspace/tree"
)

const guardKind = "guard"

// Upper is the directory that takes the jail's writes to a tree. Beside it is "work".
func (r *Run) Upper(n int) string { return r.dir + "/" + strconv.Itoa(n) + "/upper" }

// Review makes an overlay's layers for each tree. guard says what will be quarantined when
// the changes are applied.
func (h *History) Review(id string, w workspace.Workspace, command []string, guard []state.Row) (*Session, error) {
	s := h.newSession(id, Review, w, command)
	s, err := s.begin("prepare the review", func(*tree.Meter) error {
		for n, path := range s.Trees {
			if err := makeLayer(s.Upper(n), path); err != nil {
				return err
			}
		}
		// Overlayfs would mount without them, and then fail to rename or replace a directory.
		if err := unix.Setxattr(s.dir, "user.cordon", nil, 0); errors.Is(err, unix.EOPNOTSUPP) {
			return fault.New("set XDG_STATE_HOME to a directory on a local disk, or use --checkpoint",
				"a review needs extended attributes, which %s lacks", h.store.Dir())
		}
		if err := s.saveRefs(); err != nil {
			return err
		}
		return state.Write(s.dir+"/guard", guardKind, guard)
	})
	if err == nil {
		s.survey()
	}
	return s, err
}

func makeLayer(upper, lower string) error {
	info, err := os.Stat(lower)
	if err != nil {
		return err
	}
	for _, dir := range []string{upper, filepath.Dir(upper) + "/work"} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	// The overlay's top has the upper directory's mode.
	return os.Chmod(upper, info.Mode())
}

// Pending returns the review with an id, or else the one that was last worked on. One that is damaged counts.
func (h *History) Pending(id string) (*Run, error) {
	runs := h.Runs()
	if id != "" {
		r, err := find(runs, id)
		if err != nil {
			r = withRound(runs, id)
		}
		if r == nil {
			return nil, err
		} else if r.Err == nil && r.Kind != Review {
			return nil, fault.New("its changes are in the workspace; cordon undo takes them back", "run %s is not under review", r.ID)
		}
		return r, r.ready()
	}
	runs = slices.DeleteFunc(runs, func(r *Run) bool { return r.Kind != Review && (r.Err == nil || !r.hasLayers()) })
	if len(runs) == 0 {
		return nil, fault.New("start one with: cordon run --review COMMAND", "no changes wait for review in %s", h.root)
	}
	r := slices.MaxFunc(runs, func(a, b *Run) int { return strings.Compare(a.lastRound(), b.lastRound()) })
	return r, r.ready()
}

func (r *Run) ready() error {
	if r.Err == nil && r.Ended == 0 {
		return fault.New("wait until it has ended, or choose another with --run", "run %s is still going on", r.ID)
	}
	return r.Err
}

// Reader opens the two sides of a review's changes.
type Reader struct {
	lower, upper roots
	copies       copies
}

// Read lends a Reader to work.
func (r *Run) Read(work func(Reader) error) error {
	var uppers []string
	for n := range r.Trees {
		if info, err := os.Lstat(r.Upper(n)); err != nil || !info.IsDir() {
			return r.explain(state.ErrDamaged)
		}
		uppers = append(uppers, r.Upper(n))
	}
	return using(r.Trees, func(lower roots) error {
		return using(uppers, func(upper roots) error { return work(Reader{lower, upper, r.copies()}) })
	})
}

// Old opens a file as the review found it. Where no copy of that is kept, it opens the workspace's.
func (r Reader) Old(c tree.Change) (*os.File, error) {
	if file, err := r.copies.open(c.From); err == nil {
		return file, nil
	}
	return r.lower[c.Tree].Read(c.Path)
}

// New opens the jail's version of it.
func (r Reader) New(c tree.Change) (*os.File, error) { return r.upper[c.Tree].Read(c.Path) }

// Discard drops a review, or a record that is damaged.
func (h *History) Discard(r *Run) error {
	return h.locked("discard", func(*tree.Meter) error {
		if h.isRunning(r) {
			return fault.New("wait until it has ended", "run %s is still going on", r.ID)
		}
		// An apply of it that could not be finished ends here.
		for _, other := range h.Runs() {
			if r.isBeingApplied(other) {
				other.Ended = tree.Clock()
				_ = other.save()
			}
		}
		return h.drop(r)
	})
}
