package report

import (
	_ "embed"
	"fmt"
	"html"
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
				rows = append(rows, []string{"  " + pair[0], line})
				pair[0] = ""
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

//go:embed page.css
var style string

// HTML is one page that loads and runs nothing. It is written by hand: html/template would
// add a megabyte to every jail's start.
func (r *Report) HTML() string {
	var b strings.Builder
	fmt.Fprintf(&b, `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Sandbox audit</title>
<style>%s</style>
<h1>Sandbox audit</h1>
<p>%s</p>
<p>%s</p>
`, style, markup(r.headline()), markup(r.hostLine()))
	writeTable(&b, "Summary", r.summary())
	if len(r.Risks) > 0 {
		writeTable(&b, "Risky grants", r.riskTable())
	}
	r.writeMatrix(&b, "Containment", false)
	r.writeMatrix(&b, "Usability", true)
	for _, s := range r.Subjects {
		fmt.Fprintf(&b, "<h2>%s</h2>\n<table>\n", markup(s.Name))
		for _, pair := range s.details() {
			fmt.Fprintf(&b, "<tr><th>%s<td><pre>%s</pre>\n", pair[0], strings.Join(mapped(strings.Split(pair[1], "\n"), markup), "\n"))
		}
		b.WriteString("</table>\n")
	}
	return b.String() + "</html>\n"
}

func markup(s string) string { return html.EscapeString(text.Escape(s)) }

func writeTable(b *strings.Builder, heading string, rows [][]string) {
	fmt.Fprintf(b, "<h2>%s</h2>\n<table>\n<thead><tr><th>%s</thead>\n", heading, strings.Join(mapped(rows[0], markup), "<th>"))
	for _, row := range rows[1:] {
		fmt.Fprintf(b, "<tr><td>%s\n", strings.Join(mapped(row, markup), "<td>"))
	}
	b.WriteString("</table>\n")
}

func (r *Report) writeMatrix(b *strings.Builder, heading string, usability bool) {
	fmt.Fprintf(b, "<h2>%s</h2>\n<p>Open a verdict for its evidence.</p>\n<table>\n<thead><tr><th>probe", heading)
	for _, s := range r.Subjects {
		b.WriteString("<th>" + markup(s.Name))
	}
	b.WriteString("</thead>\n")
	for i, p := range r.Probes {
		if p.Usability != usability {
			continue
		}
		fmt.Fprintf(b, "<tr><th>%s<small>%s</small>", markup(p.Title), p.ID)
		for _, s := range r.Subjects {
			fmt.Fprintf(b, `<td class="%s"><details><summary>%[1]s</summary><p>%s</p></details>`,
				s.Results[i].Verdict, markup(s.Results[i].Evidence))
		}
		b.WriteString("\n")
	}
	b.WriteString("</table>\n")
}
