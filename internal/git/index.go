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
	"hash"
	"io"
	"math"
	"os"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

// IndexEntry is one tracked path. Its slices are valid only during the visit.
type IndexEntry struct {
	// Name is relative to the work tree.
	Name []byte
	ID   []byte
	// Gitlink is true for a submodule, or another nested repository.
	Gitlink bool
	// Flags holds the mode, the stage, and marks such as skip-worktree.
	Flags uint64
	// stat is what git noted of the file, as the index has it.
	stat []byte
}

// IsSkipped reports whether a sparse checkout leaves the entry out.
func (e IndexEntry) IsSkipped() bool { return e.Flags&(skipWorktree|assumeUnchanged) == skipWorktree }

// The bits of an entry's flags. The extended ones follow the first 16.
const (
	lengthMask      = 0xfff
	stageMask       = 0x3000
	extended        = 0x4000
	assumeUnchanged = 0x8000
	skipWorktree    = 0x4000 << 16
)

// maxIndexSize bounds what is held in memory. It is enough for two million files.
const maxIndexSize = 256 << 20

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

// WalkIndex visits each entry of an index of version 2 to 4, in order: the one in gitDir,
// unless index is given.
func WalkIndex(gitDir string, index *os.File, objectFormat string, visit func(IndexEntry)) error {
	if index == nil {
		var err error
		if index, err = OpenIndex(gitDir); err != nil {
			return err
		}
		defer index.Close()
	}
	return walkIndex(gitDir, index, newHash(objectFormat).Size(), nil, visit)
}

func newHash(objectFormat string) hash.Hash {
	if objectFormat == "sha256" {
		return sha256.New()
	}
	return sha1.New()
}

func walkIndex(gitDir string, index io.ReaderAt, idSize int, keep extensionSink, visit func(IndexEntry)) error {
	whole := func() io.Reader { return io.NewSectionReader(index, 0, math.MaxInt64) }
	// Only its end says that an index is split. Most repositories are spared the extra pass.
	if hasSharedIndex(gitDir) {
		link, err := readIndex(whole(), idSize, nil, func(IndexEntry) {})
		if err != nil {
			return err
		}
		if link != nil {
			return walkSplitIndex(gitDir, whole(), idSize, keep, visit)
		}
	}
	link, err := readIndex(whole(), idSize, keep, visit)
	if link != nil {
		return errMalformedIndex
	}
	return err
}

// StagedSum sums what a commit would take from an index. It is 0 for any other file, and for
// a split index. One with SHA-256 ids takes a second reading, from a reader that can seek.
func StagedSum(index io.Reader) uint64 {
	sum := stagedSum(index, sha1.Size)
	if seeker, canSeek := index.(io.Seeker); sum == 0 && canSeek {
		if _, err := seeker.Seek(0, io.SeekStart); err == nil {
			return stagedSum(index, sha256.Size)
		}
	}
	return sum
}

func stagedSum(index io.Reader, idSize int) uint64 {
	sum := sha256.New()
	var line []byte
	// A commit believes the cached trees over the entries, so they count too.
	trees := func(name string, _ int64) io.Writer {
		if name == "TREE" {
			return sum
		}
		return io.Discard
	}
	link, err := readIndex(index, idSize, trees, func(e IndexEntry) {
		line = binary.LittleEndian.AppendUint64(append(line[:0], e.ID...), e.Flags)
		line = append(append(line, e.Name...), 0)
		sum.Write(line)
	})
	if err != nil || link != nil {
		return 0
	}
	return binary.LittleEndian.Uint64(sum.Sum(nil))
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

// extensionSink says where to copy an extension, with its header. A nil sink takes none.
type extensionSink func(name string, size int64) io.Writer

// readIndex reads one file. For a split index it returns the extension that links to the
// shared half, which starts with that half's id.
func readIndex(from io.Reader, idSize int, keep extensionSink, visit func(IndexEntry)) (link []byte, err error) {
	const (
		statSize, modeOffset = 40, 24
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
		common := 0
		if version == 4 {
			common = len(name) - readOffset(r)
		}
		tail, err := r.ReadSlice(0)
		if err != nil || common < 0 || common > r.Size() {
			return nil, errMalformedIndex
		}
		name = append(name[:common], tail[:len(tail)-1]...)
		// Git goes by the stated length, so the two must not differ.
		mode := binary.BigEndian.Uint32(fixed[modeOffset:])
		if int(flags&lengthMask) != min(len(name), lengthMask) || mode == 0 {
			return nil, errMalformedIndex
		}
		if version < 4 {
			_, _ = r.Discard((8 - (size+len(tail))%8) % 8)
		}
		visit(IndexEntry{name, fixed[statSize : statSize+idSize], mode&unix.S_IFMT == gitlink, uint64(mode)<<32 | marks, fixed[:statSize]})
	}
	return readExtensions(r, idSize, keep)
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

func readExtensions(r *bufio.Reader, idSize int, keep extensionSink) (link []byte, err error) {
	const headerSize, maxLinkSize = 8, 16 << 20
	for {
		// The file ends with a checksum, as long as an id.
		header, err := r.Peek(headerSize + idSize)
		if err != nil {
			return link, nil //nolint:nilerr // Only the checksum is left.
		}
		name, size := string(header[:4]), headerSize+int64(binary.BigEndian.Uint32(header[4:]))
		isLink := name == "link" && len(bytes.Trim(header[headerSize:], "\x00")) > 0
		if name[0] == 0 || isLink && (link != nil || size < int64(len(header)) || size > maxLinkSize) {
			return nil, errMalformedIndex
		}
		var body bytes.Buffer
		into := io.Discard
		if isLink {
			into = &body
		} else if keep != nil {
			into = keep(name, size)
		}
		if _, err := io.CopyN(into, r, size); err != nil {
			return nil, errMalformedIndex
		}
		if isLink {
			link = body.Bytes()[headerSize:]
		}
	}
}
