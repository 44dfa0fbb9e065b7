package workload

import (
	"encoding/json"
	"maps"
	"regexp"
	"strings"
	"testing"
)

func TestPatternNarrowsToOneBenchmark(t *testing.T) {
	for pattern, want := range map[string]string{
		".":                "^BenchmarkA$",
		"B$":               "",
		"A/small":          "^BenchmarkA$/small",
		"A/x|B$/y|A/z":     "^BenchmarkA$/x|^BenchmarkA$/z",
		"(A|Z)/[/|]/(a/b)": "^BenchmarkA$/[/|]/(a/b)",
	} {
		p, err := ParsePattern(pattern)
		if got := p.within("BenchmarkA"); err != nil || got != want {
			t.Errorf("%q: got %q, %v; want %q", pattern, got, err, want)
		}
	}
	if _, err := ParsePattern("A/("); err == nil {
		t.Error("a bad pattern was accepted")
	}
}

func FuzzPattern(f *testing.F) {
	for _, seed := range []string{"A/b|c", `a\`, "[/]", "x(1)/n=2+3", ")|("} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if joined := strings.Join(cut(text, '/'), "/"); joined != text {
			t.Errorf("cutting %q lost something: %q", text, joined)
		}
		// As a name, any text must be matched by its exact pattern, level by level.
		name := strings.ToValidUTF8(text, "")
		levels, parts := cut(exact(name), '/'), strings.Split(name, "/")
		if _, err := ParsePattern(exact(name)); err != nil || len(levels) != len(parts) {
			t.Fatalf("%q gives %q: %v", name, levels, err)
		}
		for i, level := range levels {
			if re := regexp.MustCompile(level); !re.MatchString(parts[i]) || re.MatchString(parts[i]+"x") {
				t.Errorf("%q is not exact for %q", level, parts[i])
			}
		}
	})
}

const resultTail = "  100\t  2000 ns/op\t  16 B/op\t  1 allocs/op"

func TestParseResult(t *testing.T) {
	plain := map[string]float64{"sec/op": 2e-6, "B/op": 16, "allocs/op": 1}
	for _, c := range []struct {
		line, name string
		metrics    map[string]float64
	}{
		{"BenchmarkA/b-2 \t" + resultTail, "BenchmarkA/b-2", plain},
		{"printed without a newline" + resultTail, "", plain},
		{"BenchmarkA\t1\t2000 ns/op\t NaN hits\t 16 B/op\t 1 allocs/op", "BenchmarkA", plain},
		{"BenchmarkA", "", nil},
		{"log: 3 allocs/op", "", nil},
	} {
		name, metrics := parseResult(c.line)
		if name != c.name || !maps.EqualFunc(metrics, c.metrics, func(a, b float64) bool { return a > b*0.999 && a < b*1.001 }) {
			t.Errorf("%q: got %q %v", c.line, name, metrics)
		}
	}
}

func FuzzOutput(f *testing.F) {
	f.Add(Marker + "=== RUN   BenchmarkA\nBenchmarkA\t" + resultTail + "\n" + Marker + "--- FAIL: BenchmarkA\npanic: x")
	f.Add("goroutine 1 [running]:\nm.f(0x1)\n\t/a/m_test.go:3 +0x1d\n\n")
	f.Fuzz(func(t *testing.T, output string) {
		l := &listing{}
		for line := range strings.SplitSeq(output, "\n") {
			l.read(line)
		}
		if _, err := json.Marshal(l.workloads); err != nil {
			t.Error(err)
		}
		if shown := Excerpt(output) + stuckAt(output); strings.Contains(shown, Marker) || strings.Count(shown, "\n") > 30 {
			t.Errorf("shows %q", shown)
		}
	})
}
