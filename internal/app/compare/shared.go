package compare

import (
	"slices"
	"strings"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/capture"
	"whet.example/whet/internal/measure/run"
)

// shared returns the workloads that run on both sides. Each of the others is broken by the new
// side, or is on both sides and cannot be measured, or is on one side only.
func (l *Live) shared() (both []*run.Workload) {
	before, after := l.sides[0], l.sides[1]
	for _, s := range l.sides {
		other := before
		if s == before {
			other = after
		}
		var alone []string
		for i := range s.Workloads {
			w := &s.Workloads[i]
			if other.workload(w) != nil {
				if s == before {
					both = append(both, w)
				}
				continue
			}
			switch outcome, missed := other.missed(w.Package, w.Name); {
			case !missed:
				alone = append(alone, w.Name)
			case outcome == capture.Failed && s == before:
				l.result.Broken = append(l.result.Broken, w.Name)
			default:
				l.unmeasured(w.Name, outcome)
			}
		}
		l.result.Gaps = append(l.result.Gaps, oneSided(alone, s.Name)...)
		for _, g := range s.Gaps {
			g.Why, g.Detail = g.Why+" in "+s.Name, s.atHome(g.Detail)
			l.gap(g)
		}
		l.result.Gaps = append(l.result.Gaps, skipGaps(s.Names(capture.Skipped), s.Name)...)
	}
	for _, m := range before.Missed {
		if _, missed := after.missed(m.Package, m.Name); missed && !slices.Contains(l.result.Unmeasured, m.Name) {
			l.unmeasured(m.Name, m.Outcome)
		}
	}
	return both
}

func (l *Live) unmeasured(name string, outcome capture.Outcome) {
	l.result.Unmeasured = append(l.result.Unmeasured, name)
	if outcome == capture.Untried {
		l.leftOut = append(l.leftOut, name)
	}
}

// missed returns why a side has no result for a benchmark, unless it simply lacks the benchmark.
func (s *side) missed(pkg, name string) (outcome capture.Outcome, missed bool) {
	for _, m := range s.Missed {
		switch {
		case m.Package != pkg:
		case isPartOf(name, m.Name):
			return m.Outcome, true
		case isPartOf(m.Name, name):
			outcome, missed = m.Outcome, true
		case m.Outcome != capture.Skipped && topLevel(m.Name) == topLevel(name) && !missed:
			// A sub-benchmark that crashes or hangs can keep those after it from being listed.
			outcome, missed = capture.Unlisted, true
		}
	}
	return outcome, missed
}

// isPartOf reports whether a benchmark is whole itself, or one of its sub-benchmarks.
func isPartOf(name, whole string) bool { return name == whole || strings.HasPrefix(name, whole+"/") }

func topLevel(name string) string {
	top, _, _ := strings.Cut(name, "/")
	return top
}

func oneSided(names []string, side string) []result.Gap {
	if len(names) == 1 {
		return gapOf(names, "is only in "+side+", so it is not compared", "give it the same name on both sides")
	}
	return gapOf(names, "are only in "+side+", so they are not compared", "give them the same names on both sides")
}

func skipGaps(names []string, side string) []result.Gap {
	return gapOf(names, "did not run in "+side+", because of b.Skip or TestMain", "provide what is missing, or choose others with --bench or -- -test.skip=RE")
}

// gapOf returns one gap for all of some benchmarks, if there are any.
func gapOf(names []string, why, remedy string) []result.Gap {
	const most = 10
	if len(names) == 0 {
		return nil
	}
	g := result.Gap{What: names[0], Why: why, Remedy: remedy}
	if len(names) > 1 {
		g.What, g.Detail = unit.Plural(len(names), "benchmark"), strings.Join(names[:min(len(names), most)], "\n")
	}
	return []result.Gap{g}
}
