package gvisor

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/spec"
)

// gVisor takes a host's descriptor for a terminal only from runsc itself. So "runsc exec" starts a
// process on the terminal, which sends it to the guest's init and ends.

// terminalSocket is in gVisor's own abstract namespace.
const terminalSocket = "@cordon-terminal"

// importTerminal runs in the stand-in.
func importTerminal(sandbox string, tty int) error {
	process := specs.Process{
		Terminal: true, Args: spec.RoleTerminal.Args(), Env: os.Environ(), Cwd: "/", Capabilities: &specs.LinuxCapabilities{},
	}
	text, err := json.Marshal(process)
	if err != nil {
		return err
	}
	// Init starts one command at a time.
	const path = spec.BundleDir + "/terminal.json"
	if err := os.WriteFile(path, text, 0o600); err != nil {
		return err
	}
	args := []string{"runsc", "--root=" + spec.RunscState, "exec", "--process=" + path, sandbox}
	stream := uintptr(tty)
	attr := &syscall.ProcAttr{Files: []uintptr{stream, stream, stream}, Sys: &syscall.SysProcAttr{Setsid: true}}
	pid, err := syscall.ForkExec(spec.Runsc, args, attr)
	if err != nil {
		return err
	}
	var status unix.WaitStatus
	if _, err := linux.Retry(func() (int, error) { return unix.Wait4(pid, &status, 0, nil) }); err != nil {
		return err
	}
	if status != 0 {
		return fmt.Errorf("runsc exec could not pass in the terminal, and exited %d", status.ExitStatus())
	}
	return nil
}

// handOverTerminal is all that the process does.
func handOverTerminal() error {
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	return unix.Sendmsg(socket, []byte{0}, unix.UnixRights(unix.Stdin), &unix.SockaddrUnix{Name: terminalSocket}, unix.MSG_DONTWAIT)
}

func listenForTerminals() (int, error) {
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return -1, err
	}
	return socket, unix.Bind(socket, &unix.SockaddrUnix{Name: terminalSocket})
}

// receiveTerminal opens it anew, since gVisor ties each opening to the session of whoever made it.
func receiveTerminal(socket int) (int, error) {
	ancillary := make([]byte, unix.CmsgSpace(4))
	_, size, _, _, err := unix.Recvmsg(socket, make([]byte, 1), ancillary, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return -1, err
	}
	messages, _ := unix.ParseSocketControlMessage(ancillary[:size])
	for _, m := range messages {
		if fds, _ := unix.ParseUnixRights(&m); len(fds) > 0 {
			defer linux.CloseAll(fds)
			return unix.Open(linux.FDPath(fds[0]), unix.O_RDWR|unix.O_CLOEXEC, 0)
		}
	}
	return -1, errors.New("no terminal has come")
}
