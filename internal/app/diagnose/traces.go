package diagnose

import (
	"cmp"
	"context"
	"slices"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/diagnose/schedule"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// traced is the analysis of one of a run's traces, or the gap for why there is none.
type traced struct {
	*schedule.Analysis
	workload int
	gap      *result.Gap
}

func analyzeTrace(ctx context.Context, name, path string, workload int, o schedule.Options) traced {
	a, err := schedule.Analyze(ctx, name, path, o)
	if err != nil {
		e := fault.From(err)
		return traced{gap: &result.Gap{What: name, Why: e.Cause, Remedy: e.Remedy, Detail: e.Detail}}
	}
	return traced{Analysis: a, workload: workload}
}

func analyzeTraces(ctx context.Context, r *run.Run) (all []traced) {
	for i, w := range r.Workloads {
		for _, p := range w.Profiles {
			if p.Kind == run.Trace {
				all = append(all, analyzeTrace(ctx, cmp.Or(p.Name, input.TraceName(w, p)), r.File(p.File), i, schedule.Options{}))
			}
		}
	}
	return all
}

func addExtents(extents stack.Extents, traces []traced) {
	for _, t := range traces {
		if t.Analysis == nil {
			continue
		}
		for _, place := range t.Clues.Places {
			for _, f := range place.Frames {
				extents.Add([]stack.Extent{{Function: stack.Function{Name: f.Function, File: f.File}, Last: f.Line}})
			}
		}
	}
}

// Traces diagnoses trace files by themselves. tool is as for Foreign. It fails if none can be read.
func Traces(ctx context.Context, tool *gotool.Tool, files []input.File, o schedule.Options) (*result.Diagnosis, []*schedule.Analysis, error) {
	r := &run.Run{Manifest: run.Manifest{Kind: run.Analyze}}
	var traces []traced
	var analyses []*schedule.Analysis
	var gaps []result.Gap
	for i, f := range files {
		r.Workloads = append(r.Workloads, run.Workload{Kind: run.Saved, Name: f.Name, Profiles: []run.Profile{{Kind: run.Trace, Name: f.Name}}})
		traces = append(traces, analyzeTrace(ctx, f.Name, f.Path, i, o))
		if traces[i].gap != nil {
			gaps = append(gaps, *traces[i].gap)
		} else {
			analyses = append(analyses, traces[i].Analysis)
		}
	}
	if len(analyses) == 0 {
		return nil, nil, run.Failure(gaps)
	}
	extents := stack.Extents{}
	addExtents(extents, traces)
	program, differing := source.Foreign(tool, source.Checkout(ctx, tool, extents), extents)
	d := diagnose(program, r, traces)
	d.Gaps = append(d.Gaps, sourceGaps(program, differing, d)...)
	return &d.Diagnosis, analyses, context.Cause(ctx)
}

// traces adds each trace's summary and findings. A fault that several show is reported where it weighs most.
func (d *diagnoser) traces(traces []traced) {
	var faults []traceFault
	for _, t := range traces {
		if t.gap != nil {
			d.Gaps = append(d.Gaps, *t.gap)
			continue
		}
		d.Gaps, d.Traces = append(d.Gaps, t.Gaps...), append(d.Traces, &t.Trace)
		faults = append(faults, newTraceChecker(d.program, &d.run.Workloads[t.workload], t).faults()...)
	}
	if len(d.Traces) > 0 {
		d.Trace = d.Traces[0]
		if len(d.Traces) == 1 {
			d.Traces = nil
		}
	}
	slices.SortStableFunc(faults, func(a, b traceFault) int { return cmp.Compare(b.cost.Share, a.cost.Share) })
	for i, s := range faults {
		if slices.ContainsFunc(faults[:i], func(e traceFault) bool { return e.rule == s.rule && e.cost.Site.Function == s.cost.Site.Function }) {
			continue
		}
		var f *result.Finding
		if s.cost.Site.Function == "" {
			f = d.placeless(s.rule, d.run.Workloads[s.cost.Workload], s.of, s.cost.Share)
		} else {
			f = d.add(s.hit(), d.declared(s.cost.Site))
		}
		f.MostGain = 0
		f.Cost, f.Message, f.Advice, f.Mechanisms, f.FromTrace = s.of, s.message, cmp.Or(s.advice, f.Advice), []result.Mechanism{}, true
	}
}
