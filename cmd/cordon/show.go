package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"cordon/jail"
)

func show(c *cobra.Command) action {
	set := describe(c, "", "Print what a run with these flags would enforce, and where each grant comes from.",
		"cordon show", "cordon show -p claude --json")
	asJSON := set.Bool("json", false, "print it as JSON")
	flags := addPolicyFlags(set)
	return func([]string) error {
		plan, pending, err := flags.plan()
		if err != nil {
			return err
		}
		report := plan.Report()
		if *asJSON {
			return outputJSON(struct {
				jail.Report
				Approved   bool     `json:"approved"`
				Unapproved []string `json:"unapproved"`
			}{report, len(pending) == 0, append([]string{}, pending...)})
		}
		rows := column(plan.Label())
		if len(pending) > 0 {
			rows = append(rows, column("", "Not approved: nothing runs under this policy until you run cordon trust.")...)
			rows = append(rows, column(pending...)...)
		}
		return outputRows(append(rows, describeReport(report)...)...)
	}
}

func describeReport(r jail.Report) [][]string {
	rows := column("", "Files")
	for _, g := range r.Files {
		rows = append(rows, []string{"  " + strings.TrimSpace(string(g.Access)+" "+g.Kind), g.Path, g.Origin})
	}
	var settings [][]string
	for _, s := range r.Settings {
		// The variables below say the same in less space.
		if s.Key != "env.pass" || !strings.HasPrefix(s.Origin, "builtin:") {
			settings = append(settings, []string{"  " + s.Key, s.Value, s.Origin})
		}
	}
	if len(settings) > 0 {
		rows = append(append(rows, column("", "Settings")...), settings...)
	}
	gaps := fmt.Sprintf("Not enforced with Landlock ABI %d", r.LandlockABI)
	if !r.Namespaces {
		gaps += " and no namespaces"
	}
	variables := section("Variables", strings.Join(r.Variables, " "))
	return slices.Concat(rows, variables, section(gaps, r.Gaps...), section("Warnings", r.Warnings...))
}
