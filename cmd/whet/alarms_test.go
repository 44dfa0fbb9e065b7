//go:build slow && unix

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/perf/benchmath"

	"whet.example/whet/internal/formats/benchlog"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/stats"
)

const alarmsModule = `package m

import (
	"strconv"
	"testing"
)

const size = %d

var (
	sum   uint64
	names map[string]int
)

func BenchmarkHashing(b *testing.B) {
	for b.Loop() {
		for i := range uint64(100 * size) {
			sum = (sum ^ i) * 1099511628211
		}
	}
}

func BenchmarkAllocating(b *testing.B) {
	for b.Loop() {
		for range size {
			names = map[string]int{}
			for i := range 20 {
				names["item "+strconv.Itoa(i)] = i
			}
		}
	}
}
`

// BenchmarkAlarms counts how often compare reports a change in time: on equal code, and on a tenth more work.
// Beside it is benchstat's test, on ten samples of one side and then ten of the other. Use -benchtime 30x -v.
func BenchmarkAlarms(b *testing.B) {
	for _, size := range []int{100, 110} {
		for _, name := range []string{"Hashing", "Allocating"} {
			b.Run(fmt.Sprintf("%d%%/%s", size-100, name), func(b *testing.B) {
				dirs := []string{b.TempDir(), b.TempDir()}
				for i, n := range []int{100, size} {
					fixture.Must(b, os.WriteFile(filepath.Join(dirs[i], "go.mod"), []byte("module m\n\ngo 1.24\n"), 0o644))
					fixture.Must(b, os.WriteFile(filepath.Join(dirs[i], "m_test.go"), fmt.Appendf(nil, alarmsModule, n), 0o644))
				}
				ours, theirs := map[stats.Verdict]int{}, map[stats.Verdict]int{}
				var longest time.Duration
				for b.Loop() {
					start := time.Now()
					var got result.Contrast
					fixture.Must(b, json.Unmarshal(output(b, "", "whet", "compare", dirs[0], dirs[1], "--bench", name, "--json"), &got))
					longest = max(longest, time.Since(start))
					ours[got.Comparisons[0].Verdict]++
					theirs[sequential(b, dirs, name)]++
				}
				b.Logf("whet: %v, in %.0f s at most; benchstat: %v", ours, longest.Seconds(), theirs)
			})
		}
	}
}

func sequential(b *testing.B, dirs []string, name string) stats.Verdict {
	var sides []*benchmath.Sample
	for _, dir := range dirs {
		results := benchlog.Parse(output(b, dir, "go", "test", "-bench", name, "-benchtime", "100ms", "-count", "10"))
		sides = append(sides, benchmath.NewSample(benchlog.Group(results)[0].Values[result.Time], &benchmath.DefaultThresholds))
	}
	switch c := benchmath.AssumeNothing.Compare(sides[0], sides[1]); {
	case c.P > c.Alpha:
		return stats.Inconclusive
	case stats.Median(sides[1].Values) > stats.Median(sides[0].Values):
		return stats.Worse
	}
	return stats.Better
}
