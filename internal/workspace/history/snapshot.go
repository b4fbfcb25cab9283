package history

import (
	"errors"
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"cordon/internal/state"
	"cordon/internal/wire"
	"cordon/internal/workspace/tree"
)

// snapshot is all of a workspace at one time, with a copy of each file.
type snapshot struct {
	trees    []string
	listings []tree.Listing
	packs    []packState
}

// packState tells a pack from one that has since been damaged or replaced.
type packState struct {
	id          uint64
	size, ctime int64
}

const snapshotKind = "snapshot"

func (s *snapshot) Fields(c *wire.Codec) {
	wire.List(c, &s.trees, wire.Text)
	wire.List(c, &s.listings, func(c *wire.Codec, l *tree.Listing) { l.Fields(c) })
	wire.List(c, &s.packs, func(c *wire.Codec, p *packState) {
		wire.Int(c, &p.id)
		wire.Int(c, &p.size)
		wire.Int(c, &p.ctime)
	})
}

func (s *snapshot) packNames() (names []string) {
	for _, p := range s.packs {
		names = append(names, packName(p.id))
	}
	return names
}

func (h *History) packState(id uint64) packState {
	var stat unix.Stat_t
	_ = unix.Stat(h.packPath(id), &stat)
	return packState{id, stat.Size, stat.Ctim.Nano()}
}

// take copies what has changed since the latest snapshot, and makes the result the latest.
// One that is damaged only costs a full copy.
func (h *History) take(r *Run, rs roots, meter *tree.Meter) (s *snapshot, changed bool, err error) {
	old := new(snapshot)
	if err := state.ReadData(h.dir+"/latest", snapshotKind, old); err != nil && !errors.Is(err, state.ErrDamaged) {
		return nil, false, err
	} else if err != nil || !slices.Equal(old.trees, r.Trees) {
		old = &snapshot{listings: make([]tree.Listing, len(rs))}
	}
	s = &snapshot{trees: r.Trees}
	ignored := newIgnored(r, rs[0])
	for i, root := range rs {
		listing, err := root.Scan(old.listings[i], func(dir string) bool {
			return root.Abs(dir) == h.store.Dir() || i == 0 && old.listings[0].Get(dir).Opaque && isRebuilt(dir) && ignored.has(dir)
		}, meter)
		if err != nil {
			return nil, false, err
		}
		s.listings = append(s.listings, listing)
	}
	ignored.leaveOutLarge(s.listings[0])
	p := &packer{history: h, meter: meter}
	used, err := s.copyFiles(old, h.reusable(old, s), rs, p)
	if err := p.finish(err); err != nil {
		return nil, false, err
	}
	for _, id := range slices.Sorted(maps.Keys(used)) {
		s.packs = append(s.packs, h.packState(id))
	}
	changed = !slices.Equal(s.packs, old.packs)
	for i, listing := range s.listings {
		for dir := range listing {
			changed = changed || !listing.Shares(old.listings[i], dir)
		}
	}
	if changed {
		if err := state.WriteData(h.dir+"/latest", snapshotKind, s); err != nil {
			p.abandon()
			return nil, false, err
		}
	}
	return s, changed, nil
}

// reusable leaves out the packs that are damaged or mostly unused, so that pruning can
// remove them later. Their files are copied again.
func (h *History) reusable(old, s *snapshot) map[uint64]bool {
	const maxSmallPacks = 64
	live := map[uint64]int64{}
	for _, listing := range s.listings {
		for _, items := range listing {
			for i := range items {
				live[items[i].Pack] += items[i].Size
			}
		}
	}
	small := len(slices.DeleteFunc(slices.Clone(old.packs), func(p packState) bool { return p.size >= largeFile }))
	reusable := map[uint64]bool{}
	for _, p := range old.packs {
		wasteful := live[p.id] > 0 && live[p.id] < p.size/2 || p.size < largeFile && small > maxSmallPacks
		reusable[p.id] = !wasteful && h.packState(p.id) == p
	}
	return reusable
}

func (s *snapshot) copyFiles(old *snapshot, reusable map[uint64]bool, rs roots, p *packer) (used map[uint64]bool, err error) {
	used = map[uint64]bool{}
	for n, listing := range s.listings {
		for dir, items := range listing {
			for i := range items {
				e := &items[i].Entry
				if e.IsRegular() && !reusable[e.Pack] && (e.Size > 0 || e.Sum == tree.Sum{}) {
					path := tree.Join(dir, items[i].Name)
					if err := keepOnce(p, rs[n], path, e, old.listings[n].Get(path), reusable); err != nil {
						return nil, err
					}
				}
				if e.Pack != 0 && !e.Opaque {
					used[e.Pack] = true
				}
			}
		}
	}
	return used, nil
}

// keepOnce reuses the old copy of a file that was only touched.
func keepOnce(p *packer, root *tree.Root, path string, e *tree.Entry, was tree.Entry, reusable map[uint64]bool) error {
	if reusable[was.Pack] && was.Size == e.Size {
		if err := root.Measure(path, e, p.meter, nil); err != nil {
			return err
		} else if e.Sum == was.Sum {
			e.Pack, e.Offset = was.Pack, was.Offset
			return nil
		}
	}
	return p.keep(root, path, e)
}

// since returns what has become of the snapshot's files. It reads only those that were touched.
func (s *snapshot) since(r *Run, rs roots, meter *tree.Meter) (changes []tree.Change, err error) {
	for n, root := range rs {
		before := s.listings[n]
		after, err := root.Scan(before, func(dir string) bool { return before.Get(dir).Opaque }, meter)
		if err != nil {
			return nil, err
		}
		first := len(changes)
		for _, c := range after.Touched(before) {
			c.To.Opaque = c.To.Opaque || c.From.Opaque && isFile(c.To)
			if err := root.Measure(c.Path, &c.To, meter, nil); err != nil {
				return nil, err
			}
			if c.To.IsDir() && tree.TooDeep(c.Path) && !c.From.Opaque && len(r.LeftOut) < maxLeftOut {
				r.LeftOut = append(r.LeftOut, root.Abs(c.Path))
			}
			unknown := c.From.Opaque && c.From.Mode == c.To.Mode && (c.To.IsDir() || c.From.Mtime == c.To.Mtime)
			c.Tree = n
			if !c.From.Same(c.To) && !unknown {
				changes = append(changes, c)
			}
		}
		markUsers(r, root, before, after, changes[first:])
		before.NameLinks(changes[first:], func(c *tree.Change) *tree.Entry { return &c.From })
		after.NameLinks(changes[first:], func(c *tree.Change) *tree.Entry { return &c.To })
	}
	return changes, nil
}

// maxLeftOut bounds the paths that a run's record names.
const maxLeftOut = 100

func (s *snapshot) leftOut(rs roots, own string) (paths []string) {
	for n, listing := range s.listings {
		for dir, items := range listing {
			for i := range items {
				if items[i].Opaque {
					paths = append(paths, rs[n].Abs(tree.Join(dir, items[i].Name)))
				}
			}
		}
	}
	slices.Sort(paths)
	return slices.DeleteFunc(paths[:min(len(paths), maxLeftOut)], func(path string) bool { return path == own })
}
