package main

import (
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"cordon/internal/fault"
	"cordon/internal/text"
)

// say writes one line to stderr; stdout belongs to the command. Everything is
// escaped here, so that no message has to know which of its words are untrusted.
func say(line string) {
	fmt.Fprintln(os.Stderr, "cordon: "+text.Escape(line))
}

// warn is for what the user should act on.
func warn(lines ...string) {
	for _, line := range lines {
		say("warning: " + line)
	}
}

// report prints the cause and the next step, and returns the exit status.
func report(err error) int {
	hint, status := fault.Details(err)
	say("error: " + err.Error())
	if hint != "" {
		say("hint: " + hint)
	}
	return status
}

// outputLines writes rows that may hold untrusted text, in columns.
func outputLines(rows ...[]string) error {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = text.Escape(cell)
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	return w.Flush()
}

// column makes each line a row of its own.
func column(lines ...string) (rows [][]string) {
	for _, line := range lines {
		rows = append(rows, []string{line})
	}
	return rows
}

// output writes what the user asked to see.
func output(s string) error {
	_, err := os.Stdout.WriteString(s)
	return err
}
