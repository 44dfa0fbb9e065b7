package tune

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/stats"
	"whet.example/whet/internal/measure/workload"
)

func TestVersionsWorthTrying(t *testing.T) {
	all := strings.Fields("v0.9.0 v1.2.0 v1.2.3 v1.2.4 v1.3.0 v1.4.1 v1.5.0-rc.1 v2.0.0+incompatible")
	for today, want := range map[string]string{
		"v1.2.3":                             "v1.2.4 v1.4.1 v2.0.0+incompatible",
		"v1.4.1":                             "v2.0.0+incompatible",
		"v2.0.0+incompatible":                "",
		"v0.0.0-20200101000000-0123456789ab": "v0.9.0 v2.0.0+incompatible",
	} {
		if got := strings.Join(worthTrying(today, all), " "); got != want {
			t.Errorf("from %s: got %q, want %q", today, got, want)
		}
	}
}

func tunerOf(r workload.Runtime, maxMemory int64) *Tuner {
	t := &Tuner{Options: Options{MaxMemory: maxMemory}, Budget: DefaultBudget}
	t.subjects = []*subject{{Workload: &run.Workload{Name: "service", Kind: run.Service}, runtime: &r}}
	t.out.MaxMemory = maxMemory
	return t
}

// A limit near the live heap makes the collector run without pause, and GOGC=off with none never collects.
func TestCollectorsFitTheBoundAndCannotThrash(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		live := float64(rapid.IntRange(0, 4000).Draw(t, "live") * mib)
		outside := float64(rapid.IntRange(1, 200).Draw(t, "outside") * mib)
		bound := int64(rapid.IntRange(8, 30000).Draw(t, "bound")) * mib
		r := workload.Runtime{Percent: 100, Live: live, Outside: outside, Peak: outside + max(2*live, 4*mib)}
		for _, c := range tunerOf(r, bound).collectors(100, true) {
			heap := max(live, 2*mib) * (1 + float64(c.percent)/100)
			switch {
			case c.limit > 0 && (float64(c.limit) < limitMargin*live || float64(c.limit)+outside > float64(bound)):
				t.Fatalf("the limit of %v does not lie between the live heap and the bound", c.env())
			case c.limit == 0 && (c.percent < 0 || heap > float64(bound)):
				t.Fatalf("%v would pass the bound", c.env())
			}
		}
	})
	if got := tunerOf(workload.Runtime{Percent: 100, Live: mib, Peak: 12 * mib}, 512*mib).collectors(100, true); len(got) != len(ladder)+1 {
		t.Errorf("a small heap with much room gets only %+v", got)
	}
}

func TestJudge(t *testing.T) {
	of := func(metric string, ratio float64, verdict stats.Verdict) result.Comparison {
		c := result.Comparison{Name: "service", Metric: metric, Verdict: verdict, Rounds: 24, MinEffect: 0.03}
		c.Ratio, c.Low, c.High = ratio, ratio*0.98, ratio*1.02
		c.OldSamples, c.NewSamples = []float64{20 * mib}, []float64{ratio * 20 * mib}
		return c
	}
	cheaper := of(result.CPU, 0.7, stats.Better)
	for want, comparisons := range map[string][]result.Comparison{
		"1.43x less CPU time":    {cheaper, of(result.Peak, 4, stats.Worse)},
		"over the bound":         {cheaper, of(result.Peak, 6, stats.Worse)},
		"it is worse: the p99":   {cheaper, of(result.P99, 1.5, stats.Worse)},
		"may be slower: the p50": {cheaper, of(result.P50, 1.08, stats.Inconclusive)},
		"no measurable gain":     {of(result.CPU, 1, stats.Same), of(result.Bytes, 0.5, stats.Better)},
	} {
		gain, reason, err := tunerOf(workload.Runtime{}, 100*mib).judge(slices.Clone(comparisons), match{plan: stepPlan})
		if err != nil {
			reason = err.Error()
		}
		if !strings.Contains(reason, want) || gain != strings.HasPrefix(want, "1.43") {
			t.Errorf("want %q, got %t: %s", want, gain, reason)
		}
	}
}

func TestAServiceGetsSamplesThatHoldItsCollections(t *testing.T) {
	service := &subject{
		Workload: &run.Workload{Kind: run.Service, OpSeconds: 50e-6, Usage: &result.Usage{BytesPerRequest: 8 << 10}},
		runtime:  &workload.Runtime{Percent: 100},
	}
	tuner := &Tuner{Budget: DefaultBudget, subjects: []*subject{service}}
	ops, settled := tuner.ops(service, setting{{Trial: result.Trial{Kind: GC}, collector: &collector{percent: 800}}})
	if want := cycles * (32 << 20) / (8 << 10); !settled || ops != want+1 {
		t.Errorf("got %d requests, settled %t; five collections of a 32 MiB heap take %d", ops, settled, want)
	}
}
