//go:build slow && unix

package examples_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
)

// study is a case study: what must hold of it, and how its figures are measured.
type study struct {
	name    string
	check   func(*testing.T)
	measure func(*testing.B) []figure
}

var studies = []study{
	{"leftpad", checkLeftpad, measureLeftpad},
	{"flags", checkFlags, measureFlags},
	{"bidder", checkBidder, measureBidder},
	{"gateway", checkGateway, measureGateway},
	{"wordcount", checkWordcount, measureWordcount},
	{"basics", checkBasics, measureBasics},
}

// TestStudies asserts findings, accepted fixes and allocation counts. Times are for BenchmarkStudies.
func TestStudies(t *testing.T) {
	for _, s := range studies {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			s.check(t)
		})
	}
}

// names runs whet bench, and fails unless it names all the rules. A busy machine can leave a short
// profile with too few samples, so a miss is profiled once more, for longer.
func (c *studyCopy) names(rules ...string) *document {
	c.Helper()
	d := c.whet("bench", c.pkg, "--benchtime", "700ms")
	if len(d.lacks(rules)) > 0 {
		d = c.whet("bench", c.pkg, "--benchtime", "8s")
	}
	if missing := d.lacks(rules); len(missing) > 0 {
		c.Fatalf("no finding of %v in %s", missing, d.raw)
	}
	return d
}

func (d *document) lacks(rules []string) []string {
	return slices.DeleteFunc(slices.Clone(rules), func(rule string) bool { return d.finding(rule) != nil })
}

// finding returns the heaviest of a rule's, or nil.
func (d *document) finding(rule string) *result.Finding {
	if i := slices.IndexFunc(d.Findings, func(f result.Finding) bool { return f.Rule == rule }); i >= 0 {
		return &d.Findings[i]
	}
	return nil
}

// fixedTime makes a benchmark report a constant time while a variable is set.
const fixedTime = `package main

import (
	"os"
	"testing"
)

func reportFixedTime(b *testing.B) {
	if os.Getenv("STUDY_FIXED_TIME") != "" {
		b.ReportMetric(100, "ns/op")
	}
}
`

// judgeByAllocations has fixes judged by what they allocate. A busy machine can hide a gain of a tenth in time, or
// turn it into a loss. It must be called before the study is profiled.
func (c *studyCopy) judgeByAllocations() {
	c.Helper()
	dir := filepath.Join(c.root, c.pkg)
	tests, err := filepath.Glob(filepath.Join(dir, "*_test.go"))
	fixture.Must(c, err)
	for _, path := range tests {
		code, err := os.ReadFile(path)
		fixture.Must(c, err)
		const loop = "for b.Loop() {"
		fixture.Must(c, os.WriteFile(path, bytes.ReplaceAll(code, []byte(loop), []byte("defer reportFixedTime(b)\n\t"+loop)), 0o644))
	}
	fixture.Must(c, os.WriteFile(filepath.Join(dir, "fixedtime_test.go"), []byte(fixedTime), 0o644))
}

// fixes runs whet fix --write for some rules, and fails unless it accepts a fix of each. Which other rules
// would get a fix depends on the samples of small costs.
func (c *studyCopy) fixes(rules ...string) {
	c.Helper()
	fixing := *c
	fixing.env = []string{"STUDY_FIXED_TIME=1"}
	// With no budget, the number of passes would depend on how busy the machine is.
	d := fixing.whet("fix", "--write", "--budget", "1h", "--only", strings.Join(rules, ","))
	var accepted []string
	for _, fix := range d.Fixes {
		if fix.Verdict == result.Accepted {
			accepted = append(accepted, fix.Rule)
		}
	}
	slices.Sort(accepted)
	if !slices.Equal(slices.Compact(accepted), slices.Sorted(slices.Values(rules))) {
		c.Fatalf("accepted %v, want %v: %s", accepted, rules, d.raw)
	}
}

// allocates fails unless each benchmark that is named makes at most so many allocations, and the tests pass.
func (c *studyCopy) allocates(most map[string]uint64) {
	c.Helper()
	got := c.benchmarks(200)
	for name, n := range most {
		if got[name] == nil || got[name].AllocsPerOp > n {
			c.Errorf("%s: %v, want at most %d allocations", name, got[name], n)
		}
	}
}

// metric returns a figure of a benchmark as whet bench measured it.
func (d *document) metric(t testing.TB, benchmark, metric string) float64 {
	t.Helper()
	i := slices.IndexFunc(d.Benchmarks, func(b result.Benchmark) bool { return b.Name == benchmark })
	if i < 0 {
		t.Fatalf("no %s in %s", benchmark, d.raw)
	}
	return d.Benchmarks[i].Metrics[metric]
}

// compared returns the comparison of a workload whose name ends so.
func (d *document) compared(t testing.TB, workload, metric string) result.Comparison {
	t.Helper()
	i := slices.IndexFunc(d.Comparisons, func(c result.Comparison) bool { return strings.HasSuffix(c.Name, workload) && c.Metric == metric })
	if i < 0 {
		t.Fatalf("no comparison of %s in %s: %s", metric, workload, d.raw)
	}
	return d.Comparisons[i]
}
