package gclog_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/gclog"
	"whet.example/whet/internal/formats/logtext"
	"whet.example/whet/internal/formats/result"
)

func parse(text string) [][]gclog.Cycle {
	var r gclog.Reader
	for line := range strings.SplitSeq(text, "\n") {
		r.Line(logtext.Line{Text: line})
	}
	return r.End()
}

// logOf has a cycle a second on 4 cores, each with 3 ms of pauses and 400 ms of CPU that is not idle time.
func logOf(from, to int, live func(int) int) (text string) {
	for n := from; n <= to; n++ {
		text += fmt.Sprintf("gc %d @%d.000s 3%%: 1+50+2 ms clock, 4+100/288/999+8 ms cpu, %d->%[3]d->%d MB, 90 MB goal, 0 MB stacks, 0 MB globals, 4 P\n", n, n, live(n-1)+10, live(n))
	}
	return text
}

func TestSummary(t *testing.T) {
	steady := func(int) int { return 40 }
	s := evidence.SummarizeGC(parse(logOf(101, 110, steady) + "gc 111 @111.000s 3%: 1+50hello\n+2 ms clock\n" + logOf(114, 123, steady))[0])
	near := func(a, b float64) bool { return math.Abs(a-b) < 1e-9 }
	if s.Cycles != 21 || s.Missing != 2 || s.Broken != 1 || !near(s.Pauses, 0.06) || !near(s.LongestPause, 0.002) || !near(s.Share, 0.1) || !near(s.Assists, 0.25) ||
		!near(s.Allocation, 10<<20) || s.LastLive != 40<<20 {
		t.Errorf("got %+v", s)
	}
	if s := evidence.SummarizeGC(parse(logOf(1, 9, steady))[0]); s.Share != 0.03 {
		t.Errorf("a log from the start has the runtime's own share, not %v", s.Share)
	}
}

func TestTrends(t *testing.T) {
	for want, live := range map[string]func(int) int{
		result.TrendSteady: func(n int) int { return 40 + n%3 + 500*(n/40) }, result.TrendGrowing: func(n int) int { return 40 + n },
		result.TrendLevelled: func(n int) int { return min(10*n, 150) }, result.TrendShrinking: func(n int) int { return 90 - n },
	} {
		if s := evidence.SummarizeGC(parse(logOf(1, 40, live))[0]); s.Trend != want {
			t.Errorf("%s is called %s", want, s.Trend)
		}
	}
}

func TestARestartIsAnotherProcess(t *testing.T) {
	live := func(n int) int { return n }
	if processes := parse(logOf(1, 9, live) + logOf(9, 9, live) + logOf(1, 4, live)); len(processes) != 2 || len(processes[0]) != 9 || len(processes[1]) != 4 {
		t.Errorf("got %v", processes)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(logOf(1, 5, func(n int) int { return n }))
	f.Fuzz(func(t *testing.T, text string) {
		for _, cycles := range parse(text) {
			s := evidence.SummarizeGC(cycles)
			if sum := s.Share + s.Slope + s.Allocation + s.Assists; math.IsNaN(sum) || math.IsInf(sum, 0) || s.Missing < 0 {
				t.Errorf("got %+v", s)
			}
			if again := parse(cycles[0].String()); len(again) != 1 || again[0][0].Whole != cycles[0].Whole {
				t.Errorf("%s does not read back", cycles[0])
			}
		}
	})
}
