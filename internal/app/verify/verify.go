// Package verify puts a change that anyone may have written through the proof: a patch file, or
// the edits since a run. Both versions are overlays, so the user's tree is only read.
package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/experiment"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/proof"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// mostTimed bounds the workloads on which a change is timed.
const mostTimed = 12

// Verifier proves one change to the code that a run measured. Load comes first.
type Verifier struct {
	Suite    *workload.Suite // Load gives it its graph
	Run      *run.Run
	Progress progress.Reporter

	old, new *source.Program
	changed  []string
	out      result.Verification
}

func (v *Verifier) gap(what, why, remedy string) {
	v.out.Gaps = append(v.out.Gaps, result.Gap{What: what, Why: why, Remedy: remedy})
}

// Verify makes every check of behaviour, and then, unless that has changed, times the workloads.
func (v *Verifier) Verify(ctx context.Context) (*result.Verification, error) {
	prover := &proof.Prover{Suite: v.Suite, Progress: v.Progress}
	for _, w := range v.Run.Workloads {
		prover.Workloads = append(prover.Workloads, &w)
	}
	report, err := prover.Examine(ctx, v.old, v.new, v.changed)
	if err != nil {
		return nil, err
	}
	out := &v.out
	out.Checks, out.Differences, out.Gaps = append(out.Checks, report.Checks...), append(out.Differences, report.Differences...), append(out.Gaps, report.Gaps...)
	for _, f := range report.Funcs {
		out.Functions = append(out.Functions, result.FunctionProof{Function: f.Package + "." + f.Name, File: f.File, Line: f.Line, Checks: f.Checks})
	}
	speed := result.Check{Name: result.CheckSpeed, Status: result.Skipped, Detail: "a change that behaves differently is not timed"}
	if out.Behaviour, out.Reason = behaviour(report); out.Behaviour != result.BehaviourChanged {
		if speed, err = v.time(ctx, timedOn(report, prover.Workloads)); err != nil {
			return nil, err
		}
	}
	out.Checks = append(out.Checks, speed)
	switch {
	case out.Behaviour == result.BehaviourChanged:
		out.Verdict = result.Rejected
	case speed.Status == result.Failed:
		out.Verdict, out.Reason = result.Rejected, speed.Detail
	case out.Behaviour == result.BehaviourUnknown:
		out.Verdict = result.Withheld
	case speed.Status == result.Skipped:
		out.Verdict, out.Reason = result.Withheld, speed.Detail
	default:
		out.Verdict, out.Reason = result.Accepted, speed.Detail
	}
	return out, nil
}

// behaviour sums up the checks that speak of it. Formatting and vet do not.
func behaviour(report *proof.Report) (verdict, reason string) {
	has := func(checks []result.Check, names ...string) bool {
		return slices.ContainsFunc(checks, func(c result.Check) bool {
			return slices.Contains(names, c.Name) && (c.Status == result.Passed || c.Status == result.Partial)
		})
	}
	var unchecked []string
	for _, f := range report.Funcs {
		if c, failed := result.FirstFailure(f.Checks); failed {
			return result.BehaviourChanged, f.Name + " behaves differently " + c.Detail
		}
		if !has(f.Checks, result.CheckOldNew) && !f.Tested && (len(f.Workloads) == 0 || !has(report.Checks, result.CheckProgram)) {
			unchecked = append(unchecked, f.Name)
		}
	}
	for _, c := range report.Checks {
		if c.Status == result.Failed && c.Name != result.CheckGofmt && c.Name != result.CheckVet {
			return result.BehaviourChanged, c.Detail
		}
	}
	switch {
	case len(unchecked) > 0:
		return result.BehaviourUnknown, "no test and no comparison ran the changed lines of " + strings.Join(unchecked, ", ")
	case len(report.Funcs) == 0 && len(report.Gaps) > 0 && !has(report.Checks, result.CheckProgram, result.CheckTests):
		return result.BehaviourUnknown, report.Gaps[0].What + " " + report.Gaps[0].Why
	}
	return result.BehaviourSame, ""
}

// timedOn lists the workloads that run changed lines. If no function has changed, any could be affected.
func timedOn(report *proof.Report, all []*run.Workload) []*run.Workload {
	return slices.DeleteFunc(slices.Clone(all), func(w *run.Workload) bool {
		return len(report.Funcs) > 0 && !slices.ContainsFunc(report.Funcs, func(f *proof.FuncReport) bool { return slices.Contains(f.Workloads, w) })
	})
}

// time runs the experiment that fix does, and judges it alike.
func (v *Verifier) time(ctx context.Context, workloads []*run.Workload) (result.Check, error) {
	speed := func(status result.Status, detail string) (result.Check, error) {
		return result.Check{Name: result.CheckSpeed, Status: status, Detail: detail}, nil
	}
	if len(workloads) == 0 {
		return speed(result.Skipped, "no workload of the run executes the changed lines, so the change cannot be timed")
	}
	if len(workloads) > mostTimed {
		v.gap(fmt.Sprintf("%d more workloads", len(workloads)-mostTimed), "execute the changed lines, and were not timed", "capture a run of those alone, with --bench")
		workloads = workloads[:mostTimed]
	}
	side := func(p *source.Program) experiment.Side {
		return experiment.Side{Suite: v.Suite.Of(p.Graph), Variant: gotool.Variant{Files: p.Files}}
	}
	e := experiment.Experiment{Old: side(v.old), New: side(v.new), Workloads: workloads, Progress: v.Progress, Label: "the patch"}
	if deadline, ok := ctx.Deadline(); ok {
		e.Deadline = deadline.Add(-time.Until(deadline) / 10)
	}
	v.Progress.Left(experiment.Estimate(workloads))
	comparisons, err := e.Run(ctx)
	broken, _ := errors.AsType[*experiment.Broken](err)
	failure, failed := errors.AsType[*workload.Failure](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return speed(result.Skipped, "the budget ran out before the change was timed")
	case failed && !broken.New:
		return speed(result.Skipped, "it could not be timed: on the old code, "+failure.Error())
	case failed:
		v.out.Behaviour, v.out.Reason = result.BehaviourChanged, "with the change, "+failure.Error()
		return speed(result.Failed, v.out.Reason)
	case err != nil:
		return result.Check{}, err
	}
	v.out.Comparisons = append(v.out.Comparisons, comparisons...)
	gain, reason := experiment.Judge(comparisons)
	if gain {
		return speed(result.Passed, reason)
	}
	return speed(result.Failed, reason)
}
