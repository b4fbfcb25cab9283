package history

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/workspace/tree"
)

// disk is a file system's room, in bytes.
type disk struct {
	free, size int64
	// forRoot is free too, but only to root.
	forRoot int64
	// clones is true if a large file's copy may take no room.
	clones bool
}

// diskAt takes a file system that does not tell for a very large one.
func diskAt(path string) disk {
	var stat unix.Statfs_t
	if unix.Statfs(path, &stat) != nil || stat.Blocks == 0 {
		return disk{free: math.MaxInt64 / 2, size: math.MaxInt64 / 2}
	}
	return disk{
		free: int64(stat.Bavail) * stat.Frsize, size: int64(stat.Blocks) * stat.Frsize,
		forRoot: int64(stat.Bfree-stat.Bavail) * stat.Frsize,
		clones:  slices.Contains([]int64{unix.BTRFS_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BCACHEFS_SUPER_MAGIC}, stat.Type),
	}
}

func isFull(err error) bool {
	return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) || errors.Is(err, unix.EFBIG)
}

// reserve is the size of a file that only takes up room. It is given up when a run has filled
// the disk, so that what the run did can still be recorded and taken back.
func (d disk) reserve() int64 { return min(4<<20, d.size/32) }

// makeReserve does without one where that would take the last of the room.
func makeReserve(historyDir string) {
	path := historyDir + "/reserve"
	if unix.Access(path, unix.F_OK) == nil {
		return
	}
	d := diskAt(historyDir)
	if d.free < 3*d.reserve() {
		return
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	if isFull(unix.Fallocate(int(file.Fd()), 0, 0, d.reserve())) {
		_ = os.Remove(path)
	}
}

func (h *History) releaseReserve() { _ = os.Remove(h.dir + "/reserve") }

// MakeRoom lets the guard write its records on a disk that a run has filled.
func (h *History) MakeRoom() { h.makeRoom(0) }

// makeRoom gives up the reserve unless there is room for so many bytes and a few records.
func (h *History) makeRoom(bytes int64) disk {
	d := diskAt(h.dir)
	if d.free >= bytes+d.reserve() {
		return d
	}
	h.releaseReserve()
	return diskAt(h.dir)
}

func megabytes(n int64) string { return fmt.Sprintf("%.1f MB", float64(n)/1e6) }

// copyBudget returns how many bytes a plan may spend on copies of the files that it replaces. It
// refuses a plan that could only stop half-way. Where the store is on the workspace's disk,
// removing a file frees nothing, since that file is kept.
func (h *History) copyBudget(p *Plan) (int64, error) {
	const block, record = 4096, 256
	var store, workspace unix.Stat_t
	shared := unix.Stat(h.dir, &store) == nil && unix.Stat(p.Run.Trees[0], &workspace) == nil && store.Dev == workspace.Dev
	clones := diskAt(h.dir).clones
	var needed int64
	for _, c := range p.Todo {
		needed += record
		if shared && c.To.IsRegular() && !c.To.Linked && (!clones || c.To.Size < largeFile) {
			needed += (h.storedSize(p, c) + block - 1) / block * block
		}
	}
	d := h.makeRoom(needed)
	if os.Geteuid() == 0 {
		d.free += d.forRoot
	}
	if needed > d.free {
		return 0, fmt.Errorf("it needs %s, and %s are free: %w", megabytes(needed), megabytes(d.free), unix.ENOSPC)
	}
	return (d.free - needed) / 2, nil
}

// storedSize leaves out the holes of a large file that is to be written.
func (h *History) storedSize(p *Plan, c tree.Change) int64 {
	path := h.packPath(c.To.Pack)
	if c.To.Pack == 0 {
		path = p.Run.Upper(c.Tree) + "/" + c.Path
	}
	var stat unix.Stat_t
	if c.To.Size < largeFile || unix.Lstat(path, &stat) != nil {
		return c.To.Size
	}
	return min(c.To.Size, stat.Blocks*512)
}

// fullHint names no command that would drop a run, which may be what the user is after.
func (h *History) fullHint() string {
	const hint = "free some space on that disk, and try again"
	runs := h.Runs()
	if len(runs) == 0 {
		return hint + "; cordon clean frees this workspace's caches"
	}
	if r := runs[0]; r.hasLayers() && r.Ended == 0 {
		return hint + "; the files that the run wrote are in " + r.Upper(0) + ", and you can move large ones to another disk"
	}
	return hint + "; all that cordon keeps is still there"
}

// explainFull is for a plan that has changed nothing, for lack of room.
func (h *History) explainFull(p *Plan, err error) error {
	changes, _ := p.Run.Changes()
	var hint string
	if c, found := largest(changes); found && p.kind == Apply {
		hint = fmt.Sprintf("the run's largest file is %s (%s); apply other paths by name, or free some space; "+
			"to get that file, copy %s to another disk", c.Path, megabytes(c.To.Size), p.Run.Upper(c.Tree)+"/"+c.Path)
	} else if found {
		hint = fmt.Sprintf("the run's largest file is %s (%s); move it to another disk or free some other space, and try again",
			p.Run.Abs(c), megabytes(c.To.Size))
	} else if c, found := largest(p.Todo); found {
		hint = fmt.Sprintf("the largest file to bring back is %s (%s); free some space, or name other paths; "+
			"to get that file, copy %s to another disk", c.Path, megabytes(c.To.Size), h.packPath(c.To.Pack))
	} else {
		hint = h.fullHint()
	}
	return fault.New(hint, "%s: nothing was changed: %w", p.kind, err)
}

// largest returns the change that leaves the largest file, if that is large.
func largest(changes []tree.Change) (c tree.Change, found bool) {
	for _, other := range changes {
		if other.To.IsRegular() && other.To.Size > c.To.Size {
			c = other
		}
	}
	return c, c.To.Size >= largeFile
}
