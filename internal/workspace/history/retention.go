package history

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/state"
	"cordon/internal/workspace/tree"
)

// What is kept, besides the latest snapshot and every review. docs/undo.md states it.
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
	err := state.Update(h.dir+"/summary/latest", latestKind, func(old []state.Row) (rows []state.Row) {
		var news []string
		for _, path := range r.LeftOut {
			row := state.Row{"left-out", path}
			if rows = append(rows, row); !slices.ContainsFunc(old, func(o state.Row) bool { return slices.Equal(o, row) }) {
				news = append(news, strings.TrimPrefix(path, h.root+"/"))
			}
		}
		if len(news) > 0 {
			warnings = []string{"checkpoints leave out what is large and ignored by git, or not yours to read: " + strings.Join(news, ", ")}
		}
		for _, id := range r.packs {
			rows = append(rows, state.Row{"pack", packName(id)})
		}
		return rows
	})
	if err == nil && r.save() == nil {
		h.prune()
	}
	return warnings
}

// prune needs the lock. Removing a pack that the latest snapshot has would only make the
// next one slower.
func (h *History) prune() {
	used := map[uint64]bool{}
	rows, _ := state.Read(h.dir+"/summary/latest", latestKind)
	for _, row := range rows {
		if row.Is("pack", 1) {
			id, _ := strconv.ParseUint(row[1], 16, 64)
			used[id] = true
		}
	}
	var count int
	var size int64
	for _, r := range h.Runs() {
		if r.Err != nil {
			if !errors.Is(r.Err, os.ErrNotExist) && !errors.Is(r.Err, state.ErrDamaged) {
				return // Only a newer cordon knows which packs it needs.
			}
			changes, _ := r.Changes()
			for _, c := range changes {
				used[c.From.Pack] = true
			}
			continue
		}
		if r.Kind != Review && r.Ended != 0 && (!r.Mass || time.Since(time.Unix(0, r.Ended)) > massKept) {
			for _, id := range r.packs {
				var stat unix.Stat_t
				if !used[id] && unix.Stat(h.packPath(id), &stat) == nil {
					size += stat.Blocks * 512
				}
			}
			if count++; (count > keptRuns || count > alwaysKept && size > keptBytes) && r.remove() == nil {
				continue
			}
		}
		for _, id := range r.packs {
			used[id] = true
		}
	}
	for _, entry := range linux.List(h.dir + "/packs") {
		if id, _ := strconv.ParseUint(entry.Name(), 16, 64); !used[id] {
			_ = os.Remove(h.packPath(id))
		}
	}
}

// Clean drops every checkpoint, and with reviews also those, and work that was cut short. It returns the runs that stay.
func Clean(project string, reviews bool) (kept []*Run, err error) {
	h := &History{dir: project + "/history"}
	if !h.Exists() {
		return nil, nil
	}
	err = h.locked("clean", func(*tree.Meter) (err error) {
		for _, r := range h.Runs() {
			_, layerErr := os.Lstat(r.Upper(0))
			if undecided := layerErr == nil || r.Err == nil && r.Ended == 0; h.isRunning(r) || undecided && !reviews {
				kept = append(kept, r)
				continue
			}
			err = errors.Join(err, r.remove(), os.RemoveAll(h.dir+"/open/"+r.ID))
		}
		err = errors.Join(err, os.RemoveAll(h.dir+"/latest"), os.RemoveAll(h.dir+"/summary"), linux.RemoveAll(h.dir+"/trash"))
		h.prune()
		return err
	})
	return kept, err
}

func (h *History) isRunning(r *Run) bool {
	runLock, err := os.Open(h.dir + "/open/" + r.ID)
	if err != nil {
		return false
	}
	defer runLock.Close()
	return unix.Flock(int(runLock.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil
}
