package compare

import (
	"fmt"

	"whet.example/whet/internal/result"
	"whet.example/whet/internal/stats"
)

// Gate fails on what is shown to be worse by more than limit, a fraction, and on a workload that the new side breaks.
// Noise alone never fails it.
func Gate(contrast *result.Contrast, limit float64) *result.Gate {
	g := &result.Gate{Limit: limit, Failures: []string{}, Undecided: []string{}}
	for _, c := range contrast.Comparisons {
		text := fmt.Sprintf("%s %s: %s", c.Name, c.Metric, c.Interval())
		switch in := harm(c); {
		case !c.HasDirection():
		case c.Verdict == stats.Worse && in.Ratio > 1+limit:
			g.Failures = append(g.Failures, text)
		case in.High > 1+limit:
			g.Undecided = append(g.Undecided, text)
		}
	}
	for _, name := range contrast.Broken {
		g.Failures = append(g.Failures, name+" fails on the new side")
	}
	g.Passed = len(g.Failures) == 0
	return g
}
