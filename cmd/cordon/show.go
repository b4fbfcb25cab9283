package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/jail"
	"cordon/profiles"
)

func show(c *cobra.Command) action {
	set := describe(c, "[AGENT]",
		"Print what a run with these flags would enforce, where each grant comes from,\nand what of your set-up is left out.",
		"cordon show", "cordon show claude --json")
	asJSON := set.Bool("json", false, "print it as JSON")
	flags := addPolicyFlags(set)
	return func(args []string) error {
		if len(args) > 1 {
			return fault.New("give one agent's name, or none", "unexpected argument %q", args[1])
		}
		flags.options.Command = strings.Join(args, "")
		plan, pending, err := flags.plan()
		if err != nil {
			return err
		}
		report := plan.Report()
		if len(args) == 1 && !slices.Contains(report.Profiles, filepath.Base(args[0])) && !flags.options.NoAuto {
			return fault.New("give an agent's name, or choose a profile with -p", "unexpected argument %q", args[0])
		}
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
	} else if r.Isolation == jail.IsolationGVisor {
		gaps = "Not enforced on gVisor"
	}
	variables := section("Variables", strings.Join(r.Variables, " "))
	leftOut := section("Left out", describeLeftOut(r.LeftOut)...)
	return slices.Concat(rows, describeLimits(r.Limits), variables, leftOut, section(gaps, r.Gaps...), section("Warnings", r.Warnings...))
}

// describeLeftOut lists the settings under their files.
func describeLeftOut(list []jail.LeftOut) (lines []string) {
	list = slices.SortedStableFunc(slices.Values(list), func(a, b jail.LeftOut) int { return strings.Compare(a.File, b.File) })
	for i, l := range list {
		if i == 0 || l.File != list[i-1].File {
			lines = append(lines, cmp.Or(l.File, "your environment"))
		}
		lines = append(lines, "  "+cmp.Or(l.Setting, "all of it")+": "+l.Why)
	}
	return lines
}

func why(c *cobra.Command) action {
	set := describe(c, "PATH | --host HOST[:PORT] | --env NAME",
		"Say what the jail can do with a path (write, read, private or hidden)\nor a host (allowed or denied), "+
			"or whether it gets a variable, and why.",
		"cordon why ~/.ssh", "cordon why --host api.example.com", "cordon why --env DATABASE_URL")
	address := set.String("host", "", "explain `HOST[:PORT]` instead of a path")
	flags := addPolicyFlags(set)
	return func(args []string) error {
		var variables []string
		switch {
		case len(args) == 0 && *address == "" && len(flags.env) > 0:
			// With nothing else to explain, --env NAME asks, and does not grant.
			variables = slices.Clone(flags.env)
			flags.env = slices.DeleteFunc(flags.env, func(v string) bool { return !strings.Contains(v, "=") })
		case *address == "" && (len(args) != 1 || args[0] == ""), *address != "" && len(args) != 0:
			return fault.New("try: cordon why PATH, cordon why --host HOST, or cordon why --env NAME",
				"give one path, or one host, or a variable")
		}
		plan, pending, err := flags.plan()
		if err != nil {
			return err
		}
		if len(pending) > 0 {
			return unapproved(flags.options, "until then no jail starts here")
		}
		if variables != nil {
			return whyEnv(plan, variables)
		}
		if *address != "" {
			return whyHost(plan, *address)
		}
		path := args[0]
		if rest, ok := strings.CutPrefix(path, "~/"); ok {
			path = linux.Join(os.Getenv("HOME"), rest)
		}
		g := plan.Explain(path)
		lines := []string{strings.TrimSpace(string(g.Access)+" "+g.Kind) + " " + g.Path, "  rule: " + g.Origin, "  " + g.Change}
		return outputLines(append(lines, ceilingNote(plan)...)...)
	}
}

func whyEnv(plan *jail.Plan, variables []string) error {
	var lines []string
	for _, variable := range variables {
		name, _, _ := strings.Cut(variable, "=")
		if name == "" || strings.ContainsAny(name, "*$ \t\n") {
			// The word is not repeated: it may be the value, given by mistake.
			return fault.New("write one name, without a $, as in --env DATABASE_URL", "--env takes a variable's name here")
		}
		g := plan.ExplainEnv(name)
		lines = append(lines, g.State+" "+g.Name, "  rule: "+g.Origin, "  "+g.Change)
	}
	return outputLines(append(lines, ceilingNote(plan)...)...)
}

func whyHost(plan *jail.Plan, address string) error {
	g, err := plan.ExplainHost(address)
	if err != nil {
		return err
	}
	word := "denied"
	if g.Allowed {
		word = "allowed"
	}
	details := slices.Concat([]string{"rule: " + g.Origin}, g.Notes, []string{g.Change})
	return outputLines(slices.Concat([]string{word + " " + g.Host}, indented(details), ceilingNote(plan))...)
}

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
