package proxy

import (
	"time"

	"golang.org/x/sys/unix"
)

// What one jail can make the supervisor hold. docs/network.md states them.
const (
	maxConnections = 4096
	maxNames       = 4096
	maxListeners   = 8192
	maxLookUps     = 32
	maxPipes       = 8
	// maxSpareDials bounds the attempts that race a slow first one.
	maxSpareDials = 32
	maxDenials    = 1000
	maxHello      = 32 << 10
	// maxQuery is how much of a DNS message is looked at. The question comes first.
	maxQuery = 1500

	// dialTimeout limits connecting. An open stream has no limit on time.
	dialTimeout = 30 * time.Second
	// drainTimeout is how long the last bytes of a jail that has ended may take to leave.
	drainTimeout = time.Second
	// firstSweep is how soon a half-closed client is checked for having gone.
	firstSweep = time.Second
	// reclaimTimeout is how long a new connection waits for the slot of a client that has gone.
	reclaimTimeout = 3 * time.Second
)

// budget lowers the limits to what the supervisor's descriptors allow. The guard needs
// some too, and stops the jail if it gets none.
func budget() (connections, listeners int) {
	const kept = 256
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	spare := max(int(min(limit.Cur, 1<<20))-kept, 48)
	return min(maxConnections, spare/4), min(maxListeners, spare/4)
}

// slots counts what is in use, up to its capacity.
type slots chan struct{}

func (s slots) take() bool {
	select {
	case s <- struct{}{}:
		return true
	default:
		return false
	}
}

func (s slots) free() { <-s }
