package history

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/state"
	"cordon/internal/workspace/tree"
)

// What is kept, besides the latest snapshot and every review. docs/checkpoints.md states it.
const (
	keptRuns   = 20
	alwaysKept = 3
	massKept   = 90 * 24 * time.Hour
	sizeCap    = 2 << 30
)

const latestKind = "latest"

// noteLatest keeps apart the little of the latest snapshot that pruning needs. It returns
// a warning if more is left out than before, and for each run that has had to go.
func (h *History) noteLatest(r *Run) (warnings []string) {
	var news []string
	err := state.Update(h.dir+"/summary/latest", latestKind, func(old []state.Row) []state.Row {
		for _, path := range r.LeftOut {
			if !slices.Contains(state.Values(old, "left-out"), path) {
				news = append(news, shorten(strings.TrimPrefix(path, h.root+"/")))
			}
		}
		return append(state.Rows("left-out", r.LeftOut), state.Rows("pack", r.packs)...)
	})
	if err == nil && r.save() == nil {
		warnings = h.pruneToCap()
	}
	if len(news) == 0 {
		return warnings
	}
	return append(warnings, fmt.Sprintf("checkpoints leave out what is large and ignored by git, not yours to read, "+
		"or over %d directories deep: %s", tree.MaxDepth, strings.Join(news, ", ")))
}

func shorten(path string) string {
	const most = 200
	if len(path) > most {
		return path[:most] + "..."
	}
	return path
}

// usage is the runs that pruning may drop, and the packs that only they need.
type usage struct {
	// runs has the newest first.
	runs []*Run
	// sizes and users have each pack's bytes on the disk, and how many of the runs need it.
	sizes map[string]int64
	users map[string]int
}

// prune drops the runs that are too old, and the packs that nothing needs. It needs the lock.
// Removing a pack that the latest snapshot has would only make the next one slower.
func (h *History) prune() usage {
	u := usage{sizes: map[string]int64{}, users: map[string]int{}}
	for _, entry := range linux.List(h.dir + "/packs") {
		var stat unix.Stat_t
		_ = unix.Stat(h.dir+"/packs/"+entry.Name(), &stat)
		u.sizes[entry.Name()] = stat.Blocks * 512
	}
	latest, _ := state.Read(h.dir+"/summary/latest", latestKind)
	u.exempt(state.Values(latest, "pack"))
	count := 0
	for _, r := range h.Runs() {
		switch {
		case errors.Is(r.Err, os.ErrNotExist) || errors.Is(r.Err, state.ErrDamaged):
			changes, _ := r.Changes()
			u.exempt(packsOf(changes))
			continue
		case r.Err != nil:
			return usage{} // Only a newer cordon knows which packs it needs.
		case r.Kind == Review || r.Ended == 0:
			u.exempt(r.packs)
			continue
		case !r.isKeptLonger():
			count++
			if count > keptRuns && r.remove() == nil {
				continue
			}
		}
		u.runs = append(u.runs, r)
		for _, name := range r.packs {
			u.users[name]++
		}
	}
	h.removeUnused(u)
	return u
}

func (r *Run) isKeptLonger() bool { return r.Mass && time.Since(time.Unix(0, r.Ended)) < massKept }

// exempt keeps packs, and leaves them out of the count.
func (u usage) exempt(packs []string) {
	for _, name := range packs {
		delete(u.sizes, name)
	}
}

func (u usage) sizeOf(packs []string) (size int64) {
	for _, name := range packs {
		size += u.sizes[name]
	}
	return size
}

// removeUnused returns the size of the packs that stay.
func (h *History) removeUnused(u usage) (total int64) {
	for name, size := range u.sizes {
		if u.users[name] > 0 {
			total += size
			continue
		}
		_ = os.Remove(h.dir + "/packs/" + name)
		delete(u.sizes, name)
	}
	return total
}

// pruneToCap also drops runs until their copies fit under the cap, and says which. The oldest
// go first, and mass deletions last. The largest of those does not count, or the deletion of
// a large workspace would be forgotten at once.
func (h *History) pruneToCap() (notices []string) {
	u := h.prune()
	var ordinary, mass []*Run
	for _, r := range slices.Backward(u.runs) {
		if r.isKeptLonger() {
			mass = append(mass, r)
		} else {
			ordinary = append(ordinary, r)
		}
	}
	spared := slices.Clone(u.runs[:min(alwaysKept, len(u.runs))])
	if len(mass) > 0 {
		largest := slices.MaxFunc(mass, func(a, b *Run) int { return cmp.Compare(u.sizeOf(a.packs), u.sizeOf(b.packs)) })
		spared = append(spared, largest)
		u.exempt(largest.packs)
	}
	for _, r := range slices.Concat(ordinary, mass) {
		if h.removeUnused(u) <= h.sizeCap {
			break
		}
		if slices.Contains(spared, r) || u.sizeOf(r.packs) == 0 || r.remove() != nil {
			continue
		}
		for _, name := range r.packs {
			u.users[name]--
		}
		notices = append(notices, fmt.Sprintf("run %s (%s) can no longer be undone: earlier runs had passed the cap of %d GiB",
			r.ID, r.Tally, sizeCap>>30))
	}
	h.removeUnused(u)
	return notices
}

// Clean drops every checkpoint, and with reviews also those, and work that was cut short.
// It returns the runs that stay.
func Clean(project string, reviews bool) (kept []*Run, err error) {
	h := &History{dir: project + "/history"}
	if !h.Exists() {
		return nil, nil
	}
	err = h.locked("clean", func(*tree.Meter) (err error) {
		for _, r := range h.Runs() {
			if undecided := r.hasLayers() || r.Err == nil && r.Ended == 0; h.isRunning(r) || undecided && !reviews {
				kept = append(kept, r)
				continue
			}
			err = errors.Join(err, h.drop(r))
		}
		err = errors.Join(err, os.RemoveAll(h.dir+"/latest"), os.RemoveAll(h.dir+"/summary"), linux.RemoveAll(h.dir+"/trash"))
		if len(kept) == 0 {
			h.releaseReserve()
		}
		h.prune()
		return err
	})
	return kept, err
}

// drop leaves a run that cannot be removed marked as open.
func (h *History) drop(r *Run) error {
	if err := r.remove(); err != nil {
		return err
	}
	return os.RemoveAll(h.dir + "/open/" + r.ID)
}

func (h *History) isRunning(r *Run) bool {
	runLock, err := os.Open(h.dir + "/open/" + r.ID)
	if err != nil {
		return false
	}
	defer runLock.Close()
	return unix.Flock(int(runLock.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil
}
