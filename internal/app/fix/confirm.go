package fix

import (
	"context"
	"fmt"
	"slices"
	"time"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/experiment"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/stats"
	"whet.example/whet/internal/proof"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// mostConfirming bounds the workloads on which the whole patch is timed.
const mostConfirming = 12

func (o *Optimizer) accepted() []*candidate {
	return withVerdict(o.candidates, result.Accepted)
}

const wholePatch = "the whole patch"

// confirm tests and times all accepted fixes together, against the code as it was measured.
// Each was chosen for looking good, so only fresh runs give a fair figure. If a test fails or a
// workload is slower, the fix that is to blame is taken out, and the rest is confirmed again.
func (o *Optimizer) confirm(ctx context.Context) ([]result.Comparison, error) {
	for accepted := o.accepted(); len(accepted) > 0; accepted = o.accepted() {
		report, err := o.recheck(ctx, accepted)
		if err != nil {
			return nil, err
		}
		checks := report.Checks
		var comparisons []result.Comparison
		if !report.Failed() {
			var gains []result.Check
			if comparisons, gains, err = o.checkGains(ctx, accepted); err != nil {
				return nil, err
			}
			checks = append(checks, gains...)
		}
		d := proof.Decide(checks)
		check := d.Check
		check.Name, check.Detail = result.CheckWholePatch, "all fixes together, in fresh runs: "+d.Check.Detail
		if d.Verdict == result.Accepted {
			for _, c := range accepted {
				c.confirm(checks, d.Check, comparisons, len(accepted) == 1)
				c.Checks = append(c.Checks, check)
			}
			return comparisons, nil
		}
		culprit, err := o.culprit(ctx, accepted, d, comparisons)
		if err != nil {
			return nil, err
		}
		if culprit == nil {
			for _, c := range accepted {
				c.Checks = append(c.Checks, check)
				c.end(d.Verdict, "%s", check.Detail)
				c.Advice = check.Remedy
			}
			return nil, nil
		}
		culprit.Checks = append(culprit.Checks, check)
		culprit.end(d.Verdict, "it did not hold up in fresh runs of the whole patch: %s", d.Check.Detail)
		if err := o.takeOut(culprit); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// checkGains shows what the fixes are for: that the growth stops, for those that release a resource, and a gain in speed for the others.
func (o *Optimizer) checkGains(ctx context.Context, accepted []*candidate) (comparisons []result.Comparison, checks []result.Check, err error) {
	timed := withoutReleases(accepted)
	if len(timed) < len(accepted) {
		growth, err := o.checkGrowth(ctx, accepted)
		if err != nil || len(timed) == 0 {
			return nil, []result.Check{growth}, err
		}
		checks = append(checks, growth)
	}
	comparisons, speed, err := o.measure(ctx, o.Program.Files, o.current.Files, o.confirming(timed), wholePatch)
	return comparisons, slices.Insert(checks, 0, speed), err
}

// confirm gives a fix the tests that the whole patch has passed. It also gets the speed of the whole
// patch if there are no other fixes, or if its own gain was too small to show.
func (c *candidate) confirm(tests []result.Check, speed result.Check, comparisons []result.Comparison, isOnly bool) {
	for _, check := range tests {
		if check.Name == result.CheckTests || check.Name == result.CheckRace && c.sharesState() || check.Name == result.CheckGrowth && c.releases() {
			c.setCheck(check)
		}
	}
	switch own := proof.Decide(c.Checks).Check; {
	case c.releases():
	case isOnly:
		c.Comparisons = comparisons
		c.setCheck(speed)
	case own.Status == result.Partial:
		speed.Detail = fmt.Sprintf("%s; the whole patch: %s", own.Detail, speed.Detail)
		c.setCheck(speed)
	}
	c.decide()
}

// sharesState reports whether the fix makes calls share a value, so that races need a check.
func (c *candidate) sharesState() bool {
	return c.rule.SharesState || (c.plan != nil && c.plan.HasCache())
}

// recheck runs the tests on the first few of the accepted fixes, or on all.
func (o *Optimizer) recheck(ctx context.Context, fixes []*candidate) (*proof.Report, error) {
	program, err := upTo(fixes)
	if err != nil {
		return nil, err
	}
	shares := slices.ContainsFunc(fixes, (*candidate).sharesState)
	return o.prover.Recheck(ctx, proof.Change{Old: o.Program, Files: program.Files, SharesState: shares, Releases: anyReleases(fixes), Label: wholePatch})
}

// upTo returns the code with the first few of the accepted fixes.
func upTo(fixes []*candidate) (*source.Program, error) {
	last := fixes[len(fixes)-1]
	return apply(last.base, slices.DeleteFunc(slices.Clone(fixes), func(c *candidate) bool { return c.pass != last.pass }))
}

// culprit returns the fix that is to blame for the failure of the whole patch, or nil if all share it.
func (o *Optimizer) culprit(ctx context.Context, accepted []*candidate, d proof.Decision, comparisons []result.Comparison) (*candidate, error) {
	switch {
	case experiment.Speed(comparisons) == stats.Worse, d.Check.Name == result.CheckWorkload && d.Verdict == result.Rejected:
		return suspect(accepted, comparisons), nil
	case d.Check.Name == result.CheckSpeed, d.Check.Name == result.CheckGrowth:
		return nil, nil // no part of a patch that shows no gain can show one
	case d.Verdict != result.Rejected:
		return nil, nil // another try could pass by luck, so a doubt about behaviour stays with every fix
	}
	// The tests pass with the first low fixes, and fail with the first high.
	low, high := 0, len(accepted)
	for high-low > 1 {
		middle := (low + high) / 2
		report, err := o.recheck(ctx, accepted[:middle])
		if err != nil {
			return nil, err
		}
		if report.Failed() {
			high = middle
		} else {
			low = middle
		}
	}
	return accepted[low], nil
}

// measure runs an experiment. Its check is of the speed, or of a workload that broke.
func (o *Optimizer) measure(ctx context.Context, before, after gotool.Files, workloads []*run.Workload, label string) ([]result.Comparison, result.Check, error) {
	e := experiment.Experiment{
		Old: o.side(before), New: o.side(after), Workloads: workloads, Plan: experiment.Plan{OneCore: true}, Progress: o.Progress, Label: label,
	}
	if deadline, ok := ctx.Deadline(); ok {
		e.Deadline = deadline.Add(-time.Until(deadline) / 10)
	}
	comparisons, err := e.Run(ctx)
	if broken, ok := brokenCheck(err); ok {
		return nil, broken, nil
	}
	return comparisons, proof.SpeedCheck(comparisons), err
}

// confirming lists the workloads that execute changed lines, those that judged a fix first.
func (o *Optimizer) confirming(accepted []*candidate) []*run.Workload {
	var workloads []*run.Workload
	for _, list := range []func(*candidate) []*run.Workload{
		func(c *candidate) []*run.Workload { return o.timedOn(c, c.workloads)[:1] },
		func(c *candidate) []*run.Workload { return c.workloads },
	} {
		for _, c := range accepted {
			for _, w := range list(c) {
				if !slices.Contains(workloads, w) && len(workloads) < mostConfirming {
					workloads = append(workloads, w)
				}
			}
		}
	}
	return workloads
}

// suspect returns the fix that most likely slows a workload down: of those that it executes, the last that was not
// seen to speed it up.
func suspect(accepted []*candidate, comparisons []result.Comparison) *candidate {
	in := func(w *run.Workload, comparisons []result.Comparison) stats.Verdict {
		return experiment.Speed(slices.DeleteFunc(slices.Clone(comparisons), func(m result.Comparison) bool { return m.Name != w.Name || m.Package != w.Package }))
	}
	for _, c := range slices.Backward(accepted) {
		if slices.ContainsFunc(c.workloads, func(w *run.Workload) bool {
			return in(w, comparisons) == stats.Worse && in(w, c.Comparisons) != stats.Better
		}) {
			return c
		}
	}
	return accepted[len(accepted)-1]
}

// takeOut makes the current code again without a fix. Those that were proved on top of it go too: the
// fixes of later passes, and the others to its functions.
func (o *Optimizer) takeOut(removed *candidate) error {
	for _, c := range o.accepted() {
		if c.Verdict != result.Accepted || c.pass < removed.pass || c.pass == removed.pass && !c.sharesFunction(removed) {
			continue
		}
		c.end(result.Withheld, "it was proved on top of the fix to %s, which was then taken out", removed.label())
		c.Advice = "run `whet fix --skip " + removed.ID + "`"
		if c.pass == removed.pass {
			if err := o.takeOut(c); err != nil {
				return err
			}
		}
	}
	return o.recompose(removed)
}
