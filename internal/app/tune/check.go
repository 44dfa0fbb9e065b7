package tune

import (
	"context"
	"slices"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/experiment"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/proof"
	"whet.example/whet/internal/toolchain/gotool"
)

// check holds a setting, whose latest part is c, to the behaviour of today's build. Any setting
// can change what a program does; only other code can break a test.
func (t *Tuner) check(ctx context.Context, c *candidate, s setting) (checks []result.Check, err error) {
	side, err := t.side(ctx, s)
	if err != nil {
		return nil, rejection(err)
	}
	if c.Kind == Deps || c.Kind == Go {
		tests, err := t.checkTests(ctx, side, s.String())
		if err != nil {
			return nil, err
		}
		checks = append(checks, tests)
		if objection(checks) != nil {
			return nil, objection(checks)
		}
	}
	if w := t.subjects[0]; w.Kind != "" {
		t.Progress.Step("%s: old against new %s", s, w.Name)
		program, err := t.checkProgram(ctx, w.Workload, side)
		if err != nil {
			return nil, err
		}
		checks = append(checks, program)
	}
	if c.Kind == Deps && !slices.ContainsFunc(checks, func(c result.Check) bool { return c.Status != result.Skipped }) {
		return nil, doubted("you have no test that passes, so nothing shows that this version gives the same results")
	}
	return checks, objection(checks)
}

// objection returns why checks keep a setting from being chosen, or nil.
func objection(checks []result.Check) error {
	switch d := proof.Decide(checks); d.Verdict {
	case result.Rejected:
		return rejected(d.Check.Detail)
	case result.Withheld:
		return doubted(d.Check.Detail)
	}
	return nil
}

func (t *Tuner) checkProgram(ctx context.Context, w *run.Workload, side experiment.Side) (result.Check, error) {
	old := func() ([]workload.Aspect, error) { return t.Suite.Behaviour(ctx, w, workload.Job{}) }
	return proof.CompareProgram(w, old, func() ([]workload.Aspect, error) {
		aspects, err := side.Suite.Behaviour(ctx, w, workload.Job{Variant: side.Variant, Env: side.Env})
		return aspects, rejection(err)
	})
}

// checkTests builds all the user's packages and runs their tests.
func (t *Tuner) checkTests(ctx context.Context, side experiment.Side, label string) (result.Check, error) {
	own, err := t.Suite.Tool.Own(ctx)
	if err != nil {
		return result.Check{}, err
	}
	own = slices.DeleteFunc(own, func(p *gotool.Package) bool { return p.Module == nil || !p.Module.Main })
	return t.prover.CompareTests(ctx, proof.Build{Tool: t.Suite.Tool}, proof.Build{Tool: side.Suite.Tool}, own, label)
}
