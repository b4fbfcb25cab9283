// Package patch prints a review's changes as git would. Names and contents are the jail's,
// so all that a terminal would act on or hide is spelled out.
package patch

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"cordon/internal/text"
	"cordon/internal/workspace/guard"
	"cordon/internal/workspace/held"
	"cordon/internal/workspace/history"
	"cordon/internal/workspace/tree"
)

// Printer writes to Out, whose Flush tells of any error in that.
type Printer struct {
	Out   *bufio.Writer
	Run   *history.Run
	Files history.Reader
	Color bool
}

type style string

const (
	plain   style = ""
	bold    style = "1"
	red     style = "31"
	green   style = "32"
	cyan    style = "36"
	warning style = "1;33"
)

// paint escapes all but tabs.
func (p Printer) paint(s style, line string) string {
	parts := strings.Split(line, "\t")
	for i, part := range parts {
		parts[i] = text.Escape(part)
	}
	line = strings.Join(parts, "\t")
	if p.Color && s != plain && line != "" {
		return "\x1b[" + string(s) + "m" + line + "\x1b[m"
	}
	return line
}

func (p Printer) line(s style, format string, args ...any) {
	fmt.Fprintln(p.Out, p.paint(s, fmt.Sprintf(format, args...)))
}

// file is a change as it is shown.
type file struct {
	tree.Change
	// old is the change that removes it from its former place, if it has only been moved.
	old *tree.Change
}

func (p Printer) name(c tree.Change) string {
	if c.Tree > 0 {
		return text.Escape(".git/" + c.Path)
	}
	return text.Escape(c.Path)
}

func (p Printer) runBy(c tree.Change) string {
	if c.To.Exists() && !c.To.IsDir() {
		return guard.RunBy(p.name(c))
	}
	return ""
}

// sort leaves out the directories that come and go with their files, pairs up what has
// only been moved, and sets git's bookkeeping apart.
func (p Printer) sort(changes []tree.Change) (files []file, git []tree.Change) {
	full, gone, moved := map[string]bool{}, map[tree.Sum][]tree.Change{}, map[string]bool{}
	for _, c := range changes {
		dir, _ := tree.Split(c.Path)
		full[dir] = true
		if c.From.IsRegular() && c.From.Size > 0 && !c.From.Opaque && !c.To.Exists() && !p.Run.InGit(c) {
			gone[c.From.Sum] = append(gone[c.From.Sum], c)
		}
	}
	for _, c := range changes {
		onlyDir := c.From.IsDir() && !c.To.Exists() || c.To.IsDir() && !c.From.Exists()
		switch former := gone[c.To.Sum]; {
		case isBookkeeping(c) && p.runBy(c) == "":
			git = append(git, c)
		case onlyDir && full[c.Path]:
		case len(former) > 0 && !c.From.Exists() && p.runBy(c) == "":
			files = append(files, file{c, &former[0]})
			gone[c.To.Sum] = former[1:]
			moved[former[0].Path] = true
		default:
			files = append(files, file{Change: c})
		}
	}
	return slices.DeleteFunc(files, func(f file) bool { return f.Tree == 0 && moved[f.Path] }), git
}

// maxText bounds the memory for one file.
const maxText = 8 << 20

// content returns false for what is binary or too large.
func content(e tree.Entry, open func(tree.Change) (*os.File, error), c tree.Change) (data string, isText bool) {
	const sniffed = 8000
	if !e.IsRegular() {
		return e.Target, true
	}
	if e.Size > maxText {
		return "", false
	}
	f, err := open(c)
	if err != nil {
		return "", false
	}
	defer f.Close()
	all, err := io.ReadAll(io.LimitReader(f, maxText))
	return string(all), err == nil && !bytes.Contains(all[:min(len(all), sniffed)], []byte{0})
}

// hunks returns the lines of a unified diff, without its header.
func (p Printer) hunks(f file) (lines []string, isText bool) {
	if f.old != nil || f.From.IsRegular() && f.From.Sum == f.To.Sum {
		return nil, true
	}
	old, oldIsText := content(f.From, p.Files.Old, f.Change)
	now, isText := content(f.To, p.Files.New, f.Change)
	if !isText || !oldIsText {
		return nil, false
	}
	return unified(old, now), true
}

func unified(old, now string) []string {
	lines := strings.Split(strings.TrimSuffix(udiff.Unified("a", "b", old, now), "\n"), "\n")
	return lines[min(2, len(lines)):]
}

func (p Printer) printHunks(lines []string) {
	for _, line := range lines {
		p.line(map[byte]style{'@': cyan, '-': red, '+': green}[(line + " ")[0]], "%s", line)
	}
}

// Held prints how a jail's version of a file differs from the host's.
func (p Printer) Held(name string, c held.Change) {
	name = text.Escape(name)
	p.line(bold, "--- host: %s%s", name, describeSide(c.Host))
	p.line(bold, "+++ jail: %s%s", name, describeSide(c.Private))
	if c.Host.TooLarge || c.Private.TooLarge || bytes.Contains(c.Host.Data, []byte{0}) || bytes.Contains(c.Private.Data, []byte{0}) {
		p.line(plain, "Binary or very large files differ")
		return
	}
	p.printHunks(unified(string(c.Host.Data), string(c.Private.Data)))
}

func describeSide(s held.Side) string {
	switch {
	case !s.Exists:
		return " (missing)"
	case s.IsLink():
		return " (a symbolic link)"
	case s.Mode&0o100 != 0:
		return " (executable)"
	}
	return ""
}

// Diff prints every change in full.
func (p Printer) Diff(changes []tree.Change) error {
	files, git := p.sort(changes)
	for _, f := range files {
		from, to := p.header(f)
		switch lines, isText := p.hunks(f); {
		case !isText && max(f.From.Size, f.To.Size) > maxText:
			p.line(plain, "Binary files %s and %s differ (too large to compare: %d -> %d bytes)", from, to, f.From.Size, f.To.Size)
		case !isText:
			p.line(plain, "Binary files %s and %s differ", from, to)
		case len(lines) > 0:
			p.line(bold, "--- %s", from)
			p.line(bold, "+++ %s", to)
			p.printHunks(lines)
		}
		// The pager may have gone.
		if _, err := p.Out.Write(nil); err != nil {
			return err
		}
	}
	p.gitSummary(git)
	return nil
}

func (p Printer) header(f file) (from, to string) {
	before := f.Change
	if f.old != nil {
		before = *f.old
	}
	from, to = "a/"+p.name(before), "b/"+p.name(f.Change)
	p.line(bold, "diff --git %s %s", from, to)
	switch {
	case !before.From.Exists():
		from = "/dev/null"
		p.line(bold, "new file mode %06o", f.To.Mode)
	case !f.To.Exists():
		to = "/dev/null"
		p.line(bold, "deleted file mode %06o", f.From.Mode)
	case before.From.Mode != f.To.Mode:
		p.line(bold, "old mode %06o", before.From.Mode)
		p.line(bold, "new mode %06o", f.To.Mode)
	}
	if f.old != nil {
		p.line(bold, "similarity index 100%%")
		p.line(bold, "rename from %s", p.name(before))
		p.line(bold, "rename to %s", p.name(f.Change))
	}
	if note := p.note(f.Change); note != "" {
		p.line(warning, "warning: %s %s", p.name(f.Change), note)
	}
	return from, to
}

// note is what a reader must not miss.
func (p Printer) note(c tree.Change) string {
	var notes []string
	if by := p.runBy(c); by != "" {
		notes = append(notes, "would be run by "+by+" on the host")
	}
	if c.To.IsLink() && !filepath.IsLocal(filepath.Join(filepath.Dir(c.Path), c.To.Target)) || filepath.IsAbs(c.To.Target) {
		notes = append(notes, "is a link out of the workspace")
	}
	if c.From.Opaque {
		notes = append(notes, "was also changed in the workspace, so it cannot be applied")
	}
	return strings.Join(notes, ", and ")
}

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
