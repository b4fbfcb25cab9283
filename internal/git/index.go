package git

import (
	"bufio"
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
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

var errMalformedIndex = errors.New("malformed git index")

// OpenIndex opens a git directory's index. Git replaces that file and never rewrites it,
// so the open file keeps its content.
func OpenIndex(gitDir string) (*os.File, error) { return openRegular(gitDir + "/index") }

func openRegular(path string) (*os.File, error) {
	fd, err := linux.Open(path, unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), path)
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, linux.ErrNotRegular
	}
	return file, nil
}

// WalkIndex visits each entry of an index of version 2 to 4: the one in gitDir, unless
// index is given. Of a split index it visits both halves, without merging them.
func WalkIndex(gitDir string, index *os.File, objectFormat string, visit func(IndexEntry)) error {
	idSize := sha1.Size
	if objectFormat == "sha256" {
		idSize = sha256.Size
	}
	if index == nil {
		var err error
		if index, err = OpenIndex(gitDir); err != nil {
			return err
		}
		defer index.Close()
	}
	id, err := readIndex(io.NewSectionReader(index, 0, math.MaxInt64), idSize, io.Discard, visit)
	if id == nil {
		return err
	}
	shared, err := openRegular(gitDir + "/sharedindex." + hex.EncodeToString(id))
	if err != nil {
		return err
	}
	defer shared.Close()
	_, err = readIndex(shared, idSize, io.Discard, visit)
	return err
}

// StagedSum sums what a commit would take from an index. It is 0 for any other file, for
// a split index, and with SHA-256 ids.
func StagedSum(index io.Reader) uint64 {
	hash := sha256.New()
	var line []byte
	// A commit believes the cached trees over the entries, so they count too.
	shared, err := readIndex(index, sha1.Size, hash, func(e IndexEntry) {
		line = binary.LittleEndian.AppendUint64(append(line[:0], e.ID...), e.Flags)
		line = append(append(line, e.Name...), 0)
		hash.Write(line)
	})
	if err != nil || shared != nil {
		return 0
	}
	return binary.LittleEndian.Uint64(hash.Sum(nil))
}

// HasContent reports whether a file's content is the object with the given id.
func HasContent(path, id string) bool {
	data, err := linux.ReadFile(path)
	h := sha1.New()
	if len(id) == hex.EncodedLen(sha256.Size) {
		h = sha256.New()
	}
	fmt.Fprintf(h, "blob %d\x00%s", len(data), data)
	return err == nil && hex.EncodeToString(h.Sum(nil)) == id
}

// readIndex copies the cached trees to trees. For a split index it returns the id of the shared half.
func readIndex(from io.Reader, idSize int, trees io.Writer, visit func(IndexEntry)) (shared []byte, err error) {
	const (
		statSize, modeOffset = 40, 24
		extended, lengthMask = 0x4000, 0xfff
		gitlink              = 0o160000
	)
	r := bufio.NewReaderSize(from, 64<<10)
	var header [12]byte
	if _, err := io.ReadFull(r, header[:]); err != nil || string(header[:4]) != "DIRC" {
		return nil, errMalformedIndex
	}
	version := binary.BigEndian.Uint32(header[4:])
	if version < 2 || version > 4 {
		return nil, errMalformedIndex
	}
	fixed := make([]byte, statSize+idSize+2)
	var name []byte
	for range binary.BigEndian.Uint32(header[8:]) {
		if _, err := io.ReadFull(r, fixed); err != nil {
			return nil, errMalformedIndex
		}
		size := len(fixed)
		flags := binary.BigEndian.Uint16(fixed[size-2:])
		marks := uint64(flags &^ lengthMask)
		if flags&extended != 0 {
			high, _ := r.ReadByte()
			low, _ := r.ReadByte()
			size += 2
			marks |= uint64(high)<<24 | uint64(low)<<16
		}
		keep := 0
		if version == 4 {
			keep = len(name) - readOffset(r)
		}
		tail, err := r.ReadSlice(0)
		if err != nil || keep < 0 || keep > r.Size() {
			return nil, errMalformedIndex
		}
		name = append(name[:keep], tail[:len(tail)-1]...)
		// Git goes by the stated length, so the two must not differ.
		mode := binary.BigEndian.Uint32(fixed[modeOffset:])
		if int(flags&lengthMask) != min(len(name), lengthMask) || mode == 0 {
			return nil, errMalformedIndex
		}
		if version < 4 {
			_, _ = r.Discard((8 - (size+len(tail))%8) % 8)
		}
		visit(IndexEntry{name, fixed[statSize : statSize+idSize], mode&unix.S_IFMT == gitlink, uint64(mode)<<32 | marks})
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
		n |= int(b & 0x7f)
		if b&0x80 == 0 {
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
			return nil, errMalformedIndex
		}
		if id := header[8:]; string(header[:4]) == "link" && len(bytes.Trim(id, "\x00")) > 0 {
			shared = bytes.Clone(id)
		}
		into := io.Discard
		if string(header[:4]) == "TREE" {
			into = trees
		}
		if _, err := io.CopyN(into, r, 8+int64(binary.BigEndian.Uint32(header[4:]))); err != nil {
			return nil, errMalformedIndex
		}
	}
}
