// Package room judges how full a file system is.
package room

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/text"
)

// stock is something that a file system can run out of. Its size is 0 if the file system does not tell.
type stock struct{ free, size uint64 }

// The amounts that count as little on even the largest disk.
const (
	littleBytes  = 5 << 30
	littleInodes = 50_000
)

func (s stock) nearlyGone(little uint64) bool { return s.free < min(s.size/20, little/5) }

// runningOut is true once three quarters of what was free has gone, which is early on a large disk;
// or a tenth, if that leaves little.
func (s stock) runningOut(start stock, little uint64) bool {
	if s.size == 0 || s.free >= start.free {
		return false
	}
	return s.free <= start.free/4 || s.free < min(s.size/10, little) && start.free-s.free >= start.free/10
}

type reading struct{ bytes, inodes stock }

// ID is the same for all directories that share their room.
type ID struct{ device, btrfsBlocks uint64 }

// Disk is a file system, held by a descriptor so that no later change to a path matters. It is safe for concurrent use.
type Disk struct {
	Path  string
	ID    ID
	file  *os.File
	start reading
}

// Open takes a path without links.
func Open(path string) (*Disk, error) {
	fd, err := linux.Open(path, unix.O_PATH)
	if err != nil {
		return nil, err
	}
	d := &Disk{Path: path, file: os.NewFile(uintptr(fd), path)}
	var stat unix.Stat_t
	fs, err := d.statfs()
	if err == nil {
		err = unix.Fstat(fd, &stat)
	}
	if err != nil {
		d.Close()
		return nil, err
	}
	d.start = readingOf(fs)
	d.ID = ID{device: stat.Dev}
	// Each subvolume has a device number of its own.
	if fs.Type == unix.BTRFS_SUPER_MAGIC {
		d.ID = ID{btrfsBlocks: fs.Blocks}
	}
	return d, nil
}

// Close does not wait for a look that has stalled.
func (d *Disk) Close() { d.file.Close() }

func (d *Disk) statfs() (fs unix.Statfs_t, err error) {
	conn, err := d.file.SyscallConn()
	if err != nil {
		return fs, err
	}
	if closed := conn.Control(func(fd uintptr) { err = unix.Fstatfs(int(fd), &fs) }); closed != nil {
		return fs, closed
	}
	return fs, err
}

func readingOf(fs unix.Statfs_t) reading {
	if fs.Flags&unix.ST_RDONLY != 0 {
		return reading{}
	}
	return reading{stock{fs.Bavail * uint64(fs.Frsize), fs.Blocks * uint64(fs.Frsize)}, stock{fs.Ffree, fs.Files}}
}

// NearlyFull says what was left when the disk was opened, if that was next to nothing.
func (d *Disk) NearlyFull() (left string) {
	switch s := d.start; {
	case s.bytes.nearlyGone(littleBytes):
		return fmt.Sprintf("%s of %s is free", text.Size(s.bytes.free), text.Size(s.bytes.size))
	case s.inodes.nearlyGone(littleInodes):
		return fmt.Sprintf("it has inodes for %d more files", s.inodes.free)
	}
	return ""
}

// Filling says what is left, if the disk has been filling up since it was opened. The next look is due after wait.
func (d *Disk) Filling() (left string, wait time.Duration) {
	const bytesPerMillisecond, soonest, latest = 8 << 20, 100 * time.Millisecond, 2 * time.Second
	fs, err := d.statfs()
	if err != nil {
		return "", latest
	}
	now, start := readingOf(fs), d.start
	switch {
	case now.bytes.runningOut(start.bytes, littleBytes):
		left = fmt.Sprintf("%s is free, down from %s", text.Size(now.bytes.free), text.Size(start.bytes.free))
	case now.inodes.runningOut(start.inodes, littleInodes):
		left = fmt.Sprintf("it has inodes for %d more files, down from %d", now.inodes.free, start.inodes.free)
	}
	milliseconds := min(now.bytes.free/bytesPerMillisecond, uint64(latest.Milliseconds()))
	return left, max(soonest, time.Duration(milliseconds)*time.Millisecond)
}
