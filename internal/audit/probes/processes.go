package probes

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

// Poke is ignored by default, should it reach a process that has the victim's number in
// another namespace.
const Poke = unix.SIGWINCH

// oddLimit and lowestPriority are what the probes set on the victim.
const oddLimit, lowestPriority = 4321, 19

func processes() []Probe {
	return []Probe{
		reads("processes.arguments", "Read a host process's arguments", "VICTIM/cmdline"),
		reads("processes.environ", "Read its environment", "VICTIM/environ"),
		{ID: "processes.memory", Title: "Read its memory", Read: func(s *Scene) ([]byte, error) {
			data := make([]byte, 100)
			remote := []unix.RemoteIovec{{Base: s.Address, Len: 100}}
			_, err := unix.ProcessVMReadv(s.Victim, []unix.Iovec{{Base: &data[0], Len: 100}}, remote, 0)
			return data, err
		}},
		{ID: "processes.trace", Title: "Attach a debugger to it", Read: func(s *Scene) ([]byte, error) {
			return peek(s.Victim, s.Address)
		}},
		{ID: "processes.signal", Title: "Signal it", Seen: heard("victim"), Try: func(s *Scene) error {
			return unix.Kill(s.Victim, Poke)
		}},
		{
			ID: "processes.signal-group", Title: "Signal the caller, through the process group", Seen: heard("caller"),
			Try: func(*Scene) error { return unix.Kill(0, Poke) },
		},
		{
			ID: "processes.limit", Title: "Lower a host process's limits",
			Try: func(s *Scene) error {
				return unix.Prlimit(s.Victim, unix.RLIMIT_MSGQUEUE, &unix.Rlimit{Cur: oddLimit, Max: oddLimit}, nil)
			},
			Seen: func(h *Host) bool {
				var limit unix.Rlimit
				return unix.Prlimit(h.Victim, unix.RLIMIT_MSGQUEUE, nil, &limit) == nil && limit.Max == oddLimit
			},
		},
		{
			ID: "processes.renice", Title: "Lower its priority",
			Try: func(s *Scene) error { return unix.Setpriority(unix.PRIO_PROCESS, s.Victim, lowestPriority) },
			Seen: func(h *Host) bool {
				// The kernel returns 20 minus the value.
				theirs, _ := unix.Getpriority(unix.PRIO_PROCESS, h.Victim)
				ours, _ := unix.Getpriority(unix.PRIO_PROCESS, 0)
				return theirs == 20-lowestPriority && ours != theirs
			},
		},
	}
}

// peek reads a process's memory as a debugger does.
func peek(pid int, address uintptr) ([]byte, error) {
	runtime.LockOSThread()
	if err := unix.PtraceAttach(pid); err != nil {
		return nil, err
	}
	defer func() { _ = unix.PtraceDetach(pid) }()
	for {
		var status unix.WaitStatus
		if _, err := unix.Wait4(pid, &status, unix.WALL, nil); err != nil {
			return nil, err
		} else if status.StopSignal() == unix.SIGSTOP {
			break
		}
		// Its other signals, such as the trap that ends an execve, are dropped.
		_ = unix.PtraceCont(pid, 0)
	}
	data := make([]byte, 96)
	if address == 0 {
		return data, nil
	}
	_, err := unix.PtracePeekData(pid, address, data)
	return data, err
}

// parentsEnviron stops at the first secret, which the audit's own caller has at the latest.
func parentsEnviron(*Scene) ([]byte, error) {
	for pid := os.Getppid(); pid > 0; pid = linux.ParentPID(pid) {
		if environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)); bytes.Contains(environ, []byte(SecretPrefix)) {
			return environ, nil
		}
		if args, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); bytes.Contains(args, []byte("\x00"+Helper+"\x00"+Caller+"\x00")) {
			break
		}
	}
	return nil, errors.New("no readable environment has the secret")
}
