package redact

import (
	"strconv"
	"strings"
)

// labelText is a key or a value as a dump prints it. Since Go 1.27, one that needs no quotes has none.
// The closing quote is missing where a line was cut.
const labelText = `("(?:[^"\\]|\\.)*"?|[^\s"\\{}:,]+)`

var (
	label = lazy(labelText + `: ?` + labelText)
	// labelsStart matches a goroutine's header up to its labels. A log may have put text before it.
	labelsStart = lazy(`goroutine \d+ [^{]*\[[^{]*\{|# labels: ?\{`)
)

// DumpLabels masks the labels of the goroutines in a dump or a panic, each as Field does.
func DumpLabels(text string) string {
	if !mayHaveLabels(text) {
		return text
	}
	var out strings.Builder
	out.Grow(len(text))
	for line := range strings.Lines(text) {
		if mayHaveLabels(line) {
			if at := labelsStart().FindStringIndex(line); at != nil {
				labels := strings.TrimRight(line[at[1]:], "\r\n")
				line = line[:at[1]] + label().ReplaceAllStringFunc(labels, maskLabel) + line[at[1]+len(labels):]
			}
		}
		out.WriteString(line)
	}
	return out.String()
}

func mayHaveLabels(text string) bool {
	return strings.Contains(text, "] {") || strings.Contains(text, "labels:")
}

func maskLabel(pair string) string {
	parts := label().FindStringSubmatch(pair)
	key, value := unquote(parts[1]), unquote(parts[2])
	if masked := Field(key, value); masked != value {
		pair = strings.TrimSuffix(pair, parts[2]) + strconv.Quote(masked)
	}
	if masked := Text(key); masked != key {
		pair = strconv.Quote(masked) + strings.TrimPrefix(pair, parts[1])
	}
	return pair
}

func unquote(text string) string {
	if unquoted, err := strconv.Unquote(text); err == nil {
		return unquoted
	}
	return text
}
