package experiment

import (
	"cmp"
	"slices"
	"strings"

	"whet.example/whet/internal/formats/benchlog"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/stats"
)

// scores are the endings of units that are no cost, although they are not rates either.
var scores = []string{"ratio", "rate", "score", "percent", "%"}

// Declared adds to a comparison what the benchmark's output says of its unit.
// An exact unit that has no direction counts as a cost, like a size or a number of instructions.
func Declared(c result.Comparison, u benchlog.Unit) result.Comparison {
	c.Exact, c.HigherIsBetter, c.LowerIsBetter = u.Exact, u.Better == "higher", u.Better == "lower"
	isScore := slices.ContainsFunc(scores, func(ending string) bool { return strings.HasSuffix(c.Metric, ending) })
	if u.Exact && !c.HasDirection() && !result.IsRate(c.Metric) && !isScore {
		c.LowerIsBetter = true
	}
	return c
}

// Judged gives a comparison its interval and its verdict. A minEffect of 0 is the usual one for its metric.
func Judged(c result.Comparison, in stats.Interval, minEffect float64) result.Comparison {
	c.MinEffect = cmp.Or(minEffect, minTimeEffect)
	if c.Metric == result.Bytes || c.Metric == result.Allocs {
		c.MinEffect = cmp.Or(minEffect, minSizeEffect)
	}
	if c.Exact {
		in = stats.Exact(c.OldSamples, c.NewSamples)
	}
	c.FromZero = c.Old == 0 && c.New > 0
	if c.FromZero {
		in.Ratio, in.High = stats.Unbounded, stats.Unbounded
	}
	c.Ratio, c.Low, c.High = in.Ratio, in.Low, in.High
	if result.IsRate(c.Metric) && !c.LowerIsBetter {
		c.HigherIsBetter = true
	}
	if c.HigherIsBetter {
		in = in.Inverse()
	}
	c.Verdict = in.Verdict(c.MinEffect)
	if c.Verdict == stats.Inconclusive {
		c.Needed = in.Needed(c.Rounds, c.MinEffect)
	}
	return c
}
