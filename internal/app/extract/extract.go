package extract

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/sample"
	"whet.example/whet/internal/measure/sample/replay"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/gotool"
)

// extractor makes the benchmark of one function.
type extractor struct {
	*project.Project
	*target
	store *run.Store
	out   *result.Extraction

	// One binary serves for the trials and for the profile. It reads whatever is at dataPath.
	harness  *sample.Harness
	variant  gotool.Variant
	dataPath string
}

func (e *extractor) gap(what, why, remedy string) {
	e.out.Gaps = append(e.out.Gaps, result.Gap{What: what, Why: why, Remedy: remedy})
}

func (e *extractor) extract(ctx context.Context, given project.Rerun) (*result.Extraction, error) {
	calls, err := e.record(ctx, given)
	if err != nil {
		return nil, err
	}
	e.out = &result.Extraction{
		Function: e.name, File: e.fn.File.Path, Line: e.fn.File.Line(e.fn.Decl.Pos()), Package: e.fn.Package.Path(), Workload: e.workload.Name,
		Status: result.ExtractionReady, CallsMade: calls.Made, ValuesMasked: calls.Mask(), Variables: calls.Variables(), Others: e.others, Gaps: []result.Gap{},
	}
	trials, err := e.try(ctx, calls)
	if err != nil {
		return nil, err
	}
	e.out.LeftOut = leftOut(trials)
	published, kept := sample.Split(calls, trials)
	if published.Len() == 0 {
		e.out.Status, published = result.ExtractionStarter, sample.Starter(calls, trials)
	} else if err := e.measure(ctx, published); err != nil {
		return nil, err
	}
	e.out.CallsReplayed = published.Len()
	// The trials may have shown more that is missing, so the benchmark is written again.
	b, err := sample.NewBenchmark(e.fn, calls, e.workload.Name)
	if err != nil {
		return nil, err
	}
	e.keepBack(b, kept, trials)
	return e.out, saveDraft(e.Run, e.out, b, published)
}

func (e *extractor) record(ctx context.Context, given project.Rerun) (*sample.Calls, error) {
	if e.Run.Kind == run.Program {
		if err := cmp.Or(e.Provable(), e.PrepareProgram(given)); err != nil {
			return nil, err
		}
		if err := e.allowOneRun(ctx); err != nil {
			return nil, err
		}
	}
	// Tests and benchmarks run in a copy, so that what they write stays out of the user's tree.
	if _, err := e.Suite.Tool.Isolate(ctx); err != nil {
		return nil, err
	}
	e.Progress.Step("recording calls of %s in %s", stack.Short(e.name), e.workload.Name)
	calls, err := sample.Record(ctx, e.Suite, e.workload, e.fn, e.cost.Recursive)
	if err == nil && calls.Len() == 0 {
		err = fault.New("%s made no call of %s that could be recorded", e.workload.Name, stack.Short(e.name)).
			Try("choose a run or tests that call it after its package is initialised")
	}
	return calls, err
}

func (e *extractor) allowOneRun(ctx context.Context) (err error) {
	program := e.Suite.Program
	if !program.Repeat && e.Frontend.CanAsk() {
		program.Repeat, err = e.Frontend.Ask(ctx, "The program will run once more, and the recorded calls of "+stack.Short(e.name)+" many times.")
	}
	if !program.Repeat && err == nil {
		return fault.New("recording calls runs the program once more, and it may not be safe to run twice").Try("%s", project.ErrNeedsRepeat.Remedy)
	}
	return err
}

// try builds the benchmark, and makes each call on its own.
func (e *extractor) try(ctx context.Context, calls *sample.Calls) ([]replay.Trial, error) {
	b, err := sample.NewBenchmark(e.fn, calls, e.workload.Name)
	if err != nil {
		return nil, err
	}
	refusals, err := sample.Refusals(e.fn.Package)
	if err != nil {
		return nil, err
	}
	dir, err := e.Suite.Tool.TempDir("data")
	if err != nil {
		return nil, err
	}
	e.harness, e.dataPath = sample.NewHarness(b, e.fn.Package), filepath.Join(dir, "calls.json")
	e.variant = e.harness.Unstopped(e.harness.Variant(refusals, e.dataPath))
	e.Progress.Step("trying %s", unit.Plural(calls.Len(), "call"))
	for {
		if err := edit.WriteFile(e.dataPath, calls.JSON()); err != nil {
			return nil, err
		}
		trials, err := e.harness.Try(ctx, e.tests(), e.variant, calls.Len(), replay.Plan{Limit: e.callLimit(calls)})
		if broken, ok := errors.AsType[*gotool.BuildError](err); ok {
			return nil, fault.New("the benchmark does not build with the tests of %s", broken.Package).Quote(workload.Excerpt(broken.Output)).
				Try("mend those if `go vet` fails on them too; otherwise this is a fault in whet, so choose another function")
		}
		if err != nil || !calls.Forget(sample.UnknownTypes(trials)) {
			return trials, err
		}
	}
}

// tests returns the suite for the test binary of the function's package. The run's arguments may be for another binary.
func (e *extractor) tests() *workload.Suite {
	suite := *e.Suite
	if suite.Program = nil; e.workload.Kind != "" || e.workload.Package != e.fn.Package.Path() {
		suite.Args = nil
	}
	return &suite
}

// callSeconds is the CPU time of one call in the run, or 0.
func (e *extractor) callSeconds(calls *sample.Calls) float64 {
	if e.work == 0 || calls.Made == 0 {
		return 0
	}
	return e.cost.Seconds / float64(e.work) / (float64(calls.Made) / calls.Work)
}

// callLimit is the time after which a call is taken to wait for something that is missing.
func (e *extractor) callLimit(calls *sample.Calls) time.Duration {
	usual := time.Duration(e.callSeconds(calls) * float64(time.Second))
	return 5*time.Second + min(100*usual, 10*workload.Expected(e.workload, 1))
}

// leftOut counts the calls that failed their trial, by reason.
func leftOut(trials []replay.Trial) []result.LeftOut {
	const most, longest = 4, 200
	list := []result.LeftOut{}
	for _, trial := range trials {
		if trial.Failure == "" {
			continue
		}
		why := redact.Shorten(trial.Failure, longest)
		if len(list) >= most && !slices.ContainsFunc(list, func(l result.LeftOut) bool { return l.Why == why }) {
			why = "fails in another way"
		}
		i := slices.IndexFunc(list, func(l result.LeftOut) bool { return l.Why == why })
		if i < 0 {
			i, list = len(list), append(list, result.LeftOut{Why: why})
		}
		list[i].Calls++
	}
	return list
}

// keepBack stores the calls that verify is to try.
func (e *extractor) keepBack(b *sample.Benchmark, kept *sample.Calls, trials []replay.Trial) {
	const what = "the calls to keep back for verify"
	if kept.Len() == 0 {
		if e.out.Status == result.ExtractionReady {
			e.gap(what, "are none, since too few of the calls differ", "record a run with more varied inputs")
		}
		return
	}
	k := &sample.Kept{Harness: *sample.NewHarness(b, e.fn.Package), Function: e.name, Calls: kept.Len(), Data: kept.JSON()}
	for _, trial := range trials {
		k.Longest = max(k.Longest, trial.Time)
	}
	if err := k.SaveDraft(e.store, e.Run.ID); err != nil {
		e.gap(what, "could not be stored: "+err.Error(), "set WHET_DIR to a folder that you can write to")
		return
	}
	e.out.CallsKeptBack = kept.Len()
}
