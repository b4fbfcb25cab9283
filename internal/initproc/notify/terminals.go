package notify

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

// terminals are those that a jail without namespaces has made. They lie among the user's in /dev/pts, which
// Landlock refuses as a whole, so init opens them for the jail.
//
// Each path has an O_PATH descriptor. Once a master is closed its path passes to another terminal, but its
// file does not: that can no longer be opened.
type terminals map[string]int

// AddTerminals lets the jail open the terminals whose masters it has opened, and no others.
func (t Table) AddTerminals() {
	made := terminals{}
	// No terminal can be opened before it is unlocked.
	t.AddIf("ioctl", Is(1, unix.TIOCSPTLCK), func(c Call) unix.Errno {
		made.adopt(c)
		return 0
	})
	t.AddIf("ioctl", Is(1, unix.TIOCGPTPEER), func(c Call) unix.Errno {
		if peer, ok := made.adopt(c); ok {
			return c.openTerminal(peer, int(uint32(c.Argument[2])))
		}
		return 0
	})
	const kind = unix.O_ACCMODE | unix.O_CREAT | unix.O_PATH | unix.O_DIRECTORY
	t.addOpens(kind, unix.O_RDWR, made.open)
	// These are the flags of ">/dev/stderr" in sh and bash, and of fopen. Most else that writes a file has O_CLOEXEC.
	t.addOpens(kind|unix.O_EXCL|unix.O_CLOEXEC|unix.O_NOCTTY, unix.O_WRONLY|unix.O_CREAT, made.open)
}

// adopt returns the other end of the master in the call's first argument.
func (made terminals) adopt(c Call) (peer int, ok bool) {
	path, ok := c.peerPath()
	if !ok {
		return -1, false
	}
	peer, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, false
	}
	// Only this second look counts. If the file can ever be opened, it has had that path all along.
	if again, ok := c.peerPath(); !ok || again != path || !c.Waits() {
		unix.Close(peer)
		return -1, false
	}
	made.forgetClosed()
	if earlier, known := made[path]; known {
		unix.Close(earlier)
	}
	made[path] = peer
	return peer, true
}

// forgetClosed keeps the table within the kernel's limit on terminals.
func (made terminals) forgetClosed() {
	for path, peer := range made {
		if isClosed(peer) {
			unix.Close(peer)
			delete(made, path)
		}
	}
}

// peerPath is false unless the first argument was opened from this /dev/ptmx. The numbers
// of a container's host, say, mean other terminals here.
func (c Call) peerPath() (path string, ok bool) {
	var ptmx unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, "/dev/ptmx", 0, unix.STATX_INO|unix.STATX_MNT_ID, &ptmx) != nil {
		return "", false
	}
	info, _ := os.ReadFile(c.ProcDir() + "/fdinfo/" + c.FD(0))
	_, rest, isMaster := strings.Cut(string(info), "\ntty-index:\t")
	number, _, _ := strings.Cut(rest, "\n")
	isFromHere := strings.Contains(string(info), fmt.Sprintf("\nmnt_id:\t%d\nino:\t%d\n", ptmx.Mnt_id, ptmx.Ino))
	return "/dev/pts/" + number, isMaster && isFromHere
}

// open takes the path only as a hint. Whatever it leads to, the jail can get nothing but one of its own terminals.
func (made terminals) open(c Call, o opening) unix.Errno {
	if peer, ok := made[c.terminalPath(o.path)]; ok && !isClosed(peer) {
		return c.openTerminal(peer, o.flags)
	}
	return 0
}

func isClosed(peer int) bool {
	var stat unix.Stat_t
	return unix.Fstat(peer, &stat) != nil || stat.Nlink == 0
}

// terminalPath follows the links that stand for the caller's own descriptors.
func (c Call) terminalPath(path string) string {
	var fd string
	switch dir, name := filepath.Split(path); {
	case dir == "/dev/fd/", dir == "/proc/self/fd/":
		fd = name
	case path == "/dev/stdin":
		fd = "0"
	case path == "/dev/stdout":
		fd = "1"
	case path == "/dev/stderr":
		fd = "2"
	default:
		return path
	}
	target, _ := os.Readlink(c.ProcDir() + "/fd/" + fd)
	return target
}

// openTerminal never makes it init's controlling terminal.
func (c Call) openTerminal(peer, flags int) unix.Errno {
	fd, err := unix.Open(linux.FDPath(peer), flags&(unix.O_ACCMODE|unix.O_NONBLOCK|unix.O_APPEND)|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	return c.returnOpened(fd, err, flags)
}
