package report

import (
	_ "embed"
	"fmt"
	"html"
	"strings"

	"cordon/internal/text"
)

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
			fmt.Fprintf(b, `<td class="%s"><details><summary>%[1]s</summary><p>%s</p></details>`, s.Results[i].Verdict, markup(s.Results[i].Evidence))
		}
		b.WriteString("\n")
	}
	b.WriteString("</table>\n")
}
