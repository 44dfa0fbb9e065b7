// Package proof checks that a change to the source keeps its behaviour. It knows nothing of
// rules: it takes old and new files, so it judges a wrong rewrite as it does a right one.
// docs/proof.md says what the checks do and do not show.
package proof

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/proof/calls"
	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// Prover checks changes to the code that some workloads run. It remembers test results, so
// one Prover should serve a whole fix.
type Prover struct {
	Suite     *workload.Suite
	Workloads []*run.Workload
	Progress  progress.Reporter
	// Inputs, if not zero, is how many each function is tried on, in place of the usual number.
	Inputs int
	// Vouched names the functions that the user answers for, as the user wrote them. What is unchecked in
	// them is set aside. A difference that is found in them still counts.
	Vouched []string
	// Assume maps a function's name, as the user wrote it, to a Go boolean expression over its parameters.
	// Calls for which it is false are not compared.
	Assume map[string]string
	// Standing is set if Vouched and Assume were given for many changes, so that some may not apply to this one.
	Standing bool
	// Quick makes Examine stop once the code is seen to behave differently or to detect the harness, and leave gofmt and vet until last.
	Quick bool
	// DataVersion, if set, names the state of the project's files other than code. It lets a later proof reuse the old version's real calls.
	DataVersion string

	own   *gotool.Graph         // the user's own packages, once they are needed
	tests map[string]testResult // by binary and skipped tests
	// crashing lists, by package, the tests that end the whole process on the old code.
	crashing map[string][]string
	// slow has the packages whose tests did not end while their real calls were recorded.
	slow map[string]bool
	// cutAt has, for the suites that were cut short, the first test that is left out.
	cutAt map[suiteKey]string
	// last is the latest rewrite that Check has seen.
	last *trial
}

// Change is new content for some files of a program.
type Change struct {
	Old   *source.Program
	Files gotool.Files
	// SharesState is set if calls now share a value, so that races need a check.
	SharesState bool
	// Releases is set if the change releases a resource that the old code leaked. A service that the leak
	// brings to a stop is then compared only up to there.
	Releases bool
	// HasIdleBranches, if set, reports whether the rewrite of a function has branches that calls may be unable
	// to take. It is then enough that the rest was compared.
	HasIdleBranches func(file, function string) bool
	// WillRecheck leaves the tests that take long to Recheck, so that they run once for several changes:
	// those under the race detector, and those of a slow package.
	WillRecheck bool
	Label       string // for progress
}

// Report is the checks that ran.
type Report struct {
	Checks      []result.Check // of the change as a whole
	Funcs       []*FuncReport
	Differences []result.Counterexample
	// Only Examine lists what is unchecked. Check gives such a function a check that could not tell.
	Unchecked []result.Unchecked
	// Vouched has the full names of the functions whose unchecked lines were set aside.
	Vouched []string
	// AddsState is set if the change, apart from what was vouched for, can do work ahead of a call or remember it.
	AddsState bool
	Inputs    calls.Inputs
}

// FuncReport is the checks of one changed function.
type FuncReport struct {
	File, Name string
	Package    string
	Line       int
	Checks     []result.Check
	// Workloads are those that run its changed lines.
	Workloads []*run.Workload
}

// Decision is what all the checks add up to.
func (r *Report) Decision() Decision {
	checks := slices.Clone(r.Checks)
	for _, f := range r.Funcs {
		checks = append(checks, f.Checks...)
	}
	return Decide(checks)
}

// Failed reports whether any check failed, or could not tell.
func (r *Report) Failed() bool { return r.Decision().Verdict != result.Accepted }

// trial is one change under examination.
type trial struct {
	*Prover
	*change.Change
	old, new *source.Program
	tool     *gotool.Tool
	label    string
	// strict is set for a rewrite of whet's own, whose checks stop at the first that fails.
	strict      bool
	sharesState bool
	releases    bool
	willRecheck bool
	// ownTests are the test files that come with a rewrite. The new version lacks them.
	ownTests gotool.Files
	// raceVariants, if set, have been built with the race detector already.
	raceVariants [2]*gotool.Variant

	report *Report
	calls  []*calls.Func
	// passed has the runs in which all of a package's tests passed on the new code, by its path.
	passed map[string]testResult
}

type step func(*trial, context.Context) error

// Check runs every check of behaviour on a rewrite of whet's own. Each changed function has to
// behave as before, private fields included. An error means that the checks could not be made, and
// says nothing about the change.
func (p *Prover) Check(ctx context.Context, c Change) (*Report, error) {
	t, err := p.rewriteTrial(c)
	if err != nil {
		return nil, err
	}
	if err := t.run(ctx, (*trial).builds, (*trial).style, (*trial).runOwnTests, (*trial).compareSource, (*trial).compareCalls, (*trial).testSuites, (*trial).race, (*trial).programs); err != nil {
		return nil, err
	}
	t.withholdUnchecked(c.HasIdleBranches)
	p.last = t
	return t.report, nil
}

// Recheck runs only the tests and whole programs, on a combination of changes that have each passed Check.
// Tests that have just passed on this very code are not run again.
func (p *Prover) Recheck(ctx context.Context, c Change) (*Report, error) {
	t, err := p.rewriteTrial(c)
	if err != nil {
		return nil, err
	}
	steps := []step{(*trial).runOwnTests, (*trial).testSuites, (*trial).race, (*trial).programs}
	if p.last != nil && maps.EqualFunc(p.last.new.Files.With(p.last.ownTests), t.new.Files.With(t.ownTests), bytes.Equal) {
		t.passed, t.raceVariants, steps = p.last.passed, p.last.raceVariants, steps[1:]
	}
	return t.report, t.run(ctx, steps...)
}

// Prepare lets builds change some files of a program, which may be a dependency's, and isolates what runs.
func (p *Prover) Prepare(ctx context.Context, program *source.Program, files []string) error {
	if err := p.makePrivate(program, files); err != nil {
		return err
	}
	return p.Isolate(ctx)
}

func (p *Prover) makePrivate(program *source.Program, files []string) error {
	for _, path := range files {
		module := program.ModuleOf(path)
		if module == nil {
			return fmt.Errorf("%s is not in a module of this build", path)
		}
		if err := p.Suite.Tool.MakePrivate(module); err != nil {
			return err
		}
	}
	return nil
}

// Examine is Check for a patch that anyone may have written. Such a patch can add, remove and
// reshape what is private, so it is judged by what callers can see. Unless Quick is set, every
// check is made whatever the others find. files are those that differ. Code that does not build is an error.
// If ctx ends, the report of the checks so far is returned with its error.
func (p *Prover) Examine(ctx context.Context, old, changed *source.Program, files []string) (*Report, error) {
	t := p.newTrial(old, changed, files, "the patch")
	steps := []step{(*trial).compareSource, (*trial).compareCalls, (*trial).testSuites, (*trial).race, (*trial).programs}
	if p.Quick {
		steps = append(steps, (*trial).style)
	} else {
		steps = slices.Insert(steps, 0, (*trial).style)
	}
	err := t.run(ctx, slices.Insert(steps, 0, (*trial).mustBuild)...)
	t.listUnchecked()
	return t.report, err
}

func (p *Prover) newTrial(old, changed *source.Program, files []string, label string) *trial {
	return &trial{
		Prover: p, Change: change.Locate(old, changed, files), old: old, new: changed, tool: p.Suite.Tool, label: label,
		report: &Report{}, passed: map[string]testResult{},
	}
}

func (p *Prover) rewriteTrial(c Change) (*trial, error) {
	if err := p.makePrivate(c.Old, slices.Collect(maps.Keys(c.Files))); err != nil {
		return nil, err
	}
	code, tests := gotool.Files{}, gotool.Files{}
	for path, content := range c.Files {
		// Both versions have to run the same tests, so those that come with the rewrite are run apart.
		if strings.HasSuffix(path, "_test.go") {
			tests[path] = content
		} else {
			code[path] = content
		}
	}
	t := p.newTrial(c.Old, c.Old.With(code), slices.Sorted(maps.Keys(code)), c.Label)
	t.strict, t.sharesState, t.willRecheck, t.ownTests = true, c.SharesState, c.WillRecheck, tests
	t.releases = c.Releases
	return t, nil
}

func (t *trial) run(ctx context.Context, steps ...step) error {
	if err := t.Isolate(ctx); err != nil {
		return err
	}
	for _, step := range steps {
		if err := step(t, ctx); err != nil {
			return err
		}
		if t.strict && t.report.Failed() {
			break
		}
		if d := t.report.Decision(); t.Quick && (d.Behaviour == result.BehaviourChanged || d.Check.Name == result.CheckHarness) {
			break
		}
	}
	return nil
}

// Isolate moves the tests and benchmarks into a copy of the user's modules, so that a candidate's
// cannot write into the original. Every check does it, once.
func (p *Prover) Isolate(ctx context.Context) error {
	if p.tests == nil {
		p.tests, p.crashing = map[string]testResult{}, map[string][]string{}
		p.slow, p.cutAt = map[string]bool{}, map[suiteKey]string{}
	}
	leftOut, err := p.Suite.Tool.Isolate(ctx)
	if len(leftOut) > 0 {
		p.Progress.Note("Tests and benchmarks run in a copy of your files. It lacks what is too large: %s.", unit.List(leftOut))
	}
	return err
}

func (t *trial) add(c result.Check) { t.report.Checks = append(t.report.Checks, c) }

// compareSource finds what has changed, and judges what the source alone can tell.
func (t *trial) compareSource(context.Context) error {
	if err := t.Compare(); err != nil || t.strict {
		return err
	}
	t.checkDetection()
	t.report.AddsState = slices.ContainsFunc(t.withoutVouched(t.EditedDecls()[change.New]), t.AddsState)
	return t.checkNames()
}

// compareCalls compares each changed function, in real calls and in generated ones.
func (t *trial) compareCalls(ctx context.Context) error {
	if len(t.Funcs) == 0 {
		return nil
	}
	importers, err := t.importers(ctx)
	if err != nil {
		return err
	}
	found, err := calls.Compare(ctx, calls.Request{
		Change: t.Change, Suite: t.Suite, Workloads: t.Workloads, Progress: t.Progress, Label: t.label,
		Importers: slices.DeleteFunc(importers, func(p *gotool.Package) bool { return !t.hasTests(p) || !p.Module.Main }),
		Strict:    t.strict, Assume: t.assumptions(), Scripts: t.Inputs, DataVersion: t.DataVersion, HasTests: t.hasTests, RunTests: t.runProbedTests,
	})
	if found == nil {
		return err
	}
	t.calls, t.sharesState = found.Funcs, t.sharesState || found.MayRace && !t.strict
	t.raceVariants, t.report.Inputs = found.RaceVariants, found.Inputs
	t.report.Checks, t.report.Differences = append(t.report.Checks, found.Checks...), found.Differences
	for _, f := range found.Funcs {
		t.report.Funcs = append(t.report.Funcs, &FuncReport{
			File: f.File, Name: f.Name, Package: f.Package, Line: f.Line, Checks: f.Checks, Workloads: f.Workloads,
		})
	}
	return err
}

// runProbedTests runs a package's tests for their real calls. If the new code's pass, that also
// serves as the check of the tests.
func (t *trial) runProbedTests(ctx context.Context, side int, pkg *gotool.Package, binary string, env []string) error {
	r, err := t.runTests(ctx, testRun{pkg: pkg, binary: binary, skip: t.crashing[pkg.Path()], env: env, flags: []string{"-test.parallel=1"}})
	t.slow[pkg.Path()] = t.slow[pkg.Path()] || ctx.Err() != nil
	if err == nil && side == change.New && r.ok && !r.parallel {
		t.passed[pkg.Path()] = r
	}
	return err
}
