package input

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/unpack"
	"whet.example/whet/internal/measure/run"
)

// Traces picks the execution traces among some files, and names the bad files. It fails if there is no trace.
func Traces(ctx context.Context, files []File) (traces []File, gaps []result.Gap, err error) {
	var rejects Rejects
	for _, f := range files {
		if f.Kind != "" && f.Kind != run.Trace {
			continue
		}
		c := &Content{Err: f.Err}
		if f.Err == nil {
			var s *unpack.Stream
			s, c.Err = unpack.Open(ctx, f.Path)
			if c.Err == nil {
				c.Format = s.Format
				s.Close()
			}
		}
		if c.Err == nil && c.Format != unpack.Trace && f.Named {
			c = Read(ctx, f)
			if c.Err == nil {
				c.Err = fault.New("is %s, not an execution trace", Describe(c.Kinds()...)).Try("`whet analyze` reads it")
			}
		}
		if errors.Is(c.Err, unpack.ErrEmpty) {
			c.Err = fault.New("is empty").Try("call trace.Stop before the program exits (os.Exit and log.Fatal skip deferred calls); or else check that the download worked")
		}
		if c.Err != nil {
			rejects.Add(f, c)
		} else if c.Format == unpack.Trace {
			traces = append(traces, f)
		}
	}
	switch gaps = rejects.Gaps(); {
	case len(traces) > 0:
		return traces, gaps, nil
	case slices.ContainsFunc(files, func(f File) bool { return f.Named }) && len(gaps) > 0:
		return nil, nil, rejects.Failure()
	}
	return nil, nil, fault.New("there is no execution trace here").Try("take one with `whet run PKG`, `whet bench PKG --trace` or `whet attach URL --trace`")
}

// TraceName says which of a run's traces one is.
func TraceName(w run.Workload, p run.Profile) string {
	name := cmp.Or(p.Source, w.Name)
	if strings.Contains(p.File, "flight") {
		name += " (flight recorder)"
	}
	return name
}
