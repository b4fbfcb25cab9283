package runlog

import (
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Running returns the runs that are going on. It reads the records only if there is one.
func (l Log) Running() []*Run {
	alive, err := os.Open(l.dir + "/alive")
	if err != nil {
		return nil
	}
	defer alive.Close()
	whole := unix.Flock_t{Type: unix.F_WRLCK}
	if unix.FcntlFlock(alive.Fd(), unix.F_OFD_GETLK, &whole) != nil || whole.Type == unix.F_UNLCK {
		return nil
	}
	runs, _ := l.Read()
	return slices.DeleteFunc(runs, func(r *Run) bool { return r.State != Running })
}

// Began is a moment before the command could do anything. Started is a moment after.
func (r *Run) Began() time.Time {
	if began, err := time.Parse("20060102150405.000000", strings.Replace(strings.Replace(r.ID, "-", "", 1), "-", ".", 1)); err == nil {
		return began
	}
	return r.Started
}
