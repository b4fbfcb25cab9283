// Package tree reads, compares and changes a directory tree that a jail can write. It
// follows no link, and takes any name, depth and mode.
package tree

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/wire"
)

// Top is the path of a tree's own directory. Every other path is relative to it.
const Top = "."

// Entry is a file of any type at one time. The zero value means that there is none.
type Entry struct {
	Mode uint32
	Size int64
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
	// Opaque is true if what it holds is not known. It is then like no other entry.
	Opaque bool
}

func entryOf(stat *unix.Stat_t) Entry {
	return Entry{Mode: stat.Mode, Size: stat.Size, Mtime: stat.Mtim.Nano(), Ctime: stat.Ctim.Nano(), Inode: stat.Ino}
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

// Same reports whether two entries have the same type, mode and content.
func (e Entry) Same(other Entry) bool {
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

// The fields below are stored, so a change to them needs a new version of the files that hold them.

// Fields implements wire.Message.
func (e *Entry) Fields(c *wire.Codec) {
	wire.Int(c, &e.Mode)
	if e.Mode == 0 {
		return
	}
	wire.Int(c, &e.Size)
	wire.Int(c, &e.Mtime)
	wire.Int(c, &e.Ctime)
	wire.Int(c, &e.Inode)
	wire.Bool(c, &e.Opaque)
	if e.IsLink() {
		wire.Text(c, &e.Target)
	} else if e.IsRegular() {
		wire.Fixed(c, e.Sum[:])
		wire.Int(c, &e.Staged)
		wire.Int(c, &e.Pack)
		wire.Int(c, &e.Offset)
	}
}

// Changes is a list that can be stored.
type Changes []Change

// Fields implements wire.Message.
func (cs *Changes) Fields(c *wire.Codec) {
	wire.List(c, (*[]Change)(cs), func(c *wire.Codec, change *Change) {
		wire.Int(c, &change.Tree)
		wire.Text(c, &change.Path)
		change.From.Fields(c)
		change.To.Fields(c)
	})
}

// Fields implements wire.Message.
func (l *Listing) Fields(c *wire.Codec) {
	dirs := slices.Collect(maps.Keys(*l))
	wire.List(c, &dirs, wire.Text)
	if c.Decoding() {
		*l = make(Listing, len(dirs))
	}
	for _, dir := range dirs {
		items := (*l)[dir]
		wire.List(c, &items, func(c *wire.Codec, it *Item) {
			wire.Text(c, &it.Name)
			it.Fields(c)
		})
		(*l)[dir] = items
	}
}
