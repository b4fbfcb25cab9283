package main

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cordon/internal/fault"
	"cordon/internal/git/commits"
	"cordon/internal/linux"
	"cordon/internal/workspace"
	"cordon/internal/workspace/guard"
	"cordon/internal/workspace/history"
	"cordon/internal/workspace/tree"
)

// past is a workspace with its history.
type past struct {
	*history.History
	workspace workspace.Workspace
	// unfinished is why something that was cut short could not be finished.
	unfinished error
	// finished is true if something was.
	finished bool
}

// openPast first finishes whatever was cut short there.
func openPast(command, dir string) (*past, error) {
	w, s, err := locate(dir)
	if err != nil {
		// A jail that can write above the workspace can remove it whole.
		cwd, _ := os.Getwd()
		file, _ := new(linux.Resolver).Resolve(linux.Join(cwd, dir))
		if dir == "" || !history.Open(s, file.Path).Exists() {
			return nil, err
		}
		w = workspace.Workspace{Root: file.Path, Dir: cwd}
	}
	// Without its .git, a subdirectory passes for a workspace of its own.
	for above := w.Root; dir == "" && w.Git.Dir == "" && above != "/"; above = filepath.Dir(above) {
		if history.Open(s, above).Exists() {
			w.Root = above
			break
		}
	}
	p := &past{History: history.Open(s, w.Root), workspace: w}
	p.Progress = say
	p.MakeRoom()
	quarantined, err := guard.Recover(s, w.Root)
	warn(quarantined...)
	if err != nil {
		return nil, err
	}
	var notices []string
	notices, p.unfinished = p.Recover()
	for _, line := range notices {
		if strings.HasPrefix(line, "held ") || strings.HasPrefix(line, "quarantined ") {
			line = "warning: " + line
		}
		say(line)
		p.finished = p.finished || strings.HasPrefix(line, "an earlier cordon "+command)
	}
	return p, nil
}

// realPaths follows no link at the end, nor any within the workspace.
func (p *past) realPaths(args []string) (paths []string) {
	for _, arg := range args {
		path := filepath.Clean(linux.Join(p.workspace.Dir, arg))
		if dir, _ := new(linux.Resolver).Resolve(filepath.Dir(path)); !linux.Within(path, p.workspace.Root) {
			path = filepath.Join(dir.Path, filepath.Base(path))
		}
		paths = append(paths, path)
	}
	return paths
}

func addRunFlags(set *pflag.FlagSet) (id, dir *string) {
	id = set.String("run", "", "take the run with `ID`, or a part of it, as in cordon log (default: the newest)")
	return id, set.String("workspace", "", workspaceUsage)
}

// crowded counts the changes in each top directory that has many, if not all of them can be listed.
func crowded(r *history.Run, changes []tree.Change, most int) map[string]int {
	const many = 10
	counts, total := map[string]int{}, 0
	for _, c := range changes {
		if top, _, _ := strings.Cut(c.Path, "/"); !r.InGit(c) {
			counts[top]++
			total++
		}
	}
	maps.DeleteFunc(counts, func(_ string, n int) bool { return total <= most || n < max(many, most/2) })
	return counts
}

// listChanges names at most so many, and sums up git's own files.
func listChanges(r *history.Run, changes []tree.Change, most int, verb func(tree.Change) string) (lines []string) {
	var inGit, more int
	counts, listed := crowded(r, changes, most), map[string]bool{}
	for _, c := range changes {
		top, _, _ := strings.Cut(c.Path, "/")
		_, name, _ := history.SplitGit(c)
		isDir := cmp.Or(c.To, c.From).IsDir()
		isBranch := !isDir && (strings.HasPrefix(name, "refs/heads/") || name == "HEAD")
		path := c.Path
		if c.Tree > 0 {
			path = r.Abs(c)
		}
		switch {
		case r.InGit(c) && len(changes) > 3 && !isBranch:
			inGit++
		case listed[top]:
		case len(lines) == most:
			more++
		case counts[top] > 0:
			listed[top] = true
			lines = append(lines, fmt.Sprintf("  %d paths in %s/", counts[top], top))
		case isDir:
			lines = append(lines, fmt.Sprintf("  %-8s %s/", verb(c), path))
		default:
			lines = append(lines, fmt.Sprintf("  %-8s %s", verb(c), path))
		}
	}
	if more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more", more))
	}
	if inGit > 0 {
		lines = append(lines, fmt.Sprintf("  and %d of git's own files", inGit))
	}
	return lines
}

func describeRun(r *history.Run) string {
	const width = 60
	command := strings.Join(r.Command, " ")
	if len(command) > width {
		command = command[:width] + "..."
	}
	return fmt.Sprintf("run %s (%s)", r.ID, command)
}

// reportOutcome fails if anything was skipped.
func reportOutcome(o history.Outcome, lines ...string) error {
	const most = 20
	warn(o.Notices...)
	warn(mapped(o.Skipped[:min(len(o.Skipped), most)], error.Error)...)
	if len(o.Skipped) > 0 {
		return fault.New("those are as they were, and the rest is done; to take that back: cordon undo --run "+o.ID,
			"%d paths were skipped", len(o.Skipped))
	}
	return outputLines(lines...)
}

func undo(c *cobra.Command) action {
	set := describe(c, "[PATH...]", "Take back what a --checkpoint run, an apply or an undo changed in the workspace.",
		"cordon undo --dry-run", "cordon undo src/main.go")
	c.PreRunE = outsideJail
	id, dir := addRunFlags(set)
	force := set.Bool("force", false, "also take back the files that have been changed since")
	dryRun := set.BoolP("dry-run", "n", false, "list every change, and make none")
	yes := set.BoolP("yes", "y", false, "do not ask at a terminal")
	return func(args []string) error {
		p, err := openPast("undo", *dir)
		switch {
		case err != nil:
			return err
		case p.unfinished != nil:
			return p.unfinished
		case p.finished && *id == "":
			// Going on would undo that undo.
			return nil
		}
		plan, err := p.PlanUndo(*id, p.realPaths(args), *force)
		if err != nil {
			return err
		}
		most := 40
		if *dryRun {
			most = math.MaxInt
		}
		if err := outputLines(describeUndo(plan, most)...); err != nil || *dryRun || plan.IsEmpty() {
			return err
		}
		if !*yes && canAsk() && !confirm("go ahead?") {
			return fault.New("cordon undo PATH takes back a part", "nothing was changed")
		}
		outcome, err := p.Do(plan)
		if err != nil {
			return err
		}
		return reportOutcome(outcome, "Done. To take this back in turn: cordon undo --run "+outcome.ID)
	}
}

func describeUndo(plan *history.Plan, most int) []string {
	r := plan.Run
	lines := append([]string{"Undoing " + describeRun(r) + ":"}, listChanges(r, plan.Todo, most, func(c tree.Change) string {
		if !c.To.Exists() {
			return "remove"
		}
		return "restore"
	})...)
	lines = append(lines, listMoves(r, plan.Moves, most, true)...)
	if plan.IsEmpty() {
		lines = append(lines, "  nothing to change")
	}
	if len(plan.Commits) > 0 {
		lines = append(lines, "These commits come off their branches, whoever made them:")
		lines = append(lines, indented(atMost(mapped(plan.Commits, commits.Commit.String), most))...)
	}
	if len(plan.Kept) > 0 {
		lines = append(lines, "No commit is lost. For as long as this undo's record is kept, git branch NAME REF brings one back from:")
		lines = append(lines, indented(mapped(plan.Kept, r.NameOf))...)
	}
	force := "(to take them back too: cordon undo --force --run " + r.ID + "):"
	keep := func(tree.Change) string { return "keep" }
	if len(plan.Contested) > 0 {
		lines = append(lines, "Left alone, since cordon cannot tell them from the changes of run "+
			strings.Join(atMost(plan.Others, 3), ", ")+", which overlapped "+force)
		lines = append(lines, listChanges(r, plan.Contested, most, keep)...)
	}
	if len(plan.Conflicts)+len(plan.Unmoved) > 0 {
		lines = append(lines, "Left alone, since they have changed after the run, or may be somebody else's work "+force)
		lines = append(lines, listChanges(r, plan.Conflicts, most, keep)...)
		lines = append(lines, listMoves(r, plan.Unmoved, most, false)...)
	}
	if len(plan.Pruned) > 0 {
		lines = append(lines, "These cannot go back, since git has pruned their commits after the run:")
		lines = append(lines, listMoves(r, plan.Pruned, most, false)...)
	}
	if len(r.LeftOut) > 0 {
		lines = append(lines, "The checkpoint left these out, so whatever the run did to them stays:")
		lines = append(lines, indented(r.LeftOut)...)
	}
	return lines
}

func listMoves(r *history.Run, moves []history.Move, most int, made bool) []string {
	return indented(atMost(mapped(moves, func(m history.Move) string {
		switch {
		case !made:
			return "keep     " + r.NameOf(m)
		case m.New == "":
			return "remove   " + r.NameOf(m) + ", at " + m.Old.Short()
		case m.Old == "":
			return "restore  " + r.NameOf(m) + ", at " + m.New.Short()
		}
		return "move     " + r.NameOf(m) + " from " + m.Old.Short() + " to " + m.New.Short()
	}), most))
}

func atMost(lines []string, most int) []string {
	if len(lines) <= most {
		return lines
	}
	return append(lines[:most:most], fmt.Sprintf("and %d more", len(lines)-most))
}
