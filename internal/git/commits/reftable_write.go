package commits

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"cordon/internal/git"
	"cordon/internal/linux"
)

const tablesList = "reftable/tables.list"

// addTable puts one more table on the stack. Git merges the small ones when it next writes.
func addTable(l git.Layout, updates []Update) error {
	dir := l.Common + "/reftable/"
	return git.Replace(l.Common+"/"+tablesList, func() ([]byte, error) {
		tips := ReadTips(Alone(l.Common))
		if tips.Partial() {
			return nil, fmt.Errorf("the refs in %s cannot all be read", dir)
		}
		now, values := tips.In(l.Common), map[string]ID{}
		for _, u := range updates {
			if now[u.Name] != u.Old && now[u.Name] != u.New {
				return nil, fmt.Errorf("%s: %w", u.Name, ErrMoved)
			}
			now[u.Name] = u.New
			values[u.Name] = u.New
		}
		list, err := linux.ReadFile(l.Common + "/" + tablesList)
		if err != nil || len(values) == 0 {
			return append([]byte{}, list...), err
		}
		update := tips.lastUpdate() + 1
		table, err := encodeTable(values, update, Open(l).rawSize())
		if err != nil {
			return nil, err
		}
		name := fmt.Sprintf("0x%012x-0x%012x-%08x.ref", update, update, rand.Uint32())
		err = git.Replace(dir+name, func() ([]byte, error) { return table, nil })
		return append(list, name+"\n"...), err
	})
}

// lastUpdate is from the tables' headers. Partial must be false.
func (t Tips) lastUpdate() (last uint64) {
	for _, file := range t.files {
		if file.gitDir == t.common && strings.HasPrefix(file.name, "reftable/") && file.name != tablesList {
			last = max(last, binary.BigEndian.Uint64([]byte(file.data[16:24])))
		}
	}
	return last
}

// encodeTable writes one block, with one restart point and no shared prefixes.
func encodeTable(values map[string]ID, update uint64, idSize int) ([]byte, error) {
	const deletion, plain, symbolic = 0, 1, 3
	const sections, maxBlock = 5, 1<<24 - 1
	var records []byte
	for _, name := range slices.Sorted(maps.Keys(values)) {
		kind := plain
		value, _ := hex.DecodeString(string(values[name]))
		if target, isSymbolic := values[name].Target(); isSymbolic {
			kind = symbolic
			value = append(appendOffset(nil, len(target)), target...)
		} else if len(value) == 0 {
			kind = deletion
		} else if len(value) != idSize {
			return nil, fmt.Errorf("%s: %s is no id in this repository", name, values[name])
		}
		records = appendOffset(append(records, 0), len(name)<<3|kind)
		records = append(records, slices.Concat([]byte(name), []byte{0}, value)...)
	}
	version, hash := []byte("REFT\x01"), []byte(nil)
	if idSize == 32 {
		version, hash = []byte("REFT\x02"), []byte("s256")
	}
	first := 24 + len(hash) + 4
	length := first + len(records) + 5
	if length > maxBlock {
		return nil, errLimit
	}
	index := binary.BigEndian.AppendUint64(nil, update)
	header := slices.Concat(version, uint24(max(length, 4096)), index, index, hash)
	footer := slices.Concat(header, make([]byte, 8*sections))
	footer = binary.BigEndian.AppendUint32(footer, crc32.ChecksumIEEE(footer))
	return slices.Concat(header, []byte("r"), uint24(length), records, uint24(first), []byte{0, 1}, footer), nil
}

func uint24(n int) []byte { return []byte{byte(n >> 16), byte(n >> 8), byte(n)} }

// appendOffset undoes cursor.offset.
func appendOffset(to []byte, n int) []byte {
	digits := []byte{byte(n & 0x7f)}
	for n >>= 7; n > 0; n >>= 7 {
		n--
		digits = append(digits, 0x80|byte(n&0x7f))
	}
	slices.Reverse(digits)
	return append(to, digits...)
}
