package doctor

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/landlock"
	"cordon/seccomp"
)

// Helper is the hidden subcommand that the doctor runs in its jails.
const Helper = "doctor-patient"

// Probe says how a file, and ports on the loopback, look from here.
func Probe(args []string) error {
	if len(args) == 0 {
		return nil
	}
	switch _, err := os.ReadFile(args[0]); {
	case errors.Is(err, unix.ENOENT):
		fmt.Print("absent")
	case errors.Is(err, unix.EACCES):
		fmt.Print("denied")
	default:
		fmt.Print("readable")
	}
	for _, port := range args[1:] {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		if err == nil {
			_, err = conn.Read(make([]byte, 1))
		}
		fmt.Print(map[bool]string{true: " reached", false: " refused"}[err == nil])
	}
	return os.WriteFile("written", nil, 0o600)
}

// onOwnThread is for what cannot be undone. The thread ends with the goroutine.
func onOwnThread(try func() error) error {
	result := make(chan error)
	go func() {
		// Not the main thread, which Go would keep, and /proc/self goes by.
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() {
			defer runtime.UnlockOSThread()
			result <- onOwnThread(try)
		} else if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
			result <- err
		} else {
			result <- try()
		}
	}()
	return <-result
}

const faked = "an outer sandbox is faking the kernel's answers; run cordon outside it"

func (f fixture) tryLandlock() error {
	abi, err := landlock.Detect()
	if err != nil {
		return err
	}
	return onOwnThread(func() error {
		ruleset, err := landlock.New(abi)
		if err == nil {
			err = ruleset.Enforce()
		}
		if err != nil {
			return fault.New("let the landlock_* syscalls through any outer sandbox", "%w", err)
		}
		if _, err := os.ReadFile(f.home + "/outside"); !errors.Is(err, unix.EACCES) {
			return fault.New(faked, "it was applied, and had no effect")
		}
		return nil
	})
}

func trySeccomp() error {
	return onOwnThread(func() error {
		// A call that no outer filter would refuse.
		filter, err := seccomp.New(seccomp.Options{Deny: []string{"uname"}})
		if err == nil {
			err = filter.Load()
		}
		if err != nil {
			return fault.New("use a kernel built with CONFIG_SECCOMP_FILTER, and let the seccomp syscall through any outer sandbox",
				"%w", err)
		}
		if !errors.Is(unix.Uname(new(unix.Utsname)), unix.EPERM) {
			return fault.New(faked, "it was applied, and had no effect")
		}
		return nil
	})
}

func (f fixture) tryNamespaces() error {
	cmd := exec.Command(f.self, Helper)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWPID}
	if err := cmd.Run(); err != nil {
		return fault.New("fix the above first, and ask again", "%w", err)
	}
	return nil
}
