package history

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/workspace/tree"
)

// checkDepth refuses to make a directory of which a review has not read the contents.
func (p *Plan) checkDepth() error {
	for _, c := range p.Todo {
		if c.To.IsDir() && tree.TooDeep(c.Path) {
			top, _, _ := strings.Cut(c.Path, "/")
			return fault.New("name the other paths; the run's own files are in "+p.Run.Upper(c.Tree),
				"%s is more than %d directories deep, so nothing was changed", top, tree.MaxDepth)
		}
	}
	return nil
}

// begin does all that comes before the first change to the workspace.
func (h *History) begin(r *Run, p *Plan, meter *tree.Meter) (notices []string, err error) {
	budget, err := h.copyBudget(p)
	if err == nil {
		err = os.MkdirAll(r.dir, 0o700)
	}
	if err == nil {
		err = p.prepare(h, r)
	}
	if err == nil {
		notices, err = h.writeIntent(r, p.Todo, budget, meter)
		// A quota does not show as a lack of room.
		if isFull(err) {
			h.releaseReserve()
			notices, err = h.writeIntent(r, p.Todo, 0, meter)
		}
	}
	if isFull(err) {
		return nil, h.explainFull(p, err)
	}
	return append(notices, p.brokenLinks()...), err
}

// brokenLinks is for a file that a review changed by one of its names. Overlayfs parts that one from the others.
func (p *Plan) brokenLinks() []string {
	var o Outcome
	for _, c := range p.Todo {
		if p.kind == Apply && c.From.Linked && c.To.IsRegular() && !c.To.Linked && !p.Run.InGit(c) {
			o.warn(c.Path + " had other names (hard links); they keep the old version, as they did in the jail")
		}
	}
	return o.Notices
}

// writeIntent copies at most budget bytes, if it can keep the other files as they are.
func (h *History) writeIntent(r *Run, todo []tree.Change, budget int64, meter *tree.Meter) (notices []string, err error) {
	p, changes := &packer{history: h, meter: meter}, slices.Clone(todo)
	var adopted tree.Change
	err = p.finish(using(r.Trees, func(rs roots) error {
		for i := range changes {
			c := &changes[i]
			if !c.From.IsRegular() {
				continue
			}
			if c.From.Size > budget && p.adopt(rs[c.Tree], c.Path, &c.From) {
				if c.From.Size > adopted.From.Size {
					adopted = *c
				}
				continue
			}
			budget -= c.From.Size
			// The user may have taken their time to answer.
			planned := c.From
			if err := p.keep(rs[c.Tree], c.Path, &c.From); err != nil {
				return err
			} else if c.From.Opaque || c.From.Sum != planned.Sum {
				return fmt.Errorf("%s: %w", r.Abs(*c), tree.ErrChanged)
			}
		}
		for n, root := range rs {
			changes = append(changes, root.LockedParents(inTree(todo, n))...)
		}
		return nil
	}))
	if err != nil {
		return nil, err
	}
	slices.SortFunc(changes, tree.Compare)
	// The record comes last, and is what makes the work binding.
	if err = r.setChanges(changes); err == nil {
		err = r.save()
	}
	if err != nil {
		p.abandon()
		return nil, err
	}
	if adopted.From.Size >= largeFile {
		notices = []string{fmt.Sprintf("the disk is nearly full, and what %s held (%s) is kept as %s; "+
			"delete that file if you will not want it back", adopted.Path, megabytes(adopted.From.Size), h.packPath(adopted.From.Pack))}
	}
	return notices, nil
}
