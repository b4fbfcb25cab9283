package history

import (
	"errors"
	"math"

	"golang.org/x/sys/unix"
)

// disk is a file system's room, in bytes.
type disk struct{ free, size int64 }

// diskAt takes a file system that does not tell for one with no end.
func diskAt(path string) disk {
	var stat unix.Statfs_t
	if unix.Statfs(path, &stat) != nil || stat.Blocks == 0 {
		return disk{math.MaxInt64, math.MaxInt64}
	}
	return disk{int64(stat.Bavail) * stat.Frsize, int64(stat.Blocks) * stat.Frsize}
}

func isFull(err error) bool {
	return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) || errors.Is(err, unix.EFBIG)
}
