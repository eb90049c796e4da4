// Package suggest finds the name that a user meant to type.
package suggest

import (
	"slices"
	"strings"
)

// Hint returns " (did you mean X?)" for the end of an error, or "" if no known name is near the word.
func Hint(word string, known []string) string {
	if name, ok := Closest(word, known); ok {
		return " (did you mean " + name + "?)"
	}
	return ""
}

// Closest returns the known name nearest to a mistyped word, whatever its case. The only name that starts or ends
// with the word wins over one that is spelled alike: --file is short for --filename, and no slip for --live.
func Closest(word string, known []string) (string, bool) {
	word = strings.ToLower(word)
	bare := strings.TrimLeft(word, "-")
	best, least := "", min(2+len(word)/10, len(word)/2)+1
	var longer []string
	for _, name := range slices.Sorted(slices.Values(known)) {
		lower := strings.ToLower(name)
		if d := distance(word, lower); d < least {
			best, least = name, d
		}
		if len(bare) > 2 && (strings.HasPrefix(lower, word) || strings.HasSuffix(lower, "-"+bare)) {
			longer = append(longer, name)
		}
	}
	if len(longer) == 1 {
		return longer[0], true
	}
	return best, best != ""
}

// distance is Levenshtein's.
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
