package history

import (
	"slices"
	"strings"

	"cordon/internal/workspace/tree"
)

// What is kept of the files that a run wrote. docs/checkpoints.md states it.
const (
	maxResult  = 1 << 20
	maxResults = 64 << 20
)

// keepResults copies what a checkpointed run wrote, so that diff can show it whatever becomes
// of the files. It sets To.Pack for those that it keeps, and keeps none on a disk that is nearly full.
func (h *History) keepResults(r *Run, changes []tree.Change, meter *tree.Meter) error {
	if r.Kind != Checkpoint {
		return nil
	}
	budget := min(maxResults, diskAt(h.dir).free/4)
	kept := map[int]tree.Entry{}
	p := &packer{history: h, meter: meter}
	err := p.finish(using(r.Trees, func(rs roots) error {
		for i, c := range changes {
			if !r.isResult(c) || c.To.Size > budget {
				continue
			}
			budget -= c.To.Size
			copied := c.To
			if err := p.keep(rs[c.Tree], c.Path, &copied); err != nil {
				return err
			}
			if !copied.Opaque && copied.Sum == c.To.Sum {
				kept[i] = copied
			}
		}
		return nil
	}))
	if isFull(err) {
		return nil
	} else if err != nil {
		return err
	}
	for i, copied := range kept {
		changes[i].To.Pack, changes[i].To.Offset = copied.Pack, copied.Offset
	}
	return nil
}

// isResult is true of a file that is worth showing later.
func (r *Run) isResult(c tree.Change) bool {
	if !c.To.IsRegular() || c.To.Opaque || c.To.Size == 0 || c.To.Size >= maxResult || r.InGit(c) {
		return false
	}
	dir, _ := tree.Split(c.Path)
	return !slices.ContainsFunc(strings.Split(dir, "/"), isRebuilt)
}
