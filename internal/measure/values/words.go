package values

import (
	"fmt"
	"math"

	"whet.example/whet/internal/base/unit"
)

// Times says how often a call was made, as in "2,400 times an operation".
func (c *Call) Times() string { return times(c.N, c.PerOp, c.Capped) }

// Times says how often a loop was entered.
func (l *Loop) Times() string { return times(l.Entries, l.PerOp, l.Capped) }

func times(n int64, perOp float64, capped bool) string {
	switch {
	case capped:
		return "at least " + times(n, perOp, false)
	case perOp == 0 && n == 1:
		return "once"
	case perOp == 0:
		return Number(n) + " times"
	case perOp < 0.95:
		return fmt.Sprintf("in %s of operations", Percent(perOp))
	case perOp < 1.5:
		return "once an operation"
	}
	return Number(int64(math.Round(perOp))) + " times an operation"
}

// DistinctOf says how many values differed, as in "3 distinct patterns" for the noun "pattern".
func (v *Value) DistinctOf(noun string) string {
	switch {
	case v.Many:
		return fmt.Sprintf("over %s distinct %ss", Number(int64(v.Distinct)), noun)
	case v.Distinct == 1:
		return "always the same " + noun
	}
	return fmt.Sprintf("%s distinct %ss", Number(int64(v.Distinct)), noun)
}

// Percent writes a share in whole percent. It says 100% and 0% only if there was no exception.
func Percent(share float64) string {
	percent := math.Round(100 * share)
	if share > 0 && share < 1 {
		percent = min(max(percent, 1), 99)
	}
	return fmt.Sprintf("%.0f%%", percent)
}

// Number writes a count with commas between its thousands.
func Number(n int64) string { return unit.Count(float64(n)) }
