// Package kept saves what a command leaves in the jail's own memory, beside the workspace or in
// its home, and later brings that out to the host.
//
// Each run that left something has a directory in the project's store:
//
//	kept/ID/index   the entries, parents first; written last
//	kept/ID/data    the files' contents, one after another, without their holes
//	kept/ID/out     the paths that Take has made on the host
//
// So the store holds no name, link or mode that a jail chose.
package kept

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/state"
	"cordon/internal/wire"
)

// The limits, which docs/leftovers.md states.
const (
	// MaxBytes and maxEntries are for one run.
	MaxBytes   = 512 << 20
	maxEntries = 100_000
	// maxProjectBytes is for all of a project's runs.
	maxProjectBytes = 4 << 30
	// Days is how long a run's files stay.
	Days = 30
)

const indexKind, outKind = "kept", "kept-out"

// entry is a file, directory, link or FIFO.
type entry struct {
	// path is where it was in the jail.
	path   string
	mode   uint32
	mtime  int64
	target string
	attrs  []attr
	// ofGit marks the repository's record of a worktree, which git may prune while the worktree is missing.
	ofGit bool

	// A file's extents start at offset in the data. Hard links have the same inode, which is otherwise 0.
	size, offset int64
	extents      []extent
	sum          uint32
	inode        int
}

type extent struct{ start, length int64 }

type attr struct{ name, value string }

func (e *entry) is(kind uint32) bool { return e.mode&unix.S_IFMT == kind }

func entryFields(c *wire.Codec, e *entry) {
	wire.Text(c, &e.path)
	wire.Int(c, &e.mode)
	wire.Int(c, &e.mtime)
	wire.Text(c, &e.target)
	wire.List(c, &e.attrs, func(c *wire.Codec, a *attr) {
		wire.Text(c, &a.name)
		wire.Text(c, &a.value)
	})
	wire.Bool(c, &e.ofGit)
	wire.Int(c, &e.size)
	wire.Int(c, &e.offset)
	wire.List(c, &e.extents, func(c *wire.Codec, x *extent) {
		wire.Int(c, &x.start)
		wire.Int(c, &x.length)
	})
	wire.Int(c, &e.sum)
	wire.Int(c, &e.inode)
}

// Origin is the workspace that a run worked on.
type Origin struct {
	// Common is the repository's git directory, if there is one.
	Root, Common string
	// Guarded are the paths under Root, and relative to it, that the host runs.
	Guarded []string
}

type index struct {
	Origin
	entries []entry
}

func (x *index) Fields(c *wire.Codec) {
	wire.Text(c, &x.Root)
	wire.Text(c, &x.Common)
	wire.List(c, &x.Guarded, wire.Text)
	wire.List(c, &x.entries, entryFields)
}

// Item is the top of something that was left: a file, or a directory with all beneath it.
type Item struct {
	Path  string
	Dir   bool
	Files int
}

func itemsOf(entries []entry) (items []Item) {
	itemOf := map[string]int{}
	for _, e := range entries {
		if e.ofGit {
			continue
		}
		i, inside := itemOf[filepath.Dir(e.path)]
		if !inside {
			i = len(items)
			items = append(items, Item{Path: e.path, Dir: e.is(unix.S_IFDIR)})
		}
		if e.is(unix.S_IFDIR) {
			itemOf[e.path] = i
		} else {
			items[i].Files++
		}
	}
	slices.SortFunc(items, func(a, b Item) int { return strings.Compare(a.Path, b.Path) })
	return items
}

// Run is what one run left.
type Run struct {
	ID  string
	dir string
	// Ended is when it was kept, and Bytes is the room that it takes.
	Ended time.Time
	Bytes int64
	index
}

// Runs returns those of a project's directory in the store, the oldest first. Load reads one.
func Runs(project string) (runs []*Run) {
	for _, file := range linux.List(project + "/kept") {
		r := &Run{ID: file.Name(), dir: project + "/kept/" + file.Name()}
		if info, err := os.Stat(r.dir + "/index"); err == nil {
			r.Ended = info.ModTime()
			r.Bytes = info.Size()
			if data, err := os.Stat(r.dir + "/data"); err == nil {
				r.Bytes += data.Size()
			}
			runs = append(runs, r)
		}
	}
	return runs
}

// Load reads the list of files.
func (r *Run) Load() error {
	if err := state.ReadData(r.dir+"/index", indexKind, &r.index); err != nil {
		return fmt.Errorf("%s/index: %w", r.dir, err)
	}
	return nil
}

// Items follows Load.
func (r *Run) Items() []Item { return itemsOf(r.entries) }

// Expires is when a later run may drop it.
func (r *Run) Expires() time.Time { return r.Ended.Add(Days * 24 * time.Hour) }

// IsOut reports whether all of it has been brought out.
func (r *Run) IsOut() bool {
	rows, _ := state.Read(r.dir+"/out", outKind)
	return len(state.Values(rows, "whole")) > 0
}

// Drop removes it from the store.
func (r *Run) Drop() error { return linux.RemoveAll(r.dir) }

// expire drops what is too old, and then the oldest of what is too much, starting with the runs
// that have been brought out. It returns a notice for each of the others.
func expire(project string) (notices []string) {
	var total int64
	var out, waiting []*Run
	for _, r := range Runs(project) {
		total += r.Bytes
		if r.IsOut() {
			out = append(out, r)
		} else {
			waiting = append(waiting, r)
		}
	}
	for i, r := range slices.Concat(out, waiting) {
		why := fmt.Sprintf("after %d days", Days)
		if time.Now().Before(r.Expires()) {
			if total <= maxProjectBytes {
				continue
			}
			why = fmt.Sprintf("since a project keeps at most %d GiB", maxProjectBytes>>30)
		}
		_ = r.Load()
		if r.Drop() != nil {
			continue
		}
		total -= r.Bytes
		if i >= len(out) {
			notices = append(notices, fmt.Sprintf("dropped what run %s left, %s: %s", r.ID, why, Describe(r.Items())))
		}
	}
	dropUnfinished(project)
	return notices
}

// dropUnfinished removes the data of runs that were killed before they wrote an index.
func dropUnfinished(project string) {
	for _, file := range linux.List(project + "/kept") {
		dir := project + "/kept/" + file.Name()
		info, err := file.Info()
		_, missing := os.Stat(dir + "/index")
		if err == nil && errors.Is(missing, os.ErrNotExist) && time.Since(info.ModTime()) > 24*time.Hour {
			_ = linux.RemoveAll(dir)
		}
	}
}
