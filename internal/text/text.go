// Package text prepares untrusted words for people to read.
package text

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Escape spells out whatever a terminal would act on or hide: control and
// direction characters, line breaks, and bytes that are not UTF-8.
func Escape(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, `\x%02x`, s[0])
		case strconv.IsPrint(r):
			b.WriteRune(r)
		default:
			quoted := strconv.QuoteRune(r)
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[size:]
	}
	return b.String()
}

// ShellWord quotes s so that a hint which holds it is safe to paste.
func ShellWord(s string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:@+,="
	if s != "" && strings.Trim(s, plain) == "" {
		return s
	}
	// A character that a terminal would act on is left for printf to make.
	var b strings.Builder
	for rest := s; rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		switch {
		case r == '\'':
			b.WriteString(`'\''`)
		case r == '\n' || r == '\t' || strconv.IsPrint(r) && (r != utf8.RuneError || size > 1):
			b.WriteString(rest[:size])
		default:
			b.WriteString(`'"$(printf '`)
			for i := range size {
				fmt.Fprintf(&b, `\%03o`, rest[i])
			}
			b.WriteString(`')"'`)
		}
		rest = rest[size:]
	}
	return "'" + b.String() + "'"
}

// Nearest returns the choice that word is most likely a misspelling of.
func Nearest(word string, choices []string) (string, bool) {
	const longestTypo = 64
	if len(word) > longestTypo {
		return "", false
	}
	best, bestDistance := "", len(word)/3+2
	for _, choice := range choices {
		if d := Distance(word, choice); d < bestDistance {
			best, bestDistance = choice, d
		}
	}
	return best, best != ""
}

// Suggest returns a hint for a word that is not among the choices.
func Suggest(word string, choices []string) string {
	if near, ok := Nearest(word, choices); ok {
		return `did you mean "` + near + `"?`
	}
	return "use one of: " + strings.Join(choices, ", ")
}

// Distance counts the insertions, deletions and replacements from a to b, whatever their case.
func Distance(a, b string) int {
	a, b = strings.ToLower(a), strings.ToLower(b)
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
