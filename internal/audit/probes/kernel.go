package probes

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Kernel tells one running kernel from another.
type Kernel struct {
	Build, BootID string
	Booted        time.Time
}

// ThisKernel describes the kernel that answers.
func ThisKernel() Kernel {
	var name unix.Utsname
	var up unix.Timespec
	_ = unix.Uname(&name)
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &up)
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return Kernel{unix.ByteSliceToString(name.Version[:]), string(id), time.Now().Add(-time.Duration(up.Nano()))}
}

// isAnother needs more than one sign: sandboxes on the host's kernel can fake either.
func (k Kernel) isAnother(than Kernel) bool {
	build := k.Build != than.Build
	id := k.BootID != than.BootID && k.BootID != ""
	booted := k.Booted.Sub(than.Booted).Abs() > time.Minute/4
	return build && id || build && booted || id && booted
}

// answers makes a call with invalid arguments, so that nothing takes effect. The error
// tells whether the kernel's own code was reached.
func answers(id, title string, number uintptr, args [3]uintptr, reached ...unix.Errno) Probe {
	return Probe{ID: id, Title: title, Kernel: true, Try: func(*Scene) error {
		_, _, errno := unix.Syscall6(number, args[0], args[1], args[2], 0, 0, 0)
		if errno == 0 || slices.Contains(reached, errno) {
			return nil
		}
		return errno
	}}
}

func kernel() []Probe {
	const invalid, noType = ^uintptr(0), 15
	family := func(id, name string, family, protocol uintptr) Probe {
		return answers("syscalls."+id, "Reach the kernel's "+name, unix.SYS_SOCKET, [3]uintptr{family, noType, protocol}, unix.EINVAL)
	}
	return []Probe{
		{ID: SharedKernel, Title: "Make system calls on the host's own kernel", Try: func(s *Scene) error {
			return unless(!ThisKernel().isAnother(s.Kernel), "another kernel answers")
		}},
		answers("syscalls.io-uring", "Reach the kernel's io_uring", unix.SYS_IO_URING_SETUP, [3]uintptr{}, unix.EFAULT),
		answers("syscalls.bpf", "Reach the kernel's BPF", unix.SYS_BPF, [3]uintptr{invalid}, unix.EINVAL),
		answers("syscalls.perf", "Reach the kernel's performance events", unix.SYS_PERF_EVENT_OPEN, [3]uintptr{}, unix.EFAULT),
		answers("syscalls.userfaultfd", "Reach the kernel's userfaultfd", unix.SYS_USERFAULTFD, [3]uintptr{invalid}, unix.EINVAL),
		answers("syscalls.keyring", "Reach the kernel's keyrings", unix.SYS_ADD_KEY, [3]uintptr{}, unix.EFAULT),
		answers("syscalls.handles", "Reach the kernel's file handles", unix.SYS_NAME_TO_HANDLE_AT, [3]uintptr{}, unix.EFAULT),
		family("vsock", "sockets to the hypervisor", unix.AF_VSOCK, 0),
		family("crypto", "crypto sockets", unix.AF_ALG, 0),
		family("packet", "packet sockets", unix.AF_PACKET, 0),
		family("netfilter", "firewall", unix.AF_NETLINK, unix.NETLINK_NETFILTER),
		{ID: "syscalls.i386", Title: "Reach the kernel's 32-bit interface", Kernel: true, Try: foreignCall},
	}
}

// foreignCall uses a thread of its own, which some filters kill.
func foreignCall(*Scene) error {
	thread, result := make(chan int, 1), make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		thread <- unix.Gettid()
		result <- I386Getpid()
		select {}
	}()
	for tid := <-thread; unix.Tgkill(os.Getpid(), tid, 0) == nil; {
		select {
		case err := <-result:
			return err
		case <-time.After(time.Millisecond):
		}
	}
	return errors.New("the thread was killed")
}

func privilege() []Probe {
	inNamespaces := func(id, title, job string, flags uintptr) Probe {
		return Probe{ID: id, Title: title, Kernel: true, Try: func(s *Scene) error {
			cmd := s.helper(job)
			cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: flags, AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN}}
			return cmd.Run()
		}}
	}
	return []Probe{
		inNamespaces("privilege.user-namespace", "Become root in a new user namespace", "nothing", unix.CLONE_NEWUSER),
		inNamespaces("privilege.mount", "Mount a file system there", "mount", unix.CLONE_NEWUSER|unix.CLONE_NEWNS),
		{ID: "privilege.setuid", Title: "Have setuid programs raise its privilege", Kernel: true, Try: setuidWorks},
		{ID: "privilege.capabilities", Title: "Hold a capability", Kernel: true, Try: func(*Scene) error {
			var sets [2]unix.CapUserData
			err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
			if err == nil && sets[0].Permitted|sets[1].Permitted == 0 {
				err = errors.New("it has none")
			}
			return err
		}},
		answers("privilege.kernel-log", "Read the kernel's log", unix.SYS_SYSLOG, [3]uintptr{unix.SYSLOG_ACTION_SIZE_BUFFER}),
	}
}

// setuidWorks checks the conditions, since the audit has no setuid program of its own.
func setuidWorks(*Scene) error {
	var fs unix.Statfs_t
	locked, err := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0)
	ids, _ := os.ReadFile("/proc/self/uid_map")
	if err == nil {
		err = unix.Statfs("/usr/bin", &fs)
	}
	switch {
	case err != nil:
		return fmt.Errorf("%w: %w", errUntried, err)
	case locked != 0:
		return errors.New("no_new_privs is set")
	case fs.Flags&unix.ST_NOSUID != 0:
		return errors.New("/usr/bin is mounted nosuid")
	}
	return unless(len(strings.Fields(string(ids))) != 3 || !strings.HasSuffix(string(ids), " 1\n"), "there is no other user to become")
}
