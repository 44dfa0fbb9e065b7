package diagnose

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/requests/hook"
	"whet.example/whet/internal/rules"
)

// A finding about queries is measured by their time. It also takes the CPU time and the allocations beneath them,
// which would otherwise be reported again as hot spots.

// queryFinding is a finding before it is described.
type queryFinding struct {
	at    stack.Frame
	paths []*queryPath
	owned []evidence.Cost
}

// take moves the costs of a finding's calls to it, and returns the others.
func (d *diagnoser) take(s *sent, q *queryFinding, costs []evidence.Cost) (rest []evidence.Cost) {
	// What is left of a shared cost belongs to the paths that no earlier finding has.
	var own, all time.Duration
	for _, p := range s.paths {
		if p.isReported {
			continue
		}
		all += p.counts.Time
		if slices.Contains(q.paths, p) {
			own += p.counts.Time
		}
	}
	w := &d.run.Workloads[s.workload]
	for _, c := range costs {
		var users []stack.Frame
		libraries := slices.Clone(c.Beneath)
		for _, f := range slices.Concat([]stack.Frame{c.Site}, c.Above) {
			if f.File != "" && isUsers(d.program.Locate(f), w) {
				users = append(users, f)
			} else if len(users) == 0 {
				libraries = append(libraries, f)
			}
		}
		if len(users) == 0 && c.Caller.File != "" {
			users = append(users, c.Caller)
		}
		// A driver's own goroutines work for all queries, and a query waits for a connection because of all others.
		isShared := len(users) == 0 || waitsForPool(c)
		isUnder := func(p *queryPath) bool { return p.goesThrough(libraries) && (isShared || p.follows(users)) }
		switch {
		case !slices.ContainsFunc(q.paths, isUnder):
			rest = append(rest, c)
		case !isShared:
			q.owned = append(q.owned, c)
		default:
			part := float64(own) / float64(max(all, 1))
			q.owned, rest = append(q.owned, scaled(c, part)), append(rest, scaled(c, 1-part))
		}
	}
	return rest
}

func waitsForPool(c evidence.Cost) bool {
	return c.Kind == evidence.Wait && slices.ContainsFunc(c.Beneath, func(f stack.Frame) bool {
		return f.Function == "database/sql.(*DB).conn" || strings.HasSuffix(f.Function, "/pgxpool.(*Pool).Acquire")
	})
}

func mostlyWaitsForPool(costs []evidence.Cost) bool {
	others := slices.DeleteFunc(slices.Clone(costs), waitsForPool)
	return total(others) < total(costs)/2
}

func scaled(c evidence.Cost, part float64) evidence.Cost {
	c.Share, c.Bytes, c.Allocs, c.Samples = c.Share*part, c.Bytes*part, c.Allocs*part, int(float64(c.Samples)*part)
	return c
}

// goesThrough reports whether some frames are in one of the libraries that the path's calls use.
func (p *queryPath) goesThrough(frames []stack.Frame) bool {
	return slices.ContainsFunc(frames, func(f stack.Frame) bool {
		pkg, _ := stack.Split(f.Function)
		return slices.ContainsFunc(p.libraries, func(library string) bool {
			return library != "" && (pkg == library || strings.HasPrefix(pkg, library+"/"))
		})
	})
}

// follows reports whether the user's frames of a cost lie on the path, as far as they are known. The innermost may be
// on another line of its function, since a query is built, sent and read by several calls.
func (p *queryPath) follows(users []stack.Frame) bool {
	last := slices.Index(p.own, p.line)
	for start := 0; start <= last; start++ {
		if stack.Owner(p.own[start].Function) != stack.Owner(users[0].Function) || p.isElsewhere(start, users[0]) {
			continue
		}
		above := min(len(users)-1, len(p.own)-start-1)
		if slices.EqualFunc(users[1:1+above], p.own[start+1:start+1+above], func(a, b stack.Frame) bool { return a.Line == b.Line }) {
			return true
		}
	}
	return false
}

// isElsewhere reports whether a line of the function of one of the path's frames is nearer to another query's call.
func (p *queryPath) isElsewhere(frame int, f stack.Frame) bool {
	line := p.own[frame].Line
	return slices.ContainsFunc(p.neighbours[p.own[frame].Function], func(other int) bool {
		// What follows a call reads its rows, so it is that call's until the next one.
		return line < other && other <= f.Line || f.Line < line && other < line
	})
}

// noteNeighbours tells each path the lines on which each function sends anything.
func (s *sent) noteNeighbours() {
	lines := map[string][]int{}
	for _, p := range s.paths {
		p.neighbours = lines
		for _, f := range p.own {
			if !slices.Contains(lines[f.Function], f.Line) {
				lines[f.Function] = append(lines[f.Function], f.Line)
			}
		}
	}
}

// timeShare is the part of the workload's time that the finding's calls take.
func (q *queryFinding) timeShare(s *sent) (share float64) {
	for _, p := range q.paths {
		share += s.shareOfAll(p.Route, p.counts.Time)
	}
	share = min(share, 1)
	// The requests' total time leaves out their waits for connections, so the time of opening them is added to it.
	if q.paths[0].Kind == hook.Connect {
		return share / (1 + share)
	}
	return share
}

// addQueryFinding reports the larger of a finding's shares: that of the time, or that of the CPU.
func (d *diagnoser) addQueryFinding(s *sent, q *queryFinding, rule *rules.Rule) *result.Finding {
	cpu, share := total(q.owned), q.timeShare(s)
	costs := []evidence.Cost{{Workload: s.workload, Kind: evidence.Wait, Site: q.at, Share: max(0, share-cpu)}}
	for _, c := range q.owned {
		c.Site, c.Above, c.Caller = q.at, nil, stack.Frame{}
		costs = append(costs, c)
	}
	f := d.add(&rules.Hit{Rule: rule, Costs: costs}, d.declared(q.at))
	f.Mechanisms, f.MostGain = []result.Mechanism{}, 0
	if share > cpu {
		f.Cost, f.Samples, f.Noise = result.OfWaiting, 0, 0
	}
	byRoute, all := map[string]time.Duration{}, time.Duration(0)
	for _, p := range q.paths {
		p.isReported = true
		byRoute[p.Route], all = byRoute[p.Route]+p.counts.Time, all+p.counts.Time
	}
	delete(byRoute, "")
	for _, route := range slices.Sorted(maps.Keys(byRoute)) {
		f.Routes = append(f.Routes, result.RouteShare{Route: route, Share: float64(byRoute[route]) / float64(max(all, 1))})
	}
	slices.SortStableFunc(f.Routes, func(a, b result.RouteShare) int { return cmp.Compare(b.Share, a.Share) })
	return f
}

// markCounted marks the costs of the kinds of call that were counted, so that no rule guesses how often they are made.
func (s *sent) markCounted(costs []evidence.Cost) []evidence.Cost {
	hasQueries := slices.ContainsFunc(s.statements, (*hook.Statement).IsQuery)
	hasRequests := slices.ContainsFunc(s.statements, func(s *hook.Statement) bool { return s.Kind == hook.HTTP })
	for i, c := range costs {
		costs[i].Counted = slices.ContainsFunc(c.Beneath, func(f stack.Frame) bool {
			return hasQueries && strings.HasPrefix(f.Function, "database/sql.") || hasRequests && strings.HasPrefix(f.Function, "net/http.(*Client).")
		})
	}
	return costs
}
