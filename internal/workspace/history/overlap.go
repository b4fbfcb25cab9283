package history

import (
	"cmp"
	"math"
	"slices"
	"time"

	"cordon/internal/linux"
	"cordon/internal/state/runlog"
	"cordon/internal/workspace/tree"
)

// overlap is what other runs may have changed while one was going on.
type overlap struct {
	ids []string
	// paths are those that changed during another run with a checkpoint.
	paths map[string]bool
	// spans are the times of the runs that had none.
	spans []span
}

// span is in nanoseconds.
type span struct{ began, ended int64 }

func (s span) meets(other span) bool { return s.began < other.ended && other.began < s.ended }

func (r *Run) span() span { return span{r.Began, cmp.Or(r.Ended, math.MaxInt64)} }

func (h *History) overlapWith(r *Run) overlap {
	o := overlap{paths: map[string]bool{}}
	// The changes of an apply or an undo are exactly its own.
	if r.Kind != Checkpoint {
		return o
	}
	kept := map[string]bool{}
	for _, other := range h.Runs() {
		kept[other.ID] = true
		if other.ID == r.ID || other.Kind == Review || other.Err != nil || !other.span().meets(r.span()) {
			continue
		}
		o.ids = append(o.ids, other.ID)
		changes, err := other.changesSoFar()
		if err != nil {
			o.spans = append(o.spans, other.span())
		}
		for _, c := range changes {
			o.paths[other.Abs(c)] = true
		}
	}
	logged, _ := runlog.Open(h.store, h.root).Read()
	for _, other := range logged {
		if s, writes := spanOf(other, r); writes && !kept[other.ID] && s.meets(r.span()) {
			o.ids = append(o.ids, other.ID)
			o.spans = append(o.spans, s)
		}
	}
	return o
}

// spanOf takes a run that was killed during another to have lasted as long as that.
func spanOf(logged *runlog.Run, during *Run) (s span, writes bool) {
	s = span{logged.Began().UnixNano(), math.MaxInt64}
	if logged.Ended != nil {
		s.ended = logged.Ended.UnixNano()
	}
	// A run's own times are by a clock that can be a tick behind.
	const tick = int64(10 * time.Millisecond)
	isEarlier := logged.ID < during.ID && (logged.State == runlog.Killed || s.ended < during.Began+tick)
	return s, logged.Policy.Workspace == "write" && !isEarlier
}

// mayHaveMade takes a change that is reversed. A file that has gone bears no time, and bringing it back loses nothing.
func (o overlap) mayHaveMade(r *Run, c tree.Change) bool {
	changed := cmp.Or(c.From.Ctime, c.From.Mtime)
	return o.paths[r.Abs(c)] || isFile(c.From) && slices.ContainsFunc(o.spans, span{changed, changed + 1}.meets)
}

// contest sets apart what the other runs may have done, and marks the moves that they may have made.
func (p *Plan) contest(o overlap, all, wanted []tree.Change, repositories map[string]*gitUndo) []tree.Change {
	if len(o.ids) == 0 {
		return wanted
	}
	r, rs := p.Run, p.Run.repositories()
	files := r.refFiles(reversed(all))
	for dir, g := range repositories {
		for i, m := range g.moves {
			isOthers := func(c tree.Change) bool { return o.mayHaveMade(r, tree.Change{Tree: c.Tree, Path: c.Path, From: c.To}) }
			g.moves[i].unsure = m.unsure || isAmong(files[dir], m.Name, isOthers)
		}
	}
	return slices.DeleteFunc(wanted, func(c tree.Change) bool {
		// A directory goes only if it is empty, and a missing object is of use to all.
		_, name, _ := rs.split(c)
		isContested := (isFile(c.From) || isFile(c.To)) && (!isObject(name) || c.From.Exists()) && o.mayHaveMade(r, c)
		if isContested {
			p.Contested = append(p.Contested, c)
		}
		return isContested
	})
}

// Meanwhile returns the runs that are writing the workspace now, if undo would have to tell their changes
// from those of a run that is starting.
func (h *History) Meanwhile(id string, hasCheckpoint bool) (ids []string) {
	for _, entry := range linux.List(h.dir + "/open") {
		if entry.Name() == id {
			continue
		}
		if r := h.read(entry.Name()); r.Kind == Checkpoint && r.Ended == 0 && h.isRunning(r) {
			ids = append(ids, r.ID)
		}
	}
	if !hasCheckpoint {
		return ids
	}
	for _, r := range runlog.Open(h.store, h.root).Running() {
		if r.Policy.Workspace == "write" && !slices.Contains(ids, r.ID) {
			ids = append(ids, r.ID)
		}
	}
	return ids
}
