package history

import (
	"io"
	"math"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"cordon/internal/git"
	"cordon/internal/git/commits"
	"cordon/internal/workspace/tree"
)

const opaqueAttr = "user.overlay.opaque"

// place is where a change is.
type place struct {
	tree int
	path string
}

func placeOf(c tree.Change) place { return place{c.Tree, c.Path} }

func (p place) parent() place {
	dir, _ := tree.Split(p.path)
	return place{p.tree, dir}
}

// layerDiff turns an upper directory into changes. From is the file as the review found it. It
// is opaque where the user has changed the file, and nothing says what it held before.
type layerDiff struct {
	run          *Session
	tree         int
	upper, lower *tree.Root
	meter        *tree.Meter
	changes      []tree.Change

	// earlier is what the review's earlier runs found.
	earlier    map[place]tree.Change
	survey     func() map[string]surveyed
	repository *commits.Repository
	// room is how many more bytes it may spend on copies for merging.
	room int64
}

// above is what a directory means for the paths in it.
type above struct {
	// replaced is true if the layer hides what the workspace has there.
	replaced bool
	// moved is true if what the workspace has there may be new, however old its times.
	moved bool
	// edited is true if the user may have deleted something from it.
	edited bool
	// unseen is true if an earlier run has deleted it, so that no jail saw what the user has put there since.
	unseen bool
}

// diffLayers changes neither the layers nor the record, so it also works while the command runs.
func (s *Session) diffLayers(meter *tree.Meter) ([]tree.Change, error) {
	const maxCopies = 256 << 20
	if s.history != nil {
		s.awaitSurvey()
	}
	earlier, err := s.earlierChanges()
	if err != nil {
		return nil, err
	}
	d := &layerDiff{run: s, meter: meter, earlier: earlier, survey: sync.OnceValue(s.readSurvey), repository: commits.Open(s.gitLayout())}
	defer d.repository.Close()
	d.room = min(maxCopies, diskAt(s.dir).free/16)
	err = s.Read(func(files Reader) (err error) {
		for n := 0; n < len(s.Trees) && err == nil; n++ {
			d.tree, d.upper, d.lower = n, files.upper[n], files.lower[n]
			err = d.visit(tree.Top, true, above{})
		}
		return err
	})
	slices.SortFunc(d.changes, tree.Compare)
	return d.changes, err
}

// visit is told whether the path is in the upper directory.
func (d *layerDiff) visit(path string, written bool, dir above) (err error) {
	c := tree.Change{Tree: d.tree, Path: path}
	if written {
		c.To, err = d.upper.Look(path)
	}
	// A whiteout is a device.
	if !c.To.CanBeMade() {
		c.To = tree.Entry{}
	}
	if err == nil {
		c.From, err = d.lower.Look(path)
	}
	if c.To.IsRegular() {
		// The jail's mounts are nosuid, and the workspace may not be.
		c.To.Mode &^= (unix.S_ISUID | unix.S_ISGID) &^ c.From.Mode
	}
	if err == nil {
		err = d.compare(c, dir)
	}
	if err != nil || tree.TooDeep(path) {
		return err
	}
	var own, hidden []string
	var opaque string
	if c.To.IsDir() {
		if opaque, err = d.upper.Attribute(path, opaqueAttr); err == nil {
			own, err = d.upper.Names(path)
		}
	}
	dir.replaced = dir.replaced || !c.To.IsDir() || opaque == "y"
	if dir.replaced && c.From.IsDir() && err == nil {
		hidden, err = d.lower.Names(path)
	}
	changed := c.From.ChangedSince(d.run.Began)
	// What is in a directory that was moved here keeps its old times. A move changes the
	// directory's ctime and not its mtime, where saving a file in it changes both.
	moved := c.From.IsDir() && path != tree.Top && changed && (dir.replaced || c.From.Ctime > c.From.Mtime)
	dir.moved = dir.moved || moved
	earlier, isEarlier := d.earlier[placeOf(c)]
	dir.unseen = dir.unseen || isEarlier && !earlier.To.IsDir()
	if c.From.Exists() {
		dir.edited = changed
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(append(hidden, own...)))) {
		if _, written := slices.BinarySearch(own, name); err == nil {
			err = d.visit(tree.Join(path, name), written, dir)
		}
	}
	return err
}

// compare takes a change from what the workspace has now.
func (d *layerDiff) compare(c tree.Change, dir above) error {
	hostChanged := c.From.Exists() && (dir.moved || c.From.ChangedSince(d.run.Began) && (!c.From.IsDir() || c.To.IsDir()))
	if err := d.lower.Measure(c.Path, &c.From, d.meter, nil); err != nil {
		return err
	}
	if err := d.upper.Measure(c.Path, &c.To, d.meter, nil); err != nil {
		return err
	}
	if c.From.Same(c.To) {
		return nil
	}
	earlier, isEarlier := d.earlier[placeOf(c)]
	switch {
	case isEarlier:
		c.From = earlier.From
	case dir.unseen:
		c.From = unknown(c.From)
	case d.run.isIndex(c):
		c.From = d.indexAsFound(c, hostChanged)
	case hostChanged || !c.From.Exists() && dir.edited:
		c.From = d.asFound(c)
	}
	if !c.From.Same(c.To) {
		d.keepBase(c)
		c.To.Ctime = 0
		d.changes = append(d.changes, c)
	}
	return nil
}

// unknown is for a file that the user has changed, or made.
func unknown(now tree.Entry) tree.Entry {
	now.Opaque = now.Exists()
	now.Ctime = 0
	return now
}

// asFound asks the survey about a file that the user has changed or deleted.
func (d *layerDiff) asFound(c tree.Change) tree.Entry {
	if d.run.InGit(c) {
		return unknown(c.From)
	}
	f, existed := d.survey()[c.Path]
	if !existed {
		return unknown(c.From)
	}
	if content, known := f.content(d.run.Run, d.repository); known {
		if e, err := d.run.copies().addData(content); err == nil {
			e.Mode, e.Attrs = f.mode, c.From.Attrs
			return e
		}
	}
	if !c.From.Exists() {
		c.From = tree.Entry{Mode: f.mode, Size: f.size}
	}
	return unknown(c.From)
}

// indexAsFound also keeps a copy. An editor's "git status" rewrites the index all the time.
func (d *layerDiff) indexAsFound(c tree.Change, hostChanged bool) tree.Entry {
	index := d.run.index
	if index == nil {
		index, _ = os.Open(d.run.surveyDir() + "/index")
		defer index.Close()
	}
	if index != nil && c.From.IsRegular() {
		whole := func() io.Reader { return io.NewSectionReader(index, 0, math.MaxInt64) }
		e := tree.Entry{Mode: c.From.Mode, Staged: git.StagedSum(whole())}
		if e.Same(c.To) {
			return e
		}
		kept, err := d.run.copies().add(func(file *os.File) error {
			_, err := io.Copy(file, whole())
			return err
		})
		e.Size, e.Sum = kept.Size, kept.Sum
		if err == nil || e.Staged != 0 {
			return e
		}
	}
	if hostChanged {
		return unknown(c.From)
	}
	return c.From
}

// keepBase copies a text file that the jail has edited, since the user may edit it too before
// the apply. If they have by now, the copy gets some other sum, and is never used.
func (d *layerDiff) keepBase(c tree.Change) {
	isEdit := c.From.IsRegular() && c.To.IsRegular() && !c.From.Opaque && c.From.Sum != c.To.Sum
	if !isEdit || c.From.Size > min(maxMerged, d.room) || d.run.copies().has(c.From) {
		return
	}
	if text, isText := readText(d.lower.Read(c.Path)); isText {
		d.room -= max(c.From.Size, 4096)
		_, _ = d.run.copies().addData(text)
	}
}
