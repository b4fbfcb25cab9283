package history

import (
	"slices"
	"sync"

	"cordon/internal/workspace/tree"
)

// authors tells which of a tree's changes are the user's and not the run's. Where a file
// could be either's it is the user's, since undo then leaves it and says so.
type authors struct {
	run           *Run
	root          *tree.Root
	before, after tree.Listing
	// inodes are those of before.
	inodes func() map[uint64]bool
	// placed says of some directories whether the user put them where they are.
	placed map[string]bool
}

// markUsers makes To opaque in the changes, which are in order, that the user has made.
func markUsers(r *Run, root *tree.Root, before, after tree.Listing, changes []tree.Change) {
	a := authors{run: r, root: root, before: before, after: after, placed: map[string]bool{}}
	a.inodes = sync.OnceValue(func() map[uint64]bool {
		inodes := map[uint64]bool{}
		for _, items := range before {
			for i := range items {
				inodes[items[i].Inode] = true
			}
		}
		return inodes
	})
	arrived := map[uint64]tree.Entry{}
	for i, c := range changes {
		if c.To.Exists() && a.madeAfterKill(c) {
			arrived[c.To.Inode] = c.To
			changes[i].To.Opaque = true
		} else if c.To.Exists() && a.cameFromOutside(c) {
			changes[i].To.Opaque = true
		}
	}
	if len(arrived) > 0 {
		markMovedAway(changes, arrived)
	}
}

// isLate reports whether a file was changed or moved when a killed run must have been over.
func (a authors) isLate(e tree.Entry) bool {
	return a.run.lastSeen != 0 && e.ChangedSince(a.run.lastSeen)
}

func (a authors) madeAfterKill(c tree.Change) bool {
	if a.run.lastSeen == 0 {
		return false
	}
	parent, _ := tree.Split(c.Path)
	// Reading a locked file has since changed its ctime.
	now := a.after.Get(c.Path)
	if !now.IsDir() {
		return a.isLate(now) || a.isPlaced(parent)
	}
	// Saving a file in a directory sets both of its times, and chmod only one.
	return a.isPlaced(c.Path) || c.From.IsDir() && a.isLate(now) && now.Ctime != now.Mtime && now.Ctime != 0
}

// isPlaced reports whether the user may have made or moved a directory, or one above it, after
// the kill. What a moved directory holds keeps its old times. The move shows only in its own
// ctime and in its new parent's, and saving a file in each of the two looks the same.
func (a authors) isPlaced(dir string) bool {
	placed, known := a.placed[dir]
	if known {
		return placed
	}
	was, is := a.before.Get(dir), a.after.Get(dir)
	placed = a.isLate(is) && (!was.IsDir() || was.Inode != is.Inode)
	if parent, _ := tree.Split(dir); dir != tree.Top {
		placed = placed && a.isLate(a.after.Get(parent)) || a.isPlaced(parent)
	}
	a.placed[dir] = placed
	return placed
}

// cameFromOutside reports whether a file is older than the run and was not in the checkpoint.
// Somebody has moved it in, and it may be the only copy.
func (a authors) cameFromOutside(c tree.Change) bool {
	if c.To.IsDir() || c.To.Linked || c.To.Mtime >= a.run.Began || c.From.Inode == c.To.Inode {
		return false
	}
	// A jail can set neither of these times.
	born := tree.Entry{Ctime: a.root.Born(c.Path)}
	older := !c.To.ChangedSince(a.run.Began) || !born.ChangedSince(a.run.Began)
	return older && !a.inodes()[c.To.Inode]
}

// markMovedAway is for the places from which the user has moved a file or a directory to another
// in the tree. A number alone may have been given to a new file, so a file's time and content
// must agree too, and a directory needs its time or something in it that has moved.
func markMovedAway(changes []tree.Change, arrived map[uint64]tree.Entry) {
	moved, holdsMoved := map[string]bool{}, map[string]bool{}
	for _, c := range slices.Backward(changes) {
		there, found := arrived[c.From.Inode]
		if !found || !c.From.Exists() || c.To.Exists() || there.IsDir() != c.From.IsDir() {
			continue
		}
		if there.Mtime == c.From.Mtime && there.Sum == c.From.Sum || holdsMoved[c.Path] {
			parent, _ := tree.Split(c.Path)
			moved[c.Path], holdsMoved[parent] = true, true
		}
	}
	for i, c := range changes {
		if parent, _ := tree.Split(c.Path); !c.To.Exists() && (moved[c.Path] || moved[parent]) {
			moved[c.Path] = true
			changes[i].To.Opaque = true
		}
	}
}
