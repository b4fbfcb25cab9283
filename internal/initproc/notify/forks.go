package notify

import (
	"math"
	"strconv"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

// AddForks limits the jail's tasks for the host's root, whom the kernel lets off
// RLIMIT_NPROC. Forks that are under way at one moment can pass it by their number.
func (t Table) AddForks(limit int) {
	// room is counted again only when it has run out.
	var room int
	var lister linux.Lister
	handle := func(Call) unix.Errno {
		if room <= 0 {
			room = limit - countTasks(&lister)
		}
		if room <= 0 {
			return unix.EAGAIN
		}
		room--
		return 0
	}
	for _, name := range []string{"clone", "fork", "vfork"} {
		t.Add(name, handle)
	}
}

func countTasks(lister *linux.Lister) (tasks int) {
	err := lister.Each("/proc", func(name []byte, _ byte) {
		var stat unix.Stat_t
		if pid, err := strconv.Atoi(string(name)); err == nil && pid != 1 && unix.Stat("/proc/"+string(name)+"/task", &stat) == nil {
			// A directory has two links, and one for each in it.
			tasks += int(stat.Nlink) - 2
		}
	})
	if err != nil {
		// The jail can take away init's descriptors, with prlimit.
		return math.MaxInt32
	}
	return tasks
}
