package fix

import (
	"fmt"
	"math"
	"slices"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/experiment"
	"whet.example/whet/internal/measure/stats"
	"whet.example/whet/internal/proof"
)

// This file weighs what a screening has measured.

// between compares two versions that were screened in the same rounds. If after is nil, it is the base that they were screened against.
func between(before, after []result.Comparison) (comparisons []result.Comparison) {
	for _, c := range before {
		samples := c.OldSamples
		if i := slices.IndexFunc(after, func(a result.Comparison) bool {
			return a.Name == c.Name && a.Package == c.Package && a.Metric == c.Metric
		}); i >= 0 {
			samples = after[i].NewSamples
		}
		if len(samples) != len(c.NewSamples) {
			continue // a round lacks the metric, so the samples are not pairs
		}
		c.OldSamples, c.NewSamples, c.Needed = c.NewSamples, samples, 0
		c.Old, c.New = stats.Median(c.OldSamples), stats.Median(c.NewSamples)
		comparisons = append(comparisons, experiment.Judged(c, stats.Paired(c.OldSamples, c.NewSamples, experiment.Alpha), 0))
	}
	return comparisons
}

func hasVerdict(comparisons []result.Comparison, verdict stats.Verdict) bool {
	return slices.ContainsFunc(comparisons, func(c result.Comparison) bool { return c.IsSpeed() && c.Verdict == verdict })
}

// beats reports whether a variant is better than another, given its lines. One that is only as good does not,
// since a rule names its preferred rewrite first.
func (v *version) beats(other *version) bool {
	const noise = 0.01
	// Memory counts for a part of what time does, so that it decides between variants that are equally fast.
	const memoryWeight = 0.2
	cost := func(v *version) float64 {
		return v.Ratio() + pricePerLine*float64(v.lines) - memoryWeight*memorySaved(v.Comparisons)
	}
	return experiment.Speed(v.Comparisons) != stats.Worse && cost(v) < cost(other)-noise
}

// memorySaved is the share of bytes or allocations that is surely saved where that is largest. If some grow instead, it is negative.
func memorySaved(comparisons []result.Comparison) (saved float64) {
	for _, c := range comparisons {
		if c.Metric != result.Bytes && c.Metric != result.Allocs {
			continue
		}
		if c.Verdict == stats.Worse {
			return 1 - min(c.Ratio, 2)
		}
		saved = max(saved, 1-c.High)
	}
	return saved
}

// timeSaved estimates the share of time that is saved where that is largest. Timing cannot tell a gain of 1% from
// none. So the estimate lies half way to what the profile promises, which is half of the findings' share, unless the interval rules that out.
func timeSaved(comparisons []result.Comparison, share float64) float64 {
	saved := math.Inf(-1)
	for _, c := range comparisons {
		if !c.IsSpeed() {
			continue
		}
		estimate := 1 - c.Ratio
		if promised := share / 2; c.Verdict != stats.Better && promised <= 1-c.Low {
			estimate = (estimate + promised) / 2
		}
		saved = max(saved, estimate)
	}
	return saved
}

// weigh makes the check of speed for some rewrites, whose findings have a share of the cost, and which
// have to save so much. It is partial if they seem to, and only the whole patch can show it.
func weigh(comparisons []result.Comparison, share, price float64) result.Check {
	check := proof.SpeedCheck(comparisons)
	first := slices.IndexFunc(comparisons, result.Comparison.IsSpeed)
	if first < 0 || experiment.Speed(comparisons) == stats.Worse {
		return check
	}
	const tolerated = -0.015 // what may be noise in the time of a rewrite that allocates less
	inTime, inMemory := timeSaved(comparisons, share), memorySaved(comparisons)
	earns := inTime >= price || inMemory >= price && inTime > tolerated
	switch passed := check.Status == result.Passed; {
	case earns && !passed:
		c := comparisons[first]
		return result.NewCheck(result.CheckSpeed, result.Partial, "a small gain: %s takes an estimated %s of its old time", c.Name, c.Interval())
	case !earns && passed && price > leastGain:
		return result.Check{
			Name: result.CheckSpeed, Status: result.Failed, Remedy: "name it with --only to have it all the same",
			Detail: fmt.Sprintf("the gain is too small for the %.0f lines that it adds (%s)", price/pricePerLine, check.Detail),
		}
	}
	return check
}
