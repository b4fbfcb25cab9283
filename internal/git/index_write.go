package git

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"

	"cordon/internal/linux"
)

// MarkUnchanged makes git leave tracked files alone that it cannot read. It sets both
// skip-worktree and assume-unchanged on the matching entries that have neither, and
// returns their names. With on false it clears both, and should match only those names.
//
// A split index is written whole. Git splits it again if core.splitIndex says so.
func MarkUnchanged(gitDir, objectFormat string, match func(name string) bool, on bool) (changed []string, err error) {
	const marks = skipWorktree | assumeUnchanged
	lock, err := takeLock(gitDir + "/index")
	if err != nil {
		return nil, err
	}
	defer lock.release()
	index, err := OpenIndex(gitDir)
	if linux.Missing(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer index.Close()

	w := indexWriter{data: make([]byte, 12)}
	if _, err := index.ReadAt(w.data, 0); err != nil {
		return nil, errMalformedIndex
	}
	w.compressed = binary.BigEndian.Uint32(w.data[4:]) == 4
	sum := newHash(objectFormat)
	err = walkIndex(gitDir, index, sum.Size(), w.extension, func(e IndexEntry) {
		// A sparse checkout takes skip-worktree off files that exist, and puts it on others.
		due := on && e.Flags&marks == 0 || !on && e.Flags&assumeUnchanged != 0
		if due && !w.full() && e.Flags&stageMask == 0 && match(string(e.Name)) {
			changed = append(changed, string(e.Name))
			e.Flags &^= marks
			if on {
				e.Flags |= marks
			}
		}
		w.entry(e)
	})
	if err == nil && w.full() {
		err = linux.ErrTooLarge
	}
	if err != nil || len(changed) == 0 {
		return nil, err
	}
	data := w.finish()
	sum.Write(data)
	// Git rereads a file that is no older than the index. A later time would hide its change.
	if err := lock.commit(sum.Sum(data), true); err != nil {
		return nil, err
	}
	return changed, nil
}

type indexWriter struct {
	// data starts with a header.
	data       []byte
	extensions bytes.Buffer
	count      uint32
	// size counts names in full, however they are stored.
	size int64
	// compressed is version 4, where a name is stored as its difference from the previous one.
	compressed, hasExtended bool
	previous                []byte
}

func (w *indexWriter) full() bool { return w.size > maxIndexSize }

// extension drops those that depend on offsets, or that vouch for files being unchanged.
func (w *indexWriter) extension(name string, size int64) io.Writer {
	w.size += size
	if w.full() || slices.Contains([]string{"link", "EOIE", "IEOT", "FSMN"}, name) {
		return io.Discard
	}
	return &w.extensions
}

func (w *indexWriter) entry(e IndexEntry) {
	w.size += int64(len(e.stat) + len(e.ID) + len(e.Name))
	if w.full() {
		return
	}
	w.count++
	start := len(w.data)
	w.data = append(append(w.data, e.stat...), e.ID...)
	flags := uint16(e.Flags)&^extended | uint16(min(len(e.Name), lengthMask))
	if more := uint16(e.Flags >> 16); more != 0 {
		w.hasExtended = true
		w.data = binary.BigEndian.AppendUint32(w.data, uint32(flags|extended)<<16|uint32(more))
	} else {
		w.data = binary.BigEndian.AppendUint16(w.data, flags)
	}
	if !w.compressed {
		w.data = append(w.data, e.Name...)
		w.data = append(w.data, make([]byte, 8-(len(w.data)-start)%8)...)
		return
	}
	common := 0
	for common < min(len(e.Name), len(w.previous)) && e.Name[common] == w.previous[common] {
		common++
	}
	w.data = appendOffset(w.data, len(w.previous)-common)
	w.data = append(append(w.data, e.Name[common:]...), 0)
	w.previous = append(w.previous[:0], e.Name...)
}

// appendOffset undoes readOffset.
func appendOffset(data []byte, n int) []byte {
	start := len(data)
	data = append(data, byte(n&0x7f))
	for n >>= 7; n > 0; n >>= 7 {
		n--
		data = append(data, byte(n&0x7f|0x80))
	}
	slices.Reverse(data[start:])
	return data
}

// finish returns all but the checksum.
func (w *indexWriter) finish() []byte {
	version := uint32(2)
	if w.compressed {
		version = 4
	} else if w.hasExtended {
		version = 3
	}
	binary.BigEndian.PutUint32(w.data[4:], version)
	binary.BigEndian.PutUint32(w.data[8:], w.count)
	return append(w.data, w.extensions.Bytes()...)
}
