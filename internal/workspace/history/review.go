package history

import (
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/git"
	"cordon/internal/state"
	"cordon/internal/workspace"
	"cordon/internal/workspace/tree"
)

const guardKind = "guard"

// Upper is the directory that takes the jail's writes to a tree. Beside it is "work".
func (r *Run) Upper(n int) string { return r.dir + "/" + strconv.Itoa(n) + "/upper" }

// Review makes an overlay's layers for each tree, and reads none of the workspace. guard
// says what will be quarantined when the changes are applied.
func (h *History) Review(id string, w workspace.Workspace, command []string, guard []state.Row) (*Session, error) {
	s := h.newSession(id, Review, w, command)
	return s.begin("prepare the review", func(*tree.Meter) error {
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
		s.index, _ = git.OpenIndex(s.gitDir)
		return os.WriteFile(s.dir+"/guard", state.Encode(guardKind, guard), 0o600)
	})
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

// layerDiff turns an upper directory into changes. Nothing was noted at the start, so From
// is what the workspace has now, and is opaque where the user has changed it since.
type layerDiff struct {
	run          *Session
	tree         int
	upper, lower *tree.Root
	meter        *tree.Meter
	changes      []tree.Change
}

func (s *Session) diffLayers(meter *tree.Meter) ([]tree.Change, error) {
	d := &layerDiff{run: s, meter: meter}
	err := s.Read(func(files Reader) (err error) {
		for n := 0; n < len(s.Trees) && err == nil; n++ {
			d.tree, d.upper, d.lower = n, files.upper[n], files.lower[n]
			err = d.visit(tree.Top, true, false, false)
		}
		return err
	})
	slices.SortFunc(d.changes, tree.Compare)
	return d.changes, err
}

// visit is told whether the path is in the upper directory, whether a directory above it
// hides what the workspace has, and whether the user has changed that one.
func (s *layerDiff) visit(path string, written, replaced, hostChanged bool) (err error) {
	const maxPath = 64 << 10
	c := tree.Change{Tree: s.tree, Path: path}
	if written {
		c.To, err = s.upper.Look(path)
	}
	// A whiteout is a device.
	if !c.To.CanBeMade() {
		c.To = tree.Entry{}
	}
	if err == nil {
		c.From, err = s.lower.Look(path)
	}
	if c.To.IsRegular() {
		// The jail's mounts are nosuid, and the workspace may not be.
		c.To.Mode &^= (unix.S_ISUID | unix.S_ISGID) &^ c.From.Mode
	}
	if err == nil {
		err = s.compare(c, hostChanged)
	}
	if err != nil || len(path) > maxPath {
		return err
	}
	var own, hidden []string
	var opaque string
	if c.To.IsDir() {
		if opaque, err = s.upper.Attribute(path, "user.overlay.opaque"); err == nil {
			own, err = s.upper.Names(path)
		}
	}
	replaced = replaced || !c.To.IsDir() || opaque == "y"
	if replaced && c.From.IsDir() && err == nil {
		hidden, err = s.lower.Names(path)
	}
	// What is in a directory that was moved here keeps its old times. A move changes the
	// directory's ctime and not its mtime, where saving a file in it changes both.
	moved := c.From.IsDir() && path != tree.Top && c.From.ChangedSince(s.run.Began) && (replaced || c.From.Ctime > c.From.Mtime)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(append(hidden, own...)))) {
		if _, written := slices.BinarySearch(own, name); err == nil {
			err = s.visit(tree.Join(path, name), written, replaced, hostChanged || moved)
		}
	}
	return err
}

func (s *layerDiff) compare(c tree.Change, hostChanged bool) error {
	hostChanged = c.From.Exists() && (hostChanged || c.From.ChangedSince(s.run.Began) && (!c.From.IsDir() || c.To.IsDir()))
	if err := s.lower.Measure(c.Path, &c.From, s.meter, nil); err != nil {
		return err
	}
	if err := s.upper.Measure(c.Path, &c.To, s.meter, nil); err != nil {
		return err
	}
	// An editor's "git status" rewrites the index all the time.
	if hostChanged && s.run.index != nil && c.From.Staged != 0 && s.run.Abs(c) == s.run.gitDir+"/index" {
		first := git.StagedSum(io.NewSectionReader(s.run.index, 0, math.MaxInt64))
		hostChanged = c.From.Staged != first
		if c.To.Staged == first && first != 0 {
			return nil
		}
	}
	if !c.From.Same(c.To) {
		if hostChanged {
			c.From.Opaque = true
			c.From.Ctime = 0
		}
		c.To.Ctime = 0
		s.changes = append(s.changes, c)
	}
	return nil
}

// Pending returns the review with an id, or else the newest. One that is damaged counts.
func (h *History) Pending(id string) (*Run, error) {
	runs := h.Runs()
	if id != "" {
		r, err := find(runs, id)
		if err == nil && r.Err == nil && r.Kind != Review {
			return nil, fault.New("its changes are in the workspace; cordon undo takes them back", "run %s is not under review", r.ID)
		} else if err != nil {
			return nil, err
		}
		return r, r.ready()
	}
	for _, r := range runs {
		if r.Kind == Review || r.Err != nil && r.hasLayers() {
			return r, r.ready()
		}
	}
	return nil, fault.New("start one with: cordon run --review COMMAND", "no changes wait for review in %s", h.root)
}

func (r *Run) ready() error {
	if r.Err == nil && r.Ended == 0 {
		return fault.New("wait until it has ended, or choose another with --run", "run %s is still going on", r.ID)
	}
	return r.Err
}

// Reader opens the two sides of a review's changes.
type Reader struct{ lower, upper roots }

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
		return using(uppers, func(upper roots) error { return work(Reader{lower, upper}) })
	})
}

// Old opens a file in the workspace.
func (r Reader) Old(c tree.Change) (*os.File, error) { return r.lower[c.Tree].Read(c.Path) }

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
			if other.Kind == Apply && other.Of == r.ID && other.Ended == 0 && other.Err == nil {
				other.Ended = tree.Clock()
				_ = other.save()
			}
		}
		return h.drop(r)
	})
}
