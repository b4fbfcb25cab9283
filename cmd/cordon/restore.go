package main

import (
	"path/filepath"
	"slices"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/state"
	"cordon/internal/workspace"
	"cordon/internal/workspace/guard"
)

func restore(args []string) error {
	set := newFlagSet("restore", "[flags] [PATH...]\n\nGive disarmed files their names back. With no path, list them.")
	all := set.Bool("all", false, "restore every one")
	var dir string
	addWorkspaceFlag(set, &dir)
	if proceed, err := set.parse(args); !proceed {
		return err
	}
	if err := outsideJail("restore"); err != nil {
		return err
	}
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
	// Newest first: a path that was disarmed twice gets its later file back.
	disarmed := guard.List(s, w.Root)
	slices.Reverse(disarmed)
	paths := set.Args()
	for _, d := range disarmed {
		if *all && !slices.Contains(paths, d.Path) {
			paths = append(paths, d.Path)
		}
	}
	if len(paths) == 0 {
		return listDisarmed(disarmed)
	}
	for _, path := range paths {
		parent, _ := new(linux.Resolver).Resolve(filepath.Dir(filepath.Clean(linux.Join(w.Dir, path))))
		wanted := filepath.Join(parent.Path, filepath.Base(path))
		i := slices.IndexFunc(disarmed, func(d guard.Quarantined) bool { return d.Path == path || d.Path == wanted || d.Now == wanted })
		if i < 0 {
			return fault.New("cordon restore lists those that were", "%s was not disarmed in this workspace", path)
		}
		if err := guard.Restore(s, w.Root, disarmed[i]); err != nil {
			return err
		}
		if err := outputLines([]string{"restored " + disarmed[i].Path}); err != nil {
			return err
		}
	}
	return nil
}

func listDisarmed(disarmed []guard.Quarantined) error {
	if len(disarmed) == 0 {
		return output("Nothing is disarmed here.\n")
	}
	var rows [][]string
	for _, d := range disarmed {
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
