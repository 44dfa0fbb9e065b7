package compare

import (
	"cmp"
	"context"
	"errors"
	"time"

	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/capture"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/proof"
	"whet.example/whet/internal/traffic/replies"
)

// scratchRun is a run that lasts as long as its side.
func (s *side) scratchRun() (*run.Run, error) {
	dir, err := s.tool.TempDir("run")
	return &run.Run{Path: dir, Manifest: run.Manifest{Kind: run.Recheck, Procs: procs()}}, err
}

// tryProgram runs a program once, to learn its pace, its exit status and its rate of errors.
func tryProgram(ctx context.Context, s *side, w *run.Workload) error {
	r, err := s.scratchRun()
	if err != nil {
		return err
	}
	c := capture.Capture{Suite: s.Suite, Run: r, Progress: progress.Silent{}}
	if err := c.Program(ctx, *w, capture.Live{Limit: s.Suite.Timeout, Warmup: 100 * time.Millisecond}); err != nil || ctx.Err() != nil {
		return errors.Join(err, context.Cause(ctx))
	}
	*w = r.Workloads[0]
	f := &workload.Failure{Name: w.Name}
	switch {
	case w.Kind == run.Command && w.Usage.Ended != run.ByItself:
		f.Why, f.Remedy = "did not end by itself", "give it work that ends, or raise --timeout; if it is a server, add --load URL"
	case w.Kind == run.Service && (w.Load.Requests == 0 || w.Usage.Ended == run.ByItself):
		f.Why, f.Remedy = "did not last through its load", "`whet run` shows its output"
	case w.Kind == run.Service && w.Load.MostlyErrors() != "":
		f.Why, f.Remedy = "cannot be timed on this load: "+w.Load.MostlyErrors(), w.Load.Remedy()
		if w.Load.DriverFailed() {
			f.Output = w.Load.Driver.Output
		}
	default:
		return nil
	}
	return f
}

// behaviour looks for a program that does something else on the new side. Skipping work is quick, so its gaps keep a gate from passing.
func (l *Live) behaviour(ctx context.Context) error {
	if l.Program == nil {
		return nil
	}
	l.Progress.Step("checking that both sides behave alike")
	isNew := false
	runs := map[*side][][]workload.Aspect{}
	observe := func(s *side) proof.Observer {
		return func() ([]workload.Aspect, error) {
			isNew = s == l.sides[1]
			aspects, err := s.Suite.Behaviour(ctx, l.timed[0].w, workload.Job{})
			runs[s] = append(runs[s], aspects)
			return aspects, err
		}
	}
	check, err := proof.CompareProgram(l.timed[0].w, observe(l.sides[0]), observe(l.sides[1]))
	if failure, ok := errors.AsType[*workload.Failure](err); ok && ctx.Err() == nil {
		l.failed(failure, isNew)
		return nil
	}
	if w := l.timed[0].w; check.Status == result.Failed && w.Kind == run.Service {
		if more := replies.MoreErrors(workload.Exchanges(runs[l.sides[0]]), workload.Exchanges(runs[l.sides[1]])); more != "" {
			l.failed(&workload.Failure{Name: w.Name, Why: "cannot be compared for speed, since " + more, Remedy: "`whet run` shows its errors and its output"}, true)
			l.timed, l.result.Comparisons = nil, l.result.Comparisons[:0] // failing is often quicker than working
			return nil
		}
	}
	if err != nil {
		return err
	}
	switch check.Status {
	case result.Failed:
		if ctx.Err() != nil {
			return ctx.Err() // whet's stopping may have caused the difference
		}
		l.gap(result.Gap{
			What: programsWork, Why: "differs between the sides, so they may not do the same work: " + check.Detail,
			Remedy: "if that is not meant, `whet verify` looks for the cause",
		})
	case result.Unknown, result.Skipped:
		l.gap(result.Gap{What: programsWork, Why: "could not be compared: " + check.Detail, Remedy: cmp.Or(check.Remedy, "`whet run` shows its output")})
	}
	return nil
}
