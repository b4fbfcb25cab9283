package main

import (
	"math"

	"github.com/spf13/cobra"

	"cordon/internal/fault"
	"cordon/internal/workspace/history"
	"cordon/internal/workspace/tree"
)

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
		if err := outputLines(describeUndo(plan, most)...); err != nil || *dryRun || len(plan.Todo) == 0 {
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
	if len(plan.Todo) == 0 {
		lines = append(lines, "  nothing to change")
	}
	if len(plan.Conflicts) > 0 {
		force := "cordon undo --force --run " + r.ID
		lines = append(lines, "Left alone, since they have changed after the run (to take them back too: "+force+"):")
		lines = append(lines, listChanges(r, plan.Conflicts, most, func(tree.Change) string { return "keep" })...)
	}
	if len(r.LeftOut) > 0 {
		lines = append(lines, "The checkpoint left these out, so whatever the run did to them stays:")
		for _, path := range r.LeftOut {
			lines = append(lines, "  "+path)
		}
	}
	return lines
}
