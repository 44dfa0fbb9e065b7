package proof

import (
	"cmp"
	"slices"

	"whet.example/whet/internal/proof/harness"
)

// Two ways to differ that are not aspects of a trace.
const (
	crash    = "crash"
	dataRace = "race"
)

// aspectOrder is the order in which a step is compared. How a call ends comes first, since it explains the rest.
var aspectOrder = []string{
	harness.Ending, harness.Locks, harness.Results, harness.Arguments, harness.Beyond, harness.Output, harness.Callbacks,
	harness.Queries, harness.Variables, harness.Later,
}

// spot is one aspect of one step.
type spot struct {
	step int
	name string
}

// parting is where the traces of one script part, if they do.
type parting struct {
	spot
	compared      bool // the results were
	noisy         bool
	asksOtherwise bool
}

func aspectsOf(t *harness.Trace) map[spot]harness.Aspect {
	aspects := make(map[spot]harness.Aspect, len(t.Aspects))
	for _, a := range t.Aspects {
		aspects[spot{a.Step, a.Name}] = a
	}
	return aspects
}

// contrastTraces finds the first aspect on which all the old traces agree and the new does not.
func contrastTraces(olds []*harness.Trace, after *harness.Trace) (p parting) {
	if slices.ContainsFunc(olds, func(t *harness.Trace) bool { return t == nil || t.TooLong }) {
		return p
	}
	anyLoose := slices.ContainsFunc(olds[0].Aspects, func(a harness.Aspect) bool { return a.Name == harness.Ending && a.Loose })
	if after == nil || after.TooLong {
		// A nil dereference may have moved to a goroutine, where nothing recovers it.
		if !anyLoose {
			p.name = crash
		}
		return p
	}
	before, now := aspectsOf(olds[0]), aspectsOf(after)
	var others []map[spot]harness.Aspect
	for _, t := range olds[1:] {
		others = append(others, aspectsOf(t))
	}
	var spots []spot
	for _, a := range slices.Concat(olds[0].Aspects, after.Aspects) {
		spots = append(spots, spot{a.Step, a.Name})
	}
	slices.SortFunc(spots, func(a, b spot) int {
		return cmp.Or(a.step-b.step, slices.Index(aspectOrder, a.name)-slices.Index(aspectOrder, b.name))
	})
	p.compared = true
	for _, at := range slices.Compact(spots) {
		was, is := before[at], now[at]
		unsteady := slices.ContainsFunc(others, func(other map[spot]harness.Aspect) bool { return other[at].Sum != was.Sum })
		p.noisy = p.noisy || unsteady
		switch {
		case was.Sum == is.Sum && !unsteady:
		// From here on the two are not in the same state, or did not make the same calls.
		case at.name == harness.Ending && (unsteady || was.Loose || was.Name == "" || is.Name == ""), at.name == harness.Locks && (unsteady || was.Loose):
			p.compared = false
			return p
		case unsteady || was.Void || is.Void:
			p.compared = p.compared && at.name != harness.Results
		// Nobody relies on how far a call got before a nil dereference.
		case was.Loose, at.name != harness.Locks && before[spot{at.step, harness.Ending}].Loose, at.name == harness.Later && anyLoose:
		case at.name == harness.Queries:
			p.asksOtherwise = true
		default:
			p.spot = at
			return p
		}
	}
	// Made-up values that only ever lead to a nil dereference show nothing.
	p.compared = p.compared && slices.ContainsFunc(olds[0].Aspects, func(a harness.Aspect) bool { return a.Name == harness.Ending && !a.Loose })
	return p
}
