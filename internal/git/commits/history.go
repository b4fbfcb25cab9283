package commits

import (
	"cmp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// maxHistory bounds the tips that are read, and again the commits behind them.
	maxHistory = 20_000
	// hadWork is added to the work left at each call of Had, so that many calls cannot each spend maxWork.
	hadWork = 1 << 20
)

// history finds what some tips reach, no further than it is asked to.
type history struct {
	r    *Repository
	tips []ID
	// reached holds only ids that the tips do reach, whatever the dates say.
	reached map[ID]bool
	found   []*commit
	// pending are the commits whose parents are unread, the newest last.
	pending               []*commit
	tipsRead, parentsRead int
}

type treePlace struct {
	tree ID
	name string
}

// Had reports whether a commit reachable from tips has the file. It tries the tips' own trees, then their history from
// the newest commit. It gives up after 20,000 of either, and at once if the blob is not in the store.
func (r *Repository) Had(tips []ID, f File) bool {
	if r.work < 0 {
		// It may have skipped commits for lack of work.
		r.history = nil
	}
	r.work = min(max(r.work, 0)+hadWork, maxWork)
	if !f.Submodule && !r.exists(f.ID) {
		return false
	}
	return r.historyOf(tips).has(func(c *commit) bool { return r.treeHas(c.tree, f) })
}

// has tries the commits until one passes, or the work is spent.
func (h *history) has(test func(*commit) bool) bool {
	for i := 0; h.r.work >= 0; i++ {
		for i == len(h.found) {
			if !h.readTip() && !h.readParents() {
				return false
			}
		}
		if test(h.found[i]) {
			return true
		}
	}
	return false
}

func (r *Repository) treeHas(id ID, f File) bool {
	e := r.findPath(id, f.Name)
	return e.kind != unix.S_IFDIR && e.raw != "" && f == e.file(f.Name)
}

func (e entry) file(name string) File {
	return File{Name: name, ID: toID(e.raw), Link: e.kind == unix.S_IFLNK, Submodule: e.kind == submoduleKind}
}

// findPath returns the zero entry for a path that a tree lacks.
func (r *Repository) findPath(id ID, path string) (e entry) {
	e.kind = unix.S_IFDIR
	for name := range strings.SplitSeq(path, "/") {
		if e.kind != unix.S_IFDIR {
			return entry{}
		}
		e = r.lookUp(treePlace{id, name})
		id = toID(e.raw)
	}
	return e
}

func (r *Repository) lookUp(place treePlace) entry {
	found, ok := r.entries.values[place]
	if ok {
		return found
	}
	_, err := r.walkTree(place.tree, func(e entry) {
		if e.name == place.name && found.raw == "" {
			found = entry{raw: strings.Clone(e.raw), kind: e.kind}
		}
	})
	if err != nil {
		return entry{}
	}
	r.entries.put(place, found, len(place.name))
	return found
}

func (r *Repository) historyOf(tips []ID) *history {
	if r.history == nil || !slices.Equal(r.history.tips, tips) {
		r.history = &history{r: r, tips: slices.Clone(tips), reached: map[ID]bool{}}
		for _, id := range tips {
			r.history.reached[id] = true
		}
	}
	return r.history
}

// reaches looks no further back than the commit's date. False dates can thus make it wrongly false, but never true.
func (h *history) reaches(c *commit) bool {
	for !h.reached[c.id] {
		if h.readTip() {
			continue
		}
		if len(h.pending) == 0 || h.pending[len(h.pending)-1].date < c.date || !h.readParents() {
			return false
		}
	}
	return true
}

func (h *history) readTip() bool {
	if h.tipsRead == min(len(h.tips), maxHistory) {
		return false
	}
	id := h.tips[h.tipsRead]
	h.tipsRead++
	if c, _ := h.r.peel(id); c != nil && (c.id == id || !h.reached[c.id]) {
		h.add(c)
	}
	return true
}

func (h *history) readParents() bool {
	if len(h.pending) == 0 || h.parentsRead >= maxHistory {
		return false
	}
	newest := h.pending[len(h.pending)-1]
	h.pending = h.pending[:len(h.pending)-1]
	for _, id := range newest.parents {
		if h.reached[id] {
			continue
		}
		h.parentsRead++
		if c, err := h.r.commit(id); err == nil {
			h.add(c)
		}
	}
	return true
}

func (h *history) add(c *commit) {
	h.reached[c.id] = true
	h.found = append(h.found, c)
	i, _ := slices.BinarySearchFunc(h.pending, c, func(a, b *commit) int { return cmp.Compare(a.date, b.date) })
	h.pending = slices.Insert(h.pending, i, c)
}
