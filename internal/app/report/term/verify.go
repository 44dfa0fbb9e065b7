package term

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/app/report/words"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

var statusStyle = map[result.Status]style{result.Passed: green, result.Partial: yellow, result.Skipped: yellow, result.Unknown: yellow, result.Failed: red}

const (
	screenLines = 24
	// reasonLines bounds the verdict's reason on the one screen, since it can quote a long input.
	reasonLines = 4
)

// Verification writes the verdict on a patch, and then as much of what it rests on as fits one
// screen. With all, it writes every check, difference and unchecked line.
func (p *Printer) Verification(v *result.Verification, all bool) {
	if !all {
		p.briefVerification(v)
		return
	}
	p.reason(v)
	p.outcome(v)
	p.put()
	p.checks("", v.Checks)
	p.put()
	for _, f := range v.Functions {
		p.put(p.paint(bold, stack.Short(f.Function)), p.paint(dim, fmt.Sprintf("   %s:%d", p.path(f.File), f.Line)))
		p.checks("  ", f.Checks)
		p.put()
	}
	for _, d := range v.Differences {
		p.difference(d)
		p.counterexample(d)
		p.put()
	}
	p.comparisons("the change", v.Comparisons)
	p.Gaps(v.Gaps)
	for _, u := range v.Unchecked {
		p.unchecked(u)
	}
}

// render returns the lines that write would print.
func (p *Printer) render(write func(*Printer)) []string {
	var out strings.Builder
	write(&Printer{Out: &out, Color: p.Color, Width: p.Width, Dir: p.Dir})
	if out.Len() == 0 {
		return nil
	}
	return strings.Split(strings.TrimRight(out.String(), "\n"), "\n")
}

// clip keeps the first lines, and marks the cut.
func clip(lines []string, most int) []string {
	if len(lines) <= most {
		return lines
	}
	return append(lines[:most-1:most-1], lines[most-1]+" ...")
}

// briefVerification fills one screen, with the most important parts first, and counts the rest.
func (p *Printer) briefVerification(v *result.Verification) {
	const (
		endLines      = 5 // a blank line, the counts, what to do next, and the command's own last line
		mostUnchecked = 4
		partLines     = 6
	)
	screen := clip(p.render(func(p *Printer) { p.reason(v) }), reasonLines)
	screen = append(screen, p.render(func(p *Printer) { p.outcome(v) })...)
	room := func() int { return screenLines - endLines - len(screen) - 1 }
	add := func(lines []string) bool {
		fits := len(lines) <= room()
		if fits && len(lines) > 0 {
			screen = slices.Concat(screen, []string{""}, lines)
		}
		return fits
	}

	var rest []string
	count := func(n int, noun string) {
		if n > 0 {
			rest = append(rest, unit.Plural(n, noun))
		}
	}
	differences := len(v.Differences)
	if i := slices.IndexFunc(v.Differences, func(d result.Counterexample) bool { return d.Counts }); i >= 0 {
		d := v.Differences[i]
		differences--
		// A test that is cut cannot be pasted, so one that is too long gives way to its calls.
		if !add(p.render(func(p *Printer) { p.counterexample(d) })) {
			if d.Test != "" {
				rest = append(rest, "the test for this difference")
			}
			d.Test = ""
			add(clip(p.render(func(p *Printer) { p.counterexample(d) }), max(room(), 1)))
		}
	}
	count(differences, "other difference")
	for _, c := range v.Checks {
		isOpen := c.Status == result.Failed || c.Status == result.Unknown
		if isOpen && c.Name != result.CheckSpeed && c.Detail != v.Reason {
			add(clip(p.render(func(p *Printer) { p.checks("", []result.Check{c}) }), partLines))
		}
	}
	// A gap can be the reason why lines are unchecked, so it comes before them.
	if !add(p.render(func(p *Printer) { p.Gaps(v.Gaps) })) {
		count(len(v.Gaps), "gap")
	}
	shown := 0
	for _, u := range v.Unchecked[:min(len(v.Unchecked), mostUnchecked)] {
		if !add(clip(p.render(func(p *Printer) { p.unchecked(u) }), partLines)) {
			break
		}
		shown++
	}
	count(len(v.Unchecked)-shown, "other unchecked part")
	if v.Behaviour == result.BehaviourSame {
		add(p.render(func(p *Printer) { p.comparisons("the change", v.Comparisons) }))
	}
	rest = append(rest, countChecks(v))

	for _, line := range screen {
		p.put(line)
	}
	p.put()
	if v.Verdict == result.Rejected && len(v.Comparisons) == 0 {
		rest = append(rest, "any that were left out once it was rejected")
	}
	p.item(dim, "--all shows ", unit.List(rest)+".")
}

// countChecks writes how many checks there are, as in "9 checks of 2 changed functions (1 partial)".
func countChecks(v *result.Verification) string {
	checks := words.Checks(v)
	byStatus := map[result.Status]int{}
	for _, c := range checks {
		byStatus[c.Status]++
	}
	var counts []string
	for _, status := range []result.Status{result.Failed, result.Unknown, result.Partial, result.Skipped} {
		if n := byStatus[status]; n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, status))
		}
	}
	text := unit.Plural(len(checks), "check")
	if len(v.Functions) > 0 {
		text += " of " + unit.Plural(len(v.Functions), "changed function")
	}
	if len(counts) > 0 {
		text += " (" + strings.Join(counts, ", ") + ")"
	}
	return text
}

func (p *Printer) reason(v *result.Verification) {
	p.item(verdictStyle[v.Verdict], string(v.Verdict)+"  ", v.Reason)
}

// outcome writes what is known of behaviour and speed, and what the user answered for.
func (p *Printer) outcome(v *result.Verification) {
	for _, c := range v.Checks {
		if c.Detail == v.Reason && c.Remedy != "" {
			p.item(dim, fixMargin+"to go on: ", c.Remedy)
		}
	}
	p.item(bold, "behaviour ", v.Behaviour+": "+words.Behaviour(v))
	p.item(bold, "speed     ", words.Speed(v))
	if len(v.Vouched) > 0 {
		var names []string
		for _, name := range v.Vouched {
			names = append(names, stack.Short(name))
		}
		p.item(yellow, "vouched   ", unit.List(names)+": what is unchecked there was set aside")
	}
	for _, a := range v.Assumed {
		p.item(yellow, "assumed   ", a.Function+": "+a.Condition)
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

// unchecked writes a part that nothing compared, with its place and its remedy.
func (p *Printer) unchecked(u result.Unchecked) {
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
	p.item(yellow, "unchecked ", place+u.Why)
	p.item(dim, fixMargin, "to go on: "+u.Remedy)
}

// difference says what differs. For the first one, the verdict's reason says that too.
func (p *Printer) difference(d result.Counterexample) {
	if d.Counts {
		p.item(red, "differs   ", stack.Short(d.Function)+": "+d.What)
	} else {
		p.item(yellow, "differs   ", stack.Short(d.Function)+": "+d.What+"; no caller was seen to meet this")
	}
}

// counterexample writes the test that shows a difference, or its calls if it has no test.
func (p *Printer) counterexample(d result.Counterexample) {
	if d.Test == "" && d.Input == "" && d.From == "" {
		return
	}
	name := stack.Short(d.Function)
	if d.Test == "" {
		where := ""
		if d.From != "" {
			where = ", where " + d.From
		}
		p.item(plain, "", fmt.Sprintf("These calls show the difference in %s%s:", name, where))
		p.quote("    ", d.Input)
		return
	}
	what := "passes on the old code and fails on the new"
	if !d.Confirmed {
		what = "makes those calls, but was not seen to pass on the old code and fail on the new"
	}
	if d.Race {
		what += ", with -race"
	}
	if d.From != "" {
		what += "; " + d.From
	}
	p.item(plain, "", fmt.Sprintf("This test of %s %s. It goes in a _test.go file in %s:", name, what, p.path(d.Dir)+string(filepath.Separator)))
	p.quote("", d.Test)
}
