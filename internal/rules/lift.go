package rules

import (
	"slices"
	"strings"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/toolchain/source"
)

// leastLifted is the share of a workload that must pass through a call before its function's source is loaded.
const leastLifted = 0.01

// Lift moves costs up to the callers whose fault they are, as when a helper is called for nothing.
// funcAt returns the function around a line, or nil.
func Lift(costs []evidence.Cost, funcAt func(stack.Frame) *source.Func) []evidence.Cost {
	type passage struct {
		call     stack.Frame
		workload int
	}
	passing := map[passage]float64{}
	for _, c := range costs {
		for _, f := range c.Above {
			passing[passage{f, c.Workload}] += c.Share
		}
	}
	known, onLine := map[*source.Func][]*hotSite{}, map[stack.Frame][]*hotSite{}
	sitesOn := func(line stack.Frame) []*hotSite {
		if _, done := onLine[line]; !done {
			fn := funcAt(line)
			if _, done := known[fn]; !done {
				known[fn] = sitesIn(fn)
			}
			onLine[line] = slices.DeleteFunc(slices.Clone(known[fn]), func(s *hotSite) bool {
				return nodeOn(s.Site, fn, line.Line) == nil
			})
		}
		return onLine[line]
	}
	lifters := map[stack.Frame][]*hotSite{}
	for p, share := range passing {
		// A test calls the code in order to measure it, so the call is never the fault.
		if p.call.File != "" && !strings.HasSuffix(p.call.File, "_test.go") && share >= leastLifted {
			lifters[p.call] = slices.DeleteFunc(slices.Clone(sitesOn(p.call)), func(s *hotSite) bool { return !s.Lifts })
		}
	}
	explained := func(c evidence.Cost) bool {
		return slices.ContainsFunc(sitesOn(c.Site), func(s *hotSite) bool {
			return s.rule.Rewrites() && (claims(s.Site, c) || (s.Allocates && c.Kind == evidence.Alloc && len(c.Beneath) == 0))
		})
	}
	places := map[*hotSite][]int{}
	for i, c := range costs {
		if s, lifted := lifter(c, lifters); s != nil && (!s.Yields || !explained(c)) {
			s.costs, places[s] = append(s.costs, lifted), append(places[s], i)
		}
	}
	costs = slices.Clone(costs)
	for s, list := range places {
		if s.confirmed(s.costs) {
			for j, i := range list {
				costs[i] = s.costs[j]
			}
		}
	}
	return costs
}

// lifter returns the nearest site above a cost that claims it, and the cost as that site's.
func lifter(c evidence.Cost, lifters map[stack.Frame][]*hotSite) (*hotSite, evidence.Cost) {
	for i, call := range c.Above {
		if len(lifters[call]) == 0 {
			continue
		}
		lifted := c.RaisedTo(i)
		for _, s := range lifters[call] {
			if claims(s.Site, lifted) {
				return s, lifted
			}
		}
	}
	return nil, c
}
