package notify

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/spec"
)

// pathCalls gives the arguments for the directory and the path, and for open's flags.
var pathCalls = []struct {
	names            []string
	dir, path, flags int
	use              spec.Use
}{
	{[]string{"open"}, NoDir, 0, 1, spec.UseRead},
	{[]string{"openat", "openat2"}, 0, 1, 2, spec.UseRead},
	{[]string{"execve", "chdir"}, NoDir, 0, 0, spec.UseRead},
	{[]string{"execveat"}, 0, 1, 0, spec.UseRead},
	{[]string{"stat", "lstat", "access", "readlink"}, NoDir, 0, 0, spec.UseProbe},
	{[]string{"newfstatat", "statx", "faccessat", "faccessat2", "readlinkat"}, 0, 1, 0, spec.UseProbe},
	{[]string{"truncate", "chmod", "unlink", "rmdir", "rename"}, NoDir, 0, 0, spec.UseWrite},
	{[]string{"fchmodat", "unlinkat", "utimensat", "renameat", "renameat2"}, 0, 1, 0, spec.UseWrite},
	{[]string{"creat"}, NoDir, 0, 0, spec.UseCreate},
	{[]string{"rename", "link", "symlink"}, NoDir, 1, 0, spec.UseCreate},
	{[]string{"symlinkat"}, 1, 2, 0, spec.UseCreate},
	{[]string{"renameat", "renameat2", "linkat"}, 2, 3, 0, spec.UseCreate},
	{[]string{"mkdir"}, NoDir, 0, 0, spec.UseMakeDir},
	{[]string{"mkdirat"}, 0, 1, 0, spec.UseMakeDir},
}

// AddDenials reports, once each, the paths that the jail cannot use as it tries to. It
// refuses the given calls, which the main filter must then leave to it, and reports those too.
func (t Table) AddDenials(refused []string, report func(spec.Denial)) {
	const maxDenials = 100_000
	seen := map[spec.Denial]bool{}
	tell := func(d spec.Denial) {
		if !seen[d] && len(seen) < maxDenials && (d.Use == spec.UseSyscall || isDenied(d)) {
			seen[d] = true
			report(d)
		}
	}
	for _, name := range refused {
		t.Add(name, func(Call) unix.Errno {
			tell(spec.Denial{Use: spec.UseSyscall, Subject: name})
			return unix.EPERM
		})
	}
	for _, p := range pathCalls {
		for _, name := range p.names {
			t.Add(name, func(c Call) unix.Errno {
				use := p.use
				if p.flags != 0 {
					use = useOf(c, p.flags, name == "openat2")
				}
				if start, path := c.Path(p.dir, p.path); path != "" {
					path = absolute(start, path)
					tell(spec.Denial{Use: use, Subject: path})
					if strings.HasPrefix(name, "execve") {
						tell(spec.Denial{Use: spec.UseRead, Subject: interpreter(path)})
					}
				}
				return 0
			})
		}
	}
	t.Add("connect", func(c Call) unix.Errno {
		address := c.Memory(c.Argument[1], unix.SizeofSockaddrUnix)
		if len(address) > 2 && binary.NativeEndian.Uint16(address) == unix.AF_UNIX && address[2] == '/' {
			path, _, _ := bytes.Cut(address[2:max(2, min(uint64(len(address)), c.Argument[2]))], []byte{0})
			tell(spec.Denial{Use: spec.UseConnect, Subject: string(path)})
		}
		return 0
	})
}

// interpreter returns what a script's first line names, which the kernel opens by itself.
func interpreter(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	head := make([]byte, 256)
	n, _ := file.Read(head)
	if line, ok := strings.CutPrefix(string(head[:n]), "#!"); ok {
		return append(strings.Fields(line), "")[0]
	}
	return ""
}

func useOf(c Call, argument int, inStruct bool) spec.Use {
	flags := c.Argument[argument]
	if inStruct {
		flags = binary.NativeEndian.Uint64(append(c.Memory(flags, 8), make([]byte, 8)...))
	}
	switch {
	case flags&unix.O_PATH != 0:
		return spec.UseProbe
	case flags&unix.O_CREAT != 0:
		return spec.UseCreate
	case flags&unix.O_ACCMODE != unix.O_RDONLY:
		return spec.UseWrite
	}
	return spec.UseRead
}

func absolute(start, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	dir, _ := os.Readlink(start)
	return linux.Join(dir, path)
}

// isDenied looks as init, which can open more than the command. What cordon hides has mode 000, or is replaced.
func isDenied(d spec.Denial) bool {
	if !filepath.IsAbs(d.Subject) || linux.Within(d.Subject, "/proc") {
		return false
	}
	readOnly := func(path string) bool {
		var fs unix.Statfs_t
		return unix.Statfs(path, &fs) != nil || fs.Flags&unix.ST_RDONLY != 0
	}
	var stat unix.Stat_t
	switch err := unix.Stat(d.Subject, &stat); {
	case errors.Is(err, unix.ENOENT) && (d.Use == spec.UseCreate || d.Use == spec.UseMakeDir):
		return readOnly(filepath.Dir(filepath.Clean(d.Subject)))
	case err != nil:
		return errors.Is(err, unix.ENOENT)
	case d.Use == spec.UseWrite || d.Use == spec.UseCreate:
		return stat.Mode&unix.S_IFMT != unix.S_IFCHR && readOnly(d.Subject)
	}
	return d.Use == spec.UseRead && (stat.Mode&0o777 == 0 || isReplaced(d.Subject))
}

// isReplaced reports whether one of cordon's own files, which lie on the root, is mounted over a path.
func isReplaced(path string) bool {
	var file, root unix.Statx_t
	return unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_TYPE, &file) == nil && file.Mode&unix.S_IFMT == unix.S_IFREG &&
		file.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 && unix.Statx(unix.AT_FDCWD, "/", 0, 0, &root) == nil &&
		file.Dev_major == root.Dev_major && file.Dev_minor == root.Dev_minor
}
