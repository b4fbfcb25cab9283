package history

import (
	"fmt"
	"strings"

	"cordon/internal/linux"
	"cordon/internal/workspace/tree"
)

// Tally counts changes. The first three are files outside git's own directories.
type Tally struct{ Added, Modified, Deleted, Other, Git int64 }

// InGit reports whether a change is to one of git's own files.
func (r *Run) InGit(c tree.Change) bool {
	return c.Tree > 0 || strings.Contains("/"+c.Path+"/", "/.git/") || r.common != "" && linux.Within(r.Abs(c), r.common)
}

func isFile(e tree.Entry) bool { return e.Exists() && !e.IsDir() }

// Count sorts changes into a Tally.
func (r *Run) Count(changes []tree.Change) (t Tally) {
	for _, c := range changes {
		switch was, is := isFile(c.From), isFile(c.To); {
		case c.From.Same(c.To):
		case r.InGit(c):
			t.Git++
		case was && is:
			t.Modified++
		case was:
			t.Deleted++
		case is:
			t.Added++
		default:
			t.Other++
		}
	}
	return t
}

func (t Tally) String() string {
	var parts []string
	for i, n := range []int64{t.Added, t.Modified, t.Deleted} {
		if n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", []string{"added", "modified", "deleted"}[i]))
		}
	}
	if len(parts) == 0 && t.Other > 0 {
		parts = []string{"only directories"}
	}
	if t.Git > 0 {
		parts = append(parts, fmt.Sprint(t.Git, " in .git"))
	}
	return strings.Join(parts, ", ")
}

// Changed reports whether the run has changed anything.
func (r *Run) Changed() bool { return r.Tally != Tally{} }

// isMass reports a mass deletion. A file that was emptied counts as deleted, and one that was moved does not.
func (r *Run) isMass(changes []tree.Change, before tree.Listing) bool {
	const many, share, few = 500, 3, 3
	arrived := map[tree.Sum]bool{}
	for _, c := range changes {
		arrived[c.To.Sum] = true
	}
	var lost, total int
	for _, c := range changes {
		switch {
		case c.From.Exists() && !c.To.Exists() && (r.Abs(c) == r.gitDir+"/HEAD" || r.Abs(c) == r.common+"/objects"):
			return true
		case r.InGit(c), !isFile(c.From):
		case !isFile(c.To) && (c.From.Size == 0 || !arrived[c.From.Sum]), c.To.IsRegular() && c.To.Size == 0 && c.From.Size > 0:
			lost++
		}
	}
	for dir, items := range before {
		if lost > 0 && !r.InGit(tree.Change{Path: dir}) {
			for _, it := range items {
				if isFile(it.Entry) {
					total++
				}
			}
		}
	}
	return lost >= many || lost > 0 && lost >= min(few, total) && lost*share >= total
}

// Notices returns what the user must be told when the run has ended.
func (r *Run) Notices() []string {
	switch {
	case r.Kind == Review && r.Changed():
		return []string{"changes wait for review (" + r.Tally.String() + "): cordon diff, then cordon apply or cordon discard; run " + r.ID}
	case r.Mass:
		return []string{fmt.Sprintf("the run deleted much of the workspace (%s); to bring it back: cordon undo --run %s", r.Tally, r.ID)}
	}
	return nil
}

// IsRepository reports whether a git directory is that of the workspace itself.
func (r *Run) IsRepository(dir string) bool { return dir == r.common }
