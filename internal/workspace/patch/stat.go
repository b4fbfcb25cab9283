package patch

import (
	"fmt"
	"slices"
	"strings"

	"cordon/internal/workspace/tree"
)

// Stat prints a line for each file. If most is not 0, it prints only so many, and first
// those that have a warning.
func (p Printer) Stat(changes []tree.Change, most int) error {
	const maxName, maxBar = 50, 30
	files, git := p.sort(changes)
	total := len(files)
	if most > 0 && total > most {
		slices.SortStableFunc(files, func(a, b file) int { return min(len(p.note(b.Change)), 1) - min(len(p.note(a.Change)), 1) })
		files = files[:most]
	}
	names, width := make([]string, len(files)), 0
	for i, f := range files {
		names[i] = p.name(f.Change)
		if f.old != nil {
			names[i] = p.name(*f.old) + " => " + names[i]
		}
		width = max(width, min(len(names[i]), maxName))
	}
	var insertions, deletions int
	for i, f := range files {
		lines, isText := p.hunks(f)
		diff := "\n" + strings.Join(lines, "\n")
		added, removed := strings.Count(diff, "\n+"), strings.Count(diff, "\n-")
		insertions += added
		deletions += removed
		bar := func(mark string, n int) string {
			return strings.Repeat(mark, (n*maxBar+max(added+removed, maxBar)-1)/max(added+removed, maxBar))
		}
		amount := fmt.Sprintf("%4d %s%s", added+removed, p.paint(green, bar("+", added)), p.paint(red, bar("-", removed)))
		if !isText {
			amount = fmt.Sprintf("Bin %d -> %d bytes", f.From.Size, f.To.Size)
		}
		if note := p.note(f.Change); note != "" {
			amount += " " + p.paint(warning, "warning: it "+note)
		}
		fmt.Fprintf(p.Out, " %-*s | %s\n", width, names[i], strings.TrimRight(amount, " "))
	}
	if len(files) < total {
		p.line(plain, " and %d more", total-len(files))
	} else {
		p.line(plain, " %s changed, %s(+), %s(-)", count(total, "file"), count(insertions, "insertion"), count(deletions, "deletion"))
	}
	if most == 0 || len(git) > 0 && len(git) < 10*most {
		p.gitSummary(git)
	} else if len(git) > 0 {
		p.line(bold, "git: %d of its own files change", len(git))
	}
	return nil
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
