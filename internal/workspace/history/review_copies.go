package history

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"cordon/internal/workspace/tree"
)

// maxMerged is the size of the largest file that apply merges. docs/review.md states it.
const maxMerged = 8 << 20

// copies is a review's directory of the contents that are in neither its layer nor the workspace:
// files as it found them, and what apply has merged. Each is named by its sum.
type copies string

func (r *Run) copies() copies { return copies(r.dir + "/copies") }

func (c copies) path(sum tree.Sum) string { return string(c) + "/" + hex.EncodeToString(sum[:]) }

// add keeps what write puts in a new file, and returns its size and sum.
func (c copies) add(write func(*os.File) error) (e tree.Entry, err error) {
	// Not its parents: the review may have just been discarded.
	if err := os.Mkdir(string(c), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return e, err
	}
	file, err := os.CreateTemp(string(c), "new")
	if err != nil {
		return e, err
	}
	defer file.Close()
	defer func() { _ = os.Remove(file.Name()) }()
	if err := write(file); err != nil {
		return e, err
	}
	if e.Size, err = file.Seek(0, io.SeekEnd); err != nil {
		return e, err
	}
	if e.Sum, err = (tree.Section{File: file, Size: e.Size}).Copy(nil, 0, nil); err != nil {
		return e, err
	}
	return e, os.Rename(file.Name(), c.path(e.Sum))
}

func (c copies) addData(data []byte) (tree.Entry, error) {
	return c.add(func(file *os.File) error {
		_, err := file.Write(data)
		return err
	})
}

// open returns only a copy that is whole.
func (c copies) open(e tree.Entry) (*os.File, error) {
	if !e.IsRegular() || e.Opaque {
		return nil, fs.ErrNotExist
	}
	file, err := os.Open(c.path(e.Sum))
	return verified(file, e, err)
}

func (c copies) has(e tree.Entry) bool { return unix.Access(c.path(e.Sum), unix.F_OK) == nil }

// verified passes on a file that has just been opened, if it holds what e says.
func verified(file *os.File, e tree.Entry, err error) (*os.File, error) {
	if err != nil {
		return nil, err
	}
	info, statErr := file.Stat()
	sum, err := tree.Section{File: file, Size: e.Size}.Copy(nil, 0, nil)
	if _, seekErr := file.Seek(0, io.SeekStart); errors.Join(statErr, err, seekErr) != nil || info.Size() != e.Size || sum != e.Sum {
		file.Close()
		return nil, tree.ErrDamaged
	}
	return file, nil
}

// readText closes the file. It returns false for one that is binary, too large, or could not be opened.
func readText(file *os.File, err error) (text []byte, isText bool) {
	if err != nil {
		return nil, false
	}
	defer file.Close()
	// Git goes by as many bytes.
	const sniffed = 8000
	text, err = io.ReadAll(io.LimitReader(file, sniffed))
	if err != nil || bytes.Contains(text, []byte{0}) {
		return nil, false
	}
	rest, err := io.ReadAll(io.LimitReader(file, maxMerged))
	text = append(text, rest...)
	return text, err == nil && len(text) <= maxMerged
}
