package room

import (
	"testing"

	"cordon/internal/text"
)

// The tests of the binary have only small disks.
func TestThresholdsOnALargeDisk(t *testing.T) {
	const gibibyte, size = 1 << 30, 500 << 30
	for _, c := range []struct {
		start, now       uint64
		atStart, running bool
	}{
		{200 * gibibyte, 60 * gibibyte, false, false},
		{200 * gibibyte, 50 * gibibyte, false, true},
		{8 * gibibyte, 6 * gibibyte, false, false},
		{8 * gibibyte, 4 * gibibyte, false, true},
		{4 * gibibyte, 4*gibibyte - 1<<20, false, false},
		{gibibyte / 2, gibibyte / 2, true, false},
		{0, 0, true, false},
	} {
		start, now := stock{c.start, size}, stock{c.now, size}
		if start.nearlyGone(littleBytes) != c.atStart || now.runningOut(start, littleBytes) != c.running {
			t.Errorf("from %s to %s: want %t at the start, and %t in the run", text.Size(c.start), text.Size(c.now), c.atStart, c.running)
		}
	}
	if unknown := (stock{}); unknown.nearlyGone(littleInodes) || unknown.runningOut(unknown, littleInodes) {
		t.Error("a file system that does not tell counts as full")
	}
}
