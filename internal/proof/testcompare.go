package proof

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/toolchain/gotool"
)

const (
	// mostCrashes bounds how often the old tests are started again to get past one that crashes.
	mostCrashes = 5
	// A test that newly fails is run again on both sides, this often or for this long.
	mostReruns, leastReruns = 12, 2
	rerunTime               = 10 * time.Second
	// For a rewrite of whet's own, a dependency's suite starts no further test after so long. Its own CI runs the rest.
	dependencyTime, dependencyRaceTime = 45 * time.Second, 15 * time.Second
)

// Build is one way to build the user's packages.
type Build struct {
	Tool    *gotool.Tool
	Variant gotool.Variant
}

// CompareTests checks that no test of the packages that passes in the old build fails in the new.
// A package without tests only has to build. With a variant that looks for races, it is the race check.
func (p *Prover) CompareTests(ctx context.Context, old, changed Build, pkgs []*gotool.Package, label string) (result.Check, error) {
	if err := p.Isolate(ctx); err != nil {
		return result.Check{}, err
	}
	return (&testComparison{Prover: p, builds: [2]Build{old, changed}}).compareAll(ctx, pkgs, label)
}

func (c *testComparison) compareAll(ctx context.Context, pkgs []*gotool.Package, label string) (result.Check, error) {
	for _, pkg := range pkgs {
		if known, ok := c.known[pkg.Path()]; ok {
			c.count(known)
			continue
		}
		if c.builds[change.New].Variant.Race {
			c.Progress.Step("%s: tests of %s with -race", label, pkg.Path())
		} else {
			c.Progress.Step("%s: tests of %s", label, pkg.Path())
		}
		if err := c.compare(ctx, pkg); err != nil {
			return result.Check{}, err
		}
		if c.failure != "" {
			break
		}
	}
	return c.check(), nil
}

// testComparison sums up the tests of several packages.
type testComparison struct {
	*Prover
	builds [2]Build
	// known has runs of the new code in which every test passed, by package.
	known map[string]testResult
	// boundsDependencies is set if the suite of a package outside the user's modules may be cut short.
	boundsDependencies bool

	passed, packages int
	failure          string
	// doubt is why the tests neither pass nor fail, and remedy is what would settle that.
	doubt, remedy string
	leftOut       []string
	isCut         bool
}

// suiteKey names the tests of a package, with the race detector or without.
type suiteKey struct {
	path string
	race bool
}

// run runs a package's tests. Once a run has been cut short, all later ones end at the same test, so that they can be compared.
func (c *testComparison) run(ctx context.Context, pkg *gotool.Package, binary string, skip []string) (testResult, error) {
	key := suiteKey{pkg.Path(), c.builds[change.New].Variant.Race}
	cutAt, hasRun := c.cutAt[key]
	r := testRun{pkg: pkg, binary: binary, skip: skip, cutAt: cutAt}
	if c.boundsDependencies && !pkg.Module.Main && !hasRun {
		r.limit = dependencyTime
		if key.race {
			r.limit = dependencyRaceTime
		}
		if deadline, ok := ctx.Deadline(); ok {
			r.limit = min(r.limit, time.Until(deadline)/5)
		}
	}
	ran, err := c.runTests(ctx, r)
	// A run that crashed has not shown how long the suite takes.
	if err == nil && !hasRun && len(ran.crashed) == 0 {
		c.cutAt[key] = ran.cutAt
	}
	return ran, err
}

// rememberedTests is run, except that a binary runs only once.
func (c *testComparison) rememberedTests(ctx context.Context, pkg *gotool.Package, binary string, skip []string) (testResult, error) {
	key := binary + " " + strings.Join(skip, " ")
	if r, ok := c.tests[key]; ok {
		return r, nil
	}
	r, err := c.run(ctx, pkg, binary, skip)
	if err == nil {
		c.tests[key] = r
	}
	return r, err
}

func (c *testComparison) check() result.Check {
	name, passed := result.CheckTests, "passed"
	if c.builds[change.New].Variant.Race {
		name, passed = result.CheckRace, "passed under the race detector"
	}
	notes := ""
	if len(c.leftOut) > 0 {
		const most = 6
		notes = "; left out: " + strings.Join(c.leftOut[:min(most, len(c.leftOut))], ", ")
		if len(c.leftOut) > most {
			notes += fmt.Sprintf(" and %d more", len(c.leftOut)-most)
		}
	}
	switch {
	case c.failure != "":
		return result.NewCheck(name, result.Failed, "%s", c.failure)
	case c.doubt != "":
		return result.Check{Name: name, Status: result.Unknown, Detail: c.doubt, Remedy: c.remedy}
	case c.passed == 0:
		return result.NewCheck(name, result.Skipped, "there is no test that passes in the changed package or its importers%s", notes)
	}
	status := result.Passed
	if c.isCut {
		status = result.Partial
	}
	return result.NewCheck(name, status, "%s in %s %s%s", unit.Plural(c.passed, "test"), unit.Plural(c.packages, "package"), passed, notes)
}

// build returns one side's test binary, which is "" for a package that has no tests.
func (c *testComparison) build(ctx context.Context, side int, pkg *gotool.Package) (string, error) {
	b := c.builds[side]
	if !pkg.HasTests() && !addsTests(c.builds[change.New].Variant.Files, pkg) {
		return "", b.Tool.Build(ctx, pkg, b.Variant.Files)
	}
	return testBinary(ctx, b.Tool, pkg, b.Variant)
}

// compare runs one package's tests on the new code, and on the old only if something fails.
func (c *testComparison) compare(ctx context.Context, pkg *gotool.Package) error {
	newBinary, err := c.build(ctx, change.New, pkg)
	newBroken, broken := errors.AsType[*gotool.BuildError](err)
	if !broken && (err != nil || newBinary == "") {
		return err
	}
	var after testResult
	if !broken {
		if after, err = c.rememberedTests(ctx, pkg, newBinary, c.crashing[pkg.Path()]); err != nil {
			return err
		}
	}
	if !after.ok {
		oldBinary, err := c.build(ctx, change.Old, pkg)
		if oldBroken, ok := errors.AsType[*gotool.BuildError](err); ok {
			c.leftOut = append(c.leftOut, fmt.Sprintf("%s (its tests did not build before: %s)", pkg.Path(), gotool.FirstComplaint(oldBroken.Output)))
			return nil
		} else if err != nil {
			return err
		}
		if broken {
			what := "the tests of %s no longer build: %s"
			if oldBinary == "" {
				what = "%s does not build: %s"
			}
			c.failure = fmt.Sprintf(what, pkg.Path(), gotool.FirstComplaint(newBroken.Output))
			return nil
		}
		if after, err = c.sortOutFailures(ctx, pkg, [2]string{oldBinary, newBinary}, after); err != nil {
			return err
		}
	}
	for _, name := range c.crashing[pkg.Path()] {
		c.leftOut = append(c.leftOut, name+" (crashed or hung before)")
	}
	if after.cutAt != "" {
		c.isCut, c.leftOut = true, slices.Insert(c.leftOut, 0, fmt.Sprintf("%s and all after it in %s (the suite is slow)", after.cutAt, pkg.Path()))
	} else if after.ok && c.known != nil && len(c.crashing[pkg.Path()]) == 0 {
		c.known[pkg.Path()] = after
	}
	c.count(after)
	return nil
}

func (c *testComparison) count(r testResult) {
	if r.count() > 0 {
		c.passed, c.packages = c.passed+r.count(), c.packages+1
	}
}

// sortOutFailures tells the tests that the change broke from those that also fail on the old code.
// first is the new code's first run. It returns the new code's run without the tests that crash the old.
func (c *testComparison) sortOutFailures(ctx context.Context, pkg *gotool.Package, binaries [2]string, first testResult) (after testResult, err error) {
	before, err := c.baseline(ctx, pkg, binaries[change.Old])
	if err != nil {
		return after, err
	}
	skip := c.crashing[pkg.Path()]
	if after, err = c.rememberedTests(ctx, pkg, binaries[change.New], skip); err != nil {
		return after, err
	}
	failedBefore := before.failed()
	for _, name := range slices.DeleteFunc(slices.Clone(failedBefore), isSubtest) {
		c.leftOut = append(c.leftOut, name+" (failed before)")
	}
	// A test that the old code never got to, because of a crash, says nothing.
	suspects := slices.DeleteFunc(after.failed(), func(name string) bool {
		_, ran := before.passed[name]
		return slices.Contains(failedBefore, name) || (!ran && (len(before.crashed) > 0 || slices.Contains(failedBefore, suiteName)))
	})
	shown := map[string]testResult{}
	for _, name := range suspects {
		shown[name] = after
	}
	// The first run may have been cut short by a test that crashes both sides, but what it saw fail still counts.
	for _, name := range first.failed() {
		if _, known := shown[name]; !known && before.passed[name] && first.reported[name] {
			suspects, shown[name] = append(suspects, name), first
		}
	}
	slices.Sort(suspects)
	if after.atLimit {
		suspects = slices.DeleteFunc(suspects, func(name string) bool {
			if shown[name].reported[name] {
				return false
			}
			if c.doubt == "" {
				c.doubt = fmt.Sprintf("%s in %s passed before, and with the change it did not end within %s or was killed", name, pkg.Path(), unit.Wait(c.Suite.Timeout))
				c.remedy = "raise --timeout, or see whether it hangs or runs out of memory"
			}
			return true
		})
		// A test that does not end would make every further run as slow.
		skip = slices.Concat(skip, after.crashed)
	}
	failedAgain, reruns, err := c.rerun(ctx, pkg, binaries, skip, suspects)
	if err != nil {
		return after, err
	}
	for _, name := range slices.Backward(suspects) { // a subtest before its parent
		why := shown[name].why(name)
		if why != "" {
			why = ": " + why
		}
		switch {
		case failedAgain[change.Old][name]:
			if !isSubtest(name) {
				c.leftOut = append(c.leftOut, name+" (flaky)")
			}
		case failedAgain[change.New][name]:
			c.failure = fmt.Sprintf("%s in %s passed before and now fails%s", name, pkg.Path(), why)
			return after, nil
		case c.doubt == "":
			c.doubt = fmt.Sprintf("%s in %s failed once in %d runs with the change, and never without it%s", name, pkg.Path(), reruns+1, why)
			c.remedy = "look for a race or a dependence on timing, as with `go test -race -count=100`"
		}
	}
	return after, nil
}

// rerun runs both sides in turn until every suspect has failed on the old code too, or the
// runs are used up. It returns the tests that failed on each side.
func (c *testComparison) rerun(ctx context.Context, pkg *gotool.Package, binaries [2]string, skip, suspects []string) (failed [2]map[string]bool, reruns int, err error) {
	failed = [2]map[string]bool{{}, {}}
	anyOpen := func() bool {
		return slices.ContainsFunc(suspects, func(name string) bool { return !failed[change.Old][name] })
	}
	for start := time.Now(); reruns < mostReruns && anyOpen() && (reruns < leastReruns || time.Since(start) < rerunTime); reruns++ {
		for side, binary := range binaries {
			again, err := c.run(ctx, pkg, binary, skip)
			// The runs so far still count when a budget ends.
			if err != nil && ctx.Err() != nil && reruns > 0 {
				return failed, reruns, nil
			} else if err != nil {
				return failed, reruns, err
			}
			for _, name := range again.failed() {
				if !again.atLimit || again.reported[name] {
					failed[side][name] = true
				}
			}
		}
	}
	return failed, reruns, nil
}

// baseline runs the old tests. One that crashes takes the rest with it, so it is noted and left out.
func (c *testComparison) baseline(ctx context.Context, pkg *gotool.Package, binary string) (testResult, error) {
	for {
		skip := c.crashing[pkg.Path()]
		before, err := c.rememberedTests(ctx, pkg, binary, skip)
		if err != nil || len(before.crashed) == 0 || len(skip) >= mostCrashes {
			return before, err
		}
		c.crashing[pkg.Path()] = slices.Concat(skip, before.crashed)
	}
}
