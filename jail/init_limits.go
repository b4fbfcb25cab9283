package jail

import (
	"errors"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/initproc/notify"
	"cordon/internal/linux"
)

// traps returns the calls that init must see, which most runs have none of.
func (a *initProcess) traps(s *jailSpec) notify.Table {
	table := notify.Table{}
	if s.learn {
		table.AddDenials(s.refusedCalls, func(w notify.Denial) { a.report(Event{Kind: Denied, use: w.Use, Message: w.Subject}) })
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
	if s.countsForks {
		table.AddForks(s.processes)
	}
	return table
}

// InitThreads is how many threads init has under a limit on processes.
const InitThreads = 16

// limitProcesses sets a limit that the kernel counts for the jail's user namespace alone.
// Init is under it too, and Go dies if it cannot make a thread, so it makes them all now.
func limitProcesses(limit int) error {
	if limit == 0 {
		return nil
	}
	made, enough := make(chan struct{}), make(chan struct{})
	for tries := 0; tries < InitThreads && len(linux.List("/proc/self/task")) < InitThreads; tries++ {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			made <- struct{}{}
			<-enough
		}()
		<-made
	}
	close(enough)
	var now unix.Rlimit
	err := unix.Getrlimit(unix.RLIMIT_NPROC, &now)
	total := min(now.Max, uint64(limit+len(linux.List("/proc/self/task"))))
	return errors.Join(err, unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: total, Max: total}))
}

// limitTime runs in init, and waits on nothing: the jail can get the supervisor stopped.
func (a *initProcess) limitTime(timeout time.Duration) {
	const grace = 5 * time.Second
	time.Sleep(timeout)
	a.timedOut.Store(true)
	a.signalAll(unix.SIGTERM)
	a.signalAll(unix.SIGCONT)
	time.Sleep(grace)
	a.signalAll(unix.SIGKILL)
}
