package onecore

import (
	_ "embed"
	"os"
	"path/filepath"
	"regexp"

	"whet.example/whet/internal/toolchain/gotool"
)

//go:embed library/testing.go.txt
var testingSource []byte

//go:embed library/confine.go.txt
var confineSource []byte

// filterVariable holds the seccomp filter for a process, in hexadecimal.
const filterVariable = "WHET_SYSCALL_FILTER"

// The messages that the changed package testing logs in an execution trace, under markCategory.
const (
	markCategory = "whet"
	markStart    = "start"
	markStop     = "stop"
	markReset    = "reset"
	markOwnTime  = "own time"
)

// timerEdits change testing/benchmark.go. No line moves.
var timerEdits = []struct {
	old *regexp.Regexp
	new string
}{
	{regexp.MustCompile(`\ntype B struct \{\n\tcommon\b`), "$0; whetStart time.Duration"},
	{regexp.MustCompile(`b\.start = (highPrecisionTimeNow|time\.Now)\(\)`), "b.whetStart = whetCPUTime()"},
	{regexp.MustCompile(`(highPrecisionTimeSince|time\.Since)\(b\.start\)`), "(whetCPUTime() - b.whetStart)"},
	{regexp.MustCompile(`\tb\.timerOn = true`), `$0; b.whetMark("` + markStart + `")`},
	{regexp.MustCompile(`\tb\.timerOn = false`), `$0; b.whetMark("` + markStop + `")`},
	{regexp.MustCompile(`\tb\.duration = 0`), `$0; b.whetMark("` + markReset + `")`},
	{regexp.MustCompile(`\nfunc \(b \*B\) ReportMetric\(n float64, unit string\) \{`), `$0 if unit == "ns/op" { b.whetMark("` + markOwnTime + `") }`},
}

// withCPUClock returns the files that make a toolchain's benchmarks count CPU time. Only package
// testing changes, so little has to be compiled again.
func withCPUClock(goroot string) (gotool.Files, error) {
	source, err := os.ReadFile(filepath.Join(goroot, "src", "testing", "benchmark.go"))
	if err != nil {
		return nil, err
	}
	for _, e := range timerEdits {
		if !e.old.Match(source) {
			return nil, Unfit("whet does not know how this release of Go times a benchmark")
		}
		source = e.old.ReplaceAll(source, []byte(e.new))
	}
	return gotool.Files{"testing/benchmark.go": source, "testing/whet_clock.go": testingSource, "0whet/confine/confine.go": confineSource}, nil
}
