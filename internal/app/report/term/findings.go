package term

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"whet.example/whet/internal/app/report/words"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/schedule"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/rules"
)

const (
	mostFindings   = 10
	mostInTests    = 3
	mostBenchmarks = 20
	margin         = "   "
)

// Diagnosis writes the benchmarks, the findings and the gaps. Unless all is set, it leaves out
// the light findings that whet cannot fix.
func (p *Printer) Diagnosis(d *result.Diagnosis, all bool) {
	p.saved(d, all)
	p.program(d)
	p.routes(d.Routes, all)
	p.queries(d, all)
	p.traces(d, all)
	p.benchmarks(d.Benchmarks, all)
	sections := map[words.Section][]result.Finding{}
	for _, f := range d.Findings {
		sections[words.SectionOf(f)] = append(sections[words.SectionOf(f)], f)
	}
	// A finding keeps its number when others are left out, so that it is the same under --all and on the page.
	shown, rank := 0, 0
	list := func(section words.Section, most int) {
		if shown > 0 && len(sections[section]) > 0 {
			p.put(p.paint(bold, section.Heading()+":"), "\n")
		}
		for i, f := range sections[section] {
			rank++
			if all || i < most || f.Fixable {
				shown++
				p.finding(rank, f, len(f.Benchmarks) > 1 || (len(d.Benchmarks) > 1 && len(d.Inputs) == 0))
			}
		}
	}
	list(words.Own, mostFindings)
	list(words.InTests, max(mostInTests, mostFindings-len(sections[words.Own])))
	list(words.FromTrace, mostFindings)
	traced := sections[words.FromTrace]
	hidden := len(d.Findings) - shown
	if hidden > 0 {
		p.Line("%s not shown; --all shows every one.\n", unit.Plural(hidden, "lighter finding"))
	}
	sampled := func(t result.Totals) bool {
		return t.Kind != run.Threads && slices.Max(append(slices.Collect(maps.Values(t.Values)), 0)) > 0
	}
	if len(d.Silenced) > 0 {
		p.silenced(d.Silenced)
	} else if len(d.Findings) == 0 && d.Trace != nil && len(d.Inputs) == 0 {
		p.Line("Nothing that was captured gives a finding.\n")
	} else if len(d.Findings) == 0 && (len(d.Inputs) == 0 || slices.ContainsFunc(d.Profiles, sampled)) {
		p.Line("No line of yours or of a dependency has a measurable share of the cost.\n")
	}
	if d.Trace != nil && len(d.Inputs) > 0 && len(traced) == 0 && d.Trace.Duration < schedule.Briefest {
		p.Line("A trace or a window of under %s is too short for findings.\n", nanoseconds(schedule.Briefest))
	} else if d.Trace != nil && len(d.Inputs) > 0 && len(traced) == 0 && len(d.Silenced) == 0 {
		p.Line("The trace shows none of the faults that whet looks for.\n")
	}
	p.Gaps(d.Gaps)
}

func (p *Printer) benchmarks(benchmarks []result.Benchmark, all bool) {
	if len(benchmarks) == 0 {
		return
	}
	several := slices.ContainsFunc(benchmarks, func(b result.Benchmark) bool { return b.Package != benchmarks[0].Package })
	rows := [][]string{{"measured", "time/op", "bytes/op", "allocations/op"}}
	if benchmarks[0].Samples > 0 {
		rows[0] = []string{"medians of", "", "time/op", "bytes/op", "allocations/op"}
	}
	for i, b := range benchmarks {
		if !all && i == mostBenchmarks {
			rows = append(rows, []string{fmt.Sprintf("and %d more", len(benchmarks)-i)})
			break
		}
		row := []string{b.Name, unit.Seconds(b.Metrics[result.Time])}
		if several {
			row[0] = stack.Short(stack.Symbol(b.Package, "")) + b.Name
		}
		if bytes, ok := b.Metrics[result.Bytes]; ok {
			row = append(row, unit.Bytes(bytes), unit.Count(b.Metrics[result.Allocs]))
		}
		if b.Samples > 0 {
			row = slices.Insert(row, 1, unit.Plural(b.Samples, "result")+" in "+b.Source)
		}
		if len(b.Flaws) > 0 {
			row[0] += " (flawed: see the gap)"
		}
		rows = append(rows, row)
	}
	p.table(rows)
	p.put()
}

func (p *Printer) finding(rank int, f result.Finding, several bool) {
	rule := "[" + f.Rule + "]"
	if f.Likely {
		rule = "[likely " + f.Rule + "]"
	}
	p.put(p.paint(bold, fmt.Sprintf("%d. %s   %s", rank, words.Share(f), f.Message)), "   ", p.paint(cyan, rule))
	p.put()
	if f.Function != "" {
		p.put(margin, p.paint(bold, fmt.Sprintf("%s:%d", p.path(f.File), f.Line)), "  ", p.paint(plain, stack.Short(f.Function)))
	}
	p.lines(f)
	if amount := words.Amount(f); amount != "" {
		p.item(plain, margin, amount)
	}
	if len(f.Mechanisms) > 0 {
		var parts []string
		for _, m := range f.Mechanisms {
			parts = append(parts, m.Name+" "+unit.Percent(m.Share))
		}
		p.item(dim, margin+"beneath it: ", strings.Join(parts, ", "))
	}
	for _, fact := range f.Facts {
		p.item(plain, margin, fact)
	}
	isHotSpot, covered := f.Rule == rules.HotSpot.Name, false
	if l := f.Loop; l != nil && isHotSpot && (l.Line != f.Line || l.Depth > 1) {
		nesting := ""
		if l.Depth > 1 {
			nesting = fmt.Sprintf(", %d loops deep", l.Depth)
		}
		p.item(dim, margin+"in the loop ", fmt.Sprintf("on line %d%s: %s", l.Line, nesting, clipped(l.Source, 70)))
	}
	if isHotSpot && len(f.Callers) > 0 {
		var calls []string
		for _, c := range f.Callers {
			call := p.place(c.Call) + " " + unit.Percent(c.Share)
			if c.InLoop {
				call += ", in a loop"
			}
			calls = append(calls, strings.TrimSpace(call))
			covered = covered || (f.ReachedFrom != nil && c.Call == *f.ReachedFrom)
		}
		p.item(dim, margin+"called by ", strings.Join(calls, "; "))
	}
	if gain := words.Gain(f); gain != "" {
		p.item(dim, margin+"without it, ", gain)
	}
	if c := f.ReachedFrom; c != nil && !covered {
		p.item(dim, margin+"reached from ", p.place(*c))
	}
	p.routeShares(f.Routes)
	if several {
		p.item(dim, margin+"in ", weights(f.Benchmarks))
	}
	if f.Advice != "" {
		p.item(green, margin+"fix: ", f.Advice)
	}
	switch {
	case f.Fixable && f.Dependency:
		p.item(plain, margin, "whet can rewrite this, as a patch for the dependency "+f.Module+" (id "+f.ID+")")
	case f.Fixable:
		p.item(plain, margin, "whet can rewrite this (id "+f.ID+")")
	case f.Withheld != "":
		p.item(plain, margin, words.NotRewritten(f.Withheld))
	}
	p.put()
}

func weights(all []result.Weight) string {
	const most = 3
	var parts []string
	for _, w := range all[:min(most, len(all))] {
		parts = append(parts, w.Name+" ("+unit.Percent(w.Share)+")")
	}
	if len(all) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(all)-most))
	}
	return strings.Join(parts, ", ")
}

// lines shows the line to change with its expression marked, and then the other costly ones.
func (p *Printer) lines(f result.Finding) {
	digits := 0
	for _, l := range f.Lines {
		digits = max(digits, len(strconv.Itoa(l.Line)))
	}
	gutter := func(label string) string { return margin + p.paint(dim, fmt.Sprintf("%*s |  ", digits, label)) }
	memory := words.Memory(f)
	for i, l := range f.Lines {
		before, marked, after := excerpt(l, p.Width-digits-12)
		share := ""
		if len(f.Lines) > 1 && l.Share > 0 {
			share = "   " + unit.Percent(l.Share)
		}
		if marked != "" {
			p.put(gutter(strconv.Itoa(l.Line)), p.paint(plain, before+marked+after), p.paint(dim, share))
		}
		if i == 0 && marked != "" {
			mark := strings.Repeat(" ", utf8.RuneCountInString(before)) + strings.Repeat("~", utf8.RuneCountInString(marked))
			if len(f.Lines) == 1 && memory != "" && len(margin)+digits+len(mark)+len(memory)+6 <= p.Width {
				mark, memory = mark+"  "+memory, ""
			}
			p.put(gutter(""), p.paint(red, mark))
		}
	}
	if memory != "" {
		p.item(plain, margin, memory)
	}
}

// excerpt divides a line at its mark, without its indentation, and cut to about width characters.
func excerpt(l result.Line, width int) (before, marked, after string) {
	start := min(max(l.Start, 0), len(l.Source))
	end := min(max(l.End, start), len(l.Source))
	part := func(s string) []rune { return []rune(redact.Clean(strings.ReplaceAll(s, "\t", " "))) }
	head, middle, tail := part(strings.TrimLeft(l.Source[:start], " \t")), part(l.Source[start:end]), part(l.Source[end:])
	if keep := width / 3; len(head)+len(middle) > width && len(head) > keep {
		head = append([]rune("..."), head[len(head)-keep:]...)
	}
	if room := max(1, width-len(head)); len(middle) > room {
		middle, tail = middle[:room], []rune("...")
	} else if len(tail) > room-len(middle) {
		tail = append(tail[:room-len(middle)], '.', '.', '.')
	}
	return string(head), string(middle), string(tail)
}

// Gaps writes what is missing from the evidence.
func (p *Printer) Gaps(gaps []result.Gap) {
	for _, g := range gaps {
		p.item(yellow, "gap: ", g.What+" "+g.Why)
		p.quote("         ", g.Detail)
		p.item(dim, "     to go on: ", g.Remedy)
	}
	if len(gaps) > 0 {
		p.explainGaps()
		p.put()
	}
}

// explainGaps says what a gap is, the first time that any are shown.
func (p *Printer) explainGaps() {
	if !p.explainedGaps {
		p.item(dim, "", words.WhatAGapIs)
	}
	p.explainedGaps = true
}

func (p *Printer) command(words []string) string {
	quoted := make([]string, len(words))
	for i, w := range words {
		quoted[i] = word(w)
	}
	return strings.Join(quoted, " ")
}
