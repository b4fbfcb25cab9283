package history

import (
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
	r, wanted, err := h.toUndo(id, paths, force)
	if err != nil {
		return nil, err
	}
	p, caution := &Plan{Run: r, kind: Undo}, tree.Careful
	if force {
		caution = tree.Forcing
	}
	wanted = leaveQuarantined(slices.DeleteFunc(wanted, func(c tree.Change) bool { return c.To.Opaque }))
	wanted = h.leaveHeld(r, wanted)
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
	recreate(r.Trees)
	return p, h.locked("compare the checkpoint with the workspace", func(meter *tree.Meter) error {
		return using(r.Trees, func(rs roots) (err error) {
			if wanted, err = h.spareOtherWorktrees(r, rs, wanted); err != nil {
				return err
			}
			if p.Todo, p.Conflicts, err = check(rs, wanted, caution, meter); err == nil {
				p.keepGitWhole()
				err = p.spareObjects(rs, len(paths) > 0)
			}
			return err
		})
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

// toUndo returns a run's changes, reversed.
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
			return nil, nil, fault.New("cordon discard drops its changes", "run %s is under review, and has changed nothing", r.ID)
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
		for i, c := range changes {
			changes[i].From, changes[i].To = c.To, c.From
		}
		if wanted := r.selected(changes, paths); len(wanted) > 0 || id != "" {
			return r, wanted, r.unmatched(changes, paths)
		}
	}
	if len(paths) > 0 {
		return nil, nil, fault.New("check the path; it is relative to the current directory",
			"no run with a checkpoint has changed %s", paths[0])
	}
	return nil, nil, fault.New("only what ran with --checkpoint can be undone", "there is nothing to undo in %s", h.root)
}
