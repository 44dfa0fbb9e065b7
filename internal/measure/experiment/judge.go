package experiment

import (
	"cmp"
	"fmt"
	"slices"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/stats"
)

// Judge says whether comparisons show a gain, and why in a phrase.
//
// A change that is slower anywhere is none. One that is faster somewhere is, and any memory
// that it costs is named. Where time shows nothing, less memory is a gain, but is never
// called faster.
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
		return false, fmt.Sprintf("%.2fx slower [%.2f, %.2f] in %s", c.Ratio, c.Low, c.High, where(c))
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
	switch worst := times[len(times)-1]; {
	case len(lighter) == 0:
		c := times[0]
		return false, fmt.Sprintf("no measurable gain: %s takes %s of its old time, and allocates no less", where(c), c.Interval())
	case len(heavier) > 0:
		return false, "not measurably faster, and it trades one kind of memory for another: " + heavier[0].Change()
	case worst.Ratio >= 1+minTimeEffect:
		return false, fmt.Sprintf("it allocates less, but may be slower: %s takes %s of its old time", where(worst), worst.Interval())
	}
	return true, "allocates less in " + lighter[0].Name + ": " + lighter[0].Change()
}

func where(c result.Comparison) string {
	if c.Label() != "" {
		return c.Name + " (" + c.Label() + ")"
	}
	return c.Name
}

func speedup(ratio float64) float64 { return 1 / max(ratio, 1e-6) }
