package broker

import (
	"errors"
	"maps"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"cordon/internal/initproc/notify"
)

// longBinds keeps the jail from moving an IPv6 socket off the loopback just as init connects it. Only a bind
// with an address as long as IPv6's can do that, and the kernel does not say when one that goes on has ended.
type longBinds struct {
	// connecting is shared by the connects, and keeps such a bind from beginning.
	connecting sync.RWMutex

	mu sync.Mutex
	// threads may still be in one.
	threads map[uint32]bool
}

// admit lets a bind go on, once no connect is under way.
func (l *longBinds) admit(c notify.Call) {
	l.connecting.Lock()
	defer l.connecting.Unlock()
	l.note(c.PID)
	c.Answer(0)
}

func (l *longBinds) note(thread uint32) {
	const many = 256
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.threads == nil {
		l.threads = map[uint32]bool{}
	}
	l.threads[thread] = true
	if len(l.threads)%many == 0 {
		l.dropDead()
	}
}

// ended is for a thread that has made another call.
func (l *longBinds) ended(thread uint32) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.threads, thread)
}

func (l *longBinds) mayBeUnderWay() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dropDead()
	return len(l.threads) > 0
}

func (l *longBinds) dropDead() {
	maps.DeleteFunc(l.threads, func(thread uint32, _ bool) bool {
		return errors.Is(unix.Access("/proc/"+strconv.Itoa(int(thread)), unix.F_OK), unix.ENOENT)
	})
}

// connectTied runs connect on a socket that stays on the loopback meanwhile.
func (l *longBinds) connectTied(s socket, connect func() error) error {
	if s.family != unix.AF_INET6 {
		return connect()
	}
	l.connecting.RLock()
	defer l.connecting.RUnlock()
	// Not every time: a port that was taken by bind is lost to the whole host for a minute after its connection.
	if l.mayBeUnderWay() {
		if err := s.fixDevice(); err != nil {
			return err
		}
	}
	return s.whileTied(connect)
}
