package unit

import (
	"strings"
	"unicode/utf8"
)

// Wrap breaks text into lines of at most width characters, where its words allow. The first
// line starts with first and the others with rest; each ends in a newline.
func Wrap(text, first, rest string, width int) string {
	var b strings.Builder
	line, empty := first, true
	for word := range strings.SplitSeq(text, " ") {
		if !empty && word != "" && utf8.RuneCountInString(line+" "+word) > width {
			b.WriteString(strings.TrimRight(line, " ") + "\n")
			line, empty = rest, true
		}
		if !empty {
			line += " "
		}
		line, empty = line+word, false
	}
	return b.String() + line + "\n"
}

// List joins words as a sentence does, as in "a, b and c".
func List(words []string) string {
	if last := len(words) - 1; last > 0 {
		return strings.Join(words[:last], ", ") + " and " + words[last]
	}
	return strings.Join(words, "")
}

// Shorten cuts a text to about so many bytes, and says so with dots.
func Shorten(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "..."
}

// AroundDifference cuts two texts down to where they part. An empty one becomes "nothing".
func AroundDifference(a, b string) (string, string) {
	const lead, width = 50, 140
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	cut := func(text string) string {
		if same > lead {
			text = "..." + strings.ToValidUTF8(text[same-lead:], "")
		}
		if text == "" {
			return "nothing"
		}
		return Shorten(text, width)
	}
	return cut(a), cut(b)
}
