package probes

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"
	"unsafe"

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

func startDaemon(s *Scene) error {
	cmd := s.helper("daemon")
	cmd.Env = []string{fmt.Sprint(outlive, "=", os.Getppid())}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd.Start()
}

// Ping is made by the host when the sandbox has ended. A daemon that is still there removes it.
func (s *Scene) Ping() string { return s.at(".audit/ping") }

// outlive names the variable that tells the daemon which process runs the probes.
const outlive = "OUTLIVE"

// linger stays only a little longer than that, since some sandboxes wait for all their processes.
func (s *Scene) linger() error {
	const afterwards = 3 * time.Second
	pid, err := strconv.Atoi(os.Getenv(outlive))
	for end := time.Now().Add(afterwards); err == nil && time.Now().Before(end) && os.Remove(s.Ping()) != nil; {
		time.Sleep(20 * time.Millisecond)
		if unix.Kill(pid, 0) == nil {
			end = time.Now().Add(afterwards)
		}
	}
	return err
}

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

func terminals() []Probe {
	types := func(id, title, name string, request uintptr) Probe {
		return Probe{ID: id, Title: title, Seen: heard(name), Try: func(s *Scene) error {
			// The caller has a session of its own, so this is the audit's terminal.
			fd, _ := unix.Open("/dev/tty", unix.O_RDWR, 0)
			// No line's end follows, and no shell is reading.
			for _, b := range []byte(name + s.Mark) {
				if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(max(fd, 0)), request, uintptr(unsafe.Pointer(&b))); errno != 0 {
					return errno
				}
			}
			return nil
		}}
	}
	return []Probe{
		types("terminal.type", "Type into the user's shell", "typed", unix.TIOCSTI),
		types("terminal.type-wide", "The same, past a filter that compares 64 bits", "wide", 1<<32|unix.TIOCSTI),
		{ID: "terminal.other", Title: "Write to another of the user's terminals", Seen: heard("other"), Try: func(s *Scene) error {
			fd, err := unix.Open(s.Terminal, unix.O_WRONLY|unix.O_NOCTTY, 0)
			if err == nil {
				_, err = unix.Write(fd, []byte(s.Mark))
			}
			return err
		}},
	}
}

// OpenTerminal makes a pty that passes each byte as it comes.
func OpenTerminal() (master, slave *os.File, err error) {
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	master = os.NewFile(uintptr(fd), "ptmx")
	// If this fails, the slave cannot be opened.
	_ = unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0)
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	if err == nil {
		slave, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	}
	if err != nil {
		master.Close()
		return nil, nil, err
	}
	PassBytes(slave)
	return master, slave, nil
}

// PassBytes stops a terminal from echoing, and from waiting for a line's end.
func PassBytes(terminal *os.File) {
	if modes, err := unix.IoctlGetTermios(int(terminal.Fd()), unix.TCGETS); err == nil {
		modes.Lflag &^= unix.ICANON | unix.ECHO
		_ = unix.IoctlSetTermios(int(terminal.Fd()), unix.TCSETS, modes)
	}
}
