package fix

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/experiment"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/stats"
	"whet.example/whet/internal/proof"
	"whet.example/whet/internal/rules"
	"whet.example/whet/internal/toolchain/gotool"
)

// try gives each candidate of a pass its verdict, and makes the accepted ones current.
func (o *Optimizer) try(ctx context.Context, batch []*candidate) error {
	if len(batch) == 0 {
		return nil
	}
	if err := o.checkBehaviour(ctx, batch); err != nil {
		return err
	}
	var accepted, slight, hidden []*candidate
	judge := func(c *candidate, family int) error {
		files, err := apply(append(slices.Clone(accepted), c))
		if err != nil {
			return err
		}
		next := c.base.With(files)
		comparisons, speed, err := o.measure(ctx, o.current.Files, next.Files, o.timedOn(c, c.workloads), family, c.label())
		if err != nil {
			return err
		}
		c.Comparisons = append([]result.Comparison{}, comparisons...)
		c.Checks = slices.DeleteFunc(c.Checks, func(check result.Check) bool { return check.Name == result.CheckSpeed })
		c.Checks = append(c.Checks, speed)
		c.decide()
		if c.Verdict == result.Accepted {
			accepted, o.current = append(accepted, c), next
		}
		return nil
	}
	for _, c := range batch {
		if c.Verdict != "" {
			continue
		}
		if err := judge(c, len(batch)); err != nil {
			return err
		}
		if c.Verdict == result.Accepted && o.Ranker != nil {
			hidden, slight = append(hidden, slight...), nil
		} else if len(c.Comparisons) > 0 && !slices.ContainsFunc(c.Comparisons, func(m result.Comparison) bool { return m.Verdict == stats.Worse }) {
			slight = append(slight, c)
		}
	}
	// In another run's order, a fix can come before one that weighs far more here, whose cost hid its gain.
	for _, c := range hidden {
		if err := judge(c, 2*len(batch)); err != nil {
			return err
		}
	}
	return nil
}

// decide gives a candidate the verdict of its checks.
func (c *candidate) decide() {
	d := proof.Decide(c.Checks)
	c.end(d.Verdict, "%s", d.Check.Detail)
	c.Advice = d.Check.Remedy
}

// apply returns the files that candidates of one pass change.
func apply(candidates []*candidate) (gotool.Files, error) {
	plans := make([]*rules.Plan, len(candidates))
	for i, c := range candidates {
		plans[i] = c.plan
	}
	return rules.Apply(candidates[0].base, plans)
}

// checkBehaviour checks all the candidates at once, which costs little more than one. If
// anything fails, each is checked alone, so that none takes the blame for another.
func (o *Optimizer) checkBehaviour(ctx context.Context, batch []*candidate) error {
	files, err := apply(batch)
	if err != nil {
		return err
	}
	change := proof.Change{Old: batch[0].base, Files: files, Label: batch[0].label()}
	if len(batch) > 1 {
		change.Label = unit.Plural(len(batch), "fix")
	}
	change.SharesState = slices.ContainsFunc(batch, func(c *candidate) bool { return c.shares })
	change.HasIdleBranches = func(file, function string) bool {
		return slices.ContainsFunc(batch, func(c *candidate) bool { return c.idle && c.File == file && slices.Contains(c.decls, function) })
	}
	report, err := o.prover.Check(ctx, change)
	if err != nil {
		return err
	}
	// That one function could not be compared casts no doubt on the others.
	if (report.Decision().Verdict == result.Rejected || proof.Decide(report.Checks).Verdict != result.Accepted) && len(batch) > 1 {
		return o.checkEach(ctx, batch, report.Decision())
	}
	for _, c := range batch {
		c.Checks = append(c.Checks, report.Checks...)
		for _, f := range report.Funcs {
			if slices.Contains(c.plan.Funcs, rules.FuncName{File: f.File, Name: f.Name}) {
				c.take(f)
			}
		}
		switch {
		case proof.Decide(c.Checks).Verdict != result.Accepted:
			c.decide()
		case len(c.workloads) == 0:
			c.end(result.Withheld, "no workload executes the changed lines in a short run, so the fix cannot be timed")
			if o.Suite.Program != nil {
				c.Advice = "give it the same standard input as before; if it skips work that it has done once, undo that with --reset CMD"
			}
		}
	}
	return nil
}

// checkEach checks alone the candidates that did not pass together. A test that failed only once
// may well pass now, so unless one of them shows the same doubt, it stays with them all.
func (o *Optimizer) checkEach(ctx context.Context, batch []*candidate, together proof.Decision) error {
	explained := together.Check.Status != result.Unknown
	for _, c := range batch {
		if err := o.checkBehaviour(ctx, []*candidate{c}); err != nil {
			return err
		}
		alone := proof.Decide(c.Checks)
		explained = explained || (alone.Verdict != result.Accepted && alone.Check.Name == together.Check.Name)
	}
	for _, c := range batch {
		if !explained && c.Verdict == "" {
			doubt := together.Check
			doubt.Name, doubt.Detail = result.CheckWholePatch, "together with the other fixes, "+doubt.Detail
			c.Checks = append(c.Checks, doubt)
			c.decide()
		}
	}
	return nil
}

// take adds the checks of one of the candidate's functions, and the workloads that run it.
func (c *candidate) take(f *proof.FuncReport) {
	for _, check := range f.Checks {
		if len(c.decls) > 1 {
			check.Detail = f.Name + ": " + check.Detail
		}
		c.Checks = append(c.Checks, check)
	}
	for _, w := range f.Workloads {
		if !slices.Contains(c.workloads, w) {
			c.workloads = append(c.workloads, w)
		}
	}
}

// timedOn chooses, of the given workloads, the few that judge a candidate: those where its
// finding weighs most, and the quickest, since a fix for large inputs can lose on small ones.
func (o *Optimizer) timedOn(c *candidate, workloads []*run.Workload) []*run.Workload {
	const heaviest = 2
	share := func(w *run.Workload) float64 {
		i := slices.IndexFunc(c.finding.Benchmarks, func(b result.Weight) bool { return b.Name == w.Name && b.Package == w.Package })
		if i < 0 {
			return 0
		}
		return c.finding.Benchmarks[i].Share
	}
	sorted := slices.Clone(workloads)
	slices.SortStableFunc(sorted, func(a, b *run.Workload) int { return cmp.Compare(share(b), share(a)) })
	if len(sorted) <= heaviest {
		return sorted
	}
	quickest := slices.MinFunc(sorted[heaviest:], func(a, b *run.Workload) int { return cmp.Compare(a.OpSeconds, b.OpSeconds) })
	return append(sorted[:heaviest], quickest)
}

// measure runs an experiment. Its check is of the speed, or of a workload that broke.
func (o *Optimizer) measure(ctx context.Context, before, after gotool.Files, workloads []*run.Workload, family int, label string) ([]result.Comparison, result.Check, error) {
	side := func(files gotool.Files) experiment.Side {
		return experiment.Side{Suite: o.Suite, Variant: gotool.Variant{Files: files}}
	}
	e := experiment.Experiment{Old: side(before), New: side(after), Workloads: workloads, Family: family, Progress: o.Progress, Label: label}
	comparisons, err := e.Run(ctx)
	if broken, ok := proof.FailedWorkload(err); ok {
		return nil, broken, nil
	}
	if build, ok := errors.AsType[*gotool.BuildError](err); ok {
		return nil, result.Check{Name: result.CheckBuild, Status: result.Failed, Detail: "with the change, " + build.Error()}, nil
	}
	if err != nil {
		return nil, result.Check{}, err
	}
	return comparisons, proof.SpeedCheck(comparisons), nil
}
