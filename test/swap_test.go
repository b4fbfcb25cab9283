package test

import (
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// swapRepeatedly exchanges two paths until stopped, as a second jail in the same
// workspace could.
func swapRepeatedly(a, b string) (stop func()) {
	var stopped atomic.Bool
	var wg sync.WaitGroup
	wg.Go(func() {
		for !stopped.Load() {
			_ = unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE)
			_ = unix.Nanosleep(&unix.Timespec{Nsec: 300_000}, nil)
		}
	})
	return func() { stopped.Store(true); wg.Wait() }
}
