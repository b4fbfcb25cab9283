// Package tree reads, compares and changes a directory tree that a jail can write. It
// follows no link, and takes any name and mode.
package tree

import (
	"cmp"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

// Top is the path of a tree's own directory. Every other path is relative to it.
const Top = "."

// MaxDepth is how many directories deep a tree is read. One that lies deeper is opaque. Each
// file is reached by its whole path, so without a limit the cost would be the square of the depth.
const MaxDepth = 512

// TooDeep reports whether a directory lies beyond MaxDepth, or has too long a path.
func TooDeep(dir string) bool {
	const maxPath = 64 << 10
	return len(dir) > maxPath || len(dir) > MaxDepth && strings.Count(dir, "/") >= MaxDepth
}

// Entry is a file of any type at one time. The zero value means that there is none.
type Entry struct {
	Mode uint32
	// Opaque is true if what it holds is not known. It is then like no other entry.
	Opaque bool
	// Linked is true of a regular file that has more than one name.
	Linked bool
	Size   int64
	// The times are in nanoseconds. Ctime is 0 if the file could change again unnoticed.
	Mtime, Ctime int64
	Inode        uint64
	// Target is where a link leads.
	Target string
	// Sum is a regular file's content, and is zero until that has been read.
	Sum Sum
	// Staged sums the entries of a git index. It stays the same when git only refreshes the file.
	Staged uint64
	// Pack and Offset say where a copy of the content is kept, if Pack is not 0.
	Pack   uint64
	Offset int64
	// Attrs are read with a regular file's content, and with a directory's status. The top has none.
	Attrs Attrs
	// OtherName is a hard link to it in the same tree. Only a Change has that.
	OtherName string
}

func entryOf(stat *unix.Stat_t) Entry {
	return Entry{
		Mode: stat.Mode, Size: stat.Size, Mtime: stat.Mtim.Nano(), Ctime: stat.Ctim.Nano(), Inode: stat.Ino,
		Linked: stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Nlink > 1,
	}
}

// Exists reports whether there is a file.
func (e Entry) Exists() bool { return e.Mode != 0 }

// IsDir reports whether it is a directory.
func (e Entry) IsDir() bool { return e.Mode&unix.S_IFMT == unix.S_IFDIR }

// IsRegular reports whether it is a regular file.
func (e Entry) IsRegular() bool { return e.Mode&unix.S_IFMT == unix.S_IFREG }

// IsLink reports whether it is a symbolic link.
func (e Entry) IsLink() bool { return e.Mode&unix.S_IFMT == unix.S_IFLNK }

// CanBeMade is false for a socket or a device.
func (e Entry) CanBeMade() bool {
	return e.IsDir() || e.IsRegular() || e.IsLink() || e.Mode&unix.S_IFMT == unix.S_IFIFO
}

// Permissions are the mode without the type.
func (e Entry) Permissions() uint32 { return e.Mode &^ unix.S_IFMT }

// Untouched reports whether now is certainly the very file that e was. It goes by
// ctime, which a jail cannot set.
func (e Entry) Untouched(now Entry) bool {
	return e.Ctime != 0 && e.Ctime == now.Ctime && e.sameStat(now)
}

func (e Entry) sameStat(now Entry) bool {
	return e.Mode == now.Mode && e.Size == now.Size && e.Mtime == now.Mtime && e.Inode == now.Inode
}

// Same reports whether two entries have the same type, mode, content and attributes.
func (e Entry) Same(other Entry) bool { return e.sameContent(other) && !e.Attrs.differ(other.Attrs) }

// sameContent leaves the attributes out, which desktops and file sharing set unasked.
func (e Entry) sameContent(other Entry) bool {
	switch {
	case e.Mode != other.Mode || e.Opaque || other.Opaque:
		return false
	case e.IsRegular():
		return e.Sum != Sum{} && e.Sum == other.Sum || e.Staged != 0 && e.Staged == other.Staged
	}
	return e.Target == other.Target
}

// Change is what became of one path. Tree numbers the trees of a workspace.
type Change struct {
	Tree     int
	Path     string
	From, To Entry
}

// Compare puts a directory before what it holds.
func Compare(a, b Change) int { return cmp.Or(a.Tree-b.Tree, comparePaths(a.Path, b.Path)) }

func comparePaths(a, b string) int {
	switch {
	case a == b:
		return 0
	case a == Top:
		return -1
	case b == Top:
		return 1
	}
	return strings.Compare(a, b)
}

// Join adds a name to a path.
func Join(dir, name string) string {
	if dir == Top || dir == "" {
		return name
	}
	return dir + "/" + name
}

// Split undoes Join. The top is its own parent.
func Split(path string) (dir, name string) {
	if i := strings.LastIndexByte(path, '/'); i >= 0 {
		return path[:i], path[i+1:]
	}
	return Top, path
}

// Within reports whether path is dir, or lies under it.
func Within(path, dir string) bool { return dir == Top || linux.Within(path, dir) }
