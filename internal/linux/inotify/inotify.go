// Package inotify watches directories. Unlike fsnotify, it watches a descriptor
// rather than a path that a jail could redirect, and it can be closed quickly.
package inotify

import (
	"encoding/binary"
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/linux"
)

// Event is a change to one name in a directory.
type Event struct {
	// Dir is what Add was told to call the directory.
	Dir, Name string
	Mask      uint32
}

// Has reports whether the event is of one of the given kinds.
func (e Event) Has(mask uint32) bool { return e.Mask&mask != 0 }

// Appeared and Overflow are kinds of event. After an overflow, anything may have
// happened.
const (
	Appeared = unix.IN_CREATE | unix.IN_MOVED_TO
	Overflow = unix.IN_Q_OVERFLOW
)

// Watcher delivers events to a function, on a goroutine of its own.
type Watcher struct {
	fd   int
	file *os.File
	done chan struct{}

	mu      sync.Mutex
	dirs    map[int32]string
	stopped bool
}

const limitHint = "close some programs that watch files, or raise sysctl fs.inotify.max_user_instances and max_user_watches"

// New starts a watcher.
func New(handle func(Event)) (*Watcher, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, fault.New(limitHint, "start watching files: %w", err)
	}
	w := &Watcher{fd: fd, file: os.NewFile(uintptr(fd), "inotify"), done: make(chan struct{}), dirs: map[int32]string{}}
	go w.read(handle)
	return w, nil
}

// Add watches the open directory, and reports whether it is new to the watcher.
func (w *Watcher) Add(dir int, name string) (added bool, err error) {
	const mask = Appeared | unix.IN_DELETE | unix.IN_MOVED_FROM | unix.IN_CLOSE_WRITE | unix.IN_ONLYDIR
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped {
		return false, nil
	}
	wd, err := unix.InotifyAddWatch(w.fd, linux.FDPath(dir), mask)
	if errors.Is(err, unix.ENOSPC) {
		return false, fault.New(limitHint, "watch %s: the limit on watches is reached", name)
	} else if err != nil {
		return false, fault.New("check that you may read that directory", "watch %s: %w", name, err)
	}
	added = w.dirs[int32(wd)] != name
	w.dirs[int32(wd)] = name
	return added, nil
}

func (w *Watcher) read(handle func(Event)) {
	defer close(w.done)
	buffer := make([]byte, 4096)
	for {
		n, err := w.file.Read(buffer)
		if err != nil {
			// Stop has been called; what is still queued counts too.
			if n, err = unix.Read(w.fd, buffer); err != nil {
				return
			}
		}
		for data := buffer[:n]; len(data) > 0; {
			order := binary.NativeEndian
			end := unix.SizeofInotifyEvent + order.Uint32(data[12:])
			w.mu.Lock()
			dir := w.dirs[int32(order.Uint32(data))]
			w.mu.Unlock()
			e := Event{dir, strings.TrimRight(string(data[unix.SizeofInotifyEvent:end]), "\x00"), order.Uint32(data[4:])}
			data = data[end:]
			if e.Name != "" || e.Has(Overflow) {
				handle(e)
			}
		}
	}
}

// Stop removes the watches.
func (w *Watcher) Stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.stopped {
		for wd := range w.dirs {
			_, _ = unix.InotifyRmWatch(w.fd, uint32(wd))
		}
		w.stopped = true
		_ = w.file.SetReadDeadline(time.Unix(1, 0))
	}
}

// Close returns once every event has been handled.
//
// The last close of an inotify descriptor waits, often for milliseconds, until the
// kernel has freed its watches. So a last reference is left in a socket that nothing
// but itself refers to, and the kernel's collector does the waiting. If that fails,
// the close is merely slow.
func (w *Watcher) Close() {
	w.Stop()
	<-w.done
	if pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0); err == nil {
		_ = unix.Sendmsg(pair[0], []byte{0}, unix.UnixRights(w.fd, pair[1]), nil, 0)
		// Closing the sender comes last, and starts the collector.
		defer unix.Close(pair[0])
		defer unix.Close(pair[1])
	}
	w.file.Close()
}
