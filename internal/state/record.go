package state

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/wire"
)

// A record is text: a header with its kind and version, rows of quoted fields, and
// a checksum. JSON would damage paths that are not UTF-8.
//
//	cordon approvals 1
//	"approved" "default" "4be1..."
//	end 0a1b...
const recordVersion = 1

// dataVersion is that of the files that WriteData makes. Version 2 added extended attributes
// and hard links to a tree's entries, in such a way that the same code reads version 1.
const dataVersion = 2

// Row is one line of a record. Its first field says what it is.
type Row []string

// Is reports whether the row has the given tag, and n fields after it.
func (r Row) Is(tag string, n int) bool { return len(r) == n+1 && r[0] == tag }

// Int returns a field that holds a number.
func (r Row) Int(i int) int64 {
	n, _ := strconv.ParseInt(r[i], 10, 64)
	return n
}

// Rows returns a row with the given tag for each value.
func Rows(tag string, values []string) (rows []Row) {
	for _, value := range values {
		rows = append(rows, Row{tag, value})
	}
	return rows
}

// Values undoes Rows. It also joins rows that have many values.
func Values(rows []Row, tag string) (values []string) {
	for _, row := range rows {
		if len(row) > 0 && row[0] == tag {
			values = append(values, row[1:]...)
		}
	}
	return values
}

// ErrDamaged means that a record exists and cannot be believed.
var ErrDamaged = errors.New("the record is damaged")

// Encode returns the text of a record.
func Encode(kind string, rows []Row) []byte {
	data := header(kind, recordVersion)
	for _, row := range rows {
		data = AppendRow(data, row)
	}
	return append(data, trailer(data)...)
}

// AppendRow adds a row as one line.
func AppendRow(data []byte, row Row) []byte {
	for i, field := range row {
		if i > 0 {
			data = append(data, ' ')
		}
		data = strconv.AppendQuote(data, field)
	}
	return append(data, '\n')
}

// ParseRow undoes AppendRow.
func ParseRow(line string) (row Row, err error) {
	for line = strings.TrimSpace(line); line != ""; line = strings.TrimPrefix(line, " ") {
		quoted, err := strconv.QuotedPrefix(line)
		if err != nil {
			return nil, ErrDamaged
		}
		field, _ := strconv.Unquote(quoted)
		row = append(row, field)
		line = line[len(quoted):]
	}
	return row, nil
}

func header(kind string, version int) []byte {
	return fmt.Appendf(nil, "cordon %s %d\n", kind, version)
}

func trailer(body []byte) string { return "end " + Digest(string(body)) + "\n" }

func cutHeader(path, kind string, newest int, data []byte) (rest []byte, err error) {
	for version := 1; version <= newest; version++ {
		if rest, ok := bytes.CutPrefix(data, header(kind, version)); ok {
			return rest, nil
		}
	}
	var version int
	if _, err := fmt.Sscanf(string(data), "cordon "+kind+" %d\n", &version); err == nil && version > newest {
		return nil, fault.New("upgrade cordon", "%s was written by a newer cordon", path)
	}
	return nil, ErrDamaged
}

// Read returns a record's rows, or none if there is no such file.
func Read(path, kind string) ([]Row, error) {
	data, err := os.ReadFile(path)
	if linux.Missing(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	rest, err := cutHeader(path, kind, recordVersion, data)
	if err != nil {
		return nil, err
	}
	size := len(trailer(nil))
	if len(rest) < size || string(data[len(data)-size:]) != trailer(data[:len(data)-size]) {
		return nil, ErrDamaged
	}
	rows := []Row{}
	for line := range strings.Lines(string(rest[:len(rest)-size])) {
		row, err := ParseRow(line)
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// Update replaces a record with what change makes of it, under a lock. A damaged
// record counts as empty.
func Update(path, kind string, change func([]Row) []Row) error {
	dir, err := Lock(filepath.Dir(path), unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer dir.Close()
	rows, err := Read(path, kind)
	if err != nil && !errors.Is(err, ErrDamaged) {
		return err
	}
	return replace(path, Encode(kind, change(rows)))
}

// Write replaces a record. The caller keeps other writers away.
func Write(path, kind string, rows []Row) error { return replace(path, Encode(kind, rows)) }

// Commit is Write for a record that must outlast a power cut. The record counts only once
// the files that it needs are on the disk, so they are synced first, and dirs with its own.
func Commit(path, kind string, rows []Row, needs, dirs []string) error {
	return commit(path, Encode(kind, rows), needs, dirs)
}

func commit(path string, data []byte, needs, dirs []string) error {
	err := os.WriteFile(path+".new", data, 0o600)
	if err == nil {
		err = Sync(append(needs, path+".new")...)
	}
	if err := putInPlace(path, err); err != nil {
		return err
	}
	return Sync(append(dirs, filepath.Dir(path))...)
}

func replace(path string, data []byte) error {
	return putInPlace(path, os.WriteFile(path+".new", data, 0o600))
}

// putInPlace takes the outcome of writing the new version.
func putInPlace(path string, err error) error {
	if err != nil {
		_ = os.Remove(path + ".new")
		return err
	}
	return os.Rename(path+".new", path)
}

// Lock makes a directory of the store if it is missing, and locks it until the
// file is closed or the process ends.
func Lock(dir string, how int) (*os.File, error) {
	f, err := os.Open(dir)
	if linux.Missing(err) {
		if err = os.MkdirAll(dir, 0o700); err == nil {
			f, err = os.Open(dir)
		}
	}
	if err != nil {
		return nil, err
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Flock(int(f.Fd()), how)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// WriteData is for what is too large to be a record. The file has the same header, the fields
// as package wire encodes them, and their CRC-32. It is synced. The caller keeps other writers away.
func WriteData(path, kind string, m wire.Message) error {
	body := wire.Marshal(m)
	sum := binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(body))
	return commit(path, slices.Concat(header(kind, dataVersion), body, sum), nil, nil)
}

// ReadData takes a missing file for a damaged one.
func ReadData(path, kind string, m wire.Message) error {
	data, _ := os.ReadFile(path)
	rest, err := cutHeader(path, kind, dataVersion, data)
	if err != nil {
		return err
	}
	end := len(rest) - crc32.Size
	if end < 0 || binary.BigEndian.Uint32(rest[end:]) != crc32.ChecksumIEEE(rest[:end]) || wire.Unmarshal(rest[:end], m) != nil {
		return ErrDamaged
	}
	return nil
}
