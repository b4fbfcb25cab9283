package tree

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"cordon/internal/git"
)

// Sum is the SHA-256 of a file's size and of each block that is not all zeros, with its
// offset. So a hole costs nothing to read, and counts as the zeros that it stands for.
type Sum [sha256.Size]byte

const blockSize = 64 << 10

var (
	blocks = sync.Pool{New: func() any { return new([blockSize]byte) }}
	zeros  [blockSize]byte
)

// Section is a file's content, within a file that may hold more.
type Section struct {
	File         *os.File
	Offset, Size int64
}

// Reader reads the section from its start.
func (s Section) Reader() io.Reader { return io.NewSectionReader(s.File, s.Offset, s.Size) }

// Meter counts the work done, for showing progress. It may be nil.
type Meter struct{ Files, Bytes atomic.Int64 }

func (m *Meter) add(files, bytes int) {
	if m != nil {
		m.Files.Add(int64(files))
		m.Bytes.Add(int64(bytes))
	}
}

// Copy returns the content's sum, and writes it to a file that is empty from offset at,
// unless to is nil. What is missing at the end counts as zeros.
func (s Section) Copy(to *os.File, at int64, meter *Meter) (sum Sum, err error) {
	// Only a whole file can be cloned. The clone is what is read, since it stands still.
	if to != nil && at == 0 && s.Offset == 0 && s.Size > blockSize && unix.IoctlFileClone(int(to.Fd()), int(s.File.Fd())) == nil {
		if err := to.Truncate(s.Size); err != nil {
			return sum, err
		}
		return Section{to, 0, s.Size}.Copy(nil, 0, meter)
	}
	block := blocks.Get().(*[blockSize]byte)
	defer blocks.Put(block)
	var written int64
	hash := sha256.New()
	hash.Write(binary.LittleEndian.AppendUint64(nil, uint64(s.Size)))
	for offset := int64(0); offset < s.Size; offset += blockSize {
		data := block[:min(blockSize, s.Size-offset)]
		n, err := s.File.ReadAt(data, s.Offset+offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return sum, err
		}
		clear(data[n:])
		meter.add(0, n)
		if bytes.Equal(data, zeros[:len(data)]) {
			offset = max(offset, s.nextData(offset)/blockSize*blockSize-blockSize)
			continue
		}
		hash.Write(binary.LittleEndian.AppendUint64(nil, uint64(offset)))
		hash.Write(data)
		if to != nil {
			if _, err := to.WriteAt(data, at+offset); err != nil {
				return sum, err
			}
			written = offset + int64(len(data))
		}
	}
	if to != nil && written < s.Size {
		err = to.Truncate(at + s.Size)
	}
	return Sum(hash.Sum(nil)), err
}

func (s Section) nextData(offset int64) int64 {
	next, err := unix.Seek(int(s.File.Fd()), s.Offset+offset, unix.SEEK_DATA)
	if errors.Is(err, unix.ENXIO) {
		return s.Size
	} else if err != nil {
		return offset
	}
	return next - s.Offset
}

// Measure fills in what a regular file holds, unless that is known. One that is gone, or
// that only another user may read, becomes opaque. keep, if given, takes the place of reading.
func (r *Root) Measure(path string, e *Entry, meter *Meter, keep func(Section) (Sum, error)) error {
	if !e.IsRegular() || e.Opaque || keep == nil && e.Sum != (Sum{}) {
		return nil
	}
	file, err := r.Read(path)
	if gone(err) || errors.Is(err, fs.ErrPermission) {
		e.Opaque = true
		e.Ctime = 0
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	content := Section{file, 0, e.Size}
	if keep != nil {
		e.Sum, err = keep(content)
	} else {
		e.Sum, err = content.Copy(nil, 0, meter)
	}
	e.Attrs = readAttrs(int(file.Fd()))
	if _, name := Split(path); name == "index" {
		e.Staged = git.StagedSum(content.Reader())
	}
	var stat unix.Stat_t
	if unix.Fstat(int(file.Fd()), &stat) != nil || !e.Untouched(entryOf(&stat)) {
		e.Ctime = 0
	}
	return err
}
