// Package push sends a run's profiles to a profile store.
package push

import (
	"context"
	"slices"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/view"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fleet"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
)

// prepare merges a run's profiles of the wanted kinds. It fails if none has a sample.
func prepare(ctx context.Context, r *run.Run, wanted []string) (*fleet.Upload, error) {
	upload := &fleet.Upload{Gaps: []result.Gap{}}
	for _, kind := range fleet.Kinds() {
		files := slices.DeleteFunc(input.OfRun(r), func(f input.File) bool { return f.Kind != kind })
		if len(files) == 0 || !slices.Contains(wanted, kind) {
			continue
		}
		merged, v, err := view.Merge(ctx, &view.Query{Files: files, Choice: view.Choice{Kind: kind}})
		if err != nil {
			return nil, err
		}
		if upload.Add(kind, merged, timeCovered(r, kind)) {
			upload.Gaps = append(upload.Gaps, v.Gaps...)
		} else if len(wanted) < len(fleet.Kinds()) {
			upload.Gaps = append(upload.Gaps, view.NoSamples(kind, "the "+kind+" profile"))
		}
	}
	if upload.Empty() {
		return nil, fault.New("there is nothing to push: no profile of %s has a sample", unit.List(wanted)).
			Try("name a run or profiles; a store takes no traces, logs or benchmark results")
	}
	return upload, nil
}

// timeCovered adds up the time that a run's profiles of one kind cover.
func timeCovered(r *run.Run, kind string) time.Duration {
	seconds := 0.0
	for _, w := range r.Workloads {
		for _, p := range w.Profiles {
			if p.Kind == kind {
				seconds += p.Seconds
			}
		}
	}
	return time.Duration(seconds * float64(time.Second))
}
