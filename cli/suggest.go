package cli

import "strings"

// Suggest returns " (did you mean X?)" with the candidate nearest to a mistyped word, or "" if none is near.
func Suggest(word string, candidates []string) string {
	best, least := "", min(2+len(word)/10, len(word)/2)+1
	for _, candidate := range candidates {
		if d := distance(word, candidate); d < least || d == least && best != "" && candidate < best {
			best, least = candidate, d
		}
	}
	if best == "" {
		return ""
	}
	return " (did you mean " + best + "?)"
}

// suggestFlag prefers the only flag that starts or ends with the word to one that is spelled alike:
// --file is short for --filename, and no slip for --live.
func suggestFlag(word string, names []string) string {
	var all, longer []string
	for _, name := range names {
		all = append(all, "--"+name)
		if len(word) > 2 && (strings.HasPrefix(name, word) || strings.HasSuffix(name, "-"+word)) {
			longer = append(longer, "--"+name)
		}
	}
	if len(longer) == 1 {
		return " (did you mean " + longer[0] + "?)"
	}
	return Suggest(dashed(word), all)
}

func dashed(name string) string {
	if len(name) == 1 {
		return "-" + name
	}
	return "--" + name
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
