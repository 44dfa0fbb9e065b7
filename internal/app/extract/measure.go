package extract

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/sample"
	"whet.example/whet/internal/measure/sample/replay"
	"whet.example/whet/internal/measure/workload"
)

const (
	// The benchmark is profiled for one second, and then for as long as it takes to get enough samples of the function.
	firstProfile, longestProfile = time.Second, 12 * time.Second
	// With samplesPerRunSample, most of the error by chance is the run's, which more samples here would not lessen.
	samplesPerRunSample, leastWanted, mostWanted = 4, 300, 2500
	// profileRate is in samples a second. Linux takes no more than its timer ticks, of which most kernels have 250 or more.
	profileRate = 250
	// mostTimeRatio is how far the time of one call may differ between the run and the benchmark without a gap.
	mostTimeRatio = 3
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
	var opSeconds float64
	err := sample.Pace(ctx, e.tests(), w, e.variant)
	if err == nil && e.cost.Samples >= leastSamples {
		cost, opSeconds, err = e.profile(ctx, w)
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
		l.RunCallSeconds, l.BenchmarkCallSeconds = e.callSeconds(published), opSeconds/float64(published.Len())
		e.out.Likeness = l
		e.checkCallTime(l)
	}
	return nil
}

// checkCallTime notes a benchmark whose calls do another amount of work. Shares of the time cannot show that.
func (e *extractor) checkCallTime(l *result.Likeness) {
	shorter, longer := min(l.RunCallSeconds, l.BenchmarkCallSeconds), max(l.RunCallSeconds, l.BenchmarkCallSeconds)
	if shorter > 0 && longer > mostTimeRatio*shorter {
		e.gap("the time of one call", fmt.Sprintf("differs by a factor of %.0f, so the benchmark may not show what the function costs in the run", longer/shorter),
			"confirm any gain on the run itself, or extract a function that calls this one")
	}
}

// profile returns the function's cost in the benchmark, and its CPU time in one operation.
func (e *extractor) profile(ctx context.Context, w *run.Workload) (cost sample.Cost, opSeconds float64, err error) {
	file := filepath.Join(filepath.Dir(e.dataPath), "cpu")
	ops := max(2, workload.OpsFor(w, firstProfile))
	wanted := min(max(samplesPerRunSample*e.cost.Samples, leastWanted), mostWanted)
	for isFirst := true; ; isFirst = false {
		process, err := e.tests().Run(ctx, w, workload.Job{
			Variant: e.variant, Ops: ops, Flags: []string{"-test.cpuprofile=" + file}, Env: []string{replay.RateEnv + "=" + strconv.Itoa(profileRate)},
		})
		if err != nil {
			return cost, 0, err
		}
		set, err := input.Stacks(file)
		if err != nil {
			return cost, 0, err
		}
		cost = sample.ReadProfile(e.Source, set).CostOf(e.fn.Decl)
		longer := min(ops*wanted/max(cost.Samples, 1), workload.OpsFor(w, longestProfile))
		if !isFirst || longer < ops*3/2 {
			// A system that takes fewer samples than it was asked for understates the seconds, but not the share.
			// The testing package runs one operation before those that it was asked for.
			return cost, cost.Share * process.CPU.Seconds() / float64(ops+1), nil
		}
		ops = longer
	}
}
