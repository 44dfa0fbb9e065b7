// Package loadtest sends a load from a given time, with no profiling.
package loadtest

import (
	"context"
	"fmt"
	"time"

	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/traffic/load"
)

// Request asks for a load, or for one shard of it.
type Request struct {
	Options   load.Options
	Start     time.Time // zero for now
	UntilStop project.UntilStop
}

// Run waits for the start, and sends the load. Requests that fail are in the result, and are no error of Run.
func Run(ctx context.Context, s *project.Session, req Request) (*load.Result, error) {
	// A mistake must not wait for the start to show, nor a log-in delay it.
	if _, err := req.Options.Prepare(ctx); err != nil {
		return nil, err
	}
	var warnings []string
	switch left := time.Until(req.Start); {
	case req.Start.IsZero():
	case left < -load.Late:
		warnings = append(warnings, "the load started "+unit.Seconds(-left.Seconds())+" after the time that it was given")
	case left > 0:
		s.Progress.Note("waiting %s, until %s", unit.Wait(left), req.Start.Format(time.RFC3339))
		if err := awaitStart(ctx, &req); err != nil {
			return nil, err
		}
	}
	ctx, done := req.UntilStop(ctx)
	defer done()
	o := req.Options
	got := load.Run(ctx, o)
	if got.EndedEarly == "" && o.Shard == nil && got.Requests < o.Requests {
		got.EndedEarly = fmt.Sprintf("the load ended early, after %s of its %s: -d came first", unit.Count(float64(got.Requests)), unit.Plural(int(o.Requests), "request"))
		warnings = append(warnings, got.EndedEarly)
	}
	got.Warnings = append(got.Warnings, warnings...)
	return got, nil
}

// awaitStart waits for the start. After a long wait it logs in again shortly before, since a session may not last.
func awaitStart(ctx context.Context, req *Request) error {
	const lead = 10 * time.Second
	if req.Options.Source.Login != nil && time.Until(req.Start) > 2*lead {
		if err := load.WaitUntil(ctx, req.Start.Add(-lead)); err != nil {
			return err
		}
		if _, err := req.Options.Prepare(ctx); err != nil {
			return err
		}
	}
	return load.WaitUntil(ctx, req.Start)
}
