package store

import (
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"cordon/internal/host"
)

// Slot is one set of a project's caches, held by one run. Two overlays may never
// share an upper directory, so a second jail at once gets the next slot.
type Slot struct {
	dir   string
	lock  *os.File
	works []string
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

// Layer readies the directories for a cache at path. It returns their parent, which
// holds "upper", and for an overlay "work".
func (s *Slot) Layer(path string, overlay bool) (string, error) {
	dir := s.dir + "/" + Name(path)
	if !overlay {
		return dir, os.MkdirAll(dir+"/upper", 0o700)
	}
	// The last overlay left a mark that stops the next.
	if s.works = append(s.works, dir+"/work/work"); unlockWork(dir + "/work/work") {
		return dir, os.RemoveAll(dir + "/work/work")
	}
	return dir, errors.Join(os.MkdirAll(dir+"/upper", 0o700), os.MkdirAll(dir+"/work", 0o700))
}

// unlockWork opens the directories that overlayfs makes with mode 000, and reports
// whether there were any.
func unlockWork(dir string) bool {
	exists := !host.Missing(os.Chmod(dir, 0o700))
	_ = errors.Join(os.Chmod(dir+"/incompat", 0o700), os.Chmod(dir+"/incompat/volatile", 0o700))
	return exists
}

// Release lets the next run have the slot, and the user delete it.
func (s *Slot) Release() {
	for _, dir := range s.works {
		unlockWork(dir)
	}
	s.lock.Close()
}
