package report

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"cordon/internal/text"
)

// Text is for a terminal.
func (r *Report) Text() string {
	var b strings.Builder
	table := func(rows [][]string) {
		w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
		for _, row := range rows {
			fmt.Fprintln(w, strings.Join(mapped(row, text.Escape), "\t"))
		}
		_ = w.Flush()
		b.WriteString("\n")
	}
	table([][]string{{r.headline()}, {r.hostLine()}})
	table(r.matrix())
	for _, s := range r.Subjects {
		b.WriteString(text.Escape(s.Name) + "\n")
		var rows [][]string
		for _, pair := range s.details() {
			for line := range strings.SplitSeq(pair[1], "\n") {
				rows, pair[0] = append(rows, []string{"  " + pair[0], line}), ""
			}
		}
		table(rows)
	}
	if len(r.Risks) > 0 {
		b.WriteString("Risky grants\n")
		table(r.riskTable())
	}
	table(r.summary())
	return strings.TrimSuffix(b.String(), "\n")
}

// Markdown is for a pull request or a wiki.
func (r *Report) Markdown() string {
	var b strings.Builder
	table := func(heading string, rows [][]string) {
		fmt.Fprintf(&b, "\n## %s\n\n", markdown(heading))
		for i, row := range rows {
			fmt.Fprintf(&b, "| %s |\n", strings.Join(mapped(row, markdown), " | "))
			if i == 0 {
				fmt.Fprintf(&b, "|%s\n", strings.Repeat(" --- |", len(row)))
			}
		}
	}
	fmt.Fprintf(&b, "# Sandbox audit\n\n%s\n\n%s\n", r.headline(), markdown(r.hostLine()))
	table("Summary", r.summary())
	if len(r.Risks) > 0 {
		table("Risky grants", r.riskTable())
	}
	table("Probes", r.matrix())
	for _, s := range r.Subjects {
		fmt.Fprintf(&b, "\n## %s\n", markdown(s.Name))
		for _, pair := range s.details() {
			// An indented block has no end that its text could forge.
			fmt.Fprintf(&b, "\n%s:\n\n    %s\n", pair[0], strings.Join(mapped(strings.Split(pair[1], "\n"), text.Escape), "\n    "))
		}
	}
	return b.String()
}

// markdown leaves nothing that could make a link, a tag or a cell.
func markdown(s string) string {
	var b strings.Builder
	for _, r := range text.Escape(s) {
		if strings.ContainsRune("\\`*_[]<>|&!#~@$:", r) {
			b.WriteByte('\\')
		}
		b.WriteRune(r)
	}
	return b.String()
}

func mapped(words []string, change func(string) string) (changed []string) {
	for _, word := range words {
		changed = append(changed, change(word))
	}
	return changed
}
