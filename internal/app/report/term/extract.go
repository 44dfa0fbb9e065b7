package term

import (
	"fmt"
	"path/filepath"
	"strings"

	"whet.example/whet/internal/app/report/words"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

// Extraction shows a benchmark that was made from real calls. save is the command that writes it, and next the one that profiles it.
func (p *Printer) Extraction(e *result.Extraction, save, next []string) {
	heading := "%s replays %s of %s, from %s"
	if e.Status == result.ExtractionStarter {
		heading = "%s is a starter to finish by hand: it has %s of %s, from %s, and does not run yet"
	}
	p.put(p.paint(bold, fmt.Sprintf(heading, e.Benchmark, unit.Plural(e.CallsReplayed, "call"), stack.Short(e.Function), e.Workload)))
	p.Line("")
	row := func(s style, label, format string, args ...any) {
		p.item(s, fmt.Sprintf("  %-11s", label), fmt.Sprintf(format, args...))
	}
	if l := e.Likeness; l != nil {
		row(green, "profile", "%s alike (%d samples in the run, %d in the benchmark)", unit.Percent(l.Alike), l.RunSamples, l.BenchmarkSamples)
		if l.Alike < 0.9 {
			row(plain, "", "with so many samples, two profiles of the same work are about %s alike", unit.Percent(l.ByChance))
			for _, d := range l.Differences {
				row(plain, "", "%s is %s in the run, and %s here", d.Place, unit.Percent(d.Run), unit.Percent(d.Benchmark))
			}
		}
		if l.RunCallSeconds > 0 {
			row(green, "one call", "%s of CPU time in the run, and %s here", unit.Seconds(l.RunCallSeconds), unit.Seconds(l.BenchmarkCallSeconds))
		}
	}
	if e.CallsKeptBack > 0 {
		row(green, "kept back", "%s, which `whet verify` times and compares too", unit.Plural(e.CallsKeptBack, "more call"))
	}
	if len(e.Variables) > 0 {
		row(green, "variables", "it sets %s as the program had", unit.List(e.Variables))
	}
	row(green, "masked", "%s; the rest is your real data, so read it before you commit it", unit.Plural(e.ValuesMasked, "value"))
	for _, l := range e.LeftOut {
		row(yellow, "failed", "%s: %s", unit.Plural(l.Calls, "call"), l.Why)
	}
	const mostMissing = 6
	for _, m := range e.Missing[:min(len(e.Missing), mostMissing)] {
		row(yellow, "missing", "%s: %s", m.Path, m.What)
	}
	if len(e.Missing) > 0 {
		row(plain, "", "the method Finish in the benchmark lists what is missing, and is the place to set it")
	}
	for _, g := range e.Gaps {
		row(yellow, "gap", "%s %s; %s", g.What, g.Why, g.Remedy)
		p.quote("               ", g.Detail)
	}
	if len(e.Gaps) > 0 {
		row(dim, "", "%s", words.WhatAGapIs)
	}
	var others []string
	for _, other := range e.Others {
		others = append(others, fmt.Sprintf("%s (%s)", stack.Short(other.Function), unit.Percent(other.Share)))
	}
	if len(others) > 0 {
		row(dim, "also hot", "%s", strings.Join(others, ", "))
	}
	p.Line("")
	if e.Written {
		p.Line("Wrote %s and %s, with the package in %s.", p.path(e.Files[0]), p.path(e.Files[1]), p.path(filepath.Dir(e.Files[len(e.Files)-1])))
		p.Line("To profile it: %s", p.command(next))
	} else {
		p.Line("The draft is in %s.", p.path(e.Draft))
		p.Line("To add it to your tree: %s", p.command(save))
	}
}
