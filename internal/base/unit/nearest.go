package unit

import "strings"

// Nearest returns the choice that a mistyped word most likely means, or "" if none is near.
func Nearest(word string, choices []string) string {
	word = strings.ReplaceAll(strings.ToLower(strings.TrimLeft(word, "-")), "_", "-")
	const longest = 100
	if len(word) > longest {
		return ""
	}
	best, least := "", min(3, (len(word)+2)/3)+1
	for _, choice := range choices {
		if d := typos(word, strings.ToLower(choice)); d < least {
			best, least = choice, d
		}
	}
	for _, choice := range choices {
		if best == "" && min(len(word), len(choice)) >= 3 && (strings.HasPrefix(choice, word) || strings.HasPrefix(word, choice)) {
			best = choice
		}
	}
	return best
}

// Suggest is a remedy for a mistyped word: the nearest choice, or else all of them after an introduction.
func Suggest(word string, choices []string, introduction string) string {
	if near := Nearest(word, choices); near != "" {
		return "did you mean " + near + "?"
	}
	return introduction + " " + strings.Join(choices, ", ")
}

// typos counts the letters that must be added, dropped, changed or swapped to make one word of another.
func typos(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-2][j-2], d[i-1][j], d[i][j-1])
			default:
				d[i][j] = 1 + min(d[i-1][j-1], d[i-1][j], d[i][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}
