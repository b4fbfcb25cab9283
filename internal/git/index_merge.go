package git

import (
	"bytes"
	"encoding/binary"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

// Stamp is what git compares to tell that a file has not changed.
type Stamp struct{ ctime, ctimeNanos, mtime, mtimeNanos, inode, size uint32 }

// StampOf cuts each number to 32 bits, as git does.
func StampOf(s *unix.Stat_t) Stamp {
	return Stamp{uint32(s.Ctim.Sec), uint32(s.Ctim.Nsec), uint32(s.Mtim.Sec), uint32(s.Mtim.Nsec), uint32(s.Ino), uint32(s.Size)}
}

// Stamp is that of the file which had the entry's content.
func (e IndexEntry) Stamp() Stamp {
	field := func(n int) uint32 { return binary.BigEndian.Uint32(e.stat[4*n:]) }
	return Stamp{field(0), field(1), field(2), field(3), field(5), field(9)}
}

// Index has the entries of each name. There are several during a merge.
type Index map[string][]IndexEntry

// LoadIndex reads all of an index. If it is split, its shared half is in one of gitDirs.
func LoadIndex(file *os.File, objectFormat string, gitDirs ...string) (index Index, err error) {
	const entrySize = 200
	for _, gitDir := range gitDirs {
		size := 0
		index = Index{}
		err = WalkIndex(gitDir, file, objectFormat, func(e IndexEntry) {
			size += entrySize + len(e.Name)
			if size <= maxIndexSize {
				e.Name, e.ID, e.stat = bytes.Clone(e.Name), bytes.Clone(e.ID), bytes.Clone(e.stat)
				index[string(e.Name)] = append(index[string(e.Name)], e)
			}
		})
		if size > maxIndexSize {
			return nil, linux.ErrTooLarge
		} else if err == nil {
			break
		}
	}
	return index, err
}

func sameEntries(a, b []IndexEntry) bool {
	return slices.EqualFunc(a, b, func(a, b IndexEntry) bool { return a.Flags == b.Flags && bytes.Equal(a.ID, b.ID) })
}

// Equal reports whether two indexes stage the same.
func (x Index) Equal(other Index) bool { return maps.EqualFunc(x, other, sameEntries) }

// MergeIndexes takes each name from the side that has changed it. The conflicts are the names
// that both have changed in different ways, and files that are in the way of a directory.
func MergeIndexes(base, ours, theirs Index) (merged Index, conflicts []string) {
	merged = maps.Clone(ours)
	names := maps.Clone(base)
	maps.Copy(names, theirs)
	for name := range names {
		switch {
		case sameEntries(theirs[name], base[name]), sameEntries(theirs[name], ours[name]):
		case !sameEntries(ours[name], base[name]):
			conflicts = append(conflicts, name)
		case theirs[name] == nil:
			delete(merged, name)
		default:
			merged[name] = theirs[name]
		}
	}
	sorted := slices.Sorted(maps.Keys(merged))
	for i, name := range sorted {
		// A sparse index has whole directories, whose names end in a slash.
		prefix := strings.TrimSuffix(name, "/") + "/"
		later := sorted[i+1:]
		if n, _ := slices.BinarySearch(later, prefix); n < len(later) && strings.HasPrefix(later[n], prefix) {
			conflicts = append(conflicts, name)
		}
	}
	slices.Sort(conflicts)
	return merged, slices.Compact(conflicts)
}

// Encode returns an index file without git's caches, which git makes again.
func (x Index) Encode(objectFormat string) []byte {
	w := indexWriter{data: []byte("DIRC\x00\x00\x00\x00\x00\x00\x00\x00")}
	isSparse := false
	for _, name := range slices.Sorted(maps.Keys(x)) {
		isSparse = isSparse || strings.HasSuffix(name, "/")
		for _, e := range x[name] {
			w.entry(e)
			// LoadIndex has bounded the size already.
			w.size = 0
		}
	}
	if isSparse {
		w.extensions.WriteString("sdir\x00\x00\x00\x00")
	}
	data, sum := w.finish(), newHash(objectFormat)
	sum.Write(data)
	return sum.Sum(data)
}
