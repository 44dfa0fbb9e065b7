package compare

import (
	"fmt"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/stats"
)

// Gate fails on what is shown to be worse by more than limit, a fraction, and on a workload that the new side breaks.
// Noise alone never fails it. It is an error if no result could have failed it.
func Gate(contrast *result.Contrast, limit float64) (*result.Gate, error) {
	g := &result.Gate{Limit: limit, Failures: []string{}, Undecided: []string{}}
	judged := false
	for _, c := range contrast.Comparisons {
		text := fmt.Sprintf("%s %s: %s", c.Name, c.Metric, c.Interval())
		judged = judged || (c.HasDirection() && !c.IsSize() && c.High < stats.Unbounded)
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
	for _, name := range contrast.Unmeasured {
		g.Undecided = append(g.Undecided, name+": not measured")
	}
	if g.Passed = len(g.Failures) == 0; g.Passed && !judged {
		remedy := "give it the output of `go test -bench . -count 10`, or two git refs"
		if contrast.Paired {
			remedy = "raise --budget, or choose fewer benchmarks with --bench"
		}
		return nil, fault.New("the gate has nothing to judge by: no time has enough samples for an interval").Try("%s", remedy)
	}
	return g, nil
}
