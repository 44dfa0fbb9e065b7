package term

import (
	"fmt"

	"whet.example/whet/internal/app/report/words"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

func (p *Printer) silenced(findings []result.Finding) {
	for _, f := range findings {
		p.item(dim, "silenced: ", fmt.Sprintf("%s in %s [%s] (%s:%d): %s", words.Share(f), stack.Short(f.Function), f.Rule, p.path(f.Silence.File), f.Silence.Line, f.Silence.Reason))
	}
	p.put()
}

// Markdown makes text safe to stand in a line of Markdown.
func Markdown(text string) string { return markdownEscapes.Replace(redact.Clean(text)) }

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
		p.Line("Findings against %s: %s.", p.path(b.Path), words.Standings(d))
	}
	if d.Gate == nil {
		return
	}
	colour := red
	if d.Gate.Passed {
		colour = green
	}
	p.put(p.paint(colour, words.Gate(d)))
	for _, failure := range d.Gate.Failures {
		p.item(plain, "  - ", failure)
	}
}
