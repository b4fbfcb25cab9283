package state

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/linux"
)

// A record is text: a header with its kind and version, rows of quoted fields, and
// a checksum. JSON would damage paths that are not UTF-8.
//
//	cordon approvals 1
//	"approved" "default" "4be1..."
//	end 0a1b...
const recordVersion = 1

// Row is one line of a record. Its first field says what it is.
type Row []string

// Is reports whether the row has the given tag, and n fields after it.
func (r Row) Is(tag string, n int) bool { return len(r) == n+1 && r[0] == tag }

// ErrDamaged means that a record exists and cannot be believed.
var ErrDamaged = errors.New("the record is damaged")

// Encode returns the text of a record.
func Encode(kind string, rows []Row) []byte {
	data := fmt.Appendf(nil, "cordon %s %d\n", kind, recordVersion)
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
		row, line = append(row, field), line[len(quoted):]
	}
	return row, nil
}

func trailer(body []byte) string {
	return "end " + Digest(string(body)) + "\n"
}

// Read returns a record's rows, or none if there is no such file.
func Read(path, kind string) ([]Row, error) {
	data, err := os.ReadFile(path)
	if linux.Missing(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	header, rest, _ := strings.Cut(string(data), "\n")
	if version, _ := strconv.Atoi(strings.TrimPrefix(header, "cordon "+kind+" ")); version > recordVersion {
		return nil, fault.New("upgrade cordon", "%s was written by a newer cordon", path)
	}
	size := len(trailer(nil))
	if len(rest) < size || header != fmt.Sprintf("cordon %s %d", kind, recordVersion) ||
		string(data[len(data)-size:]) != trailer(data[:len(data)-size]) {
		return nil, ErrDamaged
	}
	rows := []Row{}
	for line := range strings.Lines(rest[:len(rest)-size]) {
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
	if err := os.WriteFile(path+".new", Encode(kind, change(rows)), 0o600); err != nil {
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
