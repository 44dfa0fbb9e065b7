package proof

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/gotool"
)

const (
	// mostCrashes bounds how often the old tests are started again to get past one that crashes.
	mostCrashes = 5
	// A test that newly fails is run again on both sides, this often or for this long, to see if it is flaky.
	mostReruns, leastReruns = 12, 2
	rerunTime               = 10 * time.Second
)

// tally sums up the tests of several packages.
type tally struct {
	passed, packages int
	failure          string
	leftOut          []string
}

func (s *tally) check(name, passedText string) result.Check {
	notes := ""
	if len(s.leftOut) > 0 {
		const most = 6
		notes = "; left out: " + strings.Join(s.leftOut[:min(most, len(s.leftOut))], ", ")
		if len(s.leftOut) > most {
			notes += fmt.Sprintf(" and %d more", len(s.leftOut)-most)
		}
	}
	switch {
	case s.failure != "":
		return check(name, result.Failed, "%s", s.failure)
	case s.passed == 0:
		return check(name, result.Skipped, "there is no test that passes in the changed package or its importers%s", notes)
	}
	return check(name, result.Passed, "%s in %s %s%s", unit.Plural(s.passed, "test"), unit.Plural(s.packages, "package"), passedText, notes)
}

// testSuites checks that no test that passed now fails, in the changed packages or their importers.
func (t *trial) testSuites(ctx context.Context) error {
	importers, err := t.importers(ctx)
	if err != nil {
		return err
	}
	s, err := t.compareSuites(ctx, slices.Concat(t.packages, importers), false)
	if err == nil {
		t.add(s.check(result.CheckTests, "passed"))
	}
	return err
}

// race runs the tests of the changed packages, and of the workloads' packages, under the race detector.
func (t *trial) race(ctx context.Context) error {
	if !t.SharesState {
		return nil
	}
	importers, err := t.importers(ctx)
	if err != nil {
		return err
	}
	importers = slices.DeleteFunc(importers, func(p *gotool.Package) bool {
		return !slices.ContainsFunc(t.Workloads, func(w *run.Workload) bool { return w.Package == p.Path() })
	})
	s, err := t.compareSuites(ctx, slices.Concat(t.packages, importers), true)
	if err == nil {
		t.add(s.check(result.CheckRace, "passed under the race detector"))
	}
	return err
}

// importers lists the packages that import a changed one, directly or not: the user's own, and
// those of a changed dependency that are in the build.
func (t *trial) importers(ctx context.Context) ([]*gotool.Package, error) {
	if t.own == nil {
		pkgs, err := t.tool.Own(ctx)
		if err != nil {
			return nil, err
		}
		t.own = gotool.NewGraph(slices.Concat(t.Suite.Graph.Packages, pkgs))
	}
	var importers []*gotool.Package
	seen := map[string]bool{}
	for _, changed := range t.packages {
		seen[changed.ImportPath] = true
	}
	for _, p := range t.own.Packages {
		if p.Module == nil || p.ForTest != "" || seen[p.ImportPath] || t.removes(p) {
			continue
		}
		if slices.ContainsFunc(slices.Concat(t.packages, t.upgraded), func(changed *gotool.Package) bool {
			return (p.Module.Main || (p.Module.Path == changed.Module.Path && slices.Contains(t.packages, changed))) &&
				t.own.Imports(slices.Concat(p.Imports, p.TestImports, p.XTestImports), changed.ImportPath)
		}) {
			importers, seen[p.ImportPath] = append(importers, p), true
		}
	}
	return importers, nil
}

// removes reports whether the change takes a whole package away.
func (t *trial) removes(p *gotool.Package) bool {
	return len(p.GoFiles) > 0 && !slices.ContainsFunc(p.Files(p.GoFiles), func(path string) bool {
		content, laidOver := t.new.Files[path]
		return !laidOver || content != nil
	})
}

// hasTests is false for a package with only benchmarks.
func (t *trial) hasTests(p *gotool.Package) bool {
	for path, content := range t.new.Files {
		if content != nil && filepath.Dir(path) == p.Dir && strings.HasSuffix(path, "_test.go") {
			return true // the files on disk do not tell
		}
	}
	return slices.ContainsFunc([]string{"Test", "Example", "Fuzz"}, func(kind string) bool {
		names, complete := workload.Declared(p, kind)
		return len(names) > 0 || !complete
	})
}

func (t *trial) compareSuites(ctx context.Context, pkgs []*gotool.Package, race bool) (*tally, error) {
	s := &tally{}
	for _, p := range pkgs {
		if !t.hasTests(p) || s.failure != "" {
			continue
		}
		if race {
			t.Progress.Step("%s: tests of %s with -race", t.Label, p.Path())
		} else {
			t.Progress.Step("%s: tests of %s", t.Label, p.Path())
		}
		if err := t.compareSuite(ctx, p, race, s); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// compareSuite runs one package's tests on the new code, and on the old only if something fails.
func (t *trial) compareSuite(ctx context.Context, p *gotool.Package, race bool, s *tally) error {
	newBinary, err := t.testBinary(ctx, p, gotool.Variant{Files: t.new.Files, Race: race})
	newBroken, broken := errors.AsType[*gotool.BuildError](err)
	if err != nil && !broken {
		return err
	}
	var after testResult
	if !broken {
		if after, err = t.rememberedTests(ctx, p, newBinary, t.crashing[p.Path()]); err != nil {
			return err
		}
	}
	if !after.ok {
		oldBinary, err := t.testBinary(ctx, p, gotool.Variant{Files: t.Old.Files, Race: race})
		if oldBroken, ok := errors.AsType[*gotool.BuildError](err); ok {
			s.leftOut = append(s.leftOut, fmt.Sprintf("%s (its tests did not build before: %s)", p.Path(), firstComplaint(oldBroken.Output)))
			return nil
		} else if err != nil {
			return err
		}
		if broken {
			s.failure = fmt.Sprintf("the tests of %s no longer build: %s", p.Path(), firstComplaint(newBroken.Output))
			return nil
		}
		if after, err = t.sortOutFailures(ctx, p, oldBinary, newBinary, s); err != nil {
			return err
		}
	}
	for _, name := range t.crashing[p.Path()] {
		s.leftOut = append(s.leftOut, name+" (crashed or hung before)")
	}
	if after.count() > 0 {
		s.passed, s.packages = s.passed+after.count(), s.packages+1
	}
	return nil
}

// suiteName stands for a failure that belongs to no test, such as TestMain's.
const suiteName = "TestMain"

func (r testResult) blamed() []string {
	if failed := r.failed(); len(failed) > 0 || r.ok {
		return failed
	}
	return []string{suiteName}
}

// sortOutFailures tells the tests that the change broke from those that failed before or are
// flaky, and returns the new code's result.
func (t *trial) sortOutFailures(ctx context.Context, p *gotool.Package, oldBinary, newBinary string, s *tally) (after testResult, err error) {
	before, err := t.baseline(ctx, p, oldBinary)
	if err != nil {
		return after, err
	}
	skip := t.crashing[p.Path()]
	if after, err = t.rememberedTests(ctx, p, newBinary, skip); err != nil {
		return after, err
	}
	failedBefore := before.blamed()
	for _, name := range failedBefore {
		if !strings.Contains(name, "/") {
			s.leftOut = append(s.leftOut, name+" (failed before)")
		}
	}
	// A test that the old code never got to, because of a crash, says nothing.
	suspects := slices.DeleteFunc(after.blamed(), func(name string) bool {
		_, ran := before.passed[name]
		return slices.Contains(failedBefore, name) || (!ran && (len(before.crashed) > 0 || slices.Contains(failedBefore, suiteName)))
	})
	flaky, failedAgain := map[string]bool{}, map[string]bool{}
	settled := func() bool { return !slices.ContainsFunc(suspects, func(name string) bool { return !flaky[name] }) }
	for i, start := 0, time.Now(); i < mostReruns && !settled() && (i < leastReruns || time.Since(start) < rerunTime); i++ {
		for _, side := range []struct {
			binary string
			failed map[string]bool
		}{{oldBinary, flaky}, {newBinary, failedAgain}} {
			again, err := t.runTests(ctx, p, side.binary, skip, nil)
			if err != nil {
				return after, err
			}
			for _, name := range again.blamed() {
				side.failed[name] = true
			}
		}
	}
	for _, name := range slices.Backward(suspects) { // a subtest before its parent
		if !flaky[name] && failedAgain[name] {
			s.failure = fmt.Sprintf("%s in %s passed before and now fails", name, p.Path())
			if why := strings.Join(strings.Fields(workload.Excerpt(after.output)), " "); why != "" {
				s.failure += ": " + shorten(why, 240)
			}
			break
		}
		if !strings.Contains(name, "/") {
			s.leftOut = append(s.leftOut, name+" (flaky)")
		}
	}
	return after, nil
}

// baseline runs the old tests. One that crashes takes the rest with it, so it is noted and left out.
func (t *trial) baseline(ctx context.Context, p *gotool.Package, binary string) (testResult, error) {
	for {
		skip := t.crashing[p.Path()]
		before, err := t.rememberedTests(ctx, p, binary, skip)
		if err != nil || len(before.crashed) == 0 || len(skip) >= mostCrashes {
			return before, err
		}
		t.crashing[p.Path()] = slices.Concat(skip, before.crashed)
	}
}

func shorten(s string, most int) string {
	if len(s) <= most {
		return s
	}
	return strings.ToValidUTF8(s[:most], "") + "..."
}
