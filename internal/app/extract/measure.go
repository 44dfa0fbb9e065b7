package extract

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/sample"
	"whet.example/whet/internal/measure/workload"
)

const (
	// profileTime is the time for which the benchmark is profiled. The profiler takes 100 samples a second.
	profileTime = 3 * time.Second
	// leastSamples is the fewest from which shares are worth comparing.
	leastSamples = 10
)

// measure runs the benchmark, and compares the function's profile in it with that in the run.
func (e *extractor) measure(ctx context.Context, published *sample.Calls) error {
	const what = "the likeness of the profiles"
	if err := edit.WriteFile(e.dataPath, published.JSON()); err != nil {
		return err
	}
	e.Progress.Step("profiling %s", e.harness.Benchmark)
	suite, w := e.tests(), &run.Workload{Package: e.harness.Package, Name: e.harness.Benchmark}
	file, ops := filepath.Join(filepath.Dir(e.dataPath), "cpu"), 0
	err := sample.Pace(ctx, suite, w, e.variant)
	if err == nil && e.cost.Samples >= leastSamples {
		ops = max(2, workload.OpsFor(w, profileTime))
		_, err = suite.Run(ctx, w, workload.Job{Variant: e.variant, Ops: ops, Flags: []string{"-test.cpuprofile=" + file}})
	}
	if failure, ok := errors.AsType[*workload.Failure](err); ok {
		e.out.Status = result.ExtractionStarter
		e.out.Gaps = append(e.out.Gaps, result.Gap{
			What: failure.Name, Why: failure.Why + ", although each call works once", Detail: failure.Output,
			Remedy: "the calls probably change something besides their inputs: reset that in the benchmark",
		})
		return nil
	} else if err != nil {
		return err
	}
	if e.cost.Samples < leastSamples {
		e.gap(what, fmt.Sprintf("was not measured: the run has only %d of the %d samples of the function that it takes", e.cost.Samples, leastSamples),
			"capture a run in which the function does more work")
		return nil
	}
	set, err := input.Stacks(file)
	if err != nil {
		return err
	}
	cost := sample.ReadProfile(e.Source, set).CostOf(e.fn.Decl)
	if cost.Samples < leastSamples {
		e.gap(what, "was not measured: the benchmark spends hardly any time in the function", "see whether the calls return early for want of something that is missing")
		return nil
	}
	l := sample.Compare(e.cost, cost)
	// The testing package runs one operation before those that it was asked for.
	l.RunCallSeconds, l.BenchmarkCallSeconds = e.callSeconds(published), cost.Seconds/float64((ops+1)*published.Len())
	e.out.Likeness = l
	return nil
}
