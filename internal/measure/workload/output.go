package workload

import (
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/base/redact"
)

// Marker starts each line that a test binary prints for tools under -test.v=test2json.
const Marker = "\x16"

var boilerplate = regexp.MustCompile(`^((goos|goarch|pkg|cpu): |=== |(PASS|FAIL|Benchmark\S*)\s*$|--- (PASS|SKIP)|\s*$)`)

// Excerpt keeps the part of a test binary's output that says what went wrong.
func Excerpt(output string) string {
	const most = 16
	lines := slices.DeleteFunc(strings.Split(clean(output), "\n"), boilerplate.MatchString)
	if i := slices.IndexFunc(lines, isCrash); i >= 0 {
		lines = lines[i:min(i+most, len(lines))]
	} else if i := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "--- FAIL") }); i >= 0 {
		lines = lines[max(0, i-most/2):min(i+most/2, len(lines))]
	}
	return strings.Join(lines[max(0, len(lines)-most):], "\n")
}

func clean(output string) string {
	output = strings.NewReplacer(Marker, "", "\x0e", "", "\x0f", "").Replace(output)
	return redact.Output(output)
}

var frameTail = regexp.MustCompile(`( \+0x[0-9a-f]+)?( fp=.*)?$`)

// stuckAt picks, from a dump of all goroutines, the stack of the one that runs test code.
func stuckAt(output string) string {
	for _, goroutine := range strings.Split(clean(output), "\n\n") {
		if !strings.HasPrefix(goroutine, "goroutine ") || !strings.Contains(goroutine, "_test.go:") || strings.Contains(goroutine, "testing.(*M).Run") {
			continue
		}
		var where []string
		lines := strings.Split(goroutine, "\n")[1:]
		for i := 0; i+1 < len(lines) && len(where) < 6; i += 2 {
			call := lines[i][:max(0, strings.LastIndexByte(lines[i], '('))]
			if call != "" && !strings.HasPrefix(call, "runtime.") && !strings.HasPrefix(call, "testing.") {
				where = append(where, call+" ("+frameTail.ReplaceAllString(strings.TrimSpace(lines[i+1]), "")+")")
			}
		}
		return "it was in " + strings.Join(where, "\n called by ")
	}
	return ""
}
