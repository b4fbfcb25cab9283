package commits

import (
	"cmp"
	"sort"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

const (
	// Git writes no longer chain.
	maxDeltaDepth = 4095
	indexHeader   = 8 + 256*4
	indexMagic    = "\xfftOc\x00\x00\x00\x02"
)

// packKinds are the kinds of object, by their numbers in a pack.
var packKinds = [8]string{1: "commit", 2: "tree", 3: "blob", 4: "tag"}

type pack struct {
	index, data int
	// The ids that start with the byte b are those from starts[b] up to starts[b+1].
	starts [257]int
}

type packPlace struct {
	pack   *pack
	offset int
}

func (r *Repository) openPacks(store string, lister *linux.Lister) {
	_ = lister.Each(store+"/pack", func(name []byte, _ byte) {
		if base, ok := strings.CutSuffix(string(name), ".idx"); ok && len(r.packs) < maxPacks {
			r.openPack(store + "/pack/" + base)
		}
	})
}

func (r *Repository) openPack(base string) {
	index, err := linux.Open(base+".idx", unix.O_RDONLY)
	if err != nil {
		return
	}
	header := r.at(index, 0, indexHeader)
	if header.take(8) != indexMagic {
		unix.Close(index)
		return
	}
	data, err := linux.Open(base+".pack", unix.O_RDONLY)
	if err != nil {
		unix.Close(index)
		return
	}
	p := &pack{index: index, data: data}
	for b := range 256 {
		p.starts[b+1] = header.fixed(4)
	}
	r.packs = append(r.packs, p)
}

// find looks an id up in the index, whose tables hold the ids, checksums, offsets and large offsets.
func (r *Repository) find(p *pack, raw string) (offset int, found bool) {
	const large = 1 << 31
	first, count := p.starts[raw[0]], p.starts[256]
	i, found := sort.Find(p.starts[int(raw[0])+1]-first, func(i int) int {
		return strings.Compare(raw, r.at(p.index, indexHeader+(first+i)*len(raw), len(raw)).rest)
	})
	if !found {
		return 0, false
	}
	offsets := indexHeader + count*(len(raw)+4)
	offset = r.at(p.index, offsets+(first+i)*4, 4).fixed(4)
	if offset >= large {
		offset = r.at(p.index, offsets+count*4+(offset-large)*8, 8).fixed(8)
	}
	return offset, true
}

// unpack returns an object whose id is yet to be checked.
func (r *Repository) unpack(place packPlace, depth int) (object, error) {
	const offsetDelta, idDelta = 6, 7
	if o, ok := r.bases.values[place]; ok {
		return o, nil
	}
	header := r.at(place.pack.data, place.offset, 64)
	end := place.offset + len(header.rest)
	b := header.fixed(1)
	kind := b >> 4 & 7
	for b >= 0x80 {
		b = header.fixed(1)
	}
	base, found := place, true
	switch kind {
	case offsetDelta:
		base.offset -= header.offset()
	case idDelta:
		// A stored pack holds its own bases.
		base.offset, found = r.find(place.pack, cmp.Or(header.take(r.rawSize()), "?"))
	}
	if header.failed || !found || depth > maxDeltaDepth {
		return object{}, errDamaged
	}
	o := object{kind: packKinds[kind]}
	var err error
	// The base comes first, so that a chain holds only one delta in memory.
	if kind >= offsetDelta {
		if o, err = r.unpack(base, depth+1); err != nil {
			return object{}, err
		}
	}
	data, err := r.inflate(place.pack.data, end-len(header.rest))
	if err == nil && kind >= offsetDelta {
		data, err = applyDelta(o.data, data)
	}
	if !r.spend(len(data)) || err != nil {
		return object{}, errDamaged
	}
	o.data = data
	r.bases.put(place, o, len(data))
	return o, nil
}

// applyDelta returns what it has built even with an error, as that was work too.
func applyDelta(base, delta string) (string, error) {
	c := cursor{rest: delta}
	baseSize := c.size()
	size := c.size()
	if baseSize != len(base) || size > max(maxObjectSize, len(base)+len(delta)) {
		return "", errDamaged
	}
	var result strings.Builder
	for c.rest != "" && result.Len() <= size {
		op := c.fixed(1)
		if op < 0x80 {
			result.WriteString(c.take(op))
			continue
		}
		// Each bit says whether one byte follows: four of an offset, then three of a length.
		fields := 0
		for bit := range 7 {
			fields |= c.fixed(op>>bit&1) << (8 * bit)
		}
		from, length := fields&0xffffffff, cmp.Or(fields>>32, 0x10000)
		if from+length > len(base) {
			return result.String(), errDamaged
		}
		result.WriteString(base[from : from+length])
	}
	if c.failed || result.Len() != size {
		return result.String(), errDamaged
	}
	return result.String(), nil
}
