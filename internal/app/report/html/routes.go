package html

import (
	"fmt"
	"slices"
	"time"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

// mostRoutesInFull is how many routes have their wall time and queries spelled out. The table has them all.
const mostRoutesInFull = 50

// routes is the view of a service's routes.
type routes struct {
	All, InFull []route
	// These say which columns any route has. A profile's labels give only the shares.
	Counted, Timed, Allocates, Queries, Panics bool
}

type route struct {
	result.ServedRoute
	Anchor   string // of its details, if it has any
	Panicked int64
	Flames   []button
	Findings []finding // that it brings a part of
}

// Routes are those that were measured inside the service, costliest first.
func (p *page) Routes() *routes {
	if p.Diagnosis == nil || len(p.Diagnosis.Routes) == 0 {
		return nil
	}
	view := new(routes)
	for i, served := range p.Diagnosis.Routes {
		r := route{ServedRoute: served, Flames: p.flamesOf(served.Route)}
		for _, one := range served.Panics {
			r.Panicked += one.Count
		}
		for _, f := range p.Findings {
			if slices.ContainsFunc(f.Routes, func(s result.RouteShare) bool { return s.Route == served.Route }) {
				r.Findings = append(r.Findings, f)
			}
		}
		hasDetails := r.Typical != nil || r.Slowest != nil || len(r.Queries)+len(r.Flames)+len(r.Findings) > 0
		if (hasDetails && i < mostRoutesInFull) || r.Panicked > 0 {
			r.Anchor = fmt.Sprint("route-", i+1)
			view.InFull = append(view.InFull, r)
		}
		view.All = append(view.All, r)
		view.Counted = view.Counted || r.Requests > 0
		view.Timed = view.Timed || r.Latency != nil
		view.Allocates = view.Allocates || r.BytesPerRequest > 0
		view.Queries = view.Queries || r.QueriesPerRequest > 0
		view.Panics = view.Panics || r.Panicked > 0
	}
	return view
}

// wallTime is the id of the profile of requests' wall time, and the type of its values.
const wallTime = "wall"

// AddWallTime adds the profile of where requests' time went, after that of the CPU. A frame with no file is a route or a kind of wait.
func (r *Report) AddWallTime(set *stack.Set) {
	fs := &r.data.Functions
	for _, f := range set.Functions {
		if _, known := fs.ids[r.symbol(f.Name)]; !known && f.File == "" {
			f.Name = r.symbol(f.Name)
			fs.add(f.Name, f, f.Name, madeUp)
		}
	}
	r.extents.Add(set.Extents())
	p := &profile{ID: wallTime, Title: "Wall time of requests", Notes: []string{
		"This is the time of the traced requests, added up. A trace has no stacks for time spent running, so the CPU profile shows what runs.",
	}}
	others := slices.Clone(r.data.Profiles)
	r.addProfile(p, r.byRoute([]piece{{Set: set, scale: 1}}), wallTime)
	if len(r.data.Profiles) > len(others) {
		r.data.Profiles = slices.Insert(others, 1+slices.IndexFunc(others, func(other *profile) bool { return other.ID == "cpu" }), p)
	}
}

// flamesOf links to each profile that can be narrowed to a route.
func (p *page) flamesOf(name string) (all []button) {
	for _, pr := range p.data.Profiles {
		if p.partIn(pr, name) != nil {
			all = append(all, button{pr.Title, address("view", "flame", "profile", pr.ID, "part", name, "mode", "", "fn", "", "zoom", "", "q", "")})
		}
	}
	return all
}

// RouteLink is the address of a route in its view, or "" if there is none.
func (p *page) RouteLink(name string) string {
	i := slices.IndexFunc(p.Diagnosis.Routes, func(r result.ServedRoute) bool { return r.Route == name })
	if i < 0 {
		return ""
	}
	return address("view", "routes", "at", fmt.Sprint("route-", i+1))
}

// wallPart is one segment of the bar of a request's time.
type wallPart struct {
	result.WallPart
	Words        string
	Share        float64
	Start, Width string
}

// wall is one request's time, with its parts longest first. Each kind has the same place in every bar.
type wall struct {
	Title string
	Total time.Duration
	Parts []wallPart
}

func wallOf(title string, t *result.WallTime) *wall {
	if t == nil || t.Total <= 0 {
		return nil
	}
	w := &wall{Title: title, Total: t.Total}
	for i, one := range t.Parts {
		var before time.Duration
		for j, other := range t.Parts {
			if order := slices.Index(result.WallKinds, other.Kind) - slices.Index(result.WallKinds, one.Kind); order < 0 || (order == 0 && j < i) {
				before += other.Time
			}
		}
		w.Parts = append(w.Parts, wallPart{
			WallPart: one, Words: result.WallWords(one.Kind), Share: over(one.Time, t.Total), Start: length(before, t.Total), Width: length(one.Time, t.Total),
		})
	}
	return w
}
