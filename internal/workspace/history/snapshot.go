package history

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/state"
	"cordon/internal/wire"
	"cordon/internal/workspace/tree"
)

// snapshot is all of a workspace at one time, with a copy of each file.
type snapshot struct {
	trees    []string
	listings []tree.Listing
	packs    []packState
	base     base
	// As it is stored, its listings may have only what differs from the base with this id,
	// which has some directories that it lacks.
	baseID  uint64
	removed [][]string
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
	if c.More() && (c.Decoding() || s.baseID != 0) {
		wire.Int(c, &s.baseID)
		wire.List(c, &s.removed, func(c *wire.Codec, dirs *[]string) { wire.List(c, dirs, wire.Text) })
	}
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

// readLatest returns an empty snapshot for one that is damaged, which only costs a full copy.
func (h *History) readLatest(trees []string) (*snapshot, error) {
	s := new(snapshot)
	err := state.ReadData(h.dir+"/latest", snapshotKind, s)
	if err == nil {
		err = s.complete(h)
	}
	if errors.Is(err, state.ErrDamaged) || err == nil && !slices.Equal(s.trees, trees) {
		return &snapshot{listings: make([]tree.Listing, len(trees))}, nil
	}
	return s, err
}

// take copies what has changed since the latest snapshot, and makes the result the latest.
func (h *History) take(r *Run, rs roots, meter *tree.Meter) (s *snapshot, changed bool, err error) {
	old, err := h.readLatest(r.Trees)
	if err != nil {
		return nil, false, err
	}
	s = &snapshot{trees: r.Trees, base: old.base}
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
	ignored.leaveOutLarge(s.listings[0], old.listings[0])
	p := &packer{history: h, meter: meter}
	used, err := s.copyFiles(old, rs, p)
	if err := p.finish(err); err != nil {
		return nil, false, err
	}
	if len(p.made) == 0 && s.isLike(old) {
		s.packs = old.packs
		return s, false, nil
	}
	for _, id := range slices.Sorted(maps.Keys(used)) {
		s.packs = append(s.packs, h.packState(id))
	}
	if err := s.writeLatest(p); err != nil {
		p.abandon()
		return nil, false, err
	}
	return s, true, nil
}

// isLike reports whether old can stand for the snapshot. It can if only the times of a few
// directories differ, which every lock file causes, and which only cost a listing of each.
func (s *snapshot) isLike(old *snapshot) bool {
	const few = 16
	alike := func(a, b tree.Item) bool {
		return a == b || a.Name == b.Name && a.IsDir() && a.Inode == b.Inode && a.Same(b.Entry)
	}
	differing := 0
	for n, listing := range s.listings {
		for dir, items := range listing {
			if listing.Shares(old.listings[n], dir) {
				continue
			}
			differing++
			if differing > few || !slices.EqualFunc(items, old.listings[n][dir], alike) {
				return false
			}
		}
	}
	return true
}

// since returns what has become of the snapshot's files. It reads only those that were touched.
func (s *snapshot) since(r *Run, rs roots, meter *tree.Meter) (changes []tree.Change, err error) {
	if err := s.complete(&History{dir: r.historyDir()}); err != nil {
		return nil, r.explain(err)
	}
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
			if (!c.From.Same(c.To) || c.Relinks()) && !unknown {
				changes = append(changes, c)
			}
		}
		markUsers(r, root, before, after, changes[first:])
		before.NameLinks(changes[first:], func(c *tree.Change) *tree.Entry { return &c.From })
		after.NameLinks(changes[first:], func(c *tree.Change) *tree.Entry { return &c.To })
	}
	// A link to a file outside the tree cannot be made again.
	return slices.DeleteFunc(changes, func(c tree.Change) bool { return c.Relinks() && c.From.OtherName+c.To.OtherName == "" }), nil
}

// maxLeftOut bounds the paths that a run's record names.
const maxLeftOut = 100

func (s *snapshot) leftOut(rs roots, own string) (paths []string) {
	for n, listing := range s.listings {
		for dir, items := range listing {
			for i := range items {
				if !items[i].Opaque {
					continue
				}
				// One that went before it could be read, such as a lock of git's, is not worth a word.
				path := rs[n].Abs(tree.Join(dir, items[i].Name))
				_, err := os.Lstat(path)
				isGitsLock := strings.Contains(path, "/.git/") && strings.HasSuffix(path, ".lock")
				if !linux.Missing(err) && !isGitsLock {
					paths = append(paths, path)
				}
			}
		}
	}
	slices.Sort(paths)
	return slices.DeleteFunc(paths[:min(len(paths), maxLeftOut)], func(path string) bool { return path == own })
}
