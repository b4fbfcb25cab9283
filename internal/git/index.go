package git

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
)

// IndexEntry is one tracked path. Its slices are valid only during the visit.
type IndexEntry struct {
	// Name is relative to the work tree. In a split index it can be empty.
	Name []byte
	ID   []byte
	// Gitlink is true for a submodule, or another nested repository.
	Gitlink bool
	// Flags holds the mode, the stage, and marks such as skip-worktree.
	Flags uint64
}

// ErrMalformedIndex means that the index is not in a format that is known here.
var ErrMalformedIndex = errors.New("malformed git index")

// ReadIndex visits each entry of an index of version 2 to 4, with object ids of idSize
// bytes. For a split index it returns the id of the shared one, which has the rest.
func ReadIndex(from io.Reader, idSize int, visit func(IndexEntry)) (shared []byte, err error) {
	return ReadIndexWithTrees(from, idSize, io.Discard, visit)
}

// ReadIndexWithTrees also copies out the cached trees, which a commit believes over the entries.
func ReadIndexWithTrees(from io.Reader, idSize int, trees io.Writer, visit func(IndexEntry)) (shared []byte, err error) {
	const (
		statSize, modeOffset  = 40, 24
		extended, lengthMask  = 0x4000, 0xfff
		typeMask, gitlinkType = 0o170000, 0o160000
	)
	r := bufio.NewReaderSize(from, 64<<10)
	var header [12]byte
	if _, err := io.ReadFull(r, header[:]); err != nil || string(header[:4]) != "DIRC" {
		return nil, ErrMalformedIndex
	}
	version := binary.BigEndian.Uint32(header[4:])
	if version < 2 || version > 4 {
		return nil, ErrMalformedIndex
	}
	fixed := make([]byte, statSize+idSize+2)
	var name []byte
	for range binary.BigEndian.Uint32(header[8:]) {
		if _, err := io.ReadFull(r, fixed); err != nil {
			return nil, ErrMalformedIndex
		}
		size, flags := len(fixed), binary.BigEndian.Uint16(fixed[len(fixed)-2:])
		marks := uint64(flags &^ lengthMask)
		if flags&extended != 0 {
			high, _ := r.ReadByte()
			low, _ := r.ReadByte()
			size, marks = size+2, marks|uint64(high)<<24|uint64(low)<<16
		}
		keep := 0
		if version == 4 {
			keep = len(name) - readOffset(r)
		}
		tail, err := r.ReadSlice(0)
		if err != nil || keep < 0 || keep > r.Size() {
			return nil, ErrMalformedIndex
		}
		name = append(name[:keep], tail[:len(tail)-1]...)
		// Git goes by the stated length, so the two must not differ.
		mode := binary.BigEndian.Uint32(fixed[modeOffset:])
		if int(flags&lengthMask) != min(len(name), lengthMask) || mode == 0 {
			return nil, ErrMalformedIndex
		}
		if version < 4 {
			_, _ = r.Discard((8 - (size+len(tail))%8) % 8)
		}
		visit(IndexEntry{name, fixed[statSize : statSize+idSize], mode&typeMask == gitlinkType, uint64(mode)<<32 | marks})
	}
	return readExtensions(r, idSize, trees)
}

// readOffset reads git's variable-length number. On an error it is too large for
// any name.
func readOffset(r *bufio.Reader) int {
	const tooLarge = 1 << 24
	for n := 0; n < tooLarge; n = (n + 1) << 7 {
		b, err := r.ReadByte()
		if err != nil {
			break
		}
		if n |= int(b & 0x7f); b&0x80 == 0 {
			return n
		}
	}
	return tooLarge
}

func readExtensions(r *bufio.Reader, idSize int, trees io.Writer) (shared []byte, err error) {
	for {
		// The file ends with a checksum, as long as an id.
		header, err := r.Peek(8 + idSize)
		if err != nil {
			return shared, nil //nolint:nilerr // Only the checksum is left.
		}
		if header[0] == 0 {
			return nil, ErrMalformedIndex
		}
		if id := header[8:]; string(header[:4]) == "link" && len(bytes.Trim(id, "\x00")) > 0 {
			shared = bytes.Clone(id)
		}
		into := io.Discard
		if string(header[:4]) == "TREE" {
			into = trees
		}
		if _, err := io.CopyN(into, r, 8+int64(binary.BigEndian.Uint32(header[4:]))); err != nil {
			return nil, ErrMalformedIndex
		}
	}
}
