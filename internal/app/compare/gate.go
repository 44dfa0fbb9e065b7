package compare

import (
	"fmt"
	"slices"
	"strings"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/stats"
)

// Gate judges a contrast by limit, a fraction.
//
// It fails on what is shown to be worse by more than the limit, and on a workload that the new side
// breaks. Otherwise it passes only if every workload of both sides was measured, and no estimate is
// past the limit. An interval that merely reaches past the limit is noise, and is only listed.
func Gate(contrast *result.Contrast, limit float64) *result.Gate {
	g := &result.Gate{Limit: limit, Failures: []string{}}
	var noisy []string
	judged, unjudged := judgedWorkloads(contrast.Comparisons)
	for _, c := range contrast.Comparisons {
		text := fmt.Sprintf("%s %s: %s", c.Name, c.Metric, c.Interval())
		if c.FromZero {
			text = fmt.Sprintf("%s %s: from 0 to %s", c.Name, c.Metric, c.Figure(c.New))
		}
		switch {
		case !isGated(c):
		case isRegression(c, limit):
			g.Failures = append(g.Failures, text)
		case isUnsettled(c, limit), unjudged[workloadOf(c)] && !c.IsSize():
			g.Blocking = append(g.Blocking, text)
		case harm(c).High > 1+limit:
			noisy = append(noisy, text)
		}
	}
	for _, name := range contrast.Broken {
		g.Failures = append(g.Failures, name+" fails on the new side")
	}
	for _, name := range contrast.Unmeasured {
		g.Blocking = append(g.Blocking, name+": not measured")
	}
	allExact := !slices.ContainsFunc(contrast.Comparisons, func(c result.Comparison) bool { return !c.Exact })
	for _, gap := range contrast.Gaps {
		if voidsTimes(gap) && !allExact {
			g.Blocking = append(g.Blocking, gap.What+" "+gap.Why)
		}
	}
	if judged == 0 && len(g.Failures)+len(g.Blocking) == 0 {
		g.Blocking = []string{"nothing was timed often enough to judge by"}
	}
	g.Undecided = append(append([]string{}, g.Blocking...), noisy...)
	g.Passed = len(g.Failures)+len(g.Blocking) == 0
	return g
}

// isGated is false for a unit with no direction, and for the time of a benchmark that reports none.
func isGated(c result.Comparison) bool {
	return c.HasDirection() && (!c.IsSpeed() || c.Old > 0 || c.New > 0)
}

func isPast(c result.Comparison, limit float64) bool {
	const rounding = 1e-9 // a change of exactly the limit is allowed
	return isGated(c) && harm(c).Ratio > 1+limit+rounding
}

// isRegression reports whether c is shown to be worse by more than the limit. In an exact unit no change is too small to count.
func isRegression(c result.Comparison, limit float64) bool {
	return isPast(c, limit) && (c.Verdict == stats.Worse || (c.Exact && harm(c).Low > 1))
}

// isUnsettled reports whether c's estimate is past the limit, while its interval still allows that nothing changed.
func isUnsettled(c result.Comparison, limit float64) bool {
	return isPast(c, limit) && c.Verdict == stats.Inconclusive && !isRegression(c, limit)
}

type workloadID struct{ pkg, name string }

func workloadOf(c result.Comparison) workloadID { return workloadID{c.Package, c.Name} }

// judgedWorkloads counts the workloads whose samples could have failed a gate, and returns the
// others. Memory alone does not count, since two samples settle it and leave the time unknown.
func judgedWorkloads(comparisons []result.Comparison) (judged int, unjudged map[workloadID]bool) {
	decisive := map[workloadID][]result.Comparison{}
	for _, c := range comparisons {
		if isGated(c) && (!c.IsSize() || c.Exact) {
			decisive[workloadOf(c)] = append(decisive[workloadOf(c)], c)
		}
	}
	unjudged = map[workloadID]bool{}
	for id, own := range decisive {
		if slices.ContainsFunc(own, result.Comparison.HasInterval) {
			judged++
		} else {
			unjudged[id] = true
		}
	}
	return judged, unjudged
}

// Two reasons that a gap can give, which put in doubt all the times of a contrast.
const (
	otherMachines = "come from different machines, so their times do not compare"
	stopsShort    = "so it may stop short of its work"
)

// Two subjects that a gap can have, which leave open whether both sides of a program did the same work.
const (
	programsWork   = "what the program does"
	behaviourCheck = "the check that both sides behave alike"
)

func voidsTimes(g result.Gap) bool {
	return g.What == programsWork || g.What == behaviourCheck || g.Why == otherMachines || strings.HasSuffix(g.Why, stopsShort)
}
