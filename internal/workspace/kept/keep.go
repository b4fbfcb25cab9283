package kept

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/state"
)

// Keep saves as much as fits, for the run with the given id, in a project's directory of the
// store. It returns what it kept, and a notice for all that it did not, or has dropped.
func (f *Found) Keep(project, id string, origin Origin) (items []Item, notices []string) {
	f.descend()
	dir := project + "/kept/" + id
	entries, err := f.save(dir, origin)
	if err != nil {
		_ = linux.RemoveAll(dir)
		entries = nil
		f.missed = map[string][]Item{fmt.Sprintf("%s cannot be written: %v", dir, linux.Cause(err)): f.Items()}
	}
	notices = expire(project)
	for _, why := range slices.Sorted(maps.Keys(f.missed)) {
		what := Describe(f.missed[why])
		if why == tooMany {
			what = "some or all of " + what
		}
		notices = append(notices, fmt.Sprintf("not kept, and now lost, since %s: %s", why, what))
	}
	return itemsOf(entries), notices
}

func (f *Found) save(dir string, origin Origin) ([]entry, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	// If the data fills the disk, there must still be room for its index.
	room := 16 << 10
	for _, file := range f.files {
		room += len(file.path) + len(file.target) + 64
	}
	if err := os.WriteFile(dir+"/room", make([]byte, room), 0o600); err != nil {
		return nil, err
	}
	entries, err := f.saveData(dir + "/data")
	if err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return nil, linux.RemoveAll(dir)
	}
	if err := os.Remove(dir + "/room"); err != nil {
		return nil, err
	}
	if err := state.WriteData(dir+"/index", indexKind, &index{origin, entries}); err != nil {
		return nil, err
	}
	// This is about to be the only copy.
	return entries, errors.Join(syncPath(dir+"/index"), syncPath(dir), syncPath(filepath.Dir(dir)))
}

// saveData copies the small files first, since they are the likeliest to be someone's work.
func (f *Found) saveData(path string) (entries []entry, err error) {
	data, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	defer data.Close()
	var regular []*found
	for i := range f.files {
		if f.files[i].is(unix.S_IFREG) {
			regular = append(regular, &f.files[i])
		}
	}
	rank := map[bool]int{true: 1}
	slices.SortStableFunc(regular, func(a, b *found) int {
		return cmp.Or(rank[a.rebuilt]-rank[b.rebuilt], cmp.Compare(a.cost, b.cost))
	})

	p := packer{data: data, buffer: make([]byte, 256<<10), inodes: map[[2]uint64]entry{}}
	lost := map[string]bool{}
	for _, file := range regular {
		if err := p.add(file); err != nil {
			f.miss(Item{Path: file.path}, linux.Cause(err).Error())
			lost[file.path] = true
		}
	}
	for _, file := range f.files {
		if !lost[file.path] {
			entries = append(entries, file.entry)
		}
	}
	return entries, errors.Join(data.Truncate(p.end), data.Sync())
}

// packer appends files to a run's data.
type packer struct {
	data   *os.File
	buffer []byte
	// end is that of the last whole file. attrBytes go into the index, and count too.
	end, attrBytes int64
	inodes         map[[2]uint64]entry
}

func (p *packer) add(file *found) error {
	if first, ok := p.inodes[file.id]; ok {
		first.path = file.path
		first.ofGit = file.ofGit
		file.entry = first
		return nil
	}
	if p.end+p.attrBytes+file.cost > MaxBytes {
		return errors.New(tooLarge)
	}
	from, err := file.read()
	if err != nil {
		return err
	}
	defer from.Close()
	file.offset = p.end
	file.extents = extentsOf(from, file.size)
	to := io.NewOffsetWriter(p.data, p.end)
	sum := crc32.NewIEEE()
	var length int64
	for _, x := range file.extents {
		// A file system that cannot tell where the holes are has more to copy than it said.
		length += x.length
		if p.end+p.attrBytes+length > MaxBytes {
			return errors.New(tooLarge)
		}
		if err := copyAll(io.MultiWriter(to, sum), from, x.start, x.length, p.buffer); err != nil {
			_ = p.data.Truncate(p.end)
			return err
		}
	}
	p.end += length
	file.sum = sum.Sum32()
	file.attrs = p.attrsOf(int(from.Fd()))
	if file.linked {
		file.inode = len(p.inodes) + 1
		p.inodes[file.id] = file.entry
	}
	return nil
}

// read opens the file that was found, whatever its mode.
func (file *found) read() (*os.File, error) {
	fd, err := file.area.open(file.path)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || file.id != [2]uint64{stat.Dev, stat.Ino} || stat.Mode != file.mode {
		return nil, errors.New("it changed while it was being kept")
	}
	if stat.Mode&0o400 == 0 && unix.Chmod(linux.FDPath(fd), stat.Mode&0o7777|0o400) == nil {
		// It may have another name, in the workspace.
		defer unix.Chmod(linux.FDPath(fd), stat.Mode&0o7777) //nolint:errcheck // The same call has just worked.
	}
	return os.Open(linux.FDPath(fd))
}

// extentsOf returns the parts of a file that are not holes.
func extentsOf(file *os.File, size int64) (extents []extent) {
	for at := int64(0); at < size; {
		start, err := file.Seek(at, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) || start >= size {
			break
		}
		end, endErr := file.Seek(start, unix.SEEK_HOLE)
		if err != nil || endErr != nil || end <= start {
			return append(extents, extent{at, size - at})
		}
		at = min(end, size)
		extents = append(extents, extent{start, at - start})
	}
	return extents
}

// attrsOf returns the user's extended attributes. The others can give privileges.
func (p *packer) attrsOf(fd int) (attrs []attr) {
	const largest = 64 << 10
	n, _ := unix.Flistxattr(fd, p.buffer[:largest])
	for name := range strings.SplitSeq(string(p.buffer[:max(n, 0)]), "\x00") {
		if !strings.HasPrefix(name, "user.") {
			continue
		}
		if n, err := unix.Fgetxattr(fd, name, p.buffer[:largest]); err == nil && p.end+p.attrBytes <= MaxBytes {
			attrs = append(attrs, attr{name, string(p.buffer[:n])})
			p.attrBytes += int64(len(name) + n)
		}
	}
	return attrs
}

// copyAll fails if from ends too soon.
func copyAll(to io.Writer, from io.ReaderAt, start, length int64, buffer []byte) error {
	n, err := io.CopyBuffer(to, io.NewSectionReader(from, start, length), buffer)
	if err == nil && n < length {
		return io.ErrUnexpectedEOF
	}
	return err
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}
