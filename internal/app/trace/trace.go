// Package trace diagnoses execution traces, and writes a trace's timeline for Perfetto.
package trace

import (
	"compress/gzip"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"whet.example/whet/internal/app/analyze"
	"whet.example/whet/internal/app/diagnose"
	"whet.example/whet/internal/app/outfile"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/app/report/perfetto"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/schedule"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/input"
)

// Request asks for the diagnosis of the traces that some paths name.
type Request struct {
	Paths      []string // none for the latest run
	Window     schedule.Options
	Output     string   // the file for a timeline, if one is wanted
	BuildFlags []string // for reading the checkout here
}

// Result is what the traces say. A part that was not asked for, or not reached, is nil.
type Result struct {
	Diagnosis *result.Diagnosis
	Export    *result.Export
}

// Run diagnoses the traces, and writes the timeline if one is wanted.
func Run(ctx context.Context, s *project.Session, req Request) (res Result, err error) {
	o := req.Window
	o.Timeline = req.Output != ""
	in, err := analyze.Gather(ctx, s, req.Paths)
	if err != nil {
		return res, err
	}
	defer in.Close()
	files, gaps, err := input.Traces(ctx, in.Files)
	switch {
	case err != nil || !o.Timeline:
	case len(files) > 1:
		err = fault.New("a timeline is of one trace, and here are %d", len(files)).Try("name one, such as %s", files[0].Path)
	case in.Holds(req.Output):
		err = outfile.ErrOverwrite(req.Output)
	default:
		err = outfile.Check("-o", in.Resolve(req.Output), outfile.IsTimeline)
	}
	if err != nil {
		return res, err
	}
	lister, done := s.Lister(ctx, in.Runs, req.BuildFlags)
	defer done()
	s.Progress.Step("reading %s", files[0].Name)
	d, analyses, err := diagnose.Traces(ctx, lister.Tool, files, o)
	if err != nil {
		return res, err
	}
	in.Remember(s, req.Paths)
	d.Gaps = slices.Insert(d.Gaps, 0, gaps...)
	res.Diagnosis = d
	if o.Timeline {
		res.Export, err = writeTimeline(in.Resolve(req.Output), analyses[0])
	}
	return res, err
}

func writeTimeline(path string, a *schedule.Analysis) (e *result.Export, err error) {
	e = &result.Export{Format: "perfetto", Path: path}
	var reduced []string
	if t := a.Timeline; t.Grain > 0 {
		reduced = append(reduced, "turns on a core within "+unit.Seconds(float64(t.Grain)/1e9)+" are joined")
	}
	if t := a.Timeline; t.Dropped > 0 {
		reduced = append(reduced, unit.Count(float64(t.Dropped))+" tasks, regions and pauses under "+unit.Seconds(float64(t.Shortest)/1e9)+" are left out")
	}
	e.Reduced = strings.Join(reduced, ", and ")
	e.Bytes, err = outfile.Write(path, func(to io.Writer) error {
		if !strings.HasSuffix(path, ".gz") {
			return perfetto.Write(to, a)
		}
		z := gzip.NewWriter(to)
		return errors.Join(perfetto.Write(z, a), z.Close())
	})
	return e, err
}
