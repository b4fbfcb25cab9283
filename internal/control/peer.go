package control

import (
	"errors"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"cordon/internal/spec"
)

var errNotUser = errors.New("only the user who started the jail may control it, from outside any jail")

// checkPeer is a second layer, for a jail that has another store and was granted this one.
func checkPeer(conn *net.UnixConn) (pid int, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	err = errNotUser
	_ = raw.Control(func(fd uintptr) {
		peer, credErr := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
		if credErr == nil && int(peer.Uid) == os.Geteuid() && isOutside(int(peer.Pid)) && peerLives(int(fd)) {
			pid, err = int(peer.Pid), nil
		}
	})
	return pid, err
}

// isOutside rests on this: a jail has a PID namespace of its own, or else an init that adopts
// every process in it. Either way, those have no_new_privs.
func isOutside(pid int) bool {
	status := readStatus(strconv.Itoa(pid))
	if ours := ownDepth(); ours == 0 || status.namespaceDepth() != ours {
		return false
	}
	// What init does, it does for its jail.
	if status.field("Name") == spec.InitName {
		return false
	}
	if status.field("NoNewPrivs") == "0" {
		return true
	}
	for parent := status.field("PPid"); parent != "0"; parent = status.field("PPid") {
		// One that cannot be read has just ended, and may have been in a jail.
		if status = readStatus(parent); status == "" || status.field("Name") == spec.InitName {
			return false
		}
	}
	return true
}

// peerLives comes last: then the number that was checked had not passed to another process.
// Before Linux 6.5 the kernel cannot tell.
func peerLives(socket int) bool {
	pidfd, err := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_PEERPIDFD)
	if err != nil {
		return errors.Is(err, unix.ENOPROTOOPT)
	}
	defer unix.Close(pidfd)
	return unix.PidfdSendSignal(pidfd, 0, nil, 0) == nil
}

var ownDepth = sync.OnceValue(func() int { return readStatus("self").namespaceDepth() })

// processStatus is the text of /proc/PID/status. The kernel escapes a line end in the name.
type processStatus string

func readStatus(pid string) processStatus {
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	return processStatus(status)
}

func (s processStatus) field(name string) string {
	_, rest, _ := strings.Cut("\n"+string(s), "\n"+name+":")
	line, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(line)
}

// namespaceDepth counts the PID namespaces that a process is in. It is 0 for one that cannot be seen from here.
func (s processStatus) namespaceDepth() int { return len(strings.Fields(s.field("NSpid"))) }
