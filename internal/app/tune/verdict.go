package tune

import (
	"context"
	"fmt"
	"math"
	"slices"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/experiment"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/stats"
)

const (
	// A setting that saves only CPU time may not seem to add this much latency.
	latencyDoubt = 1.03
	// peakNoise is how far the peak of equal processes may differ.
	peakNoise = 1.15
)

func (t *Tuner) subjectOf(c result.Comparison) *subject {
	return t.subjects[slices.IndexFunc(t.subjects, func(w *subject) bool { return w.Name == c.Name && w.Package == c.Package })]
}

// wins reports whether a gain in this metric makes a setting faster. A benchmark's CPU time
// includes its set-up, and fewer bytes alone are not what tuning is for.
func (t *Tuner) wins(c result.Comparison) bool {
	return c.Metric == result.Time || (c.Metric == result.CPU && t.subjectOf(c).Kind != "")
}

// discount withdraws the gains of workloads whose samples were too short to pay for a larger heap.
func (t *Tuner) discount(comparisons []result.Comparison, s setting) {
	for i, c := range comparisons {
		if _, settled := t.ops(t.subjectOf(c), s); !settled && s.of(GC).collector != nil && !c.IsSize() && c.Verdict == stats.Better {
			comparisons[i].Verdict = stats.Inconclusive
		}
	}
}

// checkMemory rejects a setting if any sample passed the bound. A workload that is past it already may stay as it is.
func (t *Tuner) checkMemory(comparisons []result.Comparison) error {
	bound := float64(t.out.MaxMemory)
	for _, c := range comparisons {
		if c.Metric != result.Peak {
			continue
		}
		if peak, before := slices.Max(c.NewSamples), slices.Max(c.OldSamples); peak > bound && (before <= bound || peak > peakNoise*before) {
			return rejected(fmt.Sprintf("%s reached %s, over the bound of %s", c.Name, unit.Bytes(peak), unit.Bytes(bound)))
		}
	}
	return nil
}

// judge says whether a match shows a setting to be faster, and why in a phrase. The error is a
// rejection, or else that the rounds ended before they could tell.
func (t *Tuner) judge(comparisons []result.Comparison, m match) (gain bool, reason string, err error) {
	t.discount(comparisons, m.new)
	if err := t.checkMemory(comparisons); err != nil {
		return false, "", err
	}
	find := func(holds func(result.Comparison) bool) (best result.Comparison, found bool) {
		for _, c := range comparisons {
			if holds(c) && (!found || c.Ratio < best.Ratio) {
				best, found = c, true
			}
		}
		return best, found
	}
	if c, found := find(func(c result.Comparison) bool { return c.Verdict == stats.Worse && isPace(c) }); found {
		return false, "it is worse: " + describe(c), nil
	}
	best, found := find(func(c result.Comparison) bool { return t.wins(c) && c.Verdict == stats.Better })
	gain, _ = experiment.Judge(comparisons)
	if !gain || !found {
		best, _ = find(t.wins)
		if _, cut := find(func(c result.Comparison) bool {
			return t.wins(c) && c.Verdict == stats.Inconclusive && c.Ratio < 1-c.MinEffect && c.Layouts == 1 && (c.Rounds < m.plan.Rounds || c.High < 1) && t.isHurried(c, m)
		}); cut {
			return false, "", context.DeadlineExceeded
		}
		return false, "no measurable gain: " + describe(best), nil
	}
	if c, found := find(func(c result.Comparison) bool {
		return best.Metric == result.CPU && (c.Metric == result.Time || c.Metric == result.P50) && c.Ratio >= latencyDoubt
	}); found {
		return false, "it saves CPU time, but may be slower: " + describe(c), nil
	}
	if best.Metric == result.CPU {
		return true, fmt.Sprintf("%.2fx less CPU time [%.2f, %.2f] in %s", 1/best.Ratio, 1/best.High, 1/best.Low, best.Name), nil
	}
	return true, fmt.Sprintf("%.2fx faster [%.2f, %.2f] in %s", 1/best.Ratio, 1/best.High, 1/best.Low, best.Name), nil
}

// isHurried is false for a gain that discount withdrew, which more rounds would not bring back.
func (t *Tuner) isHurried(c result.Comparison, m match) bool {
	_, settled := t.ops(t.subjectOf(c), m.new)
	return settled || m.new.of(GC).collector == nil
}

var paces = map[string]string{result.Time: "time", result.CPU: "CPU time", result.Rate: "request rate", result.P50: "p50 latency", result.P99: "p99 latency"}

func isPace(c result.Comparison) bool { return paces[c.Metric] != "" }

func describe(c result.Comparison) string {
	return fmt.Sprintf("the %s of %s is %s of what it was", paces[c.Metric], c.Name, c.Interval())
}

// score notes what screening showed of a candidate, and reports whether that is worth a closer look.
func (t *Tuner) score(c *candidate, comparisons []result.Comparison) (promising bool) {
	const hopeful, clear = 0.97, 0.9
	t.discount(comparisons, setting{c})
	sum, n, stands := 0.0, 0, false
	for _, m := range comparisons {
		if w := t.subjectOf(m); m.Metric == result.Bytes && c.Kind != GC && c.Kind != Procs && w.Kind != run.Command {
			c.bytes[w] = m.Ratio
		}
		if isPace(m) || m.Metric == result.Peak {
			c.Figures = append(c.Figures, result.Figure{Name: m.Name, Package: m.Package, Metric: m.Metric, Old: m.Old, New: m.New, Ratio: m.Ratio})
		}
		if t.wins(m) {
			sum, n = sum+math.Log(m.Ratio), n+1
			stands = stands || (m.Verdict == stats.Better && m.Ratio <= clear)
		}
	}
	c.score = math.Exp(sum / float64(max(n, 1)))
	return c.score <= hopeful || (stands && c.score < 1)
}
