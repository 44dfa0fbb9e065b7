package term

import (
	"cmp"
	"slices"
	"strings"

	"whet.example/whet/internal/app/report/words"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/stats"
)

// Each result ends with the one thing to do next. This file chooses it.

// Commands are the words of the commands that go on from a diagnosis.
type Commands struct {
	// Fix has whet fix what it can. It is nil for evidence that whet cannot capture again.
	Fix []string
	// Evidence is the arguments that give the same profiles to a view. The latest run needs none.
	Evidence []string
	// IsGone is set if no view can read the profiles again, as after they came from standard input.
	IsGone bool
}

// next is not wrapped, so that a command in it can be copied.
func (p *Printer) next(format string, args ...any) { p.Line("Next: "+format, args...) }

// Offer ends a diagnosis.
func (p *Printer) Offer(d *result.Diagnosis, c Commands) {
	fixable := 0
	for _, f := range d.Findings {
		if f.Fixable {
			fixable++
		}
	}
	if fixable == 0 || c.Fix == nil || isUrgent(d.Findings[0]) {
		p.offerByHand(d, c)
		return
	}
	p.Line("%d of %s can be fixed for you: run `%s`.", fixable, unit.Plural(len(d.Findings), "finding"), p.command(c.Fix))
}

// isUrgent reports whether a finding is a hang or a leak, which matters more than any speed that a rewrite would bring.
func isUrgent(f result.Finding) bool {
	return !f.Fixable && f.Advice != "" && slices.Contains([]string{result.OfGoroutines, result.OfMemory, result.OfResident, result.OfDescriptors}, f.Cost)
}

// offerByHand ends a diagnosis for which whet has no rewrite.
func (p *Printer) offerByHand(d *result.Diagnosis, c Commands) {
	canChange := func(f result.Finding) bool {
		return !f.OnPurpose && !f.Uncalled && (f.Function != "" || f.Advice != "")
	}
	at := slices.IndexFunc(d.Findings, canChange)
	if at < 0 {
		p.offerMoreEvidence(d)
		return
	}
	first := d.Findings[at]
	// Advice on a light finding is not what to do next, if a heavy one has none.
	advised := slices.IndexFunc(d.Findings, func(f result.Finding) bool { return canChange(f) && f.Advice != "" && f.Share >= first.Share/3 })
	if advised < 0 {
		p.offerView(first, c)
		return
	}
	f := d.Findings[advised]
	check := "run `whet verify`, which compares the new code with the old"
	if c.Fix == nil || isUrgent(f) || f.Function == "" {
		check = "measure again"
	}
	if f.Function == "" {
		number := 1 + slices.IndexFunc(words.Ordered(d.Findings), func(other result.Finding) bool { return other.ID == f.ID })
		p.next("try the fix of finding %d. Then %s.", number, check)
		return
	}
	p.next("try the fix for %s:%d. Then %s.", p.path(f.File), f.Line, check)
}

// offerView leads on from a finding that has no advice.
func (p *Printer) offerView(f result.Finding, c Commands) {
	function := stack.Owner(f.Function)
	view := func(command string) string {
		return p.command(slices.Concat([]string{"whet", command, function[strings.LastIndexByte(function, '.')+1:]}, c.Evidence))
	}
	switch {
	case c.IsGone || f.FromTrace || f.Cost != result.OfCPU: // a view shows CPU time, unless it is asked for more
		p.next("read %s (%s:%d), where the cost is largest.", stack.Short(function), p.path(f.File), f.Line)
	case len(f.Lines) == 0 || f.Lines[0].Source == "":
		p.next("see what calls %s and what it calls, with `%s`.", stack.Short(function), view("peek"))
	default:
		p.next("see what each line of %s costs, with `%s`.", stack.Short(function), view("list"))
	}
}

// offerMoreEvidence ends a diagnosis that has nothing for the user to change.
func (p *Printer) offerMoreEvidence(d *result.Diagnosis) {
	if i := slices.IndexFunc(d.Gaps, func(g result.Gap) bool { return g.Remedy != "" }); i >= 0 {
		p.item(plain, "Next: ", strings.TrimSuffix(d.Gaps[i].Remedy, ".")+".")
	} else if len(d.Profiles) == 0 && len(d.Benchmarks) > 0 && len(d.Inputs) > 0 {
		p.next("to see which lines cost the most, run `whet bench PKG`.")
	} else if d.Load != nil && len(d.Inputs) > 0 {
		p.AfterLoad()
	} else {
		p.next("if the program has a problem, capture it again while that shows.")
	}
}

// AfterFixes ends the verdicts on a run's fixes. apply is the words of the command that writes them.
func (p *Printer) AfterFixes(o *result.Optimization, d *result.Diagnosis, apply []string, c Commands) {
	unproved := slices.IndexFunc(o.Fixes, func(f result.Fix) bool { return f.Verdict == result.Withheld && len(f.Checks) > 0 && f.Advice != "" })
	switch {
	case len(o.Written) > 0:
		p.next("read the changed files, and commit them.")
	case slices.ContainsFunc(o.Patches, func(patch result.Patch) bool { return !patch.Dependency }):
		p.next("read the patch, and apply it with `%s`.", p.command(apply))
	case len(o.Patches) > 0:
		p.next("read the patch, and send it to the maintainers of %s.", o.Patches[0].Module)
	case unproved >= 0:
		p.item(plain, "Next: ", "for "+stack.Short(o.Fixes[unproved].Function)+", "+o.Fixes[unproved].Advice+".")
	case d != nil && len(o.Fixes) == 0: // none was chosen
		p.Offer(d, c)
	case d != nil:
		// What whet has tried and rejected is not worth trying by hand.
		rest := *d
		rest.Findings = slices.Clone(d.Findings)
		for i, f := range rest.Findings {
			if slices.ContainsFunc(o.Fixes, func(fix result.Fix) bool { return fix.ID == f.ID && fix.Verdict == result.Rejected }) {
				rest.Findings[i].Advice = ""
			}
		}
		p.offerByHand(&rest, c)
	}
}

// AfterVerification ends the verdict on a change. Under --keep, Loop has said how to go on from one that was accepted or rejected.
func (p *Printer) AfterVerification(v *result.Verification) {
	failure, _ := result.FirstFailure(words.Checks(v))
	switch {
	case v.Verdict == result.Withheld:
		p.next("supply what is missing above, and verify again. %s", words.WhatWithheldIs)
	case v.Kept != nil || v.Undo != nil:
	case v.Verdict == result.Accepted && v.Patch != "":
		p.next("apply the patch, and commit it.")
	case v.Verdict == result.Accepted:
		p.next("commit the change, or verify with --keep to make it the baseline for another.")
	case v.Behaviour == result.BehaviourChanged:
		p.next("mend the change so that it behaves as the old code does, and verify again.")
	case failure.Name == result.CheckSpeed:
		p.next("drop the change, unless you want it for something other than speed.")
	default:
		p.next("mend what is named above, and verify again.")
	}
}

// afterContrast says nothing if the new side is no worse, since nothing is then left to do.
func (p *Printer) afterContrast(c *result.Contrast) {
	worse := slices.IndexFunc(c.Comparisons, func(row result.Comparison) bool { return row.Verdict == stats.Worse })
	isOpen := slices.ContainsFunc(c.Comparisons, func(row result.Comparison) bool { return row.IsSpeed() && row.Verdict == stats.Inconclusive })
	rises := slices.DeleteFunc(slices.Clone(c.Moves), func(m result.Move) bool {
		return worse < 0 || m.Name != c.Comparisons[worse].Name || m.New <= m.Old || m.File == ""
	})
	switch {
	case len(c.Broken) > 0:
		p.next("mend %s on the new side, and compare again.", c.Broken[0])
	case c.Bisection != nil && c.Bisection.Confirmed && c.Bisection.Commit != "":
		p.next("read that commit, with `git show %.10s`.", c.Bisection.Commit)
	case len(rises) > 0:
		rises = slices.DeleteFunc(slices.Clone(rises), func(m result.Move) bool { return m.Metric != rises[0].Metric })
		m := slices.MaxFunc(rises, func(a, b result.Move) int { return cmp.Compare(a.New-a.Old, b.New-b.Old) })
		p.next("read %s:%d, where the cost rose most.", p.path(m.File), m.Line)
	case c.Old.Origin != nil || c.New.Origin != nil:
	case worse >= 0:
		p.next("profile %s on the new side, to see which lines cost the most.", c.Comparisons[worse].Name)
	case isOpen && c.Paired:
		p.next("compare again with more --rounds, or on a quieter machine.")
	case isOpen:
		p.next("compare again with more samples of each side.")
	}
}

// AfterLoad ends the figures of a load that had no profiles.
func (p *Printer) AfterLoad() {
	p.next("to see where the service's time goes, give this load to `whet run` or `whet attach`.")
}
