package jail

import (
	"errors"
	"os"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/host"
	"cordon/internal/trap"
)

// traps returns the calls that init must see, which most runs have none of.
func (a *attendant) traps(s *spec) trap.Table {
	table := trap.Table{}
	if s.learn {
		table.AddWants(s.refusedCalls, func(w trap.Want) { a.report(event{kind: wanted, use: w.Use, message: w.Subject}) })
	}
	var overlays []string
	for _, m := range s.mounts {
		if m.kind == hostReview {
			overlays = append(overlays, m.path)
		}
	}
	if len(overlays) > 0 {
		table.AddRenames(overlays)
	}
	if s.processes > 0 && isHostsRoot() {
		table.AddForks(s.processes)
	}
	return table
}

// isHostsRoot goes by who owns the kernel's files, since a uid can be mapped to any other.
// It is also true of "nobody", whose uid stands for every one that is not mapped.
func isHostsRoot() bool {
	var stat unix.Stat_t
	return unix.Stat("/proc/version", &stat) != nil || int(stat.Uid) == os.Getuid()
}

// limitProcesses sets a limit that the kernel counts for the jail's user namespace alone.
// Init is under it too, and Go dies if it cannot make a thread, so it makes them all now.
func limitProcesses(limit int) error {
	const spareThreads = 10
	if limit == 0 {
		return nil
	}
	var made sync.WaitGroup
	made.Add(spareThreads)
	for range spareThreads {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			made.Done()
			made.Wait()
		}()
	}
	made.Wait()
	var now unix.Rlimit
	err := unix.Getrlimit(unix.RLIMIT_NPROC, &now)
	total := min(now.Max, uint64(limit+len(host.List("/proc/self/task"))))
	return errors.Join(err, unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: total, Max: total}))
}

// limitTime runs in init, which the jail cannot stop, as it can the supervisor.
func (a *attendant) limitTime(timeout time.Duration) {
	const grace = 5 * time.Second
	time.Sleep(timeout)
	a.report(event{kind: timedOut})
	_ = unix.Kill(-1, unix.SIGTERM)
	_ = unix.Kill(-1, unix.SIGCONT)
	time.Sleep(grace)
	_ = unix.Kill(-1, unix.SIGKILL)
}
