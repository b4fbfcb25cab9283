package main

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"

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
		return outputLines(append(rows, describeReport(report)...)...)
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
	rows = append(rows, column("", "Variables", "  "+strings.Join(r.Variables, " "))...)
	gaps := fmt.Sprintf("Not enforced with Landlock ABI %d", r.LandlockABI)
	if !r.Namespaces {
		gaps += " and no namespaces"
	}
	for _, section := range []struct {
		title string
		lines []string
	}{{gaps, r.Gaps}, {"Warnings", r.Warnings}} {
		if len(section.lines) > 0 {
			rows = append(rows, column("", section.title)...)
		}
		for _, line := range section.lines {
			rows = append(rows, []string{"  " + line})
		}
	}
	return rows
}

// outputJSON also escapes the characters that JSON allows and a terminal acts on.
func outputJSON[T any](value T) error {
	return outputEscaped(json.MarshalIndent(value, "", "  "))
}

func outputEscaped(data []byte, err error) error {
	if err != nil {
		return err
	}
	var b strings.Builder
	for _, r := range string(data) + "\n" {
		if r == '\n' || strconv.IsPrint(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return output(b.String())
}
