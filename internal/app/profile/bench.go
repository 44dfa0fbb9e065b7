package profile

import (
	"context"
	"time"

	"whet.example/whet/internal/app/fix"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/measure/capture"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// BenchRequest asks for a run of benchmarks or tests.
type BenchRequest struct {
	capture.Request
	Options
	Window time.Duration // for each benchmark's CPU profile; zero chooses
	Trace  bool
}

// Bench profiles benchmarks or tests, stores the run and diagnoses it.
func Bench(ctx context.Context, s *project.Session, req BenchRequest) (fix.Result, error) {
	const building = "building and trying the benchmarks"
	dir, err := s.WorkDir()
	if err != nil {
		return fix.Result{}, err
	}
	dir, req.Patterns = project.Locate(dir, req.Patterns)
	ctx, cancel := req.Budget.Within(ctx, 1)
	defer cancel()
	tool, err := source.OpenTool(ctx, dir, req.BuildFlags)
	if err != nil {
		return fix.Result{}, req.Budget.Explain(err, building)
	}
	defer tool.Close()
	found, err := capture.Find(ctx, tool, req.Request, s.Progress)
	if err != nil {
		return fix.Result{}, req.Budget.Explain(err, building)
	}
	r, err := run.StoreFor(gotool.Root(dir)).Create(newManifest(run.Bench, found, req.Patterns, req.BuildFlags))
	if err != nil {
		return fix.Result{}, err
	}
	limited, cancel := req.forCapture(ctx)
	defer cancel()
	c := capture.Capture{Suite: found.Suite, Run: r, Progress: s.Progress, Window: req.Window, Trace: req.Trace, Counts: true, Untried: found.Names(capture.Untried)}
	what := unit.Plural(len(found.Workloads), "benchmark")
	if found.Workloads[0].Tests != "" {
		what = "the tests of " + unit.Plural(len(found.Workloads), "package")
	}
	if len(c.Untried) > 0 {
		what = "as many benchmarks as fit in the budget"
	}
	s.Progress.Note("Profiling %s: about %s.", what, unit.Wait(c.Estimate(limited, found.Workloads)))
	err = c.Profile(limited, found.Workloads)
	return req.conclude(ctx, &project.Project{Session: s, Run: r, Suite: found.Suite}, err)
}
