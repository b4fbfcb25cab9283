package tree

import (
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

// identity tells one file from another, also across the file systems of one tree.
type identity struct {
	inode       uint64
	size, mtime int64
}

func (e Entry) identity() identity { return identity{e.Inode, e.Size, e.Mtime} }

// Relinks reports whether all that a change does is to put a hard link in the place of a copy, or the reverse.
func (c Change) Relinks() bool {
	return (c.From.Linked || c.To.Linked) && c.From.Inode != c.To.Inode && c.From.Same(c.To)
}

// NameLinks sets OtherName on one side of a tree's changes, which the listing is of. It
// prefers a name that is in no change, since that will still have the content.
func (l Listing) NameLinks(changes []Change, side func(*Change) *Entry) {
	names, changed := map[identity][]string{}, map[string]bool{}
	for i := range changes {
		if e := side(&changes[i]); e.Linked {
			names[e.identity()] = nil
			changed[changes[i].Path] = true
		}
	}
	if len(names) == 0 {
		return
	}
	for dir, items := range l {
		for i := range items {
			if known, wanted := names[items[i].identity()]; wanted && items[i].Linked {
				names[items[i].identity()] = append(known, Join(dir, items[i].Name))
			}
		}
	}
	for _, all := range names {
		slices.Sort(all)
		if i := slices.IndexFunc(all, func(name string) bool { return !changed[name] }); i > 0 {
			all[0], all[i] = all[i], all[0]
		}
	}
	for i := range changes {
		e := side(&changes[i])
		all := names[e.identity()]
		if other := slices.IndexFunc(all, func(name string) bool { return name != changes[i].Path }); e.Linked && other >= 0 {
			e.OtherName = all[other]
		}
	}
}

// link makes the temporary name another name for a file that is just what the change wants.
// It reports whether there is one. If not, the file comes back as a copy.
func (a Applier) link(dir int, c Change) bool {
	if !c.To.Linked {
		return false
	}
	other, found := a.linked[c.To.identity()]
	if !found && c.To.OtherName != "" && !a.replaced[c.To.OtherName] {
		other.Name = c.To.OtherName
		other.Entry, _ = a.Root.Look(other.Name)
		found = other.Size == c.To.Size && a.Root.Measure(other.Name, &other.Entry, a.Meter, nil) == nil
	}
	if !found || !other.sameContent(c.To) || other.Sum != c.To.Sum {
		return false
	}
	if a.Root.Link(other.Name, other.Entry, dir, a.Temp) != nil {
		return false
	}
	a.linked[c.To.identity()] = other
	return true
}

// noteLinked remembers a file that has just been written, for its other names.
func (a Applier) noteLinked(c Change) {
	if _, known := a.linked[c.To.identity()]; c.To.Linked && !known {
		made, _ := a.Root.Look(c.Path)
		made.Sum = c.To.Sum
		a.linked[c.To.identity()] = Item{c.Path, made}
	}
}

// Link gives a file another name, if it is still the one that was seen.
func (r *Root) Link(path string, seen Entry, dir int, name string) error {
	fd, err := r.open(path, unix.O_PATH)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || !seen.sameStat(entryOf(&stat)) {
		return fmt.Errorf("%s: %w", r.Abs(path), ErrChanged)
	}
	return unix.Linkat(unix.AT_FDCWD, linux.FDPath(fd), dir, name, unix.AT_SYMLINK_FOLLOW)
}
