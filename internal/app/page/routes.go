package page

import (
	"context"
	"slices"

	"whet.example/whet/internal/diagnose/walltime"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/requests"
	"whet.example/whet/internal/measure/run"
)

// routesIn names the route of each of a profile's sets of labels, as the table of routes does.
func (j *job) routesIn(set *stack.Set) []string {
	listed := map[string]bool{}
	for _, route := range j.Diagnosis.Routes {
		listed[route.Route] = true
	}
	var namer requests.Namer
	key, names := requests.Key(set), make([]string, len(set.LabelSets))
	for i, labels := range set.LabelSets {
		if names[i] = (stack.Sample{Labels: labels}).Label(key).Text; !listed[names[i]] {
			names[i] = namer.Route(labels, key)
		}
	}
	return names
}

// addWallTime adds the profile of requests' wall time, if any request was traced.
func (j *job) addWallTime(ctx context.Context, r *run.Run) {
	if j.Diagnosis == nil || !slices.ContainsFunc(j.Diagnosis.Routes, func(route result.ServedRoute) bool { return route.Traced > 0 }) {
		return
	}
	files := input.OfRun(r)
	i := slices.IndexFunc(files, func(f input.File) bool { return f.Kind == run.Trace })
	if i < 0 {
		return
	}
	// A trace that cannot be read is already a gap of the timeline.
	if a, err := walltime.Analyze(ctx, files[i].Path, j.req.Window.From, j.req.Window.To); err == nil {
		j.Page.AddWallTime(a.Profile())
	}
}
