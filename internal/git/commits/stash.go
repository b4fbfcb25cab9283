package commits

import (
	"compress/zlib"
	"encoding/binary"
	"io"
	"maps"
	"slices"
	"strings"
)

// StashLog is the file that lists the stashes, unless the refs are in a reftable.
const StashLog = "logs/refs/stash"

// Stashes returns the entries of the stash, newest first. Log is the text of StashLog.
func (t Tips) Stashes(log string) (ids []ID) {
	for _, line := range slices.Backward(slices.Collect(strings.Lines(log))) {
		if fields := strings.Fields(line); len(fields) > 1 {
			ids = append(ids, parseID(fields[1]))
		}
	}
	entries := map[string]ID{}
	for _, file := range t.files {
		if file.gitDir == t.common && strings.HasPrefix(file.name, "reftable/") {
			parseLogs(file.data, func(key string, id ID) {
				if strings.HasPrefix(key, "refs/stash\x00") {
					entries[key] = id
				}
			})
		}
	}
	// A key ends in the update's number, inverted.
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		ids = append(ids, entries[key])
	}
	return slices.DeleteFunc(ids, func(id ID) bool { return strings.Trim(string(id), "0") == "" })
}

// parseLogs visits a table's reflog entries with their new ids, as far as it can read them. A deleted one has none.
func parseLogs(data string, visit func(key string, id ID)) {
	// The footer ends with where the logs are, where their index is, and a checksum.
	const afterPosition = 8 + 4
	header, idSize := 24, 20
	if strings.HasPrefix(data, "REFT\x02") && len(data) > 28 {
		header = 28
		idSize = map[bool]int{true: 32, false: 20}[data[24:28] == "s256"]
	}
	if len(data) < header+8+afterPosition {
		return
	}
	at := max(uint64(header), binary.BigEndian.Uint64([]byte(data[len(data)-afterPosition-8:])))
	rest := strings.NewReader(data[min(at, uint64(len(data))):])
	for room := int64(maxRefBytes); room > 0; {
		var start [4]byte
		if _, err := io.ReadFull(rest, start[:]); err != nil || start[0] != 'g' {
			return
		}
		inflater, err := zlib.NewReader(rest)
		if err != nil {
			return
		}
		body, err := io.ReadAll(io.LimitReader(inflater, room))
		if err != nil {
			return
		}
		room -= int64(len(body))
		parseLogBlock(string(body), idSize, visit)
	}
}

func parseLogBlock(body string, idSize int, visit func(key string, id ID)) {
	const maxKey = 4096
	trailer := cursor{rest: body[max(len(body)-2, 0):]}
	key := ""
	for c := (cursor{rest: body[:max(0, len(body)-2-3*trailer.fixed(2))]}); c.rest != ""; {
		shared := c.offset()
		lengthAndKind := c.offset()
		key = key[:min(shared, len(key))] + c.take(lengthAndKind>>3)
		var id ID
		if lengthAndKind&7 != 0 {
			c.take(idSize)
			id = toID(c.take(idSize))
			c.take(c.offset()) // Name
			c.take(c.offset()) // Address
			c.offset()         // Time
			c.take(2)          // Zone
			c.take(c.offset()) // Message
		}
		if c.failed || len(key) > maxKey {
			return
		}
		visit(key, id)
	}
}
