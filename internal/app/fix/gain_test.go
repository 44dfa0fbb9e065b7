package fix

import (
	"slices"
	"testing"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/experiment"
	"whet.example/whet/internal/measure/stats"
	"whet.example/whet/internal/rules"
)

func TestARewriteHasToEarnItsLines(t *testing.T) {
	measured := func(metric string, ratio, spread float64) result.Comparison {
		return experiment.Judged(result.Comparison{Metric: metric, Rounds: 12}, stats.Interval{Ratio: ratio, Low: ratio - spread, High: ratio + spread}, 0)
	}
	for _, c := range []struct {
		name                        string
		time, spread, allocs, share float64
		lines                       int
		want                        result.Status
	}{
		{"a plain gain", 0.8, 0.02, 1, 0.3, 100, result.Passed},
		{"a small gain in many lines", 0.95, 0.01, 1, 0.1, 300, result.Failed},
		{"a gain too small to time", 0.99, 0.03, 1, 0.03, 10, result.Partial},
		{"the same in many lines", 0.99, 0.03, 1, 0.03, 100, result.Unknown},
		{"no gain, whatever the profile promised", 1, 0.004, 1, 0.3, 1, result.Failed},
		{"a promise that the interval rules out", 1, 0.025, 1, 0.1, 10, result.Failed},
		{"a likely loss", 1.02, 0.03, 1, 0.02, 1, result.Unknown},
		{"a few allocations less", 1, 0.02, 0.99, 0.01, 5, result.Partial},
		{"slower, with fewer allocations", 1.1, 0.02, 0.5, 0.3, 5, result.Failed},
	} {
		comparisons := []result.Comparison{measured(result.Time, c.time, c.spread), measured(result.Allocs, c.allocs, 0)}
		if got := weigh(comparisons, c.share, new(Optimizer).price(c.lines)); got.Status != c.want {
			t.Errorf("%s: got %s (%s), want %s", c.name, got.Status, got.Detail, c.want)
		}
	}
}

func TestSmallFixesOfOneRuleAreTimedAsOne(t *testing.T) {
	var all []*candidate
	add := func(rule string, share float64) {
		all = append(all, &candidate{Fix: result.Fix{Rule: rule}, finding: result.Finding{Share: share}, options: []*rules.Plan{{}}})
	}
	add("a", 0.2)
	add("b", 0.01)
	for range 3 {
		add("a", 0.02)
	}
	if groups := groupsOf(all); len(groups) != 3 || len(groups[0]) != 1 || len(groups[1]) != 3 {
		t.Errorf("the groups are %v", groups)
	}
	for range 20 {
		add("a", 0.05)
	}
	if groups := groupsOf(all); len(groups) != mostGroups || len(slices.Concat(groups...)) != len(all) {
		t.Errorf("the groups are %v", groups)
	}
}
