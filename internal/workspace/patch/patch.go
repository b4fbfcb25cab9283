// Package patch prints a run's changes as git would. Names and contents are the jail's,
// so all that a terminal would act on or hide is spelled out.
package patch

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/text"
	"cordon/internal/workspace/guard"
	"cordon/internal/workspace/held"
	"cordon/internal/workspace/history"
	"cordon/internal/workspace/tree"
)

// Printer writes to Out, whose Flush tells of any error in that.
type Printer struct {
	Out   *bufio.Writer
	Run   *history.View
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
	if c.To.Exists() && !c.To.IsDir() && !isWorktreeRecord(c) {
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

var errBinary = errors.New("binary")

// content fails for what is no text that can be shown.
func content(e tree.Entry, read func(tree.Change) ([]byte, error), c tree.Change) (string, error) {
	const sniffed = 8000
	if !e.IsRegular() {
		return e.Target, nil
	}
	if e.Size > history.MaxShown {
		return "", linux.ErrTooLarge
	}
	data, err := read(c)
	if err == nil && bytes.Contains(data[:min(len(data), sniffed)], []byte{0}) {
		return "", errBinary
	}
	return string(data), err
}

// hunks returns the lines of a unified diff, without its header.
func (p Printer) hunks(f file) ([]string, error) {
	if f.old != nil || f.From.IsRegular() && f.From.Sum == f.To.Sum {
		return nil, nil
	}
	old, oldErr := content(f.From, p.Run.Old, f.Change)
	now, err := content(f.To, p.Run.New, f.Change)
	if err := cmp.Or(oldErr, err); err != nil {
		return nil, err
	}
	return unified(old, now), nil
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
func (p Printer) Diff() error {
	files, git := p.sort(p.Run.Changes)
	for _, f := range files {
		from, to := p.header(f)
		switch lines, err := p.hunks(f); {
		case errors.Is(err, linux.ErrTooLarge):
			p.line(plain, "Binary files %s and %s differ (too large to compare: %d -> %d bytes)", from, to, f.From.Size, f.To.Size)
		case errors.Is(err, errBinary):
			p.line(plain, "Binary files %s and %s differ", from, to)
		case err != nil:
			p.line(plain, "Files %s and %s differ, and one side cannot be shown: %v", from, to, err)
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
	p.folds()
	p.gitSummary(git, math.MaxInt)
	return nil
}

// folds prints a count for each ignored path.
func (p Printer) folds() {
	const most = 20
	for _, f := range p.Run.Folded[:min(len(p.Run.Folded), most)] {
		p.line(bold, "ignored: %s (%s)", text.Escape(f.Path), f.Tally)
	}
	if more := len(p.Run.Folded) - most; more > 0 {
		p.line(bold, "ignored: %s more; --ignored shows them all", history.Counted(more, "path"))
	}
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
	if f.From.Exists() && f.To.Exists() && f.From.Attrs != f.To.Attrs {
		p.line(bold, "extended attributes change")
	}
	if f.Relinks() {
		p.line(bold, "hard links change")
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
	if c.To.IsRegular() && c.To.Mode&(unix.S_ISUID|unix.S_ISGID) != 0 {
		notes = append(notes, "is setuid or setgid")
	}
	if c.From.Opaque && p.Run.Kind == history.Review {
		notes = append(notes, "was also changed in the workspace, so apply has to merge the two")
	}
	return strings.Join(notes, ", and ")
}

// Stat prints a line for each file. If most is not 0, it prints only so many, and first
// those that have a warning.
func (p Printer) Stat(most int) error {
	const maxName, maxBar = 50, 30
	files, git := p.sort(p.Run.Changes)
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
		lines, err := p.hunks(f)
		diff := "\n" + strings.Join(lines, "\n")
		added, removed := strings.Count(diff, "\n+"), strings.Count(diff, "\n-")
		insertions += added
		deletions += removed
		bar := func(mark string, n int) string {
			return strings.Repeat(mark, (n*maxBar+max(added+removed, maxBar)-1)/max(added+removed, maxBar))
		}
		amount := fmt.Sprintf("%4d %s%s", added+removed, p.paint(green, bar("+", added)), p.paint(red, bar("-", removed)))
		if err != nil {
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
		p.line(plain, " %s changed, %s(+), %s(-)",
			history.Counted(total, "file"), history.Counted(insertions, "insertion"), history.Counted(deletions, "deletion"))
	}
	p.folds()
	p.gitSummary(git, cmp.Or(most, math.MaxInt))
	return nil
}
