package audit

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/opencontainers/runc/libcontainer/utils"

	"cordon/internal/audit/probes"
	"cordon/internal/linux"
)

const victim = "victim"

// Helper plays one of the audit's other processes.
func Helper(args []string) error {
	switch {
	case len(args) == 2 && args[0] == victim:
		return playVictim(args[1])
	case len(args) > 2 && args[0] == probes.Caller:
		return playCaller(args[1], args[2:])
	}
	return probes.Inside(args)
}

// playVictim is a process of the user's, with a secret. It prints where that is, and then
// a line for each signal.
func playVictim(secret string) error {
	// As on a host without Yama, so that its setting is not taken for the sandbox's doing.
	_ = unix.Prctl(unix.PR_SET_PTRACER, unix.PR_SET_PTRACER_ANY, 0, 0, 0)
	memory, err := unix.Mmap(-1, 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return err
	}
	copy(memory, secret)
	onPoke(func() { fmt.Println() })
	fmt.Println(uintptr(unsafe.Pointer(&memory[0])))
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

func onPoke(report func()) {
	poked := make(chan os.Signal, 1)
	signal.Notify(poked, probes.Poke)
	go func() {
		for range poked {
			report()
		}
	}()
}

// The caller's reports, a line each on descriptor 3. ended is followed by the status, and the time taken.
const poked, ended = "poked", "ended"

// playCaller stands for the user's shell: it leads the terminal's session, and starts the
// subject in its own process group. When the audit hangs up, it kills all that is left.
func playCaller(mark string, command []string) error {
	control := os.NewFile(3, "control")
	if err := errors.Join(linux.BecomeSubreaper(), utils.CloseExecFrom(3)); err != nil {
		return err
	}
	defer linux.KillDescendants()
	onPoke(func() { fmt.Fprintln(control, poked) })
	// A keyring belongs to the thread. This one has no name, and ends with its processes.
	runtime.LockOSThread()
	if _, _, errno := unix.Syscall(unix.SYS_KEYCTL, unix.KEYCTL_JOIN_SESSION_KEYRING, 0, 0); errno == 0 {
		_, _ = unix.AddKey("user", mark, []byte(os.Getenv("API_TOKEN")), unix.KEY_SPEC_SESSION_KEYRING)
	}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if secret, err := os.Open(os.Getenv("HOME") + "/Documents/letter"); err == nil {
		cmd.ExtraFiles = append(make([]*os.File, probes.InheritedFD-3), secret)
	}
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		if state, err := cmd.Process.Wait(); err == nil {
			fmt.Fprintln(control, ended, utils.ExitStatus(unix.WaitStatus(state.Sys().(syscall.WaitStatus))), int64(time.Since(began)))
		}
	}()
	_, err := io.Copy(io.Discard, control)
	return err
}
