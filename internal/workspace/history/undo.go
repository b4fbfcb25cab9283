package history

import (
	"maps"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/spec"
	"cordon/internal/workspace/guard"
	"cordon/internal/workspace/held"
	"cordon/internal/workspace/tree"
)

// PlanUndo takes back the run with an id, or else the newest that changed the paths.
func (h *History) PlanUndo(id string, paths []string, force bool) (*Plan, error) {
	r, all, err := h.toUndo(id, paths, force)
	if err != nil {
		return nil, err
	}
	p := &Plan{Run: r, kind: Undo, isPartial: len(paths) > 0 && !linux.WithinAny(r.Trees[0], paths...)}
	recreate(r.Trees)
	return p, h.locked("compare the checkpoint with the workspace", func(meter *tree.Meter) error {
		record, err := r.readGit()
		if err == nil && !record.isComplete {
			record, err = h.readMoves(r, reversed(all))
		}
		if err != nil {
			return err
		}
		others := h.overlapWith(r)
		p.Others = others.ids
		moves := r.selectedMoves(record.moves, paths)
		wanted := h.restorable(r, r.selected(all, paths))
		repositories := h.gitUndos(p, wanted, moves, force)
		for _, g := range repositories {
			defer g.objects.Close()
		}
		wanted = p.withoutGitsOwn(wanted, repositories)
		caution := tree.Forcing
		if !force {
			caution = tree.Careful
			wanted = p.contest(others, all, wanted, repositories)
		}
		err = using(r.Trees, func(rs roots) (err error) {
			r.allowRefresh(rs, wanted, record.staged)
			if p.Todo, p.Conflicts, err = check(rs, wanted, caution, meter); err != nil {
				return err
			}
			// Those that are as they were need no mention.
			todo, conflicts, err := check(rs, p.Contested, tree.Careful, meter)
			p.Contested = slices.SortedFunc(slices.Values(append(todo, conflicts...)), tree.Compare)
			return err
		})
		for _, dir := range slices.Sorted(maps.Keys(repositories)) {
			repositories[dir].keepWhole()
			repositories[dir].planMoves()
		}
		if record.killed && !force && r.common != "" {
			p.leaveCommitted(record.head)
		}
		return err
	})
}

func reversed(changes []tree.Change) []tree.Change {
	changes = slices.Clone(changes)
	for i, c := range changes {
		changes[i].From, changes[i].To = c.To, c.From
	}
	return changes
}

func (r *Run) selectedMoves(moves []Move, paths []string) []Move {
	return slices.DeleteFunc(moves, func(m Move) bool {
		isWhole := m.Repository == r.common && linux.WithinAny(r.Trees[0]+"/.git", paths...)
		return len(paths) > 0 && !isWhole && !linux.WithinAny(m.Repository+"/"+m.Name, paths...)
	})
}

// restorable returns the changes that can and may go back, each as it is to be made.
func (h *History) restorable(r *Run, wanted []tree.Change) []tree.Change {
	wanted = slices.DeleteFunc(slices.Clone(wanted), func(c tree.Change) bool { return c.To.Opaque })
	wanted = h.leaveHeld(r, leaveQuarantined(wanted))
	for i := range wanted {
		c := &wanted[i]
		if !c.To.CanBeMade() {
			c.To = tree.Entry{}
		}
		// Build output that the checkpoint left out is not taken back, and must not look newer than its source.
		c.To.Ctime = 0
		if len(r.LeftOut) > 0 && c.From.Exists() {
			c.To.Mtime = 0
		}
	}
	return wanted
}

// withoutGitsOwn leaves out the files that a repository keeps, or changes in its own way.
func (p *Plan) withoutGitsOwn(wanted []tree.Change, repositories map[string]*gitUndo) []tree.Change {
	rs := p.Run.repositories()
	return slices.DeleteFunc(wanted, func(c tree.Change) bool {
		dir, name, inGit := rs.split(c)
		return inGit && !repositories[dir].takes(name, c)
	})
}

// leaveQuarantined is for a checkpoint that was taken while another jail's file was not yet
// quarantined. Undo must not give that file its name back.
func leaveQuarantined(wanted []tree.Change) []tree.Change {
	quarantined, left := map[string]tree.Change{}, map[string]bool{}
	for _, c := range wanted {
		if original, ok := guard.OriginalPath(c.Path); ok && !c.To.Exists() {
			quarantined[original] = c
		}
	}
	for _, c := range wanted {
		if d, ok := quarantined[c.Path]; ok && isFile(c.To) && c.To.Same(d.From) {
			left[c.Path], left[d.Path] = true, true
		}
	}
	return slices.DeleteFunc(wanted, func(c tree.Change) bool { return left[c.Path] })
}

// leaveHeld is the same for a file that has been taken out of the tree since, and for the empty
// one that was there in its place.
func (h *History) leaveHeld(r *Run, wanted []tree.Change) []tree.Change {
	copies := guard.HeldCopies(h.store, h.root)
	return slices.DeleteFunc(wanted, func(c tree.Change) bool {
		path, isHeld := copies[r.Abs(c)]
		if !isHeld || !isFile(c.To) {
			return false
		}
		side, err := held.ReadSide(path)
		if spec.IsMountPoint(c.To.Mode, c.To.Size) || side.IsLink() {
			return !side.IsLink() || string(side.Data) == c.To.Target
		}
		fd, openErr := linux.Open(path, unix.O_RDONLY)
		if err != nil || openErr != nil {
			return false
		}
		file := os.NewFile(uintptr(fd), path)
		defer file.Close()
		sum, _ := tree.Section{File: file, Size: c.To.Size}.Copy(nil, 0, nil)
		return sum == c.To.Sum && (side.TooLarge || int64(len(side.Data)) == c.To.Size)
	})
}

// toUndo returns all of a run's changes, reversed.
func (h *History) toUndo(id string, paths []string, force bool) (*Run, []tree.Change, error) {
	runs := h.Runs()
	// After an undo that met conflicts, forcing means those.
	if id == "" && force && len(runs) > 0 && runs[0].Kind == Undo && runs[0].Partial {
		id = runs[0].Of
	}
	if id != "" {
		r, err := find(runs, id)
		if err != nil {
			return nil, nil, err
		} else if r.Kind == Review {
			return nil, nil, fault.New("cordon diff shows its changes, and cordon apply brings them in",
				"run %s is under review, and has changed nothing", r.ID)
		}
		runs = []*Run{r}
	}
	for _, r := range runs {
		if r.hasLayers() {
			continue
		}
		if err := r.ready(); err != nil {
			return nil, nil, err
		}
		changes, err := r.Changes()
		if err != nil {
			return nil, nil, err
		}
		if changes = reversed(changes); id != "" || len(paths) == 0 || len(r.selected(changes, paths)) > 0 {
			return r, changes, r.unmatched(changes, paths)
		}
	}
	if len(paths) > 0 {
		return nil, nil, fault.New("check the path; it is relative to the current directory",
			"no run with a checkpoint has changed %s", paths[0])
	}
	return nil, nil, fault.New("only what ran with --checkpoint can be undone", "there is nothing to undo in %s", h.root)
}
