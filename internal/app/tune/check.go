package tune

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/proc"
	"whet.example/whet/internal/base/unit"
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
	}
	if w := t.subjects[0]; w.Kind != "" {
		t.Progress.Step("%s: old against new %s", s, w.Name)
		program, err := t.checkProgram(ctx, w.Workload, side)
		if err != nil {
			return nil, err
		}
		checks = append(checks, program)
	}
	return checks, nil
}

func (t *Tuner) checkProgram(ctx context.Context, w *run.Workload, side experiment.Side) (result.Check, error) {
	old := func() ([]workload.Aspect, error) { return t.Suite.Behaviour(ctx, w, workload.Job{}) }
	c, err := proof.CompareProgram(w, old, func() ([]workload.Aspect, error) {
		aspects, err := side.Suite.Behaviour(ctx, w, workload.Job{Variant: side.Variant, Env: side.Env})
		return aspects, rejection(err)
	})
	if c.Status == result.Failed {
		return c, rejected(c.Detail)
	}
	return c, err
}

// testOutcome is one package's build, and a run of its tests.
type testOutcome struct {
	broken string // why it does not build
	ok     bool
	passed map[string]bool // subtests too
}

var testPassed = regexp.MustCompile(`^\s*--- PASS: (\S+)`)

func (t *Tuner) runTests(ctx context.Context, suite *workload.Suite, p *gotool.Package) (*testOutcome, error) {
	var binary string
	var err error
	if p.HasTests() {
		binary, err = suite.Tool.BuildTest(ctx, p, gotool.Variant{})
	} else {
		err = suite.Tool.Build(ctx, p, nil)
	}
	if broken, ok := errors.AsType[*gotool.BuildError](err); ok {
		return &testOutcome{broken: rejection(broken).Error()}, nil
	} else if err != nil || binary == "" {
		return &testOutcome{ok: true}, err
	}
	args := []string{"-test.v=test2json"}
	if slices.ContainsFunc(t.subjects, func(w *subject) bool { return w.Kind == "" && w.Package == p.Path() }) {
		args = append(args, suite.Args...)
	}
	o := &testOutcome{passed: map[string]bool{}}
	cmd := suite.Command(p, binary, args, nil)
	cmd.Line = func(line string) bool {
		_, frame, framed := strings.Cut(line, workload.Marker)
		if m := testPassed.FindStringSubmatch(frame); m != nil {
			o.passed[m[1]] = true
		}
		return framed
	}
	res, err := proc.Run(ctx, cmd)
	if o.ok = res.OK(); err == nil && !o.ok {
		err = fault.DiskFull(res.Output)
	}
	return o, err
}

// loss says what worked before and does not now, or "".
func (now *testOutcome) loss(before *testOutcome, p *gotool.Package) string {
	switch {
	case now.ok || before.broken != "":
		return ""
	case now.broken != "":
		return now.broken
	}
	for _, name := range slices.Sorted(maps.Keys(before.passed)) {
		if !now.passed[name] {
			return fmt.Sprintf("%s in %s passed before and now does not", name, p.Path())
		}
	}
	if before.ok {
		return fmt.Sprintf("the tests of %s passed before and now fail", p.Path())
	}
	return ""
}

// checkTests builds all the user's packages and runs their tests. The old ones run only if something fails.
func (t *Tuner) checkTests(ctx context.Context, side experiment.Side, label string) (c result.Check, err error) {
	own, err := t.Suite.Tool.Own(ctx)
	if err != nil {
		return c, err
	}
	passed, failing := 0, []string{}
	for _, p := range own {
		if p.Module == nil || !p.Module.Main {
			continue
		}
		t.Progress.Step("%s: tests of %s", label, p.Path())
		now, err := t.runTests(ctx, side.Suite, p)
		if err != nil {
			return c, err
		}
		if !now.ok {
			if t.tests[p.Path()] == nil {
				before, err := t.runTests(ctx, t.Suite, p)
				if err != nil {
					return c, err
				}
				t.tests[p.Path()] = before
			}
			// There is no second try: a test that fails only at times may be a new race.
			if loss := now.loss(t.tests[p.Path()], p); loss != "" {
				return c, rejected(loss)
			}
			failing = append(failing, p.Path())
		}
		for name := range now.passed {
			if !strings.Contains(name, "/") {
				passed++
			}
		}
	}
	c = result.Check{Name: result.CheckTests, Status: result.Passed, Detail: unit.Plural(passed, "test") + " passed"}
	if passed == 0 {
		c.Status, c.Detail = result.Skipped, "there is no test that passes, so no test shows that the results are the same"
	} else if len(failing) > 0 {
		c.Status, c.Detail = result.Partial, c.Detail+"; left out: what failed before in "+unit.List(failing)
	}
	return c, nil
}
