package term

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
)

// Unless all is asked for, the table has the costliest routes, and the wall time of those that take most of it.
const (
	mostRoutes    = 8
	mostWallTimes = 3
)

// routes writes a service's routes, where their time goes, and their panics.
func (p *Printer) routes(routes []result.ServedRoute, all bool) {
	if len(routes) == 0 {
		return
	}
	slowest := slices.DeleteFunc(slices.Clone(routes), func(r result.ServedRoute) bool { return r.Typical == nil || r.Latency == nil })
	slices.SortStableFunc(slowest, func(a, b result.ServedRoute) int {
		return cmp.Compare(b.Latency.Mean*time.Duration(b.Requests), a.Latency.Mean*time.Duration(a.Requests))
	})
	shown := routes
	if !all {
		shown, slowest = routes[:min(len(routes), mostRoutes)], slowest[:min(len(slowest), mostWallTimes)]
	}
	p.routeTable(shown)
	if hidden := len(routes) - len(shown); hidden > 0 {
		p.put(p.paint(dim, "and "+unit.Plural(hidden, "more route")+"; --all shows every one"))
	}
	p.put()
	for _, r := range slowest {
		p.put(p.paint(bold, name(r.Route)))
		p.wallTime("typical", r.Typical)
		if r.Traced > 1 {
			p.wallTime("slowest", r.Slowest)
		}
	}
	if len(slowest) > 0 {
		p.put()
	}
	p.panics(routes)
}

// routeTable leaves out the columns that no route has a figure for.
func (p *Printer) routeTable(routes []result.ServedRoute) {
	known := func(isKnown bool, text string) string {
		if !isKnown {
			return ""
		}
		return text
	}
	rows := [][]string{{"route", "requests", "errors", "p50", "p99", "CPU", "CPU/req", "alloc/req", "queries/req"}}
	for _, r := range routes {
		var latency result.Latency
		if r.Latency != nil {
			latency = *r.Latency
		}
		rows = append(rows, []string{
			name(r.Route), known(r.Requests > 0, count(r.Requests)), known(r.Requests > 0, count(r.Errors)),
			known(r.Latency != nil, unit.Seconds(latency.P50.Seconds())), known(r.Latency != nil, unit.Seconds(latency.P99.Seconds())),
			unit.Percent(r.CPUShare), known(r.CPUPerRequest > 0, unit.Seconds(r.CPUPerRequest.Seconds())),
			known(r.BytesPerRequest > 0, unit.Bytes(r.BytesPerRequest)), known(r.QueriesPerRequest > 0, unit.Count(r.QueriesPerRequest)),
		})
	}
	for column := len(rows[0]) - 1; column > 0; column-- {
		if !slices.ContainsFunc(rows[1:], func(row []string) bool { return row[column] != "" }) {
			for i := range rows {
				rows[i] = slices.Delete(rows[i], column, column+1)
			}
		}
	}
	p.table(rows)
}

func (p *Printer) wallTime(label string, wall *result.WallTime) {
	const leastShare = 0.05
	var parts []string
	for _, part := range wall.Parts {
		share := float64(part.Time) / float64(wall.Total)
		if share < leastShare {
			break
		}
		text := unit.Percent(share) + " " + result.WallWords(part.Kind)
		if part.File != "" {
			text += fmt.Sprintf(" (%s:%d)", p.path(part.File), part.Line)
		}
		parts = append(parts, text)
	}
	p.item(dim, fmt.Sprintf("%s%s %-9s", margin, label, unit.Seconds(wall.Total.Seconds())), strings.Join(parts, ", "))
}

func (p *Printer) panics(routes []result.ServedRoute) {
	wrote := false
	for _, r := range routes {
		for _, at := range r.Panics {
			place := p.place(result.Call{Function: at.Function, File: at.File, Line: at.Line})
			p.item(red, "panic: ", fmt.Sprintf("%s panicked in %s of %s requests, at %s", r.Route, count(at.Count), count(r.Requests), place))
			wrote = true
		}
	}
	if wrote {
		p.put()
	}
}

// routeShares writes the routes that bring a finding's cost.
func (p *Printer) routeShares(routes []result.RouteShare) {
	const most = 3
	var parts []string
	for _, r := range routes[:min(len(routes), most)] {
		parts = append(parts, r.Route+" "+unit.Percent(r.Share))
	}
	if len(routes) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(routes)-most))
	}
	if len(parts) > 0 {
		p.item(dim, margin+"routes: ", strings.Join(parts, ", "))
	}
}
