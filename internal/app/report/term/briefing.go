package term

import (
	"fmt"
	"strings"

	"whet.example/whet/internal/app/report/words"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

// Briefing writes all that is needed to work on one finding.
func (p *Printer) Briefing(b *result.Briefing) {
	p.put(p.paint(bold, words.Share(result.Finding{Share: b.Share, Cost: b.Cost})+"   "+b.Message), "   ", p.paint(cyan, "["+b.Rule+"]"))
	if b.Function != "" {
		p.put(p.paint(bold, fmt.Sprintf("%s:%d", p.path(b.File), b.Line)), "  ", p.paint(plain, stack.Short(b.Function)))
	}
	p.put()
	p.briefedSource(b)
	var mechanisms, callers []string
	for _, m := range b.Mechanisms {
		mechanisms = append(mechanisms, m.Name+" "+unit.Percent(m.Share))
	}
	for _, c := range b.Callers {
		call := p.place(c.Call) + " " + unit.Percent(c.Share)
		if c.InLoop {
			call += ", in a loop"
		}
		callers = append(callers, call)
	}
	state := func(label, text string) {
		if text != "" {
			p.item(dim, fmt.Sprintf("%-11s", label), text)
		}
	}
	state("beneath it", strings.Join(mechanisms, ", "))
	state("called by", strings.Join(callers, "; "))
	state("facts", strings.Join(b.Facts, " "))
	state("module", b.Dependency)
	if b.MostGain > 0 {
		state("most gain", fmt.Sprintf("without these lines' cost, the work would be about %.2f times faster", b.MostGain))
	}
	state("fix", b.Advice)
	state("blocked", b.Withheld)
	if b.Fixable {
		state("rewrite", "`whet fix --only "+b.ID+"` makes and proves it")
	}
	p.Gaps(b.Gaps)
}

func (p *Printer) briefedSource(b *result.Briefing) {
	const gutter = "            | "
	for i, l := range b.Source {
		if i > 0 && l.Line > b.Source[i-1].Line+1 {
			p.put(p.paint(dim, gutter+"..."))
		}
		share := ""
		if l.Share > 0 {
			share = unit.Percent(l.Share)
		}
		p.put(p.paint(bold, fmt.Sprintf("%5s", share)), p.paint(dim, fmt.Sprintf(" %5d | ", l.Line)), p.paint(plain, strings.ReplaceAll(l.Text, "\t", "  ")))
		for _, note := range l.Counts {
			p.put(p.paint(dim, gutter), p.paint(cyan, "^ counted: "+name(note)))
		}
		for _, note := range l.Compiler {
			p.put(p.paint(dim, gutter), p.paint(yellow, "^ compiler: "+name(note)))
		}
	}
	if b.HiddenLines > 0 {
		p.put(p.paint(dim, gutter+unit.Plural(b.HiddenLines, "line")+" with less cost left out"))
	}
	p.put()
}
