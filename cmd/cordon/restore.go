package main

import (
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/workspace/guard"
)

func restore(c *cobra.Command) action {
	set := describe(c, "[PATH...]", "Give quarantined files their names back. With no path, list them.",
		"cordon restore", "cordon restore .envrc")
	c.PreRunE = outsideJail
	all := set.Bool("all", false, "restore every one")
	dir := set.String("workspace", "", workspaceUsage)
	return func(args []string) error {
		w, s, err := locate(*dir)
		if err != nil {
			return err
		}
		notices, err := guard.Recover(s, w.Root)
		warn(notices...)
		if err != nil {
			return err
		}
		// Newest first: a path that was quarantined twice gets its later file back.
		quarantined := guard.List(s, w.Root)
		slices.Reverse(quarantined)
		paths := args
		for _, q := range quarantined {
			if *all && !slices.Contains(paths, q.Path) {
				paths = append(paths, q.Path)
			}
		}
		if len(paths) == 0 {
			return listQuarantined(quarantined)
		}
		for _, path := range paths {
			parent, _ := new(linux.Resolver).Resolve(filepath.Dir(filepath.Clean(linux.Join(w.Dir, path))))
			wanted := filepath.Join(parent.Path, filepath.Base(path))
			i := slices.IndexFunc(quarantined, func(q guard.Quarantined) bool {
				return q.Path == path || q.Path == wanted || q.Now == wanted
			})
			if i < 0 {
				return fault.New("cordon restore lists those that were", "%s was not quarantined in this workspace", path)
			}
			if err := guard.Restore(s, w.Root, quarantined[i]); err != nil {
				return err
			}
			if err := outputLines("restored " + quarantined[i].Path); err != nil {
				return err
			}
		}
		return nil
	}
}

func listQuarantined(quarantined []guard.Quarantined) error {
	if len(quarantined) == 0 {
		return output("Nothing is quarantined here.\n")
	}
	var rows [][]string
	for _, q := range quarantined {
		rows = append(rows, []string{q.Path, "is now " + filepath.Base(q.Now)})
	}
	return outputRows(append(rows, []string{"Read a file before you bring it back with: cordon restore PATH"})...)
}
