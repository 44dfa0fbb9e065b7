package experiment

import (
	"context"
	"slices"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/stats"
)

// This file has the step from ordinary rounds to rounds at once on one core. See Plan.OneCore.

// followsTimer reports whether a metric is worked out from the benchmark's timer alone.
func followsTimer(c result.Comparison) bool { return c.Metric == result.Time || c.Metric == "B/s" }

// gainsFromOneCore reports whether the time is all that the first look has left to settle.
func (t trial) gainsFromOneCore(first []result.Comparison) bool {
	if !t.OneCore || t.Rounds < 2*firstLook || !t.fits(1, firstLook) {
		return false
	}
	for _, c := range first {
		// A benchmark's own metric that varies may be a latency, which sharing a core would double.
		if !followsTimer(c) && (dependsOnLayout(c) || t.isOpen([]result.Comparison{c})) {
			return false
		}
	}
	if isSmallClaim(first[0]) && t.Layouts > 0 {
		return true
	}
	if t.Settled(first) && !t.isOpen(first) {
		return false
	}
	return t.hasPatienceFor(2*firstLook, first)
}

// buildsDiffer reports whether rounds on one core show a difference that is too small for a verdict. More of them
// would only measure the luck of these two builds more exactly, and that luck can hide a real change.
func (t trial) buildsDiffer(c result.Comparison) bool {
	return t.shared && t.Layouts > 0 && c.Verdict == stats.Inconclusive && (c.Low > 1 || c.High < 1)
}

// onOneCore judges the time afresh, in rounds at once on one core, with the rounds and the error rate
// that the first look has left. The other metrics stay as that look showed them.
//
// It returns nil if the ordinary rounds must go on instead. Those also report any failure of the workload itself.
func (t trial) onOneCore(ctx context.Context, first []result.Comparison, alpha float64) []result.Comparison {
	t.say("to see if both sides can run at once")
	var err error
	if t.runner, err = t.sharingCore(ctx); err != nil {
		return nil
	}
	t.shared, t.OneCore, t.Early = true, false, false
	t.Rounds, t.spent = t.Rounds-firstLook, Alpha-alpha
	fresh, _ := t.run(ctx) // it returns comparisons with an error only if ctx has ended, which the caller sees
	if len(fresh) == 0 || !fresh[0].HasInterval() {
		return nil
	}
	// The collector works on other cores in an ordinary run, so the two clocks can disagree. The wall clock then counts.
	if fresh[0].Low > first[0].High || fresh[0].High < first[0].Low {
		return nil
	}
	merged := slices.Clone(first)
	for _, c := range fresh {
		i := slices.IndexFunc(merged, func(own result.Comparison) bool { return own.Metric == c.Metric })
		if i < 0 || !followsTimer(c) {
			continue
		}
		c.OneCore = true
		if c.Needed > 0 {
			c.Needed += firstLook
		}
		merged[i] = c
	}
	return merged
}
