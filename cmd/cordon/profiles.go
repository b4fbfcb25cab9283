package main

import (
	"strings"

	"github.com/spf13/cobra"

	"cordon/internal/fault"
	"cordon/profiles"
)

func listProfiles(c *cobra.Command) action {
	set := describe(c, "[NAME]", "List the profiles, with * by those that apply here, or print one.",
		"cordon profiles", "cordon profiles github")
	var options profiles.Options
	addProfileFlags(set, &options)
	return func(args []string) error {
		if len(args) > 1 {
			return fault.New("give one name", "unexpected argument %q", args[1])
		}
		// In a directory that cannot be a workspace, there are still profiles to list.
		_, _, err := locate(options.Workspace)
		options.NoProject = err != nil && options.Workspace == ""
		stack, err := openProfiles(options)
		if err != nil {
			return err
		}
		if len(args) == 1 {
			text, err := stack.Text(args[0])
			if err != nil {
				return err
			}
			return outputLines(strings.Split(strings.TrimSpace(text), "\n")...)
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
		return outputRows(rows...)
	}
}
