package history

import (
	"maps"
	"slices"

	"cordon/internal/workspace/tree"
)

// live returns how many bytes of each pack the snapshot uses.
func (s *snapshot) live() map[uint64]int64 {
	live := map[uint64]int64{}
	for _, listing := range s.listings {
		for _, items := range listing {
			// Neighbours are mostly in one pack, and this spares the map.
			for i := 0; i < len(items); {
				pack, size := items[i].Pack, int64(0)
				for ; i < len(items) && items[i].Pack == pack; i++ {
					size += items[i].Size
				}
				live[pack] += size
			}
		}
	}
	delete(live, 0)
	return live
}

// reusable leaves out the packs that are damaged or mostly unused, so that pruning can
// remove them later. Their files are copied again.
func (h *History) reusable(packs []packState, live map[uint64]int64) map[uint64]bool {
	const maxSmallPacks = 64
	small := len(slices.DeleteFunc(slices.Clone(packs), func(p packState) bool { return p.size >= largeFile }))
	reusable := map[uint64]bool{}
	for _, p := range packs {
		wasteful := live[p.id] > 0 && live[p.id] < p.size/2 || p.size < largeFile && small > maxSmallPacks
		reusable[p.id] = !wasteful && h.packState(p.id) == p
	}
	return reusable
}

// copyFiles sees that each file has a copy, and returns the packs that hold them.
func (s *snapshot) copyFiles(old *snapshot, rs roots, p *packer) (used map[uint64]bool, err error) {
	live := s.live()
	c := copier{packer: p, reusable: p.history.reusable(old.packs, live), linked: map[[2]uint64]tree.Entry{}}
	used = map[uint64]bool{}
	for id := range live {
		if c.reusable[id] {
			used[id] = true
		}
	}
	allReusable := len(used) == len(live)
	for n, listing := range s.listings {
		// In order, so that neighbours share a pack.
		for _, dir := range slices.Sorted(maps.Keys(listing)) {
			if listing.Shares(old.listings[n], dir) {
				if allReusable || !slices.ContainsFunc(listing[dir], c.lacksCopy) {
					continue
				}
				listing[dir] = slices.Clone(listing[dir])
			}
			for i, it := range listing[dir] {
				if !c.lacksCopy(it) {
					continue
				}
				path, e := tree.Join(dir, it.Name), &listing[dir][i].Entry
				if err := c.keepOnce(rs[n], path, e, old.listings[n].Get(path)); err != nil {
					return nil, err
				}
				used[e.Pack] = true
			}
		}
	}
	delete(used, 0)
	return used, nil
}

// copier copies no content that it can tell is kept already.
type copier struct {
	*packer
	reusable map[uint64]bool
	// linked has the files with several names that it has copied, by inode and ctime.
	linked map[[2]uint64]tree.Entry
}

func (c copier) lacksCopy(it tree.Item) bool {
	return it.IsRegular() && !it.Opaque && !c.reusable[it.Pack] && (it.Size > 0 || it.Sum == tree.Sum{})
}

// keepOnce reuses the copy of a file that was only touched, or that has another name.
func (c copier) keepOnce(root *tree.Root, path string, e *tree.Entry, was tree.Entry) error {
	id := [2]uint64{e.Inode, uint64(e.Ctime)}
	if other := c.linked[id]; other.Untouched(*e) {
		*e = other
		return nil
	}
	e.Pack, e.Offset = 0, 0
	if c.reusable[was.Pack] && was.Size == e.Size {
		if err := root.Measure(path, e, c.meter, nil); err != nil {
			return err
		} else if e.Sum == was.Sum {
			e.Pack, e.Offset = was.Pack, was.Offset
			return nil
		}
	}
	err := c.keep(root, path, e)
	if e.Linked {
		c.linked[id] = *e
	}
	return err
}
