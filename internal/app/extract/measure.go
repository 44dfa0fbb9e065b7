package extract

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/sample"
	"whet.example/whet/internal/measure/workload"
)

const (
	// The benchmark is profiled for one second, and then for as long as it takes to get wantedSamples of the function.
	firstProfile, longestProfile = time.Second, 12 * time.Second
	wantedSamples                = 300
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
	w := &run.Workload{Package: e.harness.Package, Name: e.harness.Benchmark}
	var cost sample.Cost
	var ops int
	err := sample.Pace(ctx, e.tests(), w, e.variant)
	if err == nil && e.cost.Samples >= leastSamples {
		cost, ops, err = e.profile(ctx, w)
	}
	failure, failed := errors.AsType[*workload.Failure](err)
	switch {
	case failed:
		e.out.Status = result.ExtractionStarter
		e.out.Gaps = append(e.out.Gaps, result.Gap{
			What: failure.Name, Why: failure.Why + ", although each call works once", Detail: failure.Output,
			Remedy: "the calls probably change something besides their inputs: reset that in the benchmark",
		})
	case err != nil:
		return err
	case e.cost.Samples < leastSamples:
		e.gap(what, fmt.Sprintf("was not measured: the run has %s of the function, and it takes %d", unit.Plural(e.cost.Samples, "sample"), leastSamples),
			"capture a run in which the function does more work")
	case cost.Samples < leastSamples:
		e.gap(what, "was not measured: the benchmark spends hardly any time in the function", "see whether the calls return early for want of something that is missing")
	default:
		l := sample.Compare(e.cost, cost)
		l.RunCallSeconds, l.BenchmarkCallSeconds = e.callSeconds(published), cost.Seconds/float64(ops*published.Len())
		e.out.Likeness = l
	}
	return nil
}

// profile returns the function's cost in the benchmark, and the number of operations that it is of.
func (e *extractor) profile(ctx context.Context, w *run.Workload) (cost sample.Cost, ops int, err error) {
	file := filepath.Join(filepath.Dir(e.dataPath), "cpu")
	ops = max(2, workload.OpsFor(w, firstProfile))
	for isFirst := true; ; isFirst = false {
		if _, err := e.tests().Run(ctx, w, workload.Job{Variant: e.variant, Ops: ops, Flags: []string{"-test.cpuprofile=" + file}}); err != nil {
			return cost, 0, err
		}
		set, err := input.Stacks(file)
		if err != nil {
			return cost, 0, err
		}
		cost = sample.ReadProfile(e.Source, set).CostOf(e.fn.Decl)
		longer := min(ops*wantedSamples/max(cost.Samples, 1), workload.OpsFor(w, longestProfile))
		if !isFirst || longer < ops*3/2 {
			return cost, ops + 1, nil // the testing package runs one before those that it was asked for
		}
		ops = longer
	}
}
