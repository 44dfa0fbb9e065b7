package experiment

import (
	"strings"
	"testing"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/stats"
)

func TestJudge(t *testing.T) {
	is := func(metric string, ratio float64, verdict stats.Verdict) result.Comparison {
		return result.Comparison{Name: "B", Metric: metric, Ratio: ratio, Low: ratio * 0.9, High: ratio * 1.1, Verdict: verdict, Rounds: 48, Needed: 210, Old: 100, New: 100 * ratio}
	}
	faster, noisy := is(result.Time, 0.5, stats.Better), is(result.Time, 0.99, stats.Inconclusive)
	same := is(result.Time, 1, stats.Same)
	fewer, larger := is(result.Allocs, 0.5, stats.Better), is(result.Bytes, 2, stats.Worse)
	for _, c := range []struct {
		comparisons []result.Comparison
		gain        bool
		reason      string
	}{
		{[]result.Comparison{faster}, true, "2.00x faster [1.82, 2.22]"},
		{[]result.Comparison{faster, larger}, true, "at a cost in memory: 100 B -> 200 B"},
		{[]result.Comparison{faster, {Name: "Small", Metric: result.Bytes, Verdict: stats.Worse, Old: 1, New: 9}}, true, "1 B -> 9 B in Small"},
		{[]result.Comparison{faster, is(result.Time, 1.5, stats.Worse)}, false, "1.50x slower"},
		{[]result.Comparison{noisy, fewer}, true, "allocates less"},
		{[]result.Comparison{same, fewer, larger}, false, "trades one kind of memory"},
		{[]result.Comparison{is(result.Time, 1.08, stats.Inconclusive), fewer}, false, "may be slower"},
		{[]result.Comparison{same}, false, "no measurable gain"},
		{[]result.Comparison{same, noisy}, false, "inconclusive: after 48 rounds, B takes 0.99 [0.89, 1.09] of its old time; about 210 rounds"},
		{nil, false, "nothing was measured"},
	} {
		gain, reason := Judge(c.comparisons)
		if gain != c.gain || !strings.Contains(reason, c.reason) || (c.reason == "allocates less" && strings.Contains(reason, "faster")) {
			t.Errorf("want %t %q, got %t %q", c.gain, c.reason, gain, reason)
		}
	}
}
