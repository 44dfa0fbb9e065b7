package benchlog

import (
	"regexp"
	"strings"
	"sync"
)

// Two lines that are not results stay in a Reader's text, where other readers of the standard format pass over them.
const (
	skipMark = "--- SKIP: "
	endMark  = "PASS"
)

var progressPatterns = sync.OnceValue(func() (p struct{ skip, end *regexp.Regexp }) {
	p.skip = regexp.MustCompile(`--- SKIP: (Benchmark(?:[^\sa-z",][^\s",]*)?)(?:[\s",]|$)`)
	p.end = regexp.MustCompile(`(?:^|[\s|>,"])(?:PASS\s*(?:[",].*)?$|ok\s+\S+\s+(?:[\d.]+s|\(cached\)))`)
	return p
})

// progressLine returns the mark for a line that tells of a skipped benchmark or of a package's end, or "".
func progressLine(line string) string {
	if strings.Contains(line, skipMark) {
		if m := progressPatterns().skip.FindStringSubmatch(line); m != nil {
			return skipMark + m[1] + "\n"
		}
	} else if (strings.Contains(line, endMark) || strings.Contains(line, "ok ")) && progressPatterns().end.MatchString(line) {
		return endMark + "\n"
	}
	return ""
}

// Skipped lists the benchmarks that a Reader's text says were skipped. go test tells of them only under -v or -json.
func Skipped(text []byte) (names []string) {
	for line := range strings.Lines(string(text)) {
		if name, ok := strings.CutPrefix(line, skipMark); ok {
			names = append(names, strings.TrimSpace(name))
		}
	}
	return names
}

// Ended reports whether, in a Reader's text, go test said that the package of the last result had passed.
func Ended(text []byte) (ended bool) {
	for line := range strings.Lines(string(text)) {
		if line == endMark+"\n" {
			ended = true
		} else if strings.HasPrefix(line, "Benchmark") || strings.HasPrefix(line, "pkg: ") {
			ended = false
		}
	}
	return ended
}
