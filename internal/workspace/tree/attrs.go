package tree

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/wire"
)

// Attrs are the extended attributes of a regular file or a directory, encoded. The zero
// value means that they are not known, which is different from having none.
type Attrs string

// noAttrs is an empty list.
const noAttrs Attrs = "\x00"

const (
	accessACL  = "system.posix_acl_access"
	defaultACL = "system.posix_acl_default"
	// maxAttrs bounds the bytes that are kept for one file. docs/checkpoints.md states it.
	maxAttrs = 256 << 10
)

type attr struct{ name, value string }

type attrList []attr

func (l *attrList) Fields(c *wire.Codec) {
	wire.List(c, (*[]attr)(l), func(c *wire.Codec, a *attr) {
		wire.Text(c, &a.name)
		wire.Text(c, &a.value)
	})
}

func (a Attrs) list() (l attrList) {
	if a == noAttrs || wire.Unmarshal([]byte(a), &l) != nil {
		return nil
	}
	return l
}

func (a Attrs) differ(other Attrs) bool { return a != other && a != "" && other != "" }

func isACL(name string) bool { return name == accessACL || name == defaultACL }

// isKept leaves out overlayfs's own marks, and all that grants a privilege or is a label.
func isKept(name string) bool {
	return isACL(name) || strings.HasPrefix(name, "user.") && !strings.HasPrefix(name, "user.overlay.")
}

// sized calls one of the functions that tell, given no buffer, how large it must be.
func sized(call func([]byte) (int, error)) (string, error) {
	size, err := call(nil)
	if err != nil || size == 0 {
		return "", err
	}
	data := make([]byte, size)
	size, err = call(data)
	return string(data[:min(max(size, 0), len(data))]), err
}

func attrNames(fd int) []string {
	names, _ := sized(func(data []byte) (int, error) {
		size, err := unix.Flistxattr(fd, data)
		if errors.Is(err, unix.EBADF) { // It was opened with O_PATH.
			return unix.Listxattr(linux.FDPath(fd), data)
		}
		return size, err
	})
	if names == "" {
		return nil
	}
	return slices.DeleteFunc(strings.Split(names, "\x00"), func(name string) bool { return !isKept(name) })
}

// readAttrs also reads those of a file that its owner may not read.
func readAttrs(fd int) Attrs {
	names := attrNames(fd)
	if len(names) == 0 {
		return noAttrs
	}
	slices.Sort(names)
	path := linux.FDPath(fd)
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IRUSR == 0 && unix.Chmod(path, stat.Mode&^unix.S_IFMT|unix.S_IRUSR) == nil {
		defer func() { _ = unix.Chmod(path, stat.Mode&^unix.S_IFMT) }()
	}
	var list attrList
	room := maxAttrs
	for _, name := range names {
		value, err := sized(func(data []byte) (int, error) { return unix.Getxattr(path, name, data) })
		room -= len(name) + len(value)
		if err != nil || room < 0 {
			continue
		}
		if name == accessACL {
			value = withOwnerUnlocked(value)
		}
		list = append(list, attr{name, value})
	}
	return Attrs(wire.Marshal(&list))
}

// withOwnerUnlocked makes an ACL the same whether or not its file is unlocked. The first
// entry is the owner's, and only repeats the mode.
func withOwnerUnlocked(acl string) string {
	const permissions = 6
	if len(acl) <= permissions {
		return acl
	}
	return acl[:permissions] + "\x07" + acl[permissions+1:]
}

// setAttrs gives a file, which its owner may write, the attributes that a change is to
// leave. It may change the mode. A file can do without any but an ACL, which may deny access.
func (a Applier) setAttrs(fd int, c Change) error {
	path := linux.FDPath(fd)
	wanted := c.To.Attrs.list()
	exact := c.To.Attrs != ""
	has := func(name string) bool {
		return slices.ContainsFunc(wanted, func(it attr) bool { return it.name == name })
	}
	// With an ACL, a mode's group bits are its mask. Without it they would open the file to its group.
	for _, old := range c.From.Attrs.list() {
		if c.From.IsDir() == c.To.IsDir() && !has(old.name) && (!exact || a.KeepACLs && isACL(old.name)) {
			wanted = append(wanted, old)
		}
	}
	for _, name := range attrNames(fd) {
		inherits := a.KeepACLs && isACL(name) && !c.From.Exists()
		if exact && !has(name) && !inherits {
			a.warnOfAttr(c, name, unix.Removexattr(path, name))
		}
	}
	for _, it := range wanted {
		if !isKept(it.name) {
			continue
		}
		err := unix.Setxattr(path, it.name, []byte(it.value), 0)
		if err != nil && isACL(it.name) && !errors.Is(err, unix.EOPNOTSUPP) {
			return err
		}
		a.warnOfAttr(c, it.name, err)
	}
	return nil
}

func (a Applier) warnOfAttr(c Change, name string, err error) {
	if err != nil {
		a.warn(fmt.Sprintf("%s: its attribute %s could not be changed: %v", a.Root.Abs(c.Path), name, err))
	}
}
