package proof

import (
	"cmp"
	"fmt"
	"slices"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/proof/calls"
	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/proof/instrument"
	"whet.example/whet/internal/toolchain/source"
)

// This file lists the parts of a change that nothing compared. A statement was compared if it ran
// while old and new were given the same input and their outcomes were set side by side: in a real
// call, a generated one, or a whole program.

// checkNames refuses to vouch for a function that has not changed, since that is probably a slip.
func (t *trial) checkNames() error {
	for _, name := range t.Vouched {
		if t.Standing || slices.ContainsFunc(t.Funcs, func(f *change.Func) bool { return instrument.Matches(name, f.Package, f.Name) }) {
			continue
		}
		var names []string
		for _, f := range t.Funcs {
			names = append(names, f.Name)
		}
		if len(names) == 0 {
			return fault.New("--vouch names %s, and no function has changed", name).Try("leave it out")
		}
		return fault.New("--vouch names %s, which is not a changed function", name).Try("name one of %s", unit.Shorten(unit.List(names), 400))
	}
	return nil
}

// assumptions returns the preconditions. Of standing ones, it leaves out those on functions that the change does not affect.
func (t *trial) assumptions() map[string]string {
	if !t.Standing {
		return t.Assume
	}
	applying := map[string]string{}
	for name, condition := range t.Assume {
		for _, d := range t.Decls[change.New] {
			if d.Func != nil && instrument.Matches(name, d.Object.Pkg().Path(), source.DeclName(d.Func.Decl)) {
				applying[name] = condition
			}
		}
	}
	return applying
}

// listUnchecked goes through the changed code once the checks have ended, or were cut short.
func (t *trial) listUnchecked() {
	t.report.Unchecked = slices.Clone(t.Unchecked)
	for _, f := range t.calls {
		if t.isVouched(f.Func) {
			t.report.Vouched = append(t.report.Vouched, f.Package+"."+f.Name)
		} else {
			t.report.Unchecked = append(t.report.Unchecked, t.uncheckedIn(f)...)
		}
	}
}

// withholdUnchecked gives each part of a rewrite that was not compared a check that could not tell.
func (t *trial) withholdUnchecked(hasIdleBranches func(file, function string) bool) {
	if t.report.Failed() {
		return
	}
	unknown := func(u result.Unchecked) result.Check {
		return result.Check{Name: result.CheckOldNew, Status: result.Unknown, Detail: u.Why, Remedy: u.Remedy}
	}
	for _, u := range t.Unchecked {
		t.add(unknown(u))
	}
	for i, f := range t.calls {
		hasIdle := hasIdleBranches != nil && hasIdleBranches(f.File, f.Name)
		mayBeIdle := hasIdle && len(f.Doubts) == 0
		if mayBeIdle && f.WhyNot == "" {
			continue // its check is partial, and names the lines
		}
		if mayBeIdle && isAddedAndRun(f) {
			continue // a helper of such a branch; its check is skipped, and says why
		}
		if unchecked := t.uncheckedIn(f); len(unchecked) > 0 {
			checks := slices.DeleteFunc(t.report.Funcs[i].Checks, func(c result.Check) bool { return c.Name == result.CheckOldNew })
			reason := unchecked[0]
			if hasIdle {
				reason = unchecked[len(unchecked)-1] // a doubt comes last, and an idle branch is not the reason
			}
			t.report.Funcs[i].Checks = append(checks, unknown(reason))
		}
	}
}

// isAddedAndRun reports whether a function is new, and the tests or the workload execute all of it.
func isAddedAndRun(f *calls.Func) bool {
	return f.Versions[change.Old] == nil &&
		slices.ContainsFunc(f.Checks, func(c result.Check) bool { return c.Name == result.CheckReach && c.Status == result.Passed })
}

func (t *trial) uncheckedIn(f *calls.Func) (list []result.Unchecked) {
	if _, differs := result.FirstFailure(f.Checks); differs {
		return nil
	}
	add := func(file string, line int, why, remedy string) {
		list = append(list, result.Unchecked{Function: f.Package + "." + f.Name, File: file, Line: line, Why: why, Remedy: remedy})
	}
	review := "review it yourself"
	if !t.strict {
		review += " and give --vouch '" + f.Name + "'"
	}
	programAgrees := slices.ContainsFunc(t.report.Checks, func(c result.Check) bool {
		return c.Name == result.CheckProgram && (c.Status == result.Passed || c.Status == result.Partial)
	})
	missed := slices.DeleteFunc(slices.Clone(f.Missed), func(miss calls.Miss) bool { return programAgrees && miss.ByProgram })
	if len(missed) > 0 && len(missed) == len(f.Missed) && f.WhyNot != "" {
		add(f.File, f.Line, "nothing compared it: "+f.WhyNot, "add a test that calls "+f.Name+" and runs its changed lines, or "+review)
		missed = nil
	}
	var listed []int
	for _, miss := range missed {
		file, line := miss.File.Path, miss.Line
		if miss.Side == change.Old {
			file, line = f.File, f.Line
		}
		// Both outcomes of a condition can stand on one line.
		if key := 2*miss.Line + miss.Side; !slices.Contains(listed, key) {
			listed = append(listed, key)
			remedy := "add " + t.inputFor(*cmp.Or(miss.Reader, &miss.Site))
			if miss.ByTests {
				remedy = "a test runs that line, but whet could not compare its calls: reach the line through an exported function, with fixed arguments"
			}
			add(file, line, whyMissed(miss), remedy+", or "+review)
		}
	}
	for _, doubt := range f.Doubts {
		add(f.File, f.Line, doubt, "state what callers guarantee with --assume, or "+review)
	}
	return list
}

func whyMissed(miss calls.Miss) string {
	switch {
	case miss.Reader != nil && miss.Side == change.Old:
		return fmt.Sprintf("no compared call reached line %d of the old file, which reads what its line %d assigned", miss.Reader.Line, miss.Line)
	case miss.Reader != nil:
		return fmt.Sprintf("no compared call reached line %d, which reads what line %d assigns", miss.Reader.Line, miss.Line)
	case miss.Side == change.Old:
		return fmt.Sprintf("no compared call reached what was removed at line %d of the old file", miss.Line)
	}
	return fmt.Sprintf("no compared call reached line %d", miss.Line)
}

// inputFor words the test or the request that would reach a site. It need assert nothing, since
// its calls are compared.
func (t *trial) inputFor(site change.Site) string {
	input := "a test"
	if t.Suite.Program != nil && t.Suite.Program.Load != nil {
		input = "a test, or a request to the load,"
	}
	if condition := site.Condition(); condition != "" {
		return input + " for which " + condition
	}
	return input + " that runs that line"
}
