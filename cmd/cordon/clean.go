package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/state"
	"cordon/internal/state/runlog"
	"cordon/internal/workspace/history"
)

func clean(c *cobra.Command) action {
	set := describe(c, "", "Remove this workspace's caches, checkpoints and records. Approvals, saved hosts, state,\n"+
		"changes that are held or wait for review, what cordon kept lists, and what a running jail uses all stay.",
		"cordon clean", "cordon clean --all --reviews")
	c.PreRunE = outsideJail
	all := set.Bool("all", false, "do it for every workspace")
	reviews := set.Bool("reviews", false, "drop the changes that wait for review too")
	dir := set.String("workspace", "", workspaceUsage)
	return func([]string) error {
		w, s, err := locate(*dir)
		if err != nil && !*all {
			return err
		}
		// A linked worktree has its own history, and the main checkout's caches.
		projects, caches := []string{s.Project(w.Root)}, []string{s.Project(w.Project())}
		if *all {
			projects = s.Projects()
			caches = projects
		}
		var failures []error
		lines := []string{"Removed the caches, checkpoints and records."}
		for _, project := range projects {
			kept, err := history.Clean(project, *reviews)
			failures = append(failures, err, runlog.In(project).Clean())
			for _, r := range kept {
				why := "it has not ended"
				if r.Ended != 0 || r.Err != nil {
					why = "its changes wait for review; --reviews drops them"
				}
				lines = append(lines, fmt.Sprintf("Kept %s in %s: %s.", describeRun(r), append(r.Trees, project)[0], why))
			}
		}
		for _, project := range caches {
			failures = append(failures, state.FreeSlots(project, linux.RemoveAll))
		}
		if err := errors.Join(failures...); err != nil {
			return fault.New("remove it by hand, under "+s.Dir(), "clean: %w", err)
		}
		return outputLines(lines...)
	}
}
