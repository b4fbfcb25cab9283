package commits

import (
	"compress/zlib"
	"encoding/binary"
	"io"
	"iter"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

// Move is an entry of a reflog. Old or New is empty where there was no commit.
type Move struct {
	Old, New ID
	Message  string
	// Key tells it from the log's other entries.
	Key string
}

// HeadLog returns the latest moves of a checkout's HEAD, newest first.
func (c Checkouts) HeadLog(gitDir string) iter.Seq[Move] {
	if c.tables != nil {
		return c.tables.tableLog(gitDir, "HEAD")
	}
	return func(yield func(Move) bool) {
		const tailSize = 128 << 10
		for rest := readTail(gitDir+"/logs/HEAD", tailSize); rest != ""; {
			start := strings.LastIndexByte(rest[:len(rest)-1], '\n') + 1
			line := rest[start:]
			rest = rest[:start]
			head, message, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
			// The first line may have lost its start, and the last may not be whole yet.
			fields := strings.SplitN(head, " ", 3)
			if len(fields) < 3 || len(fields[0]) != len(fields[1]) || parseID(fields[1]) == "" {
				continue
			}
			if !yield(Move{nonZero(parseID(fields[0])), nonZero(parseID(fields[1])), message, line}) {
				return
			}
		}
	}
}

func nonZero(id ID) ID {
	if strings.Trim(string(id), "0") == "" {
		return ""
	}
	return id
}

func readTail(path string, size int64) string {
	fd, err := linux.Open(path, unix.O_RDONLY)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil {
		return ""
	}
	data := make([]byte, min(size, stat.Size))
	n, _ := unix.Pread(fd, data, stat.Size-int64(len(data)))
	return string(data[:max(n, 0)])
}

func (t Tips) tableLog(gitDir, ref string) iter.Seq[Move] {
	return func(yield func(Move) bool) {
		// A newer table can replace or delete an entry.
		seen := map[string]bool{}
		room := maxRefBytes
		for _, file := range slices.Backward(t.files) {
			if file.gitDir != gitDir || !strings.HasPrefix(file.name, "reftable/") || file.name == tablesList {
				continue
			}
			for _, m := range tableMoves(file.data, ref, &room) {
				if !seen[m.Key] && m.Old+m.New != "" && !yield(m) {
					return
				}
				seen[m.Key] = true
			}
		}
	}
}

// tableMoves returns the log of one ref. Room is how much may still be inflated.
func tableMoves(data, ref string, room *int) (moves []Move) {
	const footerFields, logField, blockHeader = 44, 24, 4
	header, idSize := 24, 20
	if len(data) < 2*header+footerFields {
		return nil
	}
	if strings.HasPrefix(data, "REFT\x02") {
		header = 28
		if data[24:28] == "s256" {
			idSize = 32
		}
	}
	end := len(data) - header - footerFields
	at := binary.BigEndian.Uint64([]byte(data[end+header+logField:]))
	// The first block's length counts the file's header.
	before := 0
	if at == 0 {
		at, before = uint64(header), header
	}
	for rest := data[min(at, uint64(end)):end]; len(rest) > blockHeader && rest[0] == 'g'; before = 0 {
		size := (&cursor{rest: rest[1:]}).fixed(3) - blockHeader - before
		*room -= max(size, 0)
		input := strings.NewReader(rest[blockHeader:])
		inflater, err := zlib.NewReader(input)
		if err != nil || *room < 0 {
			return moves
		}
		body, err := io.ReadAll(io.LimitReader(inflater, int64(size)+1))
		if err != nil || len(body) != size {
			return moves
		}
		more, isLast := blockMoves(string(body), ref, idSize)
		moves = append(moves, more...)
		if isLast {
			break
		}
		rest = rest[len(rest)-input.Len():]
	}
	return moves
}

// blockMoves stops after the ref's entries. A key is a ref's name, a zero, and a number that falls with each update.
func blockMoves(body, ref string, idSize int) (moves []Move, isLast bool) {
	const update, timeZone, maxKey = 1, 2, 4096
	trailer := cursor{rest: body[max(len(body)-2, 0):]}
	end := len(body) - 2 - 3*trailer.fixed(2)
	key := ""
	for c := (cursor{rest: body[:max(end, 0)]}); c.rest != ""; {
		shared := c.offset()
		lengthAndKind := c.offset()
		if shared > min(len(key), maxKey) {
			return moves, true
		}
		key = key[:shared] + c.take(lengthAndKind>>3)
		m := Move{Key: key}
		if lengthAndKind&7 == update {
			m.Old = nonZero(toID(c.take(idSize)))
			m.New = nonZero(toID(c.take(idSize)))
			c.take(c.offset()) // The name,
			c.take(c.offset()) // the address,
			c.offset()         // and the time.
			c.take(timeZone)
			m.Message = strings.TrimSuffix(c.take(c.offset()), "\n")
		}
		switch name, _, _ := strings.Cut(key, "\x00"); {
		case c.failed || name > ref:
			return moves, true
		case name == ref:
			moves = append(moves, m)
		}
	}
	return moves, false
}
