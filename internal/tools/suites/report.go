package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"cordon/internal/text"
)

// report lists the differences and prints the table. It fails if a difference has no cause.
func report(w io.Writer, sandboxes []sandbox, causes []cause, rows []row) error {
	counts := map[string]int{}
	for _, r := range rows {
		for _, d := range r.unsteady {
			fmt.Fprintf(w, "%s: %s: %s, but passed alone\n", d.sandbox, d.test, d.outcome)
		}
		for _, d := range r.differences {
			counts[d.cause]++
			fmt.Fprintf(w, "%s: %s: %s: %s\n", d.sandbox, d.test, d.outcome, cmp.Or(d.cause, "UNEXPLAINED"))
			if d.cause == "" {
				printEnd(w, d.said)
			}
		}
	}
	fmt.Fprintln(w)
	printTable(w, sandboxes, rows)
	fmt.Fprintln(w)
	for _, c := range causes {
		if n := counts[c.Name]; n > 0 {
			fmt.Fprintf(w, "%s (%d): %s\n", c.Name, n, c.Why)
		}
	}
	if n := counts[""]; n > 0 {
		return fmt.Errorf("unexplained differences: %d; fix each, or add its cause to internal/tools/suites/causes.toml", n)
	}
	return nil
}

func printEnd(w io.Writer, said string) {
	const most = 12
	lines := strings.Split(strings.TrimSpace(said), "\n")
	for _, line := range lines[max(0, len(lines)-most):] {
		fmt.Fprintf(w, "    %.300s\n", text.Escape(line))
	}
}

func printTable(w io.Writer, sandboxes []sandbox, rows []row) {
	fmt.Fprint(w, "| suite | pass outside |")
	for _, s := range sandboxes {
		fmt.Fprintf(w, " %s |", s)
	}
	fmt.Fprintf(w, "\n|%s\n", strings.Repeat(" --- |", 2+len(sandboxes)))
	for _, r := range rows {
		lost := map[string]int{}
		for _, d := range r.differences {
			lost[d.sandbox]++
		}
		fmt.Fprintf(w, "| %s | %d |", r.suite, r.outside)
		for _, s := range sandboxes {
			fmt.Fprintf(w, " %d |", r.outside-lost[s.name])
		}
		fmt.Fprintln(w)
	}
}
