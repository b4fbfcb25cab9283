package commits

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/zlib"
	"encoding/binary"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"slices"

	"cordon/internal/git"
	"cordon/internal/linux"
)

// maxPackedSize bounds an object that is taken out of a pack, which is done in memory. docs/review.md states it.
const maxPackedSize = 512 << 20

// IsLoose reports whether a file is the loose object with an id, whatever its size.
func (r *Repository) IsLoose(file io.Reader, id ID) bool {
	inflater, err := zlib.NewReader(file)
	if err != nil {
		return false
	}
	hash := r.newHash()
	_, err = io.Copy(hash, inflater)
	return err == nil && toID(string(hash.Sum(nil))) == id
}

// Repacked is a pack of cordon's own making.
type Repacked struct {
	// Name is the file's, without ".pack". It is empty if the repository lacks nothing.
	Name  string
	Index []byte
	// Refused are the objects that are not what their ids say, or too large.
	Refused []ID
}

type packed struct {
	offset int
	crc    uint32
}

// Repack writes to an empty file those objects of the layer's packs that the repository lacks. The
// packs themselves are not fit for it: git believes their indexes, and prefers a newer pack to an older.
func (l Layer) Repack(layout git.Layout, to *os.File) (result Repacked, err error) {
	host, jail := Open(layout), Open(layout)
	defer host.Close()
	defer jail.Close()
	jail.stores, jail.maxSize = []string{}, maxPackedSize
	jail.openPacks(l.Path(layout.Common+"/objects"), new(linux.Lister))

	const headerSize = 12
	out, places := bufio.NewWriter(io.NewOffsetWriter(to, headerSize)), map[ID]packed{}
	var entry bytes.Buffer
	deflater, offset := zlib.NewWriter(nil), headerSize
	for _, id := range jail.packedIDs(host) {
		jail.work = 16 * maxWork
		o, err := jail.read(id)
		if err != nil || o.kind == "" {
			result.Refused = append(result.Refused, id)
			continue
		}
		entry.Reset()
		entry.Write(entryHeader(o))
		deflater.Reset(&entry)
		_, _ = io.WriteString(deflater, o.data)
		_ = deflater.Close()
		places[id] = packed{offset, crc32.ChecksumIEEE(entry.Bytes())}
		offset += entry.Len()
		if _, err := out.Write(entry.Bytes()); err != nil {
			return result, err
		}
	}
	if err := out.Flush(); err != nil || len(places) == 0 {
		return result, err
	}
	if _, err := to.WriteAt(binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), uint32(len(places))), 0); err != nil {
		return result, err
	}
	hash := host.newHash()
	if _, err := io.Copy(hash, io.NewSectionReader(to, 0, int64(offset))); err != nil {
		return result, err
	}
	sum := hash.Sum(nil)
	result.Name, result.Index = "pack-"+string(toID(string(sum))), host.packIndex(places, sum)
	_, err = to.WriteAt(sum, int64(offset))
	return result, err
}

// packedIDs returns what the packs list and other lacks, in the packs' order, which keeps a delta near its base.
func (r *Repository) packedIDs(other *Repository) (ids []ID) {
	listed := map[ID]bool{}
	for _, p := range r.packs {
		first, offsets := len(ids), map[ID]int{}
		for i, previous := 0, ""; i < p.starts[256]; i++ {
			r.work, other.work = maxWork, maxWork
			raw := r.at(p.index, indexHeader+i*r.rawSize(), r.rawSize()).rest
			// The count is the jail's, and a file with a hole can be of any length.
			if len(raw) < r.rawSize() || raw <= previous {
				break
			}
			previous = raw
			if id := toID(raw); !listed[id] && !other.exists(id) {
				listed[id] = true
				offsets[id], _ = r.find(p, raw)
				ids = append(ids, id)
			}
		}
		slices.SortFunc(ids[first:], func(a, b ID) int { return cmp.Compare(offsets[a], offsets[b]) })
	}
	return ids
}

// entryHeader has an object's kind and the low four bits of its size, and then the rest of that.
func entryHeader(o object) []byte {
	first := byte(slices.Index(packKinds[:], o.kind)<<4 | len(o.data)&0xf)
	if len(o.data) <= 0xf {
		return []byte{first}
	}
	return binary.AppendUvarint([]byte{first | 0x80}, uint64(len(o.data)>>4))
}

func (r *Repository) packIndex(places map[ID]packed, packSum []byte) []byte {
	const large = 1 << 31
	var counts [256]uint32
	var names, crcs, offsets, largeOffsets []byte
	for _, id := range slices.Sorted(maps.Keys(places)) {
		raw, place := id.raw(), places[id]
		counts[raw[0]]++
		names = append(names, raw...)
		crcs = binary.BigEndian.AppendUint32(crcs, place.crc)
		if place.offset >= large {
			largeOffsets = binary.BigEndian.AppendUint64(largeOffsets, uint64(place.offset))
			place.offset = large + len(largeOffsets)/8 - 1
		}
		offsets = binary.BigEndian.AppendUint32(offsets, uint32(place.offset))
	}
	index, total := []byte(indexMagic), uint32(0)
	for _, count := range counts {
		total += count
		index = binary.BigEndian.AppendUint32(index, total)
	}
	index = slices.Concat(index, names, crcs, offsets, largeOffsets, packSum)
	hash := r.newHash()
	hash.Write(index)
	return hash.Sum(index)
}
