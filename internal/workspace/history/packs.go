package history

import (
	"errors"
	"math/rand/v2"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"cordon/internal/state"
	"cordon/internal/workspace/tree"
)

// A pack is the contents of files, one after the other, and never changes. So a few calls
// to stat tell whether all that a checkpoint builds on is still there. A large file has
// a pack of its own, which lets it be a reflink.
const (
	packSize  = 16 << 20
	largeFile = 256 << 10
)

func packName(id uint64) string { return strconv.FormatUint(id, 16) }

func (h *History) packPath(id uint64) string { return h.dir + "/packs/" + packName(id) }

// packer writes new packs.
type packer struct {
	history *History
	meter   *tree.Meter
	small   *pack
	made    []uint64
}

type pack struct {
	id   uint64
	file *os.File
	size int64
}

func (p *packer) newID() (uint64, error) {
	return rand.Uint64() | 1, os.MkdirAll(p.history.dir+"/packs", 0o700)
}

func (p *packer) create() (*pack, error) {
	id, err := p.newID()
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(p.history.packPath(id), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	p.made = append(p.made, id)
	return &pack{id: id, file: file}, nil
}

// add copies content, and notes in e where.
func (p *packer) add(e *tree.Entry, content tree.Section) (sum tree.Sum, err error) {
	e.Pack, e.Offset = 0, 0
	if content.Size == 0 {
		return content.Copy(nil, 0, p.meter)
	}
	into := p.small
	if content.Size >= largeFile || into == nil || into.size > packSize {
		if into, err = p.create(); err != nil {
			return sum, err
		}
		// A large file's pack is closed after this one file, and otherwise the full one is.
		done := into
		if content.Size < largeFile {
			done, p.small = p.small, into
		}
		defer func() { err = errors.Join(err, done.close()) }()
	}
	e.Pack, e.Offset = into.id, into.size
	into.size += content.Size
	return content.Copy(into.file, e.Offset, p.meter)
}

// keep copies a file of a tree.
func (p *packer) keep(root *tree.Root, path string, e *tree.Entry) error {
	return root.Measure(path, e, p.meter, func(content tree.Section) (tree.Sum, error) { return p.add(e, content) })
}

// adopt makes a file that is about to be replaced a pack of its own, which takes no room. That is
// second best, since a program that has it open could still change it. It reports whether it could.
func (p *packer) adopt(root *tree.Root, path string, e *tree.Entry) bool {
	if e.Linked || e.Size == 0 || e.Mode&unix.S_IRUSR == 0 {
		return false
	}
	id, err := p.newID()
	if err != nil || root.Link(path, *e, unix.AT_FDCWD, p.history.packPath(id)) != nil {
		return false
	}
	p.made = append(p.made, id)
	e.Pack, e.Offset = id, 0
	return true
}

// close starts the writing to disk, and does not wait for it.
func (k *pack) close() error {
	if k == nil {
		return nil
	}
	_ = unix.SyncFileRange(int(k.file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE)
	return k.file.Close()
}

// finish waits until the packs are on the disk. After an error it removes them, so that a
// disk that they have filled is as it was.
func (p *packer) finish(err error) error {
	err = errors.Join(err, p.small.close())
	if err == nil && len(p.made) > 0 {
		paths := []string{p.history.dir + "/packs"}
		for _, id := range p.made {
			paths = append(paths, p.history.packPath(id))
		}
		err = state.Sync(paths...)
	}
	if err != nil {
		p.abandon()
	}
	return err
}

func (p *packer) abandon() {
	for _, id := range p.made {
		_ = os.Remove(p.history.packPath(id))
	}
}

// fromPack opens the copy that an entry names.
func (h *History) fromPack(e tree.Entry) (tree.Section, error) {
	file, err := os.Open(h.packPath(e.Pack))
	return tree.Section{File: file, Offset: e.Offset, Size: e.Size}, err
}
