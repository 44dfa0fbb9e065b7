package term

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

var statusStyle = map[result.Status]style{result.Passed: green, result.Partial: yellow, result.Skipped: yellow, result.Unknown: yellow, result.Failed: red}

// Verification writes every check of a patch, the tests that show how it differs, and the verdict.
func (p *Printer) Verification(v *result.Verification) {
	p.checks("", v.Checks)
	p.put()
	for _, f := range v.Functions {
		p.put(p.paint(bold, stack.Short(f.Function)), p.paint(dim, fmt.Sprintf("   %s:%d", p.path(f.File), f.Line)))
		p.checks("  ", f.Checks)
		p.put()
	}
	for _, d := range v.Differences {
		p.counterexample(d)
	}
	p.comparisons("the change", v.Comparisons)
	p.Gaps(v.Gaps)
	p.unchecked(v.Unchecked)
	p.item(verdictStyle[v.Verdict], string(v.Verdict)+"  ", v.Reason)
	whole := func(checks []result.Check) bool {
		return !slices.ContainsFunc(checks, func(c result.Check) bool {
			return c.Name != result.CheckSpeed && (c.Status == result.Partial || c.Status == result.Skipped)
		})
	}
	switch {
	case v.Behaviour == result.BehaviourUnknown:
		p.item(yellow, fixMargin, "Whether the change keeps the code's behaviour is not known.")
	case v.Behaviour == result.BehaviourChanged:
	case whole(v.Checks) && !slices.ContainsFunc(v.Functions, func(f result.FunctionProof) bool { return !whole(f.Checks) }):
		p.Line("%sNo check found a change in behaviour.", fixMargin)
	default:
		p.item(plain, fixMargin, "No check found a change in behaviour, but those marked partial or skipped left something out.")
	}
}

func (p *Printer) checks(indent string, checks []result.Check) {
	for _, c := range checks {
		p.item(statusStyle[c.Status], fmt.Sprintf("%s%-8s %-16s ", indent, c.Status, c.Name), c.Detail)
		if c.Remedy != "" {
			p.item(dim, indent+strings.Repeat(" ", 26), "to go on: "+c.Remedy)
		}
	}
}

// unchecked writes what nothing compared, each with its place and its remedy.
func (p *Printer) unchecked(all []result.Unchecked) {
	const label = "unchecked "
	margin := strings.Repeat(" ", len(label))
	for _, u := range all {
		place := ""
		if u.File != "" {
			place = p.path(u.File)
		}
		if u.Line > 0 {
			place += fmt.Sprintf(":%d", u.Line)
		}
		if u.Function != "" {
			place = fmt.Sprintf("%s (%s)", stack.Short(u.Function), place)
		}
		if place != "" {
			place += ": "
		}
		p.item(yellow, label, place+u.Why)
		p.item(dim, margin, "to go on: "+u.Remedy)
	}
	if len(all) > 0 {
		p.put()
	}
}

func (p *Printer) counterexample(d result.Counterexample) {
	what := "passes on the old code and fails on the new"
	if !d.Confirmed {
		what = "makes those calls, but was not seen to pass on the old code and fail on the new"
	}
	if d.Race {
		what += ", with -race"
	}
	p.item(plain, "", fmt.Sprintf("This test of %s %s. It goes in a _test.go file in %s:", stack.Short(d.Function), what, p.path(d.Dir)+string(filepath.Separator)))
	p.put()
	p.quote("", d.Test)
	p.put()
}
