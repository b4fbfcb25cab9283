package merge

import (
	"slices"
	"sort"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// exact is how many changed lines package lcs finds for certain. Past that it takes all that lies
// between the first and the last few for one change, which would conflict with any other.
const exact = 90

// diff returns the hunks that turn a into b.
func diff(a, b []string) []lcs.Diff {
	hunks := lcs.DiffLines(a, b)
	changed := 0
	for _, h := range hunks {
		changed += h.End - h.Start + h.ReplEnd - h.ReplStart
	}
	if changed > exact {
		hunks = diffBetween(a, b, anchors(a, b))
	}
	return slide(a, b, hunks)
}

// pair is a line's place in each of two texts.
type pair struct{ a, b int }

func diffBetween(a, b []string, anchors []pair) (hunks []lcs.Diff) {
	var from pair
	for _, to := range append(anchors, pair{len(a), len(b)}) {
		if x, y := a[from.a:to.a], b[from.b:to.b]; !slices.Equal(x, y) {
			for _, h := range lcs.DiffLines(x, y) {
				h.Start, h.End = from.a+h.Start, from.a+h.End
				h.ReplStart, h.ReplEnd = from.b+h.ReplStart, from.b+h.ReplEnd
				hunks = append(hunks, h)
			}
		}
		from = pair{to.a + 1, to.b + 1}
	}
	return hunks
}

// anchors returns the longest series of lines that each text has just once, and in the same order.
func anchors(a, b []string) []pair {
	inA, inB := uniqueLines(a), uniqueLines(b)
	type link struct {
		pair
		previous *link
	}
	// ends[n] ends the best series of n+1 lines so far.
	var ends []*link
	for i, line := range a {
		j, found := inB[line]
		if !found || j < 0 || inA[line] < 0 {
			continue
		}
		next := &link{pair: pair{i, j}}
		n := sort.Search(len(ends), func(n int) bool { return ends[n].b > j })
		if n > 0 {
			next.previous = ends[n-1]
		}
		if n == len(ends) {
			ends = append(ends, nil)
		}
		ends[n] = next
	}
	series := make([]pair, len(ends))
	for n := len(ends) - 1; n >= 0; n-- {
		series[n] = ends[n].pair
		if n > 0 {
			ends[n-1] = ends[n].previous
		}
	}
	return series
}

// uniqueLines returns where each line is, or -1 for one that is there more than once.
func uniqueLines(lines []string) map[string]int {
	places := make(map[string]int, len(lines))
	for i, line := range lines {
		if _, seen := places[line]; seen {
			i = -1
		}
		places[line] = i
	}
	return places
}

// slide settles the hunks that could be in several places, as among equal lines: each joins the one
// before it if it can, and otherwise goes as far down as it can. A change that both sides have made
// is then in the same place in both, and is not made twice.
func slide(a, b []string, hunks []lcs.Diff) (settled []lcs.Diff) {
	// canPass reports whether an insertion or a removal that was one line further down would do the same.
	canPass := func(h lcs.Diff) bool {
		return h.Start == h.End && b[h.ReplStart] == b[h.ReplEnd] || h.ReplStart == h.ReplEnd && a[h.Start] == a[h.End]
	}
	for i, h := range hunks {
		if n := len(settled) - 1; n >= 0 {
			up := h
			for up.Start > settled[n].End && canPass(moved(up, -1)) {
				up = moved(up, -1)
			}
			if up.Start == settled[n].End {
				h = lcs.Diff{Start: settled[n].Start, End: up.End, ReplStart: settled[n].ReplStart, ReplEnd: up.ReplEnd}
				settled = settled[:n]
			}
		}
		limit := len(a)
		if i+1 < len(hunks) {
			limit = hunks[i+1].Start
		}
		for h.End < limit && canPass(h) {
			h = moved(h, 1)
		}
		settled = append(settled, h)
	}
	return settled
}

func moved(h lcs.Diff, by int) lcs.Diff {
	return lcs.Diff{Start: h.Start + by, End: h.End + by, ReplStart: h.ReplStart + by, ReplEnd: h.ReplEnd + by}
}
