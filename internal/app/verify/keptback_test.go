package verify

import (
	"testing"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/sample/replay"
	"whet.example/whet/internal/measure/stats"
)

func TestKeptCallsAreJudgedByTheirSteadyOutcomes(t *testing.T) {
	gives := func(outcomes ...string) replay.Trial { return replay.Trial{Outcomes: outcomes} }
	private := replay.Trial{Outcomes: []string{"a"}, Private: true, Shapes: map[string]string{"p.T": "x int;"}}
	for name, c := range map[string]struct {
		before, after, again replay.Trial
		want                 result.Status
	}{
		"the same":              {gives("a"), gives("a"), gives("a"), result.Passed},
		"another result":        {gives("a"), gives("b"), gives("a"), result.Failed},
		"a panic":               {gives("a"), replay.Trial{Failure: "panics"}, gives("a"), result.Failed},
		"a stall":               {gives("a"), replay.Trial{Failure: replay.Stuck}, gives("a"), result.Unknown},
		"follows the clock":     {gives("a"), gives("b"), gives("c"), result.Skipped},
		"follows a map's order": {gives("a", "b"), gives("c"), gives("a", "b"), result.Skipped},
		"private state":         {private, gives("b"), private, result.Unknown},
		"a new field":           {private, replay.Trial{Failure: "panics", Shapes: map[string]string{"p.T": "x int;y *int;"}}, private, result.Skipped},
	} {
		if got := compareKept("BenchmarkF", []replay.Trial{c.before}, []replay.Trial{c.after}, []replay.Trial{c.again}); got.Status != c.want {
			t.Errorf("%s: %s, %s", name, got.Status, got.Detail)
		}
	}
}

func TestAGainMustHoldOnKeptCalls(t *testing.T) {
	timed := func(ratio float64, verdict result.SpeedVerdict) []result.Comparison {
		return []result.Comparison{{Name: "BenchmarkF", Metric: result.Time, Ratio: ratio, Low: ratio * 0.95, High: ratio * 1.05, Verdict: verdict, Needed: 90}}
	}
	for name, c := range map[string]struct {
		published, kept []result.Comparison
		want            result.Status
	}{
		"on both":                   {timed(0.5, stats.Better), timed(0.6, stats.Better), result.Passed},
		"large on both":             {timed(0.01, stats.Better), timed(0.05, stats.Better), result.Passed},
		"only on the published":     {timed(0.8, stats.Better), timed(1, stats.Same), result.Failed},
		"slower on the others":      {timed(0.8, stats.Better), timed(1.3, stats.Worse), result.Failed},
		"nearly all from the known": {timed(0.01, stats.Better), timed(0.8, stats.Better), result.Failed},
		"not settled":               {timed(0.8, stats.Better), timed(0.97, stats.Inconclusive), result.Unknown},
	} {
		if got := judgeKept(c.published, c.kept); got.Status != c.want {
			t.Errorf("%s: %s, %s", name, got.Status, got.Detail)
		}
	}
}
