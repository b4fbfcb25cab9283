package state

import (
	"errors"
	"os"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

// Slot is one set of a project's caches, held by one run. Two overlays may never
// share an upper directory, so a second jail at once gets the next slot.
type Slot struct {
	dir     string
	lock    *os.File
	works   []string
	tidying sync.WaitGroup
}

// TakeSlot returns the first slot of a project that no run holds.
func TakeSlot(project string) (*Slot, error) {
	for n := 0; ; n++ {
		dir := project + "/cache/" + strconv.Itoa(n)
		lock, err := Lock(dir, unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return &Slot{dir: dir, lock: lock}, nil
		} else if !errors.Is(err, unix.EWOULDBLOCK) {
			return nil, err
		}
	}
}

// Layer makes the directories for a cache at path. It returns their parent, which
// holds "upper", and for an overlay "work".
func (s *Slot) Layer(path string, overlay bool) (string, error) {
	dir := s.dir + "/" + Name(path)
	if err := os.MkdirAll(dir+"/upper", 0o700); err != nil || !overlay {
		return dir, err
	}
	if err := os.MkdirAll(dir+"/work", 0o700); err != nil {
		return dir, err
	}
	s.works = append(s.works, dir+"/work/work")
	return dir, unmark(dir + "/work/work")
}

// unmark removes the mark that a volatile overlay leaves, which stops the next from
// being mounted. overlayfs makes these directories with mode 000.
func unmark(work string) error {
	_ = os.Chmod(work, 0o700)
	if linux.Missing(os.Chmod(work+"/incompat", 0o700)) {
		return nil
	}
	_ = os.Chmod(work+"/incompat/volatile", 0o700)
	return os.RemoveAll(work + "/incompat")
}

// Mounted removes the marks in the background, which spares the next start the time.
func (s *Slot) Mounted() {
	for _, work := range s.works {
		s.tidying.Go(func() { _ = unmark(work) })
	}
}

// Release lets the next run have the slot.
func (s *Slot) Release() {
	s.tidying.Wait()
	s.lock.Close()
}

// FreeSlots hands remove each of a project's slots that no run holds.
func FreeSlots(project string, remove func(dir string) error) (err error) {
	for _, entry := range linux.List(project + "/cache") {
		dir := project + "/cache/" + entry.Name()
		lock, lockErr := Lock(dir, unix.LOCK_EX|unix.LOCK_NB)
		if lockErr != nil {
			continue
		}
		// The slot itself stays, since another run may be about to lock it.
		for _, layer := range linux.List(dir) {
			err = errors.Join(err, remove(dir+"/"+layer.Name()))
		}
		lock.Close()
	}
	return err
}
