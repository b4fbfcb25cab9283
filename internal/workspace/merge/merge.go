// Package merge joins two edits of one text, line by line, as git does.
package merge

import (
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// Conflict is a place that two edits have changed in different ways.
type Conflict struct{ Ours, Theirs Lines }

// Lines is a stretch of one text. First counts from 1, and each line has its end.
type Lines struct {
	First int
	Text  []string
}

// side is one edit, as far as it has been merged.
type side struct {
	lines []string
	hunks []lcs.Diff
	// shift turns the number of a line in the base into that of the same line here.
	shift int
}

func newSide(base []string, text string) *side {
	lines := slices.Collect(strings.Lines(text))
	return &side{lines: lines, hunks: diff(base, lines)}
}

// take passes the next hunk if it starts no later than end, and returns the end of both.
func (s *side) take(end int) (int, bool) {
	if len(s.hunks) == 0 || s.hunks[0].Start > end {
		return end, false
	}
	hunk := s.hunks[0]
	s.hunks = s.hunks[1:]
	s.shift = hunk.ReplEnd - hunk.End
	return max(end, hunk.End), true
}

// Text merges what ours and theirs have made of base. Changes conflict if no unchanged line lies
// between them, unless they are the same. The result is of use only if there is no conflict.
func Text(base, ours, theirs string) (merged string, conflicts []Conflict) {
	lines := slices.Collect(strings.Lines(base))
	a, b := newSide(lines, ours), newSide(lines, theirs)
	var result []string
	done := 0
	for len(a.hunks)+len(b.hunks) > 0 {
		start := len(lines)
		for _, s := range []*side{a, b} {
			if len(s.hunks) > 0 {
				start = min(start, s.hunks[0].Start)
			}
		}
		aStart, bStart := start+a.shift, start+b.shift
		end, aChanged, bChanged := start, false, false
		for aTook, bTook := true, true; aTook || bTook; {
			end, aTook = a.take(end)
			end, bTook = b.take(end)
			aChanged = aChanged || aTook
			bChanged = bChanged || bTook
		}
		aText, bText := a.lines[aStart:end+a.shift], b.lines[bStart:end+b.shift]
		result = append(result, lines[done:start]...)
		done = end
		switch {
		case !aChanged:
			result = append(result, bText...)
		case !bChanged || slices.Equal(aText, bText):
			result = append(result, aText...)
		default:
			conflicts = append(conflicts, narrow(Lines{aStart + 1, aText}, Lines{bStart + 1, bText}))
		}
	}
	return strings.Join(append(result, lines[done:]...), ""), conflicts
}

// Differences returns each place where two texts differ, for when they have no known base.
func Differences(ours, theirs string) (conflicts []Conflict) {
	a := slices.Collect(strings.Lines(ours))
	b := newSide(a, theirs)
	for _, h := range b.hunks {
		removed, added := Lines{h.Start + 1, a[h.Start:h.End]}, Lines{h.ReplStart + 1, b.lines[h.ReplStart:h.ReplEnd]}
		conflicts = append(conflicts, Conflict{removed, added})
	}
	return conflicts
}

// narrow leaves out the lines at either end on which the two sides agree.
func narrow(a, b Lines) Conflict {
	for len(a.Text) > 0 && len(b.Text) > 0 && a.Text[0] == b.Text[0] {
		a, b = Lines{a.First + 1, a.Text[1:]}, Lines{b.First + 1, b.Text[1:]}
	}
	for len(a.Text) > 0 && len(b.Text) > 0 && a.Text[len(a.Text)-1] == b.Text[len(b.Text)-1] {
		a.Text, b.Text = a.Text[:len(a.Text)-1], b.Text[:len(b.Text)-1]
	}
	return Conflict{a, b}
}
