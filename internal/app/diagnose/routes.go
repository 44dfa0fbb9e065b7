package diagnose

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/diagnose/walltime"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/requests"
	"whet.example/whet/internal/measure/requests/hook"
	"whet.example/whet/internal/measure/run"
)

// routeTable gathers the figures of routes, by name.
type routeTable map[string]*result.ServedRoute

func (t routeTable) route(name string) *result.ServedRoute {
	if t[name] == nil {
		t[name] = &result.ServedRoute{Route: name}
	}
	return t[name]
}

// routes fills in the table of routes: from what whet's hooks counted, or else from the labels of the CPU profiles.
// It returns the stacks by which findings get their routes.
func (d *diagnoser) routes() *routeStacks {
	table, stacks := routeTable{}, &routeStacks{}
	var processCPU time.Duration
	for i := range d.run.Workloads {
		w := &d.run.Workloads[i]
		report, err := requests.Read(d.run, w)
		if err != nil {
			d.gapOnce(result.Gap{What: "the counts of routes", Why: "cannot be read: " + err.Error(), Remedy: "capture the run again"})
		} else if report != nil {
			processCPU += report.CPU
			d.addCounts(table, report)
			d.addWallTimes(table, w, stacks)
		}
	}
	d.addCPU(table, stacks, processCPU)
	for _, route := range table {
		d.Routes = append(d.Routes, *route)
	}
	slices.SortFunc(d.Routes, func(a, b result.ServedRoute) int {
		return cmp.Or(cmp.Compare(b.CPUShare, a.CPUShare), cmp.Compare(b.Requests, a.Requests), cmp.Compare(a.Route, b.Route))
	})
	return stacks
}

func (d *diagnoser) addCounts(table routeTable, report *hook.Report) {
	allocated := 0.0
	for _, counts := range report.Routes {
		if counts == nil || counts.Requests+counts.Unfinished <= 0 { // it had requests only in a later window
			continue
		}
		route := table.route(counts.Name)
		route.Requests, route.Errors, route.Latency = counts.Requests+counts.Unfinished, counts.Errors, requests.Latency(counts)
		route.Panics = d.panics(counts.Panics)
		if alone := float64(counts.Alone); alone > 0 {
			route.BytesPerRequest, route.AllocsPerRequest = float64(counts.Bytes)/alone, float64(counts.Objects)/alone
			allocated += route.BytesPerRequest * float64(route.Requests)
		}
	}
	for _, route := range table {
		route.AllocShare = route.BytesPerRequest * float64(route.Requests) / max(allocated, 1)
	}
}

// panics adds up a route's panics by the user's line.
func (d *diagnoser) panics(all []*hook.Panic) (panics []result.Panic) {
	for _, p := range all {
		var frames []stack.Frame
		for _, f := range p.Stack {
			if !strings.HasPrefix(f.Function, "runtime.") {
				frames = append(frames, stack.Frame(f))
			}
		}
		// A reverse proxy panics to abort a reply, as net/http means it to.
		if len(frames) == 0 || strings.HasPrefix(frames[0].Function, "net/http/httputil.") {
			continue
		}
		at := cmp.Or(d.ownLine(frames), call(frames[0]))
		i := slices.IndexFunc(panics, func(other result.Panic) bool { return other.File == at.File && other.Line == at.Line })
		if i < 0 {
			i, panics = len(panics), append(panics, result.Panic{Function: at.Function, File: at.File, Line: at.Line})
		}
		panics[i].Count += p.Count
	}
	slices.SortStableFunc(panics, func(a, b result.Panic) int { return cmp.Compare(b.Count, a.Count) })
	return panics
}

// ownLine returns the innermost frame in the user's own modules, or the zero call.
func (d *diagnoser) ownLine(frames []stack.Frame) result.Call {
	for _, f := range frames {
		if place := d.program.Locate(f); isOwn(place) {
			return result.Call{Function: d.name(f), File: place.File, Line: f.Line}
		}
	}
	return result.Call{}
}

// addCPU gives each route the CPU time of the samples that have its label. They are scaled to processCPU, unless that is 0.
func (d *diagnoser) addCPU(table routeTable, stacks *routeStacks, processCPU time.Duration) {
	isCounted := len(table) > 0
	var profiles []run.Profile
	for _, w := range d.run.Workloads {
		for _, p := range w.Profiles {
			if p.Kind == run.CPU && w.Kind != "" && (w.Kind != run.Command || isCounted) {
				profiles = append(profiles, p)
			}
		}
	}
	var namer requests.Namer
	total, byRoute := 0.0, map[string]float64{}
	input.EachProfile(d.run, profiles, func(_ run.Profile, set *stack.Set, err error) {
		if err != nil { // weighing the profile has made a gap of this
			return
		}
		column, key := max(set.Column("cpu"), set.DefaultColumn()), requests.Key(set)
		if column < 0 {
			return
		}
		names := make([]string, len(set.LabelSets))
		for i, labels := range set.LabelSets {
			if names[i] = (stack.Sample{Labels: labels}).Label(key).Text; !isCounted {
				names[i] = namer.Route(labels, key)
			} else if table[names[i]] == nil {
				names[i] = ""
			}
		}
		for i, at := range set.Labeled {
			value := float64(set.Row(i)[column])
			if total += value; at >= 0 && names[at] != "" {
				byRoute[names[at]] += value
			}
		}
		if key != "" {
			stacks.cpu.add(set, column, names)
		}
	})
	// Labels that whet did not set can have any number of values.
	names := slices.SortedFunc(maps.Keys(byRoute), func(a, b string) int { return cmp.Or(cmp.Compare(byRoute[b], byRoute[a]), cmp.Compare(a, b)) })
	for i, name := range names {
		cpu := byRoute[name]
		if i >= hook.MostRoutes && !isCounted {
			name = hook.OtherRoutes
		}
		route := table.route(name)
		route.CPUShare += cpu / max(total, 1)
		if route.Requests > 0 {
			route.CPUPerRequest = time.Duration(route.CPUShare * cmp.Or(float64(processCPU), total) / float64(route.Requests))
		}
	}
}

// addWallTimes divides the time of each route's typical and slowest request in a workload's trace.
func (d *diagnoser) addWallTimes(table routeTable, w *run.Workload, stacks *routeStacks) {
	i := slices.IndexFunc(w.Profiles, func(p run.Profile) bool { return p.Kind == run.Trace })
	if i < 0 {
		return
	}
	analysis, err := walltime.Analyze(context.Background(), d.run.File(w.Profiles[i].File), 0, 0)
	if err != nil { // the analysis of the whole trace has made a gap of this
		return
	}
	for name, traced := range analysis.Routes {
		if route := table[name]; route != nil {
			route.Traced, route.Typical, route.Slowest = len(traced), d.wallTime(walltime.Typical(traced)), d.wallTime(traced[len(traced)-1:])
		}
	}
	waits := analysis.Profile()
	names := make([]string, len(waits.LabelSets))
	for i, labels := range waits.LabelSets {
		names[i] = labels[0].Text
	}
	stacks.waits.add(waits, 0, names)
}

// wallTime returns the mean of some requests.
func (d *diagnoser) wallTime(traced []walltime.Request) *result.WallTime {
	type line struct {
		kind string
		call result.Call
	}
	byLine := map[line]int64{}
	for _, r := range traced {
		for _, spent := range r.Spent {
			at := line{kind: spent.Kind}
			if spent.Stack != nil {
				at.call = d.ownLine(spent.Stack.Frames)
			}
			byLine[at] += spent.Time
		}
	}
	heaviestFirst := slices.SortedFunc(maps.Keys(byLine), func(a, b line) int {
		return cmp.Or(cmp.Compare(byLine[b], byLine[a]), cmp.Compare(a.call.File, b.call.File), cmp.Compare(a.call.Line, b.call.Line))
	})
	mean := &result.WallTime{Parts: []result.WallPart{}}
	for _, kind := range result.WallKinds {
		part := result.WallPart{Kind: kind}
		for _, at := range heaviestFirst {
			if at.kind != kind {
				continue
			}
			if part.Time += time.Duration(byLine[at]); part.File == "" {
				part.Function, part.File, part.Line = at.call.Function, at.call.File, at.call.Line
			}
		}
		if part.Time /= time.Duration(len(traced)); part.Time > 0 {
			mean.Total, mean.Parts = mean.Total+part.Time, append(mean.Parts, part)
		}
	}
	slices.SortStableFunc(mean.Parts, func(a, b result.WallPart) int { return cmp.Compare(b.Time, a.Time) })
	return mean
}
