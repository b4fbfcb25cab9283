package history

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"cordon/internal/git"
	"cordon/internal/workspace/tree"
)

// A split index is two files, so an Entry has no sum of what it stages. The run's record has that instead.

// sumStaged is empty if the index cannot be read.
func (r *Run) sumStaged() string {
	sum := sha256.New()
	format := git.Layout{Dir: r.gitDir, Common: r.common}.Config().Get("extensions.objectformat")
	if git.WalkIndex(r.gitDir, nil, format, func(e git.IndexEntry) { fmt.Fprintf(sum, "%x %d %s\x00", e.ID, e.Flags, e.Name) }) != nil {
		return ""
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// allowRefresh takes a split index for unchanged if git has only refreshed it, as git status does.
func (r *Run) allowRefresh(rs roots, wanted []tree.Change, staged string) {
	if staged == "" {
		return
	}
	i := slices.IndexFunc(wanted, r.isIndex)
	if i < 0 || r.sumStaged() != staged {
		return
	}
	c := &wanted[i]
	if now, err := rs[c.Tree].Look(c.Path); err == nil && rs[c.Tree].Measure(c.Path, &now, nil, nil) == nil {
		c.From = now
	}
}
