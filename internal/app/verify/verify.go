// Package verify puts a change that anyone may have written through the proof: a patch file, or
// the edits since a run. Both versions are overlays, so the user's tree is only read.
package verify

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/experiment"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/stats"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/proof"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// Verifier proves one change to the code that a run measured. Load comes first.
type Verifier struct {
	Suite    *workload.Suite // Load gives it its graph
	Run      *run.Run
	Progress progress.Reporter
	Options

	old, new *source.Program
	changed  []string
	// base is what must be laid over the tree to give the old version, and changes what the new one has in its place, tests included.
	base, changes gotool.Files
	// lost lists the changed files whose old content nobody has kept.
	lost []string
	// editedBenchmarks names a test file whose new version had to be used, and may time other work.
	editedBenchmarks string
	timed            []*run.Workload
	out              result.Verification
}

func (v *Verifier) gap(what, why, remedy string) {
	v.out.Gaps = append(v.out.Gaps, result.Gap{What: what, Why: why, Remedy: remedy})
}

// RunsCode is false if Load found only changes whose old version is lost, so that there is nothing to run.
func (v *Verifier) RunsCode() bool { return v.new != nil }

// Verify makes every check of behaviour, and then, unless that has changed, times the workloads.
// If ctx ends, the result holds what was reached by then, and there is no error.
func (v *Verifier) Verify(ctx context.Context) (*result.Verification, error) {
	if !v.RunsCode() && !v.Standing && len(v.Vouch)+len(v.Assume) > 0 {
		return nil, fault.New("--vouch and --assume name changed functions, and no function has changed").Try("leave them out")
	}
	if !v.RunsCode() {
		v.skipSpeed("the old version cannot be built, so the change was not timed")
		return v.conclude(), nil
	}
	prover := &proof.Prover{Suite: v.Suite, Progress: v.Progress, Vouched: v.Vouch, Assume: conditions(v.Assume), Standing: v.Standing, Quick: v.Quick}
	if len(v.Run.ChangedData()) == 0 {
		prover.DataVersion = v.Run.ID
	}
	for _, w := range v.Run.Workloads {
		prover.Workloads = append(prover.Workloads, &w)
	}
	// Binaries are built in the copy, so it must be there before any is built ahead.
	if err := prover.Isolate(ctx); err != nil && ctx.Err() != nil {
		return v.CutShort(ctx), nil
	} else if err != nil {
		return nil, err
	}
	building, stopBuilding := context.WithCancel(ctx)
	built := v.buildAhead(building, prover.Workloads)
	defer func() {
		stopBuilding()
		<-built
	}()
	report, err := prover.Examine(ctx, v.old, v.new, v.changed)
	if err != nil && ctx.Err() == nil {
		return nil, err
	}
	out := &v.out
	out.Checks, out.Differences = append(out.Checks, report.Checks...), append(out.Differences, report.Differences...)
	out.Unchecked = append(out.Unchecked, report.Unchecked...)
	out.Vouched = inFull(v.Vouch, report.Vouched)
	if v.Standing {
		out.Vouched = inFull(nil, report.Vouched)
	}
	for _, f := range report.Funcs {
		checks := append([]result.Check{}, f.Checks...)
		out.Functions = append(out.Functions, result.FunctionProof{Function: f.Package + "." + f.Name, File: f.File, Line: f.Line, Checks: checks})
	}
	if err != nil {
		return v.CutShort(ctx), nil
	}
	switch decision := proof.Decide(deciding(out)); {
	case decision.Behaviour == result.BehaviourChanged:
		v.skipSpeed("a change that behaves differently is not timed")
		return v.conclude(), nil
	case decision.Check.Name == result.CheckHarness:
		v.skipSpeed("a change that can detect the benchmark is not timed")
		return v.conclude(), nil
	}
	<-built // a build would disturb the timing
	if err := v.time(ctx, report, timedOn(report, prover.Workloads)); err != nil {
		return nil, err
	}
	if err := v.tryKeptBack(ctx); err != nil {
		return nil, err
	}
	return v.conclude(), nil
}

// CutShort gives the result of a verification that ctx ended before every check of behaviour was made.
func (v *Verifier) CutShort(ctx context.Context) *result.Verification {
	remedy := "run `whet verify` again, and let it end"
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		remedy = "raise --budget"
	}
	whole := result.Unchecked{Why: whyEnded(ctx) + " before every check of behaviour was made", Remedy: remedy}
	v.out.Unchecked = slices.Insert(v.out.Unchecked, 0, whole)
	v.skipSpeed(whyEnded(ctx) + " before the change was timed")
	return v.conclude()
}

func whyEnded(ctx context.Context) string {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return "the budget ran out"
	}
	return "whet was interrupted"
}

func (v *Verifier) skipSpeed(why string) {
	v.out.Checks = append(v.out.Checks, result.Check{Name: result.CheckSpeed, Status: result.Skipped, Detail: why})
}

func (v *Verifier) conclude() *result.Verification {
	out := &v.out
	decision := proof.Decide(deciding(out))
	out.Verdict, out.Behaviour, out.Reason = decision.Verdict, decision.Behaviour, decision.Check.Detail
	out.Speed = experiment.Speed(out.Comparisons)
	isFalseGain := slices.ContainsFunc(out.Checks, func(c result.Check) bool {
		return (c.Name == result.CheckVaried || c.Name == result.CheckMovedWork) && c.Status == result.Failed
	})
	if isFalseGain && out.Speed != stats.Worse {
		out.Speed = stats.Same
	} else if v.editedBenchmarks != "" {
		out.Speed = stats.Inconclusive
	} else if open, found := experiment.Unsettled(out.Comparisons); found {
		out.RoundsNeeded = open.Needed
	}
	return out
}

// deciding lists the checks that bear on the verdict. A patch's formatting and vet do not.
func deciding(v *result.Verification) (checks []result.Check) {
	for _, f := range v.Functions {
		if c, failed := result.FirstFailure(f.Checks); failed {
			_, name := stack.Split(f.Function)
			c.Detail = name + " behaves differently " + c.Detail
			checks = append(checks, c)
		}
	}
	for _, c := range v.Checks {
		if c.Name != result.CheckGofmt && c.Name != result.CheckVet {
			checks = append(checks, c)
		}
	}
	if len(v.Unchecked) > 0 {
		checks = append(checks, result.Check{Name: result.CheckOldNew, Status: result.Unknown, Detail: summarize(v.Unchecked)})
	}
	return checks
}

func summarize(unchecked []result.Unchecked) string {
	if unchecked[0].File == "" {
		return unchecked[0].Why
	}
	var names []string
	for _, u := range unchecked {
		name := filepath.Base(u.File)
		if u.Function != "" {
			name = stack.Short(u.Function)
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	const most = 4
	if len(names) > most {
		names = append(names[:most-1], fmt.Sprintf("%d more", len(names)-most+1))
	}
	return "whet could not compare all of the change to " + unit.List(names)
}
