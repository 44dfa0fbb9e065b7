package diagnose

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules/system"
)

// unpreparedCall matches the methods of database/sql that take a statement's text.
var unpreparedCall = regexp.MustCompile(`^database/sql\.\(\*(DB|Tx|Conn)\)\.(Query|Exec)`)

// adviseOnQuery gives a hot spot its statement and advice, if most of its cost is the program's side of counted queries.
func (d *diagnoser) adviseOnQuery(f *result.Finding, costs []evidence.Cost) {
	// inFunction returns the place of the hot spot's function among a path's frames, or -1.
	inFunction := func(p *queryPath) int {
		return slices.IndexFunc(p.own, func(frame stack.Frame) bool {
			return stack.Owner(frame.Function) == stack.Owner(costs[0].Site.Function)
		})
	}
	paths := slices.DeleteFunc(slices.Clone(d.queryPaths), func(p *queryPath) bool {
		return !p.IsQuery() || p.isReported || inFunction(p) < 0 || controlsTransaction(p.Text)
	})
	ofQueries := costsWhere(costs, func(c evidence.Cost) bool {
		return slices.ContainsFunc(paths, func(p *queryPath) bool { return p.goesThrough([]stack.Frame{{Function: called(c)}}) })
	})
	if len(ofQueries) == 0 || total(ofQueries) < total(costs)/2 {
		return
	}
	line := ranked(ofQueries, byLine)[0]
	onLine := slices.DeleteFunc(slices.Clone(paths), func(p *queryPath) bool { return p.isElsewhere(inFunction(p), line[0].Site) })
	if len(onLine) == 0 {
		return
	}
	heaviest := slices.MaxFunc(onLine, func(a, b *queryPath) int { return cmp.Compare(a.counts.Time, b.counts.Time) })
	sender := system.Sender{
		Statement: heaviest.Statement, Rows: heaviest.counts.PerCall(heaviest.counts.Rows), Function: stack.Short(f.Function),
		Unprepared: slices.ContainsFunc(line, func(c evidence.Cost) bool { return unpreparedCall.MatchString(called(c)) }),
	}
	var calls, requests float64
	for _, p := range paths {
		if p.Route != "" && p.Route == heaviest.Route {
			calls, requests = calls+float64(p.counts.Calls), max(requests, float64(p.Requests))
		}
	}
	sender.Queries = calls / max(requests, 1)
	f.Advice = sender.Advice()
	f.Facts = append(f.Facts, fmt.Sprintf("Line %d sent this %s: %s", heaviest.own[inFunction(heaviest)].Line, unit.Plural(int(heaviest.counts.Calls), "time"), spelled(heaviest.Statement)))
}
