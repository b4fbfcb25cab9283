package main

import (
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/state"
	"cordon/internal/workspace"
	"cordon/internal/workspace/guard"
)

func restore(c *cobra.Command) action {
	set := describe(c, "[PATH...]", "Give quarantined files their names back. With no path, list them.",
		"cordon restore", "cordon restore .envrc")
	c.PreRunE = outsideJail
	all := set.Bool("all", false, "restore every one")
	var dir string
	addWorkspaceFlag(set, &dir)
	return func(args []string) error {
		w, s, err := locate(dir)
		if err != nil {
			return err
		}
		notices, err := guard.Recover(s, w.Root)
		for _, line := range notices {
			warn(line)
		}
		if err != nil {
			return err
		}
		// Newest first: a path that was quarantined twice gets its later file back.
		quarantined := guard.List(s, w.Root)
		slices.Reverse(quarantined)
		paths := args
		for _, d := range quarantined {
			if *all && !slices.Contains(paths, d.Path) {
				paths = append(paths, d.Path)
			}
		}
		if len(paths) == 0 {
			return listQuarantined(quarantined)
		}
		for _, path := range paths {
			parent, _ := new(linux.Resolver).Resolve(filepath.Dir(filepath.Clean(linux.Join(w.Dir, path))))
			wanted := filepath.Join(parent.Path, filepath.Base(path))
			i := slices.IndexFunc(quarantined, func(d guard.Quarantined) bool { return d.Path == path || d.Path == wanted || d.Now == wanted })
			if i < 0 {
				return fault.New("cordon restore lists those that were", "%s was not quarantined in this workspace", path)
			}
			if err := guard.Restore(s, w.Root, quarantined[i]); err != nil {
				return err
			}
			if err := outputLines([]string{"restored " + quarantined[i].Path}); err != nil {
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
	for _, d := range quarantined {
		rows = append(rows, []string{d.Path, "is now " + filepath.Base(d.Now)})
	}
	return outputLines(append(rows, []string{"Read a file before you bring it back with: cordon restore PATH"})...)
}

// locate finds the workspace, and the user's store.
func locate(dir string) (workspace.Workspace, state.Store, error) {
	files, user := new(linux.Resolver), linux.CurrentUser(nil)
	w, err := workspace.Find(files, user, "", dir)
	return w, state.Open(files, user), err
}
