package gvisor

import (
	"bufio"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/spec"
)

// servePipes makes named pipes for the jail's opener and services, in their directory and nowhere else. One that is
// made on gVisor exists only in its kernel, where the supervisor cannot find it. This comes before any command runs.
func servePipes(path string) error {
	dir, err := linux.Open(path, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	if err := unix.Mknodat(dir, spec.PipeRequests, unix.S_IFIFO|0o600, 0); err != nil {
		return err
	}
	// Open for writing too, so that it does not end with each request.
	requests, err := unix.Openat(dir, spec.PipeRequests, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	go func() {
		for lines := bufio.NewScanner(os.NewFile(uintptr(requests), spec.PipeRequests)); lines.Scan(); {
			if name := lines.Text(); name == filepath.Base(name) {
				_ = unix.Mknodat(dir, name, unix.S_IFIFO|0o600, 0)
			}
		}
	}()
	return nil
}
