package control

import (
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/linux/terminal"
	"cordon/internal/spec"
)

// Which terminals a jail can write is not asked of its supervisor, which may be suspended while the jail goes on.
// Most show in /proc. For each of the others, the supervisor keeps an empty file beside the sockets:
//
//	relays-terminals/PID-DEVICE-RANDOM
func terminalsDir(dir string) string { return dir + "-terminals" }

// AnyTerminal stands for all of the user's, in place of a device number.
const AnyTerminal = 0

// MarkTerminal says that this process's jail, whose socket is in dir, can write a terminal.
func MarkTerminal(dir string, device uint64) (unmark func(), err error) {
	dir = terminalsDir(dir)
	_ = os.MkdirAll(dir, 0o700)
	for _, mark := range Sockets(dir) {
		if unix.Kill(mark.PID, 0) != nil {
			_ = os.Remove(dir + "/" + mark.socket)
		}
	}
	path := fmt.Sprintf("%s/%d-%d-%s", dir, os.Getpid(), device, rand.Text())
	return func() { _ = os.Remove(path) }, os.WriteFile(path, nil, 0o600)
}

// CheckTerminal returns an error if a running jail can write the terminal on one of this process's standard streams, and
// so could change what a question seems to be. It takes the directories of all jails' sockets. Call it before
// asking, and again before acting on the answer.
func CheckTerminal(dirs []string) error {
	ours := terminal.Devices(unix.Stdin, unix.Stdout, unix.Stderr)
	if len(ours) == 0 {
		return nil
	}
	isOurs := func(device uint64) bool { return device == AnyTerminal || slices.Contains(ours, device) }
	processes := terminal.ReadProcesses()
	// By their inits too, for the jails of another store.
	supervisors := processes.ParentsOf(spec.InitName, spec.LandlockInitName)
	for _, dir := range dirs {
		for _, j := range Find(dir) {
			supervisors = append(supervisors, j.PID)
		}
	}
	marked := markedTerminals(dirs)
	for _, pid := range supervisors {
		if pid != os.Getpid() && slices.ContainsFunc(slices.Concat(marked[pid], processes.Reached(pid)), isOurs) {
			return fault.New("use another terminal, or end that jail; cordon ps lists them",
				"a running jail (process %d) can write to this terminal, and so could change what you are shown", pid)
		}
	}
	return nil
}

func markedTerminals(dirs []string) map[int][]uint64 {
	marked := map[int][]uint64{}
	for _, dir := range dirs {
		for _, entry := range linux.List(terminalsDir(dir)) {
			owner, rest, _ := strings.Cut(entry.Name(), "-")
			number, _, _ := strings.Cut(rest, "-")
			pid, _ := strconv.Atoi(owner)
			device, _ := strconv.ParseUint(number, 10, 64)
			marked[pid] = append(marked[pid], device)
		}
	}
	return marked
}
