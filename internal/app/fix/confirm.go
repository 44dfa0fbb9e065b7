package fix

import (
	"context"
	"slices"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/stats"
	"whet.example/whet/internal/proof"
)

// mostConfirming bounds the workloads on which the whole patch is timed.
const mostConfirming = 12

func (o *Optimizer) accepted() []*candidate {
	return slices.DeleteFunc(slices.Clone(o.candidates), func(c *candidate) bool { return c.Verdict != result.Accepted })
}

// confirm tests and times all accepted fixes together, against the code as it was measured.
// Each was chosen for looking good, so only fresh runs give a fair figure. If the whole fails,
// the likeliest culprit is taken out and the rest is confirmed again.
func (o *Optimizer) confirm(ctx context.Context) ([]result.Comparison, error) {
	const label = "the whole patch"
	for accepted := o.accepted(); len(accepted) > 0; accepted = o.accepted() {
		report, err := o.prover.Recheck(ctx, proof.Change{Old: o.Program, Files: o.current.Files, Label: label})
		if err != nil {
			return nil, err
		}
		checks := report.Checks
		var comparisons []result.Comparison
		if !report.Failed() {
			var speed result.Check
			if comparisons, speed, err = o.measure(ctx, o.Program.Files, o.current.Files, o.confirming(accepted), 1, label); err != nil {
				return nil, err
			}
			checks = append(checks, speed)
		}
		d := proof.Decide(checks)
		check := d.Check
		check.Name, check.Detail = result.CheckWholePatch, "all fixes together, in fresh runs: "+d.Check.Detail
		if d.Verdict == result.Accepted {
			for _, c := range accepted {
				c.Checks = append(c.Checks, check)
			}
			return comparisons, nil
		}
		// Another try could pass by luck, so a doubt about behaviour stays with every fix.
		if d.Check.Status == result.Unknown && d.Check.Name != result.CheckSpeed {
			for _, c := range accepted {
				c.Checks = append(c.Checks, check)
				c.decide()
			}
			return nil, nil
		}
		culprit := suspect(accepted, comparisons)
		culprit.Checks = append(culprit.Checks, check)
		culprit.end(d.Verdict, "it did not hold up in fresh runs of the whole patch: %s", d.Check.Detail)
		if err := o.rebuild(culprit); err != nil {
			return nil, err
		}
	}
	return nil, nil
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

// suspect returns the last fix that a slower workload executes, or else the last of all.
func suspect(accepted []*candidate, comparisons []result.Comparison) *candidate {
	for _, c := range slices.Backward(accepted) {
		for _, w := range c.workloads {
			if slices.ContainsFunc(comparisons, func(m result.Comparison) bool {
				return m.Name == w.Name && m.Package == w.Package && m.IsSpeed() && m.Verdict == stats.Worse
			}) {
				return c
			}
		}
	}
	return accepted[len(accepted)-1]
}

// rebuild makes the current code again without a fix. Later passes were planned on top of it,
// so their fixes go too.
func (o *Optimizer) rebuild(removed *candidate) error {
	var kept []*candidate
	for _, c := range o.accepted() {
		if c.pass > removed.pass {
			c.end(result.Withheld, "it was proved on top of the fix to %s, which was then rejected", removed.label())
			c.Advice = "run `whet fix --skip " + removed.ID + "`"
		} else if c.pass == removed.pass {
			kept = append(kept, c)
		}
	}
	o.current = removed.base
	if len(kept) == 0 {
		return nil
	}
	files, err := apply(kept)
	o.current = removed.base.With(files)
	return err
}
