//go:build slow && unix

package examples_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"whet.example/whet/examples/wordcount/prose"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
)

const smallFile, largeFile = "BenchmarkCountFile/10KB", "BenchmarkCountFile/100KB"

func checkWordcount(t *testing.T) {
	c := copyOf(t, "wordcount")
	d := c.names("unbuffered-io")
	if small, large := d.metric(t, smallFile, result.Allocs), d.metric(t, largeFile, result.Allocs); small < 10_000 || large < 100_000 {
		t.Errorf("%.0f and %.0f allocations, want one for each byte", small, large)
	}
	c.fixes("unbuffered-io", "avoidable-escape")
	c.allocates(map[string]uint64{smallFile: 8, largeFile: 8})
	d = c.whet("bench", c.pkg, "--bench", largeFile, "--benchtime", "2s")
	if d.finding("unbuffered-io") != nil || d.finding("avoidable-escape") != nil ||
		!slices.ContainsFunc(d.Findings, func(f result.Finding) bool { return strings.Contains(f.Advice, "read a block at a time") }) {
		t.Errorf("after the fixes, whet should only advise the patch: %s", d.raw)
	}

	patched := copyOf(t, "wordcount")
	patched.apply("blocks")
	patched.allocates(map[string]uint64{smallFile: 6, largeFile: 6})
}

func measureWordcount(b *testing.B) []figure {
	c, fixed, patched := copyOf(b, "wordcount"), copyOf(b, "wordcount"), copyOf(b, "wordcount")
	fixed.whet("bench", fixed.pkg)
	fixed.proves("blocks")
	fixed.fixes("unbuffered-io", "avoidable-escape")
	patched.apply("blocks")

	var programs, allocations []string
	for _, version := range []*studyCopy{c, fixed, patched} {
		program := filepath.Join(version.root, "count")
		version.output("go", "build", "-o", program, version.pkg)
		got := version.benchmarks(20)
		programs = append(programs, program)
		allocations = append(allocations, unit.Count(float64(got[smallFile].AllocsPerOp))+" and "+unit.Count(float64(got[largeFile].AllocsPerOp)))
	}
	times := c.countBook(append(programs, "wc"))
	faster := func(seconds float64) string {
		return fmt.Sprintf("%s, %.0f times faster", unit.Seconds(seconds), times[0]/seconds)
	}
	return []figure{
		{"time for a book of 1.2 MB, for which `wc` takes " + unit.Seconds(times[3]), "20 times faster", unit.Seconds(times[0]), faster(times[1]), faster(times[2])},
		{"allocations for 10 KB and for 100 KB", "no growth", allocations[0], allocations[1], allocations[2]},
	}
}

// countBook runs the programs in turn on one file, and returns the median time of each. They must agree on the counts.
func (c *studyCopy) countBook(programs []string) (medians []float64) {
	const rounds = 11
	fixture.Must(c, os.WriteFile(filepath.Join(c.root, "book.txt"), prose.Text(1_200_000), 0o644))
	seconds, first := make([][]float64, len(programs)), []string(nil)
	for range rounds {
		for i, program := range programs {
			cmd := c.command(program, "book.txt")
			cmd.Env = append(cmd.Env, "LC_ALL=C") // so that wc, too, takes bytes as they come
			start := time.Now()
			out, err := cmd.Output()
			seconds[i] = append(seconds[i], time.Since(start).Seconds())
			fixture.Must(c, err)
			if counts := strings.Fields(string(out)); first == nil {
				first = counts
			} else if !slices.Equal(counts, first) {
				c.Fatalf("%s counts %v, and the first program %v", program, counts, first)
			}
		}
	}
	for _, times := range seconds {
		medians = append(medians, slices.Sorted(slices.Values(times))[rounds/2])
	}
	return medians
}
