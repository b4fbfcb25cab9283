package history

import (
	"fmt"
	"strings"

	"cordon/internal/git/commits"
)

// Summary says in a few lines what a run that has ended did. Holds is true if the host lacks some of its changes.
func (r *Run) Summary(holds bool) (lines []string) {
	const mostFiles, mostCommits = 5, 5
	var what []string
	var made []commits.Commit
	if r.Changed() {
		_ = r.View(nil, false, func(v *View) error {
			what = v.describeFiles(mostFiles)
			made = v.Commits
			return nil
		})
	}
	if len(what)+len(made) == 0 && !holds {
		return []string{"the run changed no files"}
	}
	if len(made) > 0 {
		what = append(what, "made "+Counted(len(made), "commit"))
	}
	if holds {
		what = append(what, "has changes held (cordon restore shows them)")
	}
	lines = []string{"run " + r.ID + " " + strings.Join(what, "; ")}
	for _, c := range made[:min(len(made), mostCommits)] {
		lines = append(lines, "  "+c.String())
	}
	if len(made) > mostCommits {
		lines = append(lines, fmt.Sprintf("  and %d more", len(made)-mostCommits))
	}
	if r.Kind == Checkpoint && r.Changed() {
		lines = append(lines, "cordon diff shows that, and cordon undo takes it back")
	}
	return lines
}

func (v *View) describeFiles(most int) (parts []string) {
	var names []string
	for _, c := range v.Changes {
		if !v.InGit(c) && (isFile(c.From) || isFile(c.To)) && len(names) <= most {
			names = append(names, c.Path)
		}
	}
	if len(names) > most {
		names[most] = "..."
	}
	if tally := v.Count(v.Changes); tally.Files() > 0 {
		tally.Git = 0
		parts = []string{fmt.Sprintf("changed %s (%s): %s", Counted(tally.Files(), "file"), tally, strings.Join(names, ", "))}
	}
	ignored := 0
	for _, f := range v.Folded {
		ignored += f.Tally.Files()
	}
	if ignored > 0 {
		parts = append(parts, "changed "+Counted(ignored, "ignored file"))
	}
	return parts
}

// Counted puts a number before a noun.
func Counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
