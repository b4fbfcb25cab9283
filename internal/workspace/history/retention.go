package history

import (
	"errors"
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
	keptBytes  = 2 << 30
	massKept   = 90 * 24 * time.Hour
)

const latestKind = "latest"

// noteLatest keeps apart the little of the latest snapshot that pruning needs. It returns
// a warning if more is left out than before.
func (h *History) noteLatest(r *Run) (warnings []string) {
	var news []string
	err := state.Update(h.dir+"/summary/latest", latestKind, func(old []state.Row) []state.Row {
		for _, path := range r.LeftOut {
			if !slices.Contains(state.Values(old, "left-out"), path) {
				news = append(news, strings.TrimPrefix(path, h.root+"/"))
			}
		}
		return append(state.Rows("left-out", r.LeftOut), state.Rows("pack", r.packs)...)
	})
	if err == nil && r.save() == nil {
		h.prune()
	}
	if len(news) == 0 {
		return nil
	}
	return []string{"checkpoints leave out what is large and ignored by git, or not yours to read: " + strings.Join(news, ", ")}
}

// prune needs the lock. Removing a pack that the latest snapshot has would only make the
// next one slower.
func (h *History) prune() {
	// A pack's size counts towards the newest run that needs it.
	unused := map[string]int64{}
	for _, entry := range linux.List(h.dir + "/packs") {
		var stat unix.Stat_t
		_ = unix.Stat(h.dir+"/packs/"+entry.Name(), &stat)
		unused[entry.Name()] = stat.Blocks * 512
	}
	keep := func(packs []string) {
		for _, name := range packs {
			delete(unused, name)
		}
	}
	latest, _ := state.Read(h.dir+"/summary/latest", latestKind)
	keep(state.Values(latest, "pack"))
	var count, size int64
	for _, r := range h.Runs() {
		switch {
		case errors.Is(r.Err, os.ErrNotExist) || errors.Is(r.Err, state.ErrDamaged):
			changes, _ := r.Changes()
			r.packs = packsOf(changes)
		case r.Err != nil:
			return // Only a newer cordon knows which packs it needs.
		case r.Kind != Review && r.Ended != 0 && (!r.Mass || time.Since(time.Unix(0, r.Ended)) > massKept):
			count++
			for _, name := range r.packs {
				size += unused[name]
			}
			if (count > keptRuns || count > alwaysKept && size > keptBytes) && r.remove() == nil {
				continue
			}
		}
		keep(r.packs)
	}
	for name := range unused {
		_ = os.Remove(h.dir + "/packs/" + name)
	}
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
