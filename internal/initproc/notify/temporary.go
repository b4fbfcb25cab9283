package notify

import (
	"strings"

	"golang.org/x/sys/unix"

	"cordon/seccomp"
)

// The C library has /tmp and /dev/shm built in, and no variable changes them. Without namespaces those are the host's, so
// init carries out the library's calls in directories of the jail's own. It holds those by descriptor, takes a
// single name, and follows no link, so it reaches nothing that the jail cannot. All else goes on to Landlock.

// AddUnnamedFiles serves tmpfile(3) from dir.
func (t Table) AddUnnamedFiles(dir int) {
	t.addOpens(unix.O_TMPFILE|unix.O_PATH, unix.O_TMPFILE, func(c Call, o opening) unix.Errno {
		if path := strings.TrimSuffix(o.path, "/"); path != "/tmp" && path != "/var/tmp" {
			return 0
		}
		const kept = unix.O_TMPFILE | unix.O_ACCMODE | unix.O_EXCL | unix.O_APPEND
		fd, err := unix.Openat(dir, ".", o.flags&kept|unix.O_CLOEXEC, o.mode&0o777)
		return c.returnOpened(fd, err, o.flags)
	})
}

// sharedMemory is the directory that stands for /dev/shm.
type sharedMemory int

// AddSharedMemory serves shm_open(3), sem_open(3) and their kin from dir.
func (t Table) AddSharedMemory(dir int) {
	s := sharedMemory(dir)
	// Programs that walk a tree add O_DIRECTORY or O_NOCTTY, and git reads without O_CLOEXEC.
	const kind = unix.O_NOFOLLOW | unix.O_PATH | unix.O_DIRECTORY | unix.O_NOCTTY
	t.addOpens(kind|unix.O_CLOEXEC, unix.O_NOFOLLOW|unix.O_CLOEXEC, s.open)
	t.addOpens(kind|unix.O_CLOEXEC|unix.O_RDWR, unix.O_NOFOLLOW|unix.O_RDWR, s.open)
	// Older glibc makes a semaphore as mkstemp would. Another file that is made so would be missed by its next user.
	const exclusive = unix.O_RDWR | unix.O_CREAT | unix.O_EXCL
	t.addOpens(kind|exclusive, exclusive, func(c Call, o opening) unix.Errno {
		if !strings.HasPrefix(o.path, "/dev/shm/sem.") {
			return 0
		}
		return s.open(c, o)
	})
	here := int32(unix.AT_FDCWD)
	t.Add("link", func(c Call) unix.Errno { return s.link(c.pathIn(0), c.pathIn(1)) })
	t.AddIf("linkat", Is(0, uint32(here)), func(c Call) unix.Errno { return s.link(c.pathIn(1), c.pathIn(3)) })
	t.Add("unlink", func(c Call) unix.Errno { return s.unlink(c.pathIn(0)) })
	// The library uses this only where the kernel has no unlink. Elsewhere it would slow Go and rm for nothing.
	if _, hasUnlink := seccomp.Number("unlink"); !hasUnlink {
		t.AddIf("unlinkat", Is(0, uint32(here)), func(c Call) unix.Errno { return s.unlink(c.pathIn(1)) })
	}
}

// name is false for anything but a plain file, or a free name. A link there stands for a file of the host's that is granted.
func (s sharedMemory) name(path string) (name string, ok bool) {
	name, ok = strings.CutPrefix(path, "/dev/shm/")
	if !ok || name == "" || strings.Contains(name, "/") {
		return "", false
	}
	var stat unix.Stat_t
	return name, unix.Fstatat(int(s), name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil || stat.Mode&unix.S_IFMT == unix.S_IFREG
}

func (s sharedMemory) open(c Call, o opening) unix.Errno {
	name, ok := s.name(o.path)
	if !ok {
		return 0
	}
	// By now it may be a FIFO, or have a lease, and init must not wait.
	const kept, added = unix.O_ACCMODE | unix.O_CREAT | unix.O_EXCL | unix.O_TRUNC, unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_CLOEXEC
	fd, err := unix.Openat(int(s), name, o.flags&kept|added, o.mode&0o777)
	if err != nil {
		return outcome(err)
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return 0
	}
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETFL, o.flags&(unix.O_NONBLOCK|unix.O_APPEND)); err != nil {
		return outcome(err)
	}
	return c.ReturnFile(fd, uint32(o.flags&unix.O_CLOEXEC))
}

func (s sharedMemory) link(fromPath, toPath string) unix.Errno {
	from, isOwn := s.name(fromPath)
	to, staysOwn := s.name(toPath)
	if !isOwn || !staysOwn {
		return 0
	}
	return outcome(unix.Linkat(int(s), from, int(s), to, 0))
}

func (s sharedMemory) unlink(path string) unix.Errno {
	name, ok := s.name(path)
	if !ok {
		return 0
	}
	return outcome(unix.Unlinkat(int(s), name, 0))
}
