package history

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/git/commits"
)

// keptRefs holds the refs that keep commits reachable for as long as a record is kept.
const keptRefs = "refs/cordon"

// keep plans a ref of cordon's for a commit, unless it has one. From is the ref that the commit leaves.
func (p *Plan) keep(repository, from string, id commits.ID, taken map[string]commits.ID) {
	if slices.ContainsFunc(p.Kept, func(m Move) bool { return m.Repository == repository && m.New == id }) {
		return
	}
	label := strings.ReplaceAll(strings.TrimPrefix(strings.TrimPrefix(from, "refs/"), "heads/"), "/", "-")
	if !commits.IsRefName(keptRefs + "/" + label) {
		label = id.Short()
	}
	name := keptRefs + "/" + p.Run.ID + "/" + label
	// Each record has refs of its own, since each expires at its own time. A jail can make any ref.
	for n := 2; taken[name] != "" || commits.InTheWay(taken, name) != ""; n++ {
		name = fmt.Sprint(keptRefs, "/", p.Run.ID, "-", n, "/", label)
		if taken[keptRefs] != "" {
			name = fmt.Sprint(keptRefs, "-", n, "/", p.Run.ID, "/", label)
		}
	}
	taken[name] = id
	p.Kept = append(p.Kept, Move{Repository: repository, Update: commits.Update{Name: name, New: id}})
}

// IsEmpty reports whether the plan would change nothing.
func (p *Plan) IsEmpty() bool { return len(p.Todo)+len(p.Refs)+len(p.Moves)+len(p.Kept) == 0 }

// prepare writes down what r, which carries out the plan, is to do to refs.
func (p *Plan) prepare(_ *History, r *Run) error {
	r.Partial = r.Partial || len(p.Contested)+len(p.Unmoved) > 0
	if len(p.Keep) > 0 {
		taken := commits.ReadTips(commits.Alone(r.common)).In(r.common)
		for _, id := range p.Keep {
			p.keep(r.common, id.Short(), id, taken)
		}
	}
	g := gitRecord{planned: slices.Clone(p.Moves), kept: p.Kept}
	for _, u := range p.Refs {
		g.planned = append(g.planned, Move{Repository: r.common, Update: u})
	}
	if len(g.planned)+len(g.kept) == 0 {
		return nil
	}
	return r.saveGit(g)
}

func (r *Run) movesRefs() bool {
	g, _ := r.readGit()
	return len(g.planned)+len(g.moves)+len(g.kept) > 0
}

// moveRefs follows the files, among which are the objects. It can be repeated after a kill.
func (h *History) moveRefs(r *Run) (notices []string, err error) {
	g, err := r.readGit()
	if err != nil {
		return nil, err
	}
	if !g.isComplete {
		changes, err := r.Changes()
		if err != nil {
			return nil, err
		}
		found, err := h.readMoves(r, changes)
		if err != nil {
			return nil, err
		}
		found.planned, found.kept = g.planned, g.kept
		g = found
		if err := r.saveGit(g); err != nil {
			return nil, err
		}
	}
	// Git would fail at every step with a ref to an object that is gone.
	isPruned := func(m Move) bool {
		found := exists(m.Repository, m.New)
		if !found {
			notices = append(notices, r.NameOf(m)+" stays as it is, since git has pruned "+m.New.Short())
		}
		return !found
	}
	g.kept = slices.DeleteFunc(g.kept, isPruned)
	g.planned = slices.DeleteFunc(g.planned, isPruned)
	// First these, so that no commit is ever without a ref.
	if err := update(g.kept, r); err != nil {
		return nil, fault.New("end any git command there, and remove a .lock file that it has left", "keep commits reachable: %w", err)
	}
	if len(g.planned)+len(notices) == 0 {
		return nil, nil
	}
	if err := update(g.planned, r); err == nil {
		g.moves = append(g.moves, g.planned...)
	} else {
		// One at a time, which is slower, so that the others move.
		for _, m := range g.planned {
			if err := update([]Move{m}, r); err != nil {
				notices = append(notices, "a ref stays where it is: "+err.Error())
			} else {
				g.moves = append(g.moves, m)
			}
		}
	}
	g.planned = nil
	return notices, r.saveGit(g)
}

// exists is also true of a value that names no object.
func exists(dir string, id commits.ID) bool {
	repository := commits.Open(commits.Alone(dir))
	defer repository.Close()
	return len(ids([]commits.ID{id})) == 0 || repository.Has(id)
}

func update(moves []Move, r *Run) error {
	all := map[string][]commits.Update{}
	for _, m := range moves {
		all[m.Repository] = append(all[m.Repository], m.Update)
	}
	for _, dir := range slices.Sorted(maps.Keys(all)) {
		if err := commits.UpdateRefs(commits.Alone(dir), fmt.Sprintf("cordon %s of run %s", r.Kind, r.Of), all[dir]...); err != nil {
			return err
		}
	}
	return nil
}

// release removes the refs that go with a record. One that cannot be removed only takes up space.
func (r *Run) release() {
	g, _ := r.readGit()
	for _, m := range g.kept {
		if commits.ReadTips(commits.Alone(m.Repository)).In(m.Repository)[m.Name] == m.New {
			_ = commits.UpdateRefs(commits.Alone(m.Repository), "", commits.Update{Name: m.Name, Old: m.New})
		}
	}
}
