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
		case c.From.Same(c.To) && !c.Relinks():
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

// Files counts those outside git's own directories.
func (t Tally) Files() int { return int(t.Added + t.Modified + t.Deleted) }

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
func (r *Run) Notices() (lines []string) {
	const most = 5
	if paths := r.Privileged(); len(paths) > 0 {
		effect := "whoever runs one on the host does so as you; chmod ug-s clears that"
		if r.Kind == Review {
			effect = "apply leaves that bit out"
		}
		lines = append(lines, fmt.Sprintf("the run left %s setuid or setgid (%s); %s",
			Counted(len(paths), "file"), strings.Join(paths[:min(len(paths), most)], ", "), effect))
	}
	if r.Mass {
		lines = append(lines, "the run deleted much of the workspace ("+r.Tally.String()+"); to bring it back: cordon undo --run "+r.ID)
	}
	if r.Kind == Review && r.lastSeen != 0 {
		lines = append(lines, r.Waiting())
	}
	return lines
}

// Waiting says what to do with a review's changes.
func (r *Run) Waiting() string {
	return "changes wait for review (" + r.Tally.String() + "): cordon diff, then cordon apply or cordon discard; run " + r.ID
}

// NameOf says where a ref is, unless that is the workspace's own repository.
func (r *Run) NameOf(m Move) string {
	if m.Repository == r.common {
		return m.Name
	}
	return m.Name + " in " + strings.TrimPrefix(m.Repository, r.Trees[0]+"/")
}
