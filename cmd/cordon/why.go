package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/jail"
)

func why(c *cobra.Command) action {
	set := describe(c, "PATH | --host HOST[:PORT]",
		"Say what the jail can do with a path (write, read, private or hidden)\nor a host (allowed or denied), and why.",
		"cordon why ~/.ssh", "cordon why --host api.example.com")
	address := set.String("host", "", "explain `HOST[:PORT]` instead of a path")
	flags := addPolicyFlags(set)
	return func(args []string) error {
		if asked := len(args); *address == "" && (asked != 1 || args[0] == "") || *address != "" && asked != 0 {
			return fault.New("try: cordon why PATH, or cordon why --host HOST", "give one path, or one host")
		}
		plan, pending, err := flags.plan()
		if err != nil {
			return err
		}
		if len(pending) > 0 {
			return unapproved(flags.options, "until then no jail starts here")
		}
		if *address != "" {
			return whyHost(plan, *address)
		}
		path := args[0]
		if rest, ok := strings.CutPrefix(path, "~/"); ok {
			path = linux.Join(os.Getenv("HOME"), rest)
		}
		g := plan.Explain(path)
		return outputLines(strings.TrimSpace(string(g.Access)+" "+g.Kind)+" "+g.Path, "  rule: "+g.Origin, "  "+g.Change)
	}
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
	lines := []string{word + " " + g.Host, "  rule: " + g.Origin}
	for _, note := range append(g.Notes, g.Change) {
		lines = append(lines, "  "+note)
	}
	return outputLines(lines...)
}
