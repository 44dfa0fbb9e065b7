//go:build slow && unix

package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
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

// This only moves the code that follows it in the binary.
func TestPadding(*testing.T) {
%s}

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

// BenchmarkAlarms counts the verdicts of compare on time, for equal work and for more. Beside it is benchstat's
// test, on ten samples of one side and then ten of the other. Use -benchtime 20x -v.
//
// An edit moves the code around it, which alone can change its speed. So in all cases but the
// first, each side gets padding of another length in each try.
func BenchmarkAlarms(b *testing.B) {
	for _, c := range []struct {
		name  string
		size  int
		moved bool
	}{{"identical", 100, false}, {"moved", 100, true}, {"5%", 105, true}, {"10%", 110, true}} {
		for _, name := range []string{"Hashing", "Allocating"} {
			for tool, judge := range map[string]func(*testing.B, []string, string) stats.Verdict{"whet": paired, "benchstat": sequential} {
				b.Run(c.name+"/"+name+"/"+tool, func(b *testing.B) {
					dirs, random := []string{b.TempDir(), b.TempDir()}, rand.New(rand.NewPCG(1, uint64(c.size)))
					verdicts := map[stats.Verdict]int{}
					var seconds []float64
					for b.Loop() {
						for i, size := range []int{100, c.size} {
							padding := ""
							if c.moved {
								padding = strings.Repeat("\tsum = sum*sum + 3\n", random.IntN(200))
							}
							fixture.Must(b, os.WriteFile(filepath.Join(dirs[i], "go.mod"), []byte("module m\n\ngo 1.24\n"), 0o644))
							fixture.Must(b, os.WriteFile(filepath.Join(dirs[i], "m_test.go"), fmt.Appendf(nil, alarmsModule, size, padding), 0o644))
						}
						start := time.Now()
						verdicts[judge(b, dirs, name)]++
						seconds = append(seconds, time.Since(start).Seconds())
					}
					b.Logf("%v, in a median of %.0f s and %.0f s at most", verdicts, stats.Median(seconds), slices.Max(seconds))
				})
			}
		}
	}
}

func paired(b *testing.B, dirs []string, name string) stats.Verdict {
	var got result.Contrast
	start := time.Now()
	fixture.Must(b, json.Unmarshal(output(b, "", "whet", "compare", dirs[0], dirs[1], "--bench", name, "--json"), &got))
	c := got.Comparisons[0]
	b.Logf("%s %s after %d rounds in %d layouts, on one core: %t; %.0f s", c.Verdict, c.Interval(), c.Rounds, c.Layouts, c.OneCore, time.Since(start).Seconds())
	return c.Verdict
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
