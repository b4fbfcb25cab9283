package state

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"strconv"

	"cordon/internal/fault"
	"cordon/internal/wire"
)

// Data is for what is too large to be a record: a line with its kind and version, its
// fields as package wire encodes them, and their CRC-32.
const dataVersion = 1

// WriteData replaces a file. The caller keeps other writers away.
func WriteData(path, kind string, m wire.Message) error {
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	body := wire.Marshal(m)
	for _, part := range [][]byte{fmt.Appendf(nil, "cordon %s %d\n", kind, dataVersion), body, binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(body))} {
		if err == nil {
			_, err = file.Write(part)
		}
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path+".new"))
	}
	return os.Rename(path+".new", path)
}

// ReadData takes a missing file for a damaged one.
func ReadData(path, kind string, m wire.Message) error {
	data, _ := os.ReadFile(path)
	header, rest, _ := bytes.Cut(data, []byte("\n"))
	version, _ := strconv.Atoi(string(bytes.TrimPrefix(header, []byte("cordon "+kind+" "))))
	if version > dataVersion {
		return fault.New("upgrade cordon", "%s was written by a newer cordon", path)
	}
	end := len(rest) - crc32.Size
	if version != dataVersion || end < 0 || binary.BigEndian.Uint32(rest[end:]) != crc32.ChecksumIEEE(rest[:end]) || wire.Unmarshal(rest[:end], m) != nil {
		return ErrDamaged
	}
	return nil
}
