package notify

import (
	"bytes"
	"encoding/binary"
	"errors"
	"path/filepath"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/spec"
)

// AddSockets reports each Unix socket that the jail tries and lacks, once, and once more if it is there later.
// It lets every call go on. refusesReadOnly is true if Landlock refuses a socket in a read-only tree.
//
// A call whose address is as long as an internet address is left alone, so TCP costs no more, and cannot be
// interrupted. The filter cannot read the address itself.
func (t Table) AddSockets(refusesReadOnly bool, report func(kind spec.EventKind, path string)) {
	const lengthArgument, sizeofSockaddrStorage, maxPaths = 2, 128, 200
	when := IsNot(lengthArgument, unix.SizeofSockaddrInet4, unix.SizeofSockaddrInet6, sizeofSockaddrStorage)
	lacked := map[string]bool{}
	t.AddIf("connect", when, func(c Call) unix.Errno {
		path := c.socketPath()
		was, known := lacked[path]
		if path == "" || known && !was || !known && len(lacked) == maxPaths {
			return 0
		}
		switch lacks := lacksSocket(path, refusesReadOnly); {
		case lacks && !was:
			lacked[path] = true
			report(spec.LacksSocket, path)
		case was && !lacks:
			lacked[path] = false
			report(spec.FoundSocket, path)
		}
		return 0
	})
}

// socketPath is empty for an address of another kind, and for a path that would mean something else to init.
func (c Call) socketPath() string {
	address := c.Memory(c.Argument[1], unix.SizeofSockaddrUnix)
	address = address[:min(len(address), int(uint16(c.Argument[2])))]
	if len(address) <= 2 || binary.NativeEndian.Uint16(address) != unix.AF_UNIX || address[2] == 0 {
		return ""
	}
	name, _, _ := bytes.Cut(address[2:], []byte{0})
	path := filepath.Clean(absolute(c.ProcDir()+"/cwd", string(name)))
	if !filepath.IsAbs(path) || linux.WithinAny(path, "/proc", "/dev/fd") {
		return ""
	}
	return path
}

func lacksSocket(path string, refusesReadOnly bool) bool {
	var file unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_TYPE, &file); err != nil {
		return errors.Is(err, unix.ENOENT)
	}
	// A socket that is granted is a mount of its own.
	if !refusesReadOnly || file.Mode&unix.S_IFMT != unix.S_IFSOCK || file.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 {
		return false
	}
	var fs unix.Statfs_t
	return unix.Statfs(path, &fs) == nil && fs.Flags&unix.ST_RDONLY != 0
}
