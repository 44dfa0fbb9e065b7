package verify

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"time"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/experiment"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/sample"
	"whet.example/whet/internal/measure/sample/replay"
	"whet.example/whet/internal/measure/stats"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/proof"
	"whet.example/whet/internal/toolchain/gotool"
)

// tryKeptBack compares and times the change on the calls that extract kept back from its benchmarks.
// It follows the timing of the run's own workloads, and can only take a gain away.
func (v *Verifier) tryKeptBack(ctx context.Context) error {
	all, err := sample.AllKept(run.StoreFor(v.Run.Root))
	if err != nil {
		v.gap("some calls that extract kept back", "cannot be read: "+err.Error(), "delete that file, and extract the function again")
	}
	for _, k := range all {
		published := slices.DeleteFunc(slices.Clone(v.out.Comparisons), func(c result.Comparison) bool { return c.Package != k.Package || c.Name != k.Benchmark })
		if len(published) == 0 && !v.changesFunction(k) {
			continue
		}
		err := v.tryKept(ctx, k, published)
		_, isBroken := errors.AsType[*gotool.BuildError](err)
		_, hasFailed := errors.AsType[*workload.Failure](err)
		if err == nil {
			continue
		} else if !isBroken && !hasFailed && ctx.Err() == nil {
			return err
		}
		why := "could not be replayed: " + fault.From(err).Cause
		if ctx.Err() != nil {
			why = "were not timed, since " + whyEnded(ctx)
		}
		v.gap("the calls kept back from "+k.Benchmark, why, "if the function's signature or types have changed, extract it again")
		if gain, _ := experiment.Judge(published); gain {
			v.doubtGain(result.NewCheck(result.CheckSpeed, result.Unknown, "%s is faster, but the calls kept back from it %s", k.Benchmark, why))
		}
	}
	return nil
}

// changesFunction reports whether the change is to a function whose benchmark is still in the tree.
func (v *Verifier) changesFunction(k *sample.Kept) bool {
	pkg, name := stack.Split(k.Function)
	isChanged := slices.ContainsFunc(v.out.Functions, func(f result.FunctionProof) bool { return f.Function == pkg+"."+name })
	return isChanged && fspath.Exists(k.File) && v.old.Graph.Package(k.Package) != nil && v.new.Graph.Package(k.Package) != nil
}

// doubtGain puts a check in the place of a speed check that has passed.
func (v *Verifier) doubtGain(c result.Check) {
	if i := slices.IndexFunc(v.out.Checks, func(c result.Check) bool { return c.Name == result.CheckSpeed && c.Status == result.Passed }); i >= 0 {
		v.out.Checks[i] = c
	}
}

func (v *Verifier) tryKept(ctx context.Context, k *sample.Kept, published []result.Comparison) error {
	v.Progress.Step("replaying the calls kept back from %s", k.Benchmark)
	dir, err := v.Suite.Tool.TempDir("data")
	if err != nil {
		return err
	}
	dataPath := filepath.Join(dir, "calls.json")
	if err := edit.WriteFile(dataPath, k.Data); err != nil {
		return err
	}
	before, after := v.side(v.old), v.side(v.new)
	for _, side := range []*experiment.Side{&before, &after} {
		side.Variant = k.Variant(side.Variant.Files, dataPath)
		if side.Suite.Program = nil; len(published) == 0 {
			side.Suite.Args = nil // they are for another binary
		}
	}
	// The old version runs both before and after the new, so that an outcome which follows the clock is seen to vary.
	var trials [3][]replay.Trial
	for i, side := range []experiment.Side{before, after, before} {
		if trials[i], err = k.Try(ctx, side.Suite, side.Variant, k.Calls, replay.Plan{Compare: true, Limit: 10*time.Second + 100*k.Longest}); err != nil {
			return err
		}
	}
	check := compareKept(k.Benchmark, trials[0], trials[1], trials[2])
	// Calls that break a precondition of the user's may be among them, and the user answers for a function that they vouch for.
	if check.Status != result.Passed && len(v.Assume)+len(v.out.Vouched) > 0 {
		check.Status = result.Skipped
	}
	v.out.Checks = append(v.out.Checks, check)
	if gain, _ := experiment.Judge(published); !gain || check.Status == result.Failed {
		return nil
	}
	w := &run.Workload{Package: k.Package, Name: k.Benchmark}
	if err := sample.Pace(ctx, before.Suite, w, before.Variant); err != nil {
		return err
	}
	e := v.experiment(ctx, v.old, []*run.Workload{w}, "the calls kept back")
	e.Old, e.New = before, after
	kept, err := e.Run(ctx)
	if err != nil {
		return err
	}
	for i := range kept {
		kept[i].Name += " (kept back)"
	}
	v.out.Comparisons = append(v.out.Comparisons, kept...)
	if c := judgeKept(published, kept); c.Status == result.Unknown {
		v.doubtGain(c)
	} else if c.Status == result.Failed {
		v.out.Checks = append(v.out.Checks, c)
	}
	return nil
}

// compareKept judges the outcomes of the calls on the new version by those on the old one, which ran twice.
func compareKept(benchmark string, before, after, again []replay.Trial) result.Check {
	var compared, different int
	var example string
	isPrivate := false
	for i, old := range before {
		isSteady := old.Failure == "" && len(old.Outcomes) == 1 && slices.Equal(old.Outcomes, again[i].Outcomes)
		if !isSteady || after[i].Failure == sample.NotTried {
			continue
		}
		if compared++; after[i].Failure == "" && slices.Contains(after[i].Outcomes, old.Outcomes[0]) {
			continue
		}
		if different++; different == 1 {
			example = "returns, writes or leaves something else"
		}
		if after[i].Failure != "" {
			example = redact.Shorten(after[i].Failure, 200)
		}
		isPrivate = isPrivate || old.Private || after[i].Failure == replay.Stuck
	}
	what := "kept back from " + benchmark
	changedType := changedShape(before, after)
	switch {
	case compared == 0:
		return result.NewCheck(result.CheckKeptCalls, result.Skipped, "no call %s has the same outcome twice on the old code", what)
	case different == 0:
		return result.NewCheck(result.CheckKeptCalls, result.Passed, "the same on %s %s", unit.Plural(compared, "call"), what)
	case changedType != "":
		return result.NewCheck(result.CheckKeptCalls, result.Skipped, "the calls %s were recorded with other fields in %s", what, stack.Short(changedType))
	}
	c := result.NewCheck(result.CheckKeptCalls, result.Failed, "on %d of %s %s, the new code %s", different, unit.Plural(compared, "call"), what, example)
	if isPrivate {
		// The new code may keep its private state in another way, and then never meets such inputs.
		c.Status, c.Remedy = result.Unknown, "if the change gives private fields another meaning, extract the function again; otherwise mend it"
	}
	return c
}

// changedShape names a struct type that the two versions give different fields, or returns "".
func changedShape(before, after []replay.Trial) (changed string) {
	shapes := map[string]string{}
	for _, trial := range slices.Concat(before, after) {
		for name, shape := range trial.Shapes {
			if earlier, ok := shapes[name]; ok && earlier != shape {
				changed = max(changed, name)
			}
			shapes[name] = shape
		}
	}
	return changed
}

// judgeKept says whether a gain on a benchmark's own calls holds on those that were kept back.
func judgeKept(published, kept []result.Comparison) result.Check {
	timeOf := func(all []result.Comparison) result.Comparison {
		return all[max(0, slices.IndexFunc(all, result.Comparison.IsSpeed))]
	}
	shown, hidden := timeOf(published), timeOf(kept)
	detail := fmt.Sprintf("the gain holds only on the calls in %s, which take %s of their old time; those kept back take %s", shown.Name, shown.Interval(), hidden.Interval())
	// A change that is a little faster on any input, and far faster on the known ones, does not have the gain that it shows.
	const leastPart, leastGap = 1.0 / 3, 2
	if shown.Verdict == stats.Better && hidden.Low > math.Pow(shown.High, leastPart) && hidden.Low > leastGap*shown.High {
		return result.NewCheck(result.CheckVaried, result.Failed, "%s", detail)
	}
	c := proof.SpeedCheck(kept)
	switch c.Status {
	case result.Failed:
		return result.NewCheck(result.CheckVaried, result.Failed, "%s", detail)
	case result.Unknown:
		c.Remedy = fmt.Sprintf("add --rounds %d, or try again on a quieter machine", min(c.RoundsNeeded, experiment.MostRounds))
	}
	return c
}
