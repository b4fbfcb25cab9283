package text

import "strings"

// Nearest returns the choice that word is most likely a misspelling of.
func Nearest(word string, choices []string) (string, bool) {
	const longestTypo = 64
	if len(word) > longestTypo {
		return "", false
	}
	best, bestDistance := "", len(word)/3+2
	for _, choice := range choices {
		if d := distance(strings.ToLower(word), strings.ToLower(choice)); d < bestDistance {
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

// distance counts the insertions, deletions and replacements from a to b.
func distance(a, b string) int {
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
