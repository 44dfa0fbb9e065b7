package fix

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"whet.example/whet/internal/app/diagnose"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/capture"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/gotool"
)

// A fix that releases a resource is not meant to be faster. It has to stop the growth that its finding rests on.

func (c *candidate) releases() bool { return c.rule.Releases }

func anyReleases(candidates []*candidate) bool {
	return slices.ContainsFunc(candidates, (*candidate).releases)
}

// mendsFailingLoad reports whether all that is asked for is releases, in a service that lasted through its load.
// That most of its requests failed is then what they are to mend.
func mendsFailingLoad(p *project.Project, selection Selection) bool {
	w := p.Run.Workloads[0]
	chosen := slices.DeleteFunc(slices.Clone(p.Diagnosis.Findings), func(f result.Finding) bool { return !selection.hasRewrite(f) || !selection.wants(f) })
	return w.Kind == run.Service && w.Load.Requests > 0 && w.Usage.Ended == run.AfterLoad && len(chosen) > 0 &&
		!slices.ContainsFunc(chosen, func(f result.Finding) bool { return !p.Diagnosis.Hits[f.ID].Rule.Releases })
}

// withoutReleases returns the candidates that are judged by their speed.
func withoutReleases(candidates []*candidate) []*candidate {
	return slices.DeleteFunc(slices.Clone(candidates), (*candidate).releases)
}

// checkGrowth runs the current code as the first run was, and looks for what had piled up then. It does not ask
// whether the finding is still there, since with the path mended that would be gone whatever grows.
func (o *Optimizer) checkGrowth(ctx context.Context, fixes []*candidate) (result.Check, error) {
	unknown := func(why string) result.Check {
		return result.NewCheck(result.CheckGrowth, result.Unknown, "it is not known whether the growth stops: %s", why)
	}
	dir, err := o.Suite.Tool.TempDir("run")
	if err != nil {
		return result.Check{}, err
	}
	output, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return result.Check{}, err
	}
	defer func() { _ = output.Close() }()
	r := &run.Run{Path: dir, Manifest: run.Manifest{Kind: run.Recheck, Procs: o.Run.Procs}}
	again := capture.Capture{Suite: o.Suite.Of(o.current.Graph), Variant: gotool.Variant{Files: o.current.Files}, Run: r, Progress: prefixed{o.Progress, "watching for growth: "}}
	first := o.Run.Workloads[0]
	live := capture.Live{Profiles: []string{run.Heap, run.Goroutine, run.Block}, Warmup: time.Second, Console: output, Once: true}
	err = again.Program(ctx, run.Workload{Kind: first.Kind, Package: first.Package, Name: first.Name}, live)
	if ctx.Err() != nil {
		return result.Check{}, context.Cause(ctx)
	} else if failure, ok := errors.AsType[*workload.Failure](err); ok {
		return unknown(failure.Error()), nil
	} else if err != nil {
		return result.Check{}, err
	}
	if len(r.Workloads) == 0 || !isComparable(&first, &r.Workloads[0]) {
		return unknown("the run with the fix ended another way, or too soon for its snapshots"), nil
	}
	now := diagnose.Run(o.current, r)
	if now.Piles == nil {
		return unknown("the search for it failed"), nil
	}
	for _, c := range fixes {
		for _, key := range c.piles {
			if fact := now.Piles[key]; fact != "" {
				return result.NewCheck(result.CheckGrowth, result.Failed, "the growth goes on. %s", fact), nil
			}
		}
	}
	return result.NewCheck(result.CheckGrowth, result.Passed, "the growth stops: in a fresh run, what had piled up no longer does"), nil
}

// isComparable reports whether a second run could have shown the growth of the first.
func isComparable(first, second *run.Workload) bool {
	const fewest = 3
	snapshots := func(w *run.Workload) int {
		return len(slices.DeleteFunc(slices.Clone(w.Profiles), func(p run.Profile) bool { return p.Kind != run.Goroutine }))
	}
	if first.Load != nil && (second.Load == nil || second.Load.Requests == 0 || second.Load.MostlyErrors() != "") {
		return false
	}
	return second.Usage.Ended == first.Usage.Ended && second.Exit == first.Exit && snapshots(second) >= min(fewest, snapshots(first))
}
