package broker

import (
	"maps"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

// heldSockets are init's copies of the sockets that neither listen nor are connected yet.
//
// pidfd_getfd would spare init these, but Docker's filter refuses it. A new socket in place of the jail's
// would lose its options, and its place in an epoll set.
type heldSockets struct {
	mu      sync.Mutex
	byInode map[inode]*socket
	// timer is nil while none is held.
	timer *time.Timer
}

type socket struct {
	fd, family, kind int
	// seenAt is a path in /proc at which the jail last had it.
	seenAt string
	// turn lets one call at a time use it. A second could revive a server that the jail has shut down, at another address.
	turn *sync.Mutex
}

// The kernel does not tell when the jail has closed a socket, so init looks.
const sweepInterval = 500 * time.Millisecond

// add returns a descriptor that the caller must close.
func (h *heldSockets) add(family, kind int, create func() (int, error)) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if most := mostHeld(); len(h.byInode) >= most {
		h.sweep()
		if len(h.byInode) >= most {
			return none, unix.ENFILE
		}
	}
	fd, err := create()
	if err != nil {
		return none, err
	}
	if h.byInode == nil {
		h.byInode = map[inode]*socket{}
	}
	h.byInode[inodeOf(fd)] = &socket{fd: fd, family: family, kind: kind, seenAt: onItsWay, turn: new(sync.Mutex)}
	if h.timer == nil {
		h.timer = time.AfterFunc(sweepInterval, h.sweepAgain)
	}
	return duplicate(fd)
}

// onItsWay is the seenAt of a socket that may not have reached the jail yet.
const onItsWay = "on its way"

// arrived is for when a socket has been handed in, or that has failed.
func (h *heldSockets) arrived(id inode) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s := h.byInode[id]; s != nil {
		s.seenAt = ""
	}
}

// mostHeld leaves half of init's descriptors for other uses.
var mostHeld = sync.OnceValue(func() int {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	return int(min(limit.Cur/2, 4096))
})

// use returns a socket with a descriptor of its own. No other call gets it until the caller is done.
func (h *heldSockets) use(id inode) (s socket, found bool, err error) {
	h.mu.Lock()
	held := h.byInode[id]
	h.mu.Unlock()
	if held == nil {
		return s, false, nil
	}
	held.turn.Lock()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byInode[id] != held {
		held.turn.Unlock()
		return s, false, nil
	}
	s = *held
	if s.fd, err = duplicate(s.fd); err != nil {
		held.turn.Unlock()
	}
	return s, true, err
}

func (s socket) done() {
	unix.Close(s.fd)
	s.turn.Unlock()
}

// release leaves a socket to the jail alone, so that it closes when the jail closes it.
func (h *heldSockets) release(id inode) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s := h.byInode[id]; s != nil {
		unix.Close(s.fd)
		delete(h.byInode, id)
	}
}

// free is for an address that is about to be bound. Programs find a free port by binding a socket and closing it.
func (h *heldSockets) free(wanted address) {
	h.mu.Lock()
	defer h.mu.Unlock()
	port := wanted.internet().Port()
	if port == 0 && !wanted.isAbstract() {
		return
	}
	for _, s := range h.byInode {
		if has := localAddress(s.fd); has == wanted || port != 0 && has.internet().Port() == port {
			h.sweep()
			return
		}
	}
}

func (h *heldSockets) sweepAgain() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.sweep()
	if len(h.byInode) == 0 {
		h.timer = nil
		return
	}
	h.timer.Reset(sweepInterval)
}

// sweep closes those that the jail has closed. The caller holds mu.
func (h *heldSockets) sweep() {
	missing := maps.Clone(h.byInode)
	maps.DeleteFunc(missing, func(id inode, s *socket) bool {
		there, _ := inodeAt(s.seenAt)
		return s.seenAt == onItsWay || there == id
	})
	// Twice, since a process that forks and closes can slip through one search.
	findInJail(missing)
	findInJail(missing)
	for id, s := range missing {
		unix.Close(s.fd)
		delete(h.byInode, id)
	}
}

// findInJail takes out of missing the sockets that some process has open.
func findInJail(missing map[inode]*socket) {
	if len(missing) == 0 {
		return
	}
	for _, process := range linux.List("/proc") {
		if pid, err := strconv.Atoi(process.Name()); err != nil || !linux.IsDescendant(pid) {
			continue
		}
		dir := "/proc/" + process.Name() + "/fd/"
		for _, fd := range linux.List(dir) {
			if id, err := inodeAt(dir + fd.Name()); err == nil && missing[id] != nil {
				missing[id].seenAt = dir + fd.Name()
				delete(missing, id)
			}
		}
	}
}
