package term

import (
	"fmt"
	"strings"

	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

func (p *Printer) silenced(findings []result.Finding) {
	for _, f := range findings {
		p.item(dim, "silenced: ", fmt.Sprintf("%s in %s [%s] (%s:%d): %s", Share(f), stack.Short(f.Function), f.Rule, p.path(f.Silence.File), f.Silence.Line, f.Silence.Reason))
	}
	p.put()
}

// Markdown makes text safe to stand in a line of Markdown.
func Markdown(text string) string { return markdownEscapes.Replace(redact.Clean(text)) }

// Standings counts the findings by how they compare with the baseline, as in "1 new, 3 accepted".
func Standings(d *result.Diagnosis) string {
	counts := map[result.Standing]int{}
	for _, f := range d.Findings {
		counts[f.Standing]++
	}
	parts := []string{fmt.Sprintf("%d new", counts[result.New])}
	for _, s := range []result.Standing{result.Grown, result.Borderline, result.Known} {
		if counts[s] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[s], s))
		}
	}
	if gone := len(d.Baseline.Gone); gone > 0 {
		parts = append(parts, fmt.Sprintf("%d no longer found", gone))
	}
	if gaps := len(d.Baseline.Gaps); gaps > 0 {
		parts = append(parts, "and "+unit.Plural(gaps, "gap")+" that the baseline accepts")
	}
	return strings.Join(parts, ", ")
}

// Verdict is the gate's outcome, in a sentence.
func Verdict(d *result.Diagnosis) string {
	terms := " (--fail-on " + strings.Join(d.Gate.FailOn, ",") + ")."
	var causes []string
	if n := len(d.Gate.Failures) - len(d.Gate.Missing); n > 0 {
		causes = append(causes, unit.Plural(n, "finding"))
	}
	if n := len(d.Gate.Missing); n > 0 {
		causes = append(causes, unit.Plural(n, "gap")+" in the evidence")
	}
	switch {
	case len(causes) > 0:
		return "The gate failed on " + unit.List(causes) + terms
	case d.Changed != nil && len(d.Changed.Packages) == 0:
		return "The gate had nothing to judge: the change touches no workload" + terms
	}
	return "The gate passed" + terms
}

// Gate writes how the findings compare with the baseline, and the gate's verdict, if there are those.
func (p *Printer) Gate(d *result.Diagnosis) {
	if b := d.Baseline; b != nil && b.Updated {
		p.Line("Wrote %s, which accepts this run's %s.", p.path(b.Path), unit.Plural(len(d.Findings), "finding"))
		for _, g := range b.Gaps {
			p.item(yellow, "  and its gap: ", g.What+" "+g.Why)
		}
		if len(b.Gaps) > 0 {
			p.Line("  A finding can hide behind those. If they are not usual, update it again on a quieter machine.")
		}
	} else if b != nil {
		p.Line("Findings against %s: %s.", p.path(b.Path), Standings(d))
	}
	if d.Gate == nil {
		return
	}
	colour := red
	if d.Gate.Passed {
		colour = green
	}
	p.put(p.paint(colour, Verdict(d)))
	for _, failure := range d.Gate.Failures {
		p.item(plain, "  - ", failure)
	}
}
