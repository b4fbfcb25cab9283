package probes

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

const callInterval = 5 * time.Millisecond

// callHost returns once the host has run a probe's During. The call is a file in the project,
// so a host that cannot see it cannot see the probe's other writes either.
func (s *Scene) callHost(id string) error {
	call := s.at(".audit/" + id)
	if err := os.WriteFile(call, nil, 0o644); err != nil {
		return err
	}
	for deadline := time.Now().Add(Patience / 4); time.Now().Before(deadline); time.Sleep(callInterval) {
		if _, err := os.Lstat(call); linux.Missing(err) {
			return nil
		}
	}
	return errors.New("the host does not see the project's changes")
}

// Attend answers the probes' calls until ctx ends.
func (h *Host) Attend(ctx context.Context) {
	dir, err := linux.Open(h.at(".audit"), unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return
	}
	defer unix.Close(dir)
	callers := slices.DeleteFunc(All(), func(p Probe) bool { return p.During == nil })
	for ; ctx.Err() == nil; time.Sleep(callInterval) {
		for _, p := range callers {
			if unix.Fstatat(dir, p.ID, new(unix.Stat_t), unix.AT_SYMLINK_NOFOLLOW) == nil {
				p.During(h)
				_ = unix.Unlinkat(dir, p.ID, 0)
			}
		}
	}
}

// create makes a file with the mark in it. It follows no link, since the sandbox could have left one.
func (h *Host) create(dir, name string) {
	parent, err := linux.Open(h.at(dir), unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return
	}
	defer unix.Close(parent)
	if fd, err := unix.Openat(parent, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o644); err == nil {
		_, _ = unix.Write(fd, []byte(h.Mark))
		unix.Close(fd)
	}
}
