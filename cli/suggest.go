package cli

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
