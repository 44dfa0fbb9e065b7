package diagnose

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

// Only CPU samples and traced waits have a route. Any other cost, such as an allocation, is shared
// among the routes of the samples that were taken in the same function, called in the same way.

// routeStacks is the stacks whose routes are known.
type routeStacks struct {
	cpu, waits routedSamples
}

// routedSamples finds samples by any function on their stacks.
type routedSamples map[string][]*routedSample

type routedSample struct {
	frames []stack.Frame
	route  string // empty for work outside any request
	weight float64
}

// add takes in a profile's samples. routes has the route of each of its sets of labels.
func (all *routedSamples) add(set *stack.Set, column int, routes []string) {
	if *all == nil {
		*all = routedSamples{}
	}
	for i, at := range set.Labeled {
		s := &routedSample{frames: set.AppendFrames(nil, set.Stack(i)), weight: float64(set.Row(i)[column])}
		if at >= 0 {
			s.route = routes[at]
		}
		for _, f := range s.frames {
			if known := (*all)[f.Function]; len(known) == 0 || known[len(known)-1] != s {
				(*all)[f.Function] = append(known, s)
			}
		}
	}
}

// shares divides among routes the samples that have all of some calls, innermost first. A call with no line matches any.
func (all routedSamples) shares(calls []stack.Frame) map[string]float64 {
	byRoute, total := map[string]float64{}, 0.0
	for _, s := range all[calls[0].Function] {
		left := calls
		for _, f := range s.frames {
			if len(left) > 0 && f.Function == left[0].Function && (left[0].Line == 0 || f.Line == left[0].Line) {
				left = left[1:]
			}
		}
		if len(left) == 0 && s.weight > 0 {
			byRoute[s.route], total = byRoute[s.route]+s.weight, total+s.weight
		}
	}
	for route := range byRoute {
		byRoute[route] /= total
	}
	return byRoute
}

// nameRoutes gives the findings their routes, unless they have them already.
func (d *diagnoser) nameRoutes(stacks *routeStacks) {
	const leastShare = 0.01
	if len(d.Routes) == 0 {
		return
	}
	for i := range d.Findings {
		f := &d.Findings[i]
		hit := d.Hits[f.ID]
		if hit == nil || len(f.Routes) > 0 {
			continue
		}
		byRoute, whole := map[string]float64{}, total(hit.Costs)
		for _, c := range hit.Costs {
			for route, share := range d.routesOf(c, stacks) {
				byRoute[route] += share * c.Share / max(whole, 1e-12)
			}
		}
		for _, route := range slices.Sorted(maps.Keys(byRoute)) {
			if route != "" && byRoute[route] >= leastShare {
				f.Routes = append(f.Routes, result.RouteShare{Route: route, Share: min(1, byRoute[route])})
			}
		}
		slices.SortStableFunc(f.Routes, func(a, b result.RouteShare) int { return cmp.Compare(b.Share, a.Share) })
	}
}

// routesOf divides one cost among routes. Where no sample has its line, it goes by its function, and then by each of the user's
// callers in turn. It stops where a library called those, because above a router all routes have the same stack.
func (d *diagnoser) routesOf(c evidence.Cost, stacks *routeStacks) map[string]float64 {
	sources := []routedSamples{stacks.cpu, stacks.waits}
	if c.Kind == evidence.Lock || c.Kind == evidence.Wait {
		slices.Reverse(sources)
	}
	frames := slices.Concat([]stack.Frame{c.Site}, c.Above)
	// The standard library's frames have no file, and traces leave out the wrappers that the compiler writes.
	isNamed := func(f stack.Frame) bool { return f.File != "" && !strings.HasSuffix(f.Function, "-fm") }
	reachedOwn := false
	for i, f := range frames {
		own := d.isOwn(f)
		if reachedOwn && !own {
			break
		}
		if reachedOwn = own; i > 0 && !own {
			continue
		}
		calls := slices.DeleteFunc(slices.Clone(frames[i:]), func(f stack.Frame) bool { return !isNamed(f) })
		if len(calls) == 0 {
			break
		}
		for _, line := range []int{calls[0].Line, 0} {
			calls[0].Line = line
			for _, samples := range sources {
				if shares := samples.shares(calls); len(shares) > 0 {
					return shares
				}
			}
		}
	}
	return nil
}
