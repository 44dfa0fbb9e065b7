package verify

import (
	"context"
	"fmt"
	"slices"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/experiment"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/proof"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

const (
	// mostTimed bounds the workloads on which a change is timed.
	mostTimed = 12
	// timingTime is about how long benchmarks are timed in all, unless the user asks for more rounds.
	timingTime = 6 * time.Second
	// programTimingTime is the same for a program, whose rounds are longer.
	programTimingTime = 20 * time.Second
	// mostBuiltAhead bounds the packages that are built before it is known whether they will be timed.
	mostBuiltAhead = 2
)

// plan says how hard to time so many workloads.
func (v *Verifier) plan(workloads int) experiment.Plan {
	switch {
	case v.Rounds > 0:
		return experiment.UpTo(v.Rounds)
	case v.Run.Kind == run.Program:
		return experiment.Brief(programTimingTime, workloads)
	}
	return experiment.Brief(timingTime, workloads)
}

// buildAhead builds the binaries for the experiment while the proof runs. The channel is closed when
// it has ended. The tool keeps each build's outcome, so an error shows when the experiment asks for it.
func (v *Verifier) buildAhead(ctx context.Context, workloads []*run.Workload) <-chan struct{} {
	var builds []func()
	var packages []string
	for _, w := range workloads {
		if len(packages) == mostBuiltAhead || slices.Contains(packages, w.Package) {
			continue
		}
		packages = append(packages, w.Package)
		for _, side := range []experiment.Side{v.side(v.old), v.side(v.new)} {
			builds = append(builds, func() { _, _ = side.Suite.Build(ctx, w, side.Variant) })
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer fault.Recover(new(error))
		for _, build := range builds {
			build()
		}
	}()
	return done
}

func (v *Verifier) side(p *source.Program) experiment.Side {
	return experiment.Side{Suite: v.Suite.Of(p.Graph), Variant: gotool.Variant{Files: p.Files, Reuse: p == v.old}}
}

// timedOn lists the workloads that run changed lines. If no function has changed, any could be affected.
func timedOn(report *proof.Report, all []*run.Workload) []*run.Workload {
	return slices.DeleteFunc(slices.Clone(all), func(w *run.Workload) bool {
		return len(report.Funcs) > 0 && !slices.ContainsFunc(report.Funcs, func(f *proof.FuncReport) bool { return slices.Contains(f.Workloads, w) })
	})
}

// experiment times the new version against an older one.
func (v *Verifier) experiment(ctx context.Context, old *source.Program, workloads []*run.Workload, label string) *experiment.Experiment {
	e := &experiment.Experiment{
		Old: v.side(old), New: v.side(v.new), Workloads: workloads, Plan: v.plan(len(workloads)), Progress: v.Progress, Label: label,
	}
	e.Plan.OneCore = true
	if deadline, ok := ctx.Deadline(); ok {
		e.Deadline = deadline.Add(-time.Until(deadline) / 10)
	}
	v.Progress.Left(experiment.Estimate(workloads))
	return e
}

// time runs the experiment that fix does, and judges it alike.
func (v *Verifier) time(ctx context.Context, report *proof.Report, workloads []*run.Workload) error {
	if len(workloads) == 0 {
		v.skipSpeed("no workload of the run executes the changed lines, so the change cannot be timed")
		return nil
	}
	if len(workloads) > mostTimed {
		v.gap(fmt.Sprintf("%d more workloads", len(workloads)-mostTimed), "execute the changed lines, and were not timed", "capture a run of those alone, with --bench")
		workloads = workloads[:mostTimed]
	}
	v.timed = workloads
	comparisons, err := v.experiment(ctx, v.old, workloads, "the patch").Run(ctx)
	v.out.Comparisons = append(v.out.Comparisons, comparisons...)
	if err == nil {
		err = v.checkMovedWork(ctx, report, workloads)
	}
	broken, isBroken := proof.FailedWorkload(err)
	switch {
	case err == nil && v.editedBenchmarks != "":
		v.out.Checks = append(v.out.Checks, result.Check{
			Name: result.CheckSpeed, Status: result.Unknown,
			Detail: "the two sides may time other work: the change needs its own " + v.editedBenchmarks + "",
			Remedy: "keep the names and signatures that the benchmarks use, or read what the change does to them",
		})
	case err == nil:
		speed := proof.SpeedCheck(comparisons)
		if speed.Status == result.Unknown && speed.RoundsNeeded <= experiment.MostRounds {
			speed.Remedy = fmt.Sprintf("add --rounds %d, or try again on a quieter machine", speed.RoundsNeeded)
		}
		v.out.Checks = append(v.out.Checks, speed)
	case ctx.Err() != nil:
		v.skipSpeed(whyEnded(ctx) + " before the change was timed on every workload")
	case isBroken:
		v.out.Checks = append(v.out.Checks, broken)
		if broken.Name != result.CheckSpeed {
			v.skipSpeed("a workload did not end well, so the change was not timed")
		}
	default:
		return err
	}
	return nil
}
