package experiment

import (
	"cmp"
	"fmt"
	"slices"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/stats"
)

// Judge says whether comparisons show a gain, and why in a phrase.
//
// A change that is slower anywhere is none. One that is faster somewhere is, and any memory
// that it costs is named. Where time shows nothing, less memory is a gain, but is never
// called faster. If there is no gain and the speed is Unsettled, the phrase says so.
func Judge(comparisons []result.Comparison) (gain bool, reason string) {
	pick := func(verdict stats.Verdict, metrics ...string) []result.Comparison {
		picked := slices.DeleteFunc(slices.Clone(comparisons), func(c result.Comparison) bool {
			return (verdict != "" && c.Verdict != verdict) || !slices.Contains(metrics, c.Metric)
		})
		slices.SortStableFunc(picked, func(a, b result.Comparison) int { return cmp.Compare(a.Ratio, b.Ratio) })
		return picked
	}
	times := pick("", result.Time, result.CPU)
	heavier := pick(stats.Worse, result.Bytes, result.Allocs)
	if slower := pick(stats.Worse, result.Time, result.CPU, result.P50, result.P99); len(slower) > 0 {
		c := slower[len(slower)-1]
		return false, fmt.Sprintf("it is %.2fx slower [%.2f, %.2f] in %s", c.Ratio, c.Low, c.High, where(c))
	}
	if faster := pick(stats.Better, result.Time, result.CPU); len(faster) > 0 {
		c := faster[0]
		reason = fmt.Sprintf("%.2fx faster [%.2f, %.2f] in %s", speedup(c.Ratio), speedup(c.High), speedup(c.Low), where(c))
		if len(heavier) > 0 {
			cost := heavier[len(heavier)-1]
			reason += ", at a cost in memory: " + cost.Change()
			if cost.Name != c.Name {
				reason += " in " + cost.Name
			}
		}
		return true, reason
	}
	if len(times) == 0 {
		return false, "nothing was measured"
	}
	lighter := pick(stats.Better, result.Bytes, result.Allocs)
	mayBeSlower := times[len(times)-1].Ratio >= 1+minTimeEffect
	if len(lighter) > 0 && len(heavier) == 0 && !mayBeSlower {
		return true, "allocates less in " + lighter[0].Name + ": " + lighter[0].Change()
	}
	if c, found := Unsettled(comparisons); found {
		reason = fmt.Sprintf("the speed is inconclusive: after %s, %s takes %s of its old time; about %s would settle it",
			unit.Plural(c.Rounds, "round"), where(c), c.Interval(), unit.Plural(c.Needed, "round"))
		if len(lighter) > 0 && len(heavier) == 0 {
			reason += "; it allocates less, but may be slower"
		}
		return false, reason
	}
	if len(lighter) > 0 && len(heavier) > 0 {
		return false, "it is no faster, and it trades one kind of memory for another: " + heavier[0].Change()
	}
	return false, fmt.Sprintf("there is no measurable gain: %s takes %s of its old time, and allocates no less", where(times[0]), times[0].Interval())
}

// Unsettled returns the comparison of speed that needs the most rounds to get a verdict. It reports
// false if the speed is known: if every workload has a verdict, or any is faster or slower.
func Unsettled(comparisons []result.Comparison) (open result.Comparison, found bool) {
	if Speed(comparisons) != stats.Inconclusive {
		return open, false
	}
	for _, c := range comparisons {
		if c.IsSpeed() && c.Verdict == stats.Inconclusive && (!found || c.Needed > open.Needed) {
			open, found = c, true
		}
	}
	return open, found
}

// Speed sums up the comparisons of time. Slower anywhere is worse, as it is for Judge.
func Speed(comparisons []result.Comparison) stats.Verdict {
	seen := map[stats.Verdict]bool{}
	for _, c := range comparisons {
		isLatency := c.Metric == result.P50 || c.Metric == result.P99
		if c.IsSpeed() || (isLatency && c.Verdict == stats.Worse) {
			seen[c.Verdict] = true
		}
	}
	for _, verdict := range []stats.Verdict{stats.Worse, stats.Better, stats.Inconclusive, stats.Same} {
		if seen[verdict] {
			return verdict
		}
	}
	return stats.Inconclusive
}

func where(c result.Comparison) string {
	if c.Label() != "" {
		return c.Name + " (" + c.Label() + ")"
	}
	return c.Name
}

func speedup(ratio float64) float64 { return 1 / max(ratio, 1e-6) }
