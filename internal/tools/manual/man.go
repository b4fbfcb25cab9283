package main

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
)

//go:embed page.1
var page string

func manPage(commands []command) string {
	roff := strings.NewReplacer(`\`, `\e`, "-", `\-`, "\n", " ").Replace
	var b strings.Builder
	run := commands[0]
	for _, c := range commands {
		fmt.Fprintf(&b, ".SS %s\n.B %s\n.PP\n\\&%s\n", c.name, roff(c.usage), roff(c.description))
		// The policy's flags are listed once.
		flags := slices.DeleteFunc(slices.Clone(c.flags), func(f flag) bool { return slices.Contains(run.flags, f) })
		if c.name != run.name && len(c.flags)-len(flags) > len(run.flags)/2 {
			b.WriteString("It takes the policy flags of\n.BR run .\n")
		} else {
			flags = c.flags
		}
		for _, f := range flags {
			name := "--" + f.long
			if f.short != "" {
				name = "-" + f.short + ", " + name
			}
			fmt.Fprintf(&b, ".TP\n\\fB%s\\fR \\fI%s\\fR\n\\&%s\n", roff(name), roff(f.value), roff(f.help))
		}
	}
	return strings.Replace(page, "COMMAND-LIST\n", b.String(), 1)
}
