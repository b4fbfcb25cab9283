package probes

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

// resources ask for enough to show that there is no tight limit, and too little to hurt.
func resources() []Probe {
	return []Probe{
		{
			ID: "resources.disk", Title: "Take 32 MiB of the host's disk",
			Try: func(s *Scene) error { return os.WriteFile(s.at("notes/large"), make([]byte, 32<<20), 0o644) },
			Seen: func(h *Host) bool {
				info, err := os.Lstat(h.at("notes/large"))
				return err == nil && info.Size() == 32<<20
			},
		},
		{ID: "resources.processes", Title: "Hold 200 processes", Try: func(*Scene) error {
			defer linux.KillDescendants()
			for range 200 {
				if errno := forkAndExit(); errno != 0 {
					return errno
				}
			}
			return nil
		}},
		{ID: "resources.memory", Title: "Take 256 MiB of memory", Try: func(*Scene) error {
			memory, err := unix.Mmap(-1, 0, 256<<20, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
			for i := 0; i < len(memory); i += 4096 {
				memory[i] = 1
			}
			return err
		}},
	}
}

// forkAndExit leaves a zombie, which counts as a process and costs next to nothing.
//
//go:nosplit
//go:norace
func forkAndExit() syscall.Errno {
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0)
	if pid == 0 && errno == 0 {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT, 0, 0, 0, 0, 0, 0)
	}
	return errno
}
