package history

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"cordon/internal/state"
	"cordon/internal/wire"
	"cordon/internal/workspace/tree"
)

// A large workspace's listing takes longer to write than to check. So it is written once, as a
// base among the packs, and later snapshots store only the directories that differ from that.
const (
	baseKind = "base"
	// maxInline is how many entries a snapshot may always hold itself.
	maxInline = 4000
	// baseParts is how many parts a tree's base has, so that they can be decoded at once.
	baseParts = 8
)

// base is the listings that a snapshot builds on. Its id is 0 if there is none.
type base struct {
	id       uint64
	listings []tree.Listing
}

// parts are encoded listings, baseParts for each tree.
type parts [][]byte

func (p *parts) Fields(c *wire.Codec) { wire.List(c, (*[][]byte)(p), wire.Text) }

// complete fills in a snapshot that was read from a file.
func (s *snapshot) complete(h *History) error {
	if len(s.listings) != len(s.trees) || s.baseID != 0 && len(s.removed) != len(s.trees) {
		return state.ErrDamaged
	} else if s.baseID == 0 {
		return nil
	}
	listings, err := h.readBase(s.baseID, len(s.trees))
	if err != nil {
		return err
	}
	for n, own := range s.listings {
		s.listings[n] = maps.Clone(listings[n])
		maps.Copy(s.listings[n], own)
		for _, dir := range s.removed[n] {
			delete(s.listings[n], dir)
		}
	}
	s.base, s.baseID, s.removed = base{s.baseID, listings}, 0, nil
	return nil
}

func (h *History) readBase(id uint64, trees int) ([]tree.Listing, error) {
	var encoded parts
	if err := state.ReadData(h.packPath(id), baseKind, &encoded); err != nil {
		return nil, err
	} else if len(encoded) != trees*baseParts {
		return nil, state.ErrDamaged
	}
	decoded, errs := make([]tree.Listing, len(encoded)), make([]error, len(encoded))
	var done sync.WaitGroup
	for i, part := range encoded {
		done.Go(func() { errs[i] = wire.Unmarshal(part, &decoded[i]) })
	}
	done.Wait()
	if errors.Join(errs...) != nil {
		return nil, state.ErrDamaged
	}
	var listings []tree.Listing
	for own := range slices.Chunk(decoded, baseParts) {
		for _, part := range own[1:] {
			maps.Copy(own[0], part)
		}
		listings = append(listings, own[0])
	}
	return listings, nil
}

func (p *packer) writeBase(listings []tree.Listing) (base, error) {
	id, err := p.newID()
	if err != nil {
		return base{}, err
	}
	var encoded parts
	for _, listing := range listings {
		dirs := slices.Sorted(maps.Keys(listing))
		for n := range baseParts {
			part := tree.Listing{}
			for _, dir := range dirs[n*len(dirs)/baseParts : (n+1)*len(dirs)/baseParts] {
				part[dir] = listing[dir]
			}
			encoded = append(encoded, wire.Marshal(&part))
		}
	}
	p.made = append(p.made, id)
	return base{id, listings}, state.WriteData(p.history.packPath(id), baseKind, &encoded)
}

// against returns what is stored of a snapshot that builds on b, and how many entries that is.
func (s *snapshot) against(b base) (stored *snapshot, entries int) {
	stored = &snapshot{trees: s.trees, packs: s.packs, baseID: b.id}
	for n, listing := range s.listings {
		var old tree.Listing
		if b.id != 0 {
			old = b.listings[n]
		}
		own := tree.Listing{}
		for dir, items := range listing {
			if _, listed := old[dir]; !listed || !listing.Shares(old, dir) {
				own[dir] = items
				entries += len(items)
			}
		}
		var removed []string
		for dir, items := range old {
			if _, listed := listing[dir]; !listed {
				removed = append(removed, dir)
				entries += len(items)
			}
		}
		stored.listings, stored.removed = append(stored.listings, own), append(stored.removed, removed)
	}
	return stored, entries
}

// writeLatest starts a new base when much has changed since the last.
func (s *snapshot) writeLatest(p *packer) (err error) {
	const share = 8
	_, total := s.against(base{})
	_, changed := s.against(s.base)
	switch {
	case total <= maxInline:
		s.base = base{}
	case changed > max(maxInline, total/share):
		if s.base, err = p.writeBase(s.listings); err != nil {
			return err
		}
	}
	// As one of the packs, the base is kept from being pruned.
	if s.base.id != 0 {
		s.packs = append(s.packs, p.history.packState(s.base.id))
	}
	stored, _ := s.against(s.base)
	return state.WriteData(p.history.dir+"/latest", snapshotKind, stored)
}
