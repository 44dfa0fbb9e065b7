package gotool

import (
	"regexp"
	"strings"
)

var folders = regexp.MustCompile(`^\S*[/\\]([^/\\\s]+\.go:)`)

// Complaints lists the messages in the go command's output, without the temporary folders in them.
func Complaints(output string) (lines []string) {
	for line := range strings.Lines(output) {
		if !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "go: downloading") {
			lines = append(lines, folders.ReplaceAllString(strings.TrimRight(line, "\n"), "$1"))
		}
	}
	return lines
}

// FirstComplaint is the first of them.
func FirstComplaint(output string) string {
	if lines := Complaints(output); len(lines) > 0 {
		return strings.TrimSpace(lines[0])
	}
	return "it gave no reason"
}
