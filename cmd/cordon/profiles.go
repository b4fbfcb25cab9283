package main

import (
	"strings"

	"cordon/internal/fault"
	"cordon/profiles"
)

func listProfiles(args []string) error {
	set := newFlagSet("profiles", "[flags] [NAME]\n\nList the profiles, with * by those that apply here, or print one.")
	var options profiles.Options
	addProfileFlags(set, &options)
	if proceed, err := set.parse(args); !proceed {
		return err
	}
	if set.NArg() > 1 {
		return fault.New("give one name", "unexpected argument %q", set.Arg(1))
	}
	// In a directory that cannot be a workspace, there are still profiles to list.
	_, _, err := locate(options.Workspace)
	options.NoProject = err != nil && options.Workspace == ""
	stack, err := openProfiles(options)
	if err != nil {
		return err
	}
	if set.NArg() == 1 {
		text, err := stack.Text(set.Arg(0))
		if err != nil {
			return err
		}
		return outputLines(column(strings.Split(strings.TrimSpace(text), "\n")...)...)
	}
	list, err := stack.List()
	if err != nil {
		return err
	}
	var rows [][]string
	for _, p := range list {
		mark := "  "
		if p.Applied {
			mark = "* "
		}
		rows = append(rows, []string{mark + p.Name, p.Source, p.Description})
	}
	return outputLines(rows...)
}
