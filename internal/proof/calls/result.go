package calls

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/proof/change"
)

// result sums the comparison up. isWhole is false if it was cut short.
func (c *comparison) result(ctx context.Context, isWhole bool) (*Result, error) {
	r := &Result{Checks: c.checks, MayRace: c.mayRace(), RaceVariants: c.raceVariants, Inputs: c.inputs}
	for _, t := range c.targets {
		c.settleLeads(t)
		c.settleSigns(t)
		c.settleUnconfirmed(t)
		r.Funcs = append(r.Funcs, c.funcResult(t, isWhole))
	}
	for _, d := range c.differences {
		if d.counts && d.blamed == nil {
			r.Checks = append(r.Checks, result.NewCheck(result.CheckOldNew, result.Failed, "%s behaves differently %s", c.opName(d.op), d.summary()))
		}
	}
	r.Checks = append(r.Checks, c.realCallsCheck())
	// The verdict on a rewrite of whet's own needs no test.
	var err error
	r.Differences, err = c.counterexamples(ctx, isWhole && !c.Strict)
	return r, err
}

func (c *comparison) realCallsCheck() result.Check {
	if i := slices.IndexFunc(c.differences, func(d *difference) bool { return len(d.script.Steps) == 0 }); i >= 0 {
		return result.NewCheck(result.CheckRealCalls, result.Failed, "%s", c.differences[i].summary())
	}
	if c.realCalls == 0 {
		return result.NewCheck(result.CheckRealCalls, result.Skipped, "no call that the tests or the workload make of the changed code could be compared")
	}
	return result.NewCheck(result.CheckRealCalls, result.Passed, "old and new agree on %s that the tests and the workload make", unit.Plural(c.realCalls, "call"))
}

// settleLeads turns a function's leads into a doubt or a note.
func (c *comparison) settleLeads(t *target) {
	if t.difference != nil || len(t.leads) == 0 {
		return
	}
	i := slices.IndexFunc(t.leads, c.isOpen)
	if i < 0 {
		t.note(c.excuse(t.leads[0]))
		return
	}
	d := t.leads[i].difference
	c.differences = append(c.differences, d)
	t.doubt("it differs on its own, which no caller was seen to show: " + d.summary())
}

func (c *comparison) funcResult(t *target, isWhole bool) *Func {
	f := &Func{Func: t.Func, Workloads: t.workloads, Doubts: t.doubts}
	for _, i := range t.Func.Sites {
		site, state := c.Change.Sites[i], c.sites[i]
		if !site.Needed || state.agreeing > 0 {
			continue
		}
		ranInProgram := func(site int) bool { return c.sites[site].byProgram && !c.sites[site].uncompared }
		miss := Miss{Site: site, ByProgram: ranInProgram(i) && (len(site.Readers) == 0 || slices.ContainsFunc(site.Readers, ranInProgram))}
		if state.unread {
			miss.Reader = &c.Change.Sites[site.Readers[0]]
		} else {
			miss.ByTests = state.byTests
		}
		f.Missed = append(f.Missed, miss)
	}
	if t.scripts+t.realCalls == 0 {
		f.WhyNot = t.whyNothing(isWhole)
	}
	f.Checks = append([]result.Check{c.reachCheck(t), c.agreementCheck(t, f)}, t.checks...)
	return f
}

func (t *target) whyNothing(isWhole bool) string {
	switch {
	case !isWhole:
		return "the checks ended before it was compared"
	case t.whyNot != "":
		return t.whyNot
	case t.noisy > 0:
		return "its results vary from run to run of the old code"
	case t.Op < 0 && len(t.Callers) == 0:
		return t.WhyNot + ", and it has no caller that whet can call"
	}
	return "no real or generated call reached the changed lines"
}

// reachCheck says how much of the change the tests and the workloads run. It informs, and decides nothing.
func (c *comparison) reachCheck(t *target) result.Check {
	var missed []int
	var all int
	var byTests, byWorkload bool
	for _, i := range t.Func.Sites {
		site, state := c.Change.Sites[i], c.sites[i]
		if !site.Needed {
			continue
		}
		byTests, byWorkload = byTests || state.byTests, byWorkload || state.byWorkload
		if site.Side != change.New {
			continue
		}
		if all++; !state.byTests && !state.byWorkload {
			missed = append(missed, site.Line)
		}
	}
	who := "the tests and the workload execute"
	switch {
	case !byTests && !byWorkload:
		return result.NewCheck(result.CheckReach, result.Skipped, "neither the tests nor the workload execute the changed lines")
	case !byTests:
		who = "the workload executes"
	case !byWorkload:
		who = "the tests execute"
	}
	if len(missed) == 0 {
		return result.NewCheck(result.CheckReach, result.Passed, "%s every changed statement", who)
	}
	return result.NewCheck(result.CheckReach, result.Partial, "%s %d of %d changed statements, but not %s of the patched file", who, all-len(missed), all, describeLines(missed))
}

func describeLines(lines []int) string {
	return edit.Describe(slices.Compact(slices.Sorted(slices.Values(lines))))
}

func (c *comparison) agreementCheck(t *target, f *Func) result.Check {
	if t.difference != nil {
		return result.NewCheck(result.CheckOldNew, result.Failed, "%s", t.difference.summary())
	}
	if f.WhyNot != "" {
		return result.NewCheck(result.CheckOldNew, result.Skipped, "%s", strings.Join(append([]string{f.WhyNot}, t.doubts...), "; "))
	}
	var inputs []string
	if t.scripts > 0 {
		inputs = append(inputs, unit.Plural(t.scripts, "generated input"))
	}
	if t.realCalls > 0 {
		inputs = append(inputs, unit.Plural(t.realCalls, "real call"))
	}
	text := "old and new agree on " + strings.Join(inputs, " and ") + " that reach the changed lines"
	if t.through[t.Op] == 0 || t.Op < 0 {
		text += ", through " + c.commonestCallers(t)
	}
	caveats := slices.Concat(t.doubts, t.notes)
	if t.noisy > 0 {
		caveats = append(caveats, "what varies from run to run of the old code was not compared")
	}
	var missed [2][]int
	for _, miss := range f.Missed {
		site := cmp.Or(miss.Reader, &miss.Site)
		missed[site.Side] = append(missed[site.Side], site.Line)
	}
	if len(missed[change.New]) > 0 {
		caveats = append(caveats, "none reached "+describeLines(missed[change.New]))
	}
	if len(missed[change.Old]) > 0 {
		caveats = append(caveats, fmt.Sprintf("none reached %s of the old file", describeLines(missed[change.Old])))
	}
	if len(caveats) > 0 {
		return result.NewCheck(result.CheckOldNew, result.Partial, "%s; %s", text, strings.Join(caveats, "; "))
	}
	return result.NewCheck(result.CheckOldNew, result.Passed, "%s", text)
}

func (c *comparison) commonestCallers(t *target) string {
	const most = 3
	ops := slices.SortedFunc(maps.Keys(t.through), func(a, b int) int { return cmp.Or(t.through[b]-t.through[a], a-b) })
	var names []string
	for _, op := range ops {
		if name := c.opName(op); len(names) < most && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return unit.List(names)
}
