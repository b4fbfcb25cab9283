package linux

import (
	"bytes"
	"errors"
	"os"
	"strconv"

	"github.com/opencontainers/runc/libcontainer/system"
	"golang.org/x/sys/unix"
)

// BecomeSubreaper makes the caller the parent of every orphan among its descendants.
func BecomeSubreaper() error {
	// In the /proc of another PID namespace, KillDescendants would take strangers for children.
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return errors.New("/proc is missing, or shows another PID namespace")
	}
	return system.SetSubreaper(1)
}

// ParentPID returns 0 for a process that is gone.
func ParentPID(pid int) int {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// The name before it may hold anything.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) < 2 {
		return 0
	}
	parent, _ := strconv.Atoi(string(fields[1]))
	return parent
}

// IsDescendant reports whether a process descends from the caller.
func IsDescendant(pid int) bool {
	for self := os.Getpid(); pid > 1; {
		if pid = ParentPID(pid); pid == self {
			return true
		}
	}
	return false
}

// SignalDescendants signals the descendants that there are now. It pins each before it asks again,
// since a number can pass to a stranger.
func SignalDescendants(sig unix.Signal) {
	for _, entry := range List("/proc") {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || !IsDescendant(pid) {
			continue
		}
		if p, err := os.FindProcess(pid); err == nil {
			if IsDescendant(pid) {
				_ = p.Signal(sig)
			}
			_ = p.Release()
		}
	}
}

// KillDescendants returns when no descendant is left. It needs BecomeSubreaper to have been called.
func KillDescendants() {
	for {
		switch pid, err := unix.Wait4(-1, nil, unix.WALL|unix.WNOHANG, nil); {
		case errors.Is(err, unix.ECHILD):
			return
		case pid <= 0:
			SignalDescendants(unix.SIGKILL)
			_ = unix.Nanosleep(&unix.Timespec{Nsec: 200_000}, nil)
		}
	}
}
