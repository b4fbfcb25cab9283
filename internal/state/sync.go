package state

import (
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

// Sync puts files and directories on the disk, and passes over those that are missing. It
// does several at once, so that they share one commit of the file system's journal.
func Sync(paths ...string) error {
	const atOnce = 8
	errs := make([]error, atOnce)
	var done sync.WaitGroup
	for n := range min(atOnce, len(paths)) {
		done.Go(func() {
			for i := n; i < len(paths) && errs[n] == nil; i += atOnce {
				errs[n] = syncOne(paths[i])
			}
		})
	}
	done.Wait()
	return errors.Join(errs...)
}

func syncOne(path string) error {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if linux.Missing(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	if err := file.Sync(); !errors.Is(err, unix.EINVAL) {
		return err
	}
	return nil // Not every file system can.
}
