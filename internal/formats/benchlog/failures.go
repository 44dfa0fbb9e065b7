package benchlog

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"whet.example/whet/internal/base/redact"
)

// Failure is a benchmark that failed, or a package whose benchmarks did not run.
type Failure struct {
	Name  string
	Panic string // its first line, if there was one
}

// failures follows one stream.
type failures struct {
	found []Failure
	// The latest panic, and the benchmark in its stack. It may have been recovered, so it counts only if the package fails.
	panic, in string
	named     bool // a failure, since the last package ended
}

var failurePatterns = sync.OnceValue(func() (p struct{ benchmark, frame, pkg *regexp.Regexp }) {
	p.benchmark = regexp.MustCompile(`--- FAIL: (Benchmark(?:[^\sa-z",][^\s",]*)?)(?:[\s",]|$)`)
	p.frame = regexp.MustCompile(`\.(Benchmark(?:[^\Wa-z]\w*)?)(?:\.[\w.]+)?\(`)
	p.pkg = regexp.MustCompile(`(?:^|[\s|>,"])FAIL\s+([^\s"]+)\s+(?:\d+\.\d+s|\[\w+ failed\])`)
	return p
})

func (f *failures) line(text string) {
	const longest, most = 200, 100
	add := func(failure Failure) {
		f.named = true
		if len(f.found) < most && !slices.ContainsFunc(f.found, func(known Failure) bool { return known.Name == failure.Name }) {
			f.found = append(f.found, failure)
		}
	}
	if at := max(strings.Index(text, "panic: "), strings.Index(text, "fatal error: ")); at >= 0 {
		f.panic, f.in = redact.Shorten(text[at:], longest), ""
	} else if f.panic != "" && f.in == "" && strings.Contains(text, ".Benchmark") {
		if m := failurePatterns().frame.FindStringSubmatch(text); m != nil {
			f.in = m[1]
		}
	} else if strings.Contains(text, "/op") {
		f.panic, f.in = "", ""
	} else if strings.Contains(text, "FAIL") {
		if m := failurePatterns().benchmark.FindStringSubmatch(text); m != nil {
			add(Failure{Name: m[1]})
		} else if m := failurePatterns().pkg.FindStringSubmatch(text); m != nil {
			if f.panic != "" || !f.named {
				add(Failure{cmp.Or(f.in, m[1]), f.panic})
			}
			*f = failures{found: f.found}
		}
	}
}

// Failures returns what go test reported as failed.
func (r *Reader) Failures() (all []Failure) {
	for _, s := range r.order {
		all = append(all, s.failures.found...)
	}
	return all
}
