package term

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/app/report/words"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
)

// Mirror writes how two builds answered the same requests. Unless all is set, long lists are cut.
func (p *Printer) Mirror(m *result.Mirror, all bool) {
	most := 10
	if all {
		most = len(m.Differences) + len(m.Unsettled) + len(m.Noise) + len(m.Routes)
	}
	for _, warning := range m.Warnings {
		p.item(red, "warning: ", warning)
	}
	p.Gaps(m.Gaps)
	p.mirrored(m)
	p.mirrorSides(m)
	p.mirrorRoutes(m.Routes, most)
	p.mirrorNoise(m.Noise, most)
	p.mirrorDifferences(m.Unsettled, most, "unsettled field", func(result.Difference) string { return "may be noise; it differs" })
	p.mirrorDifferences(m.Differences, most, "difference", func(d result.Difference) string { return differenceVerb(d.Kind) })
	switch m.Verdict {
	case result.MirrorSame:
		p.put()
		p.put(p.paint(green, "same"), p.paint(plain, ": the builds answered "+unit.Plural(int(m.Compared), "request")+" alike, apart from noise"))
	case result.MirrorDifferent:
		p.put()
		p.item(dim, "if one of these is expected: ", "--ignore-field NAME leaves it out; --old-copy URL or --recheck finds what varies in the old build too")
	}
}

func (p *Printer) mirrorDifferences(all []result.Difference, most int, noun string, verb func(result.Difference) string) {
	for i, d := range all[:min(most, len(all))] {
		p.put()
		p.put(p.paint(bold, fmt.Sprintf("%d. %s", i+1, d.Route)), "   ", p.paint(red, spellBreaks(d.Field)+" "+verb(d)), p.paint(plain, fmt.Sprintf(" in %s of %s", count(d.Count), count(d.Of))))
		for _, row := range [][2]string{{"request ", d.Request}, {"old     ", d.Old}, {"new     ", d.New}} {
			p.put(p.paint(dim, "   "+row[0]), p.paint(plain, spellBreaks(cmp.Or(row[1], "(nothing)"))))
		}
	}
	p.mirrorRest(len(all)-most, noun)
}

// spellBreaks keeps a server's text from passing for a line of the report.
var spellBreaks = strings.NewReplacer("\n", `\n`, "\t", `\t`).Replace

func differenceVerb(kind string) string {
	return cmp.Or(map[string]string{"value": "differs", "missing": "is missing", "added": "is added"}[kind], "differs in "+kind)
}

func (p *Printer) mirrorRest(left int, noun string) {
	if left > 0 {
		p.put(p.paint(dim, "and "+unit.Plural(left, "more "+noun)+"; --all shows them"))
	}
}

func (p *Printer) mirrored(m *result.Mirror) {
	text := count(m.Requests) + " in " + span(m.Old.Load.Duration)
	if m.New != nil {
		text += fmt.Sprintf(": %s compared, %s dropped", count(m.Compared), count(m.Dropped))
	}
	p.item(bold, "requests  ", text)
	label := "uncopied  "
	for _, reason := range result.Commonest(m.Uncopied) {
		p.item(bold, label, count(m.Uncopied[reason])+" that "+words.Uncopied(reason))
		label = strings.Repeat(" ", len(label))
	}
	if r := m.Recording; r != nil {
		secrets := ", with their secrets"
		if r.Masked {
			secrets = ", with secrets masked"
		}
		text := unit.Plural(int(r.Requests), "request") + " in " + r.Path + secrets
		if r.Dropped > 0 {
			text += "; " + count(r.Dropped) + " more could not be written"
		}
		p.item(bold, "recorded  ", text)
	}
}

func (p *Printer) mirrorSides(m *result.Mirror) {
	sides, rows := []*result.Mirrored{m.Old}, [][]string{{"", m.Old.URL}}
	if m.New != nil {
		sides, rows = append(sides, m.New), [][]string{{"", "old " + m.Old.URL, "new " + m.New.URL}}
	}
	if m.Old.Load.Requests == 0 {
		return
	}
	// A row that no side has a figure for is left out.
	row := func(label string, cell func(*result.Mirrored) string) {
		cells := []string{label}
		for _, s := range sides {
			cells = append(cells, cmp.Or(cell(s), "-"))
		}
		if slices.ContainsFunc(cells[1:], func(cell string) bool { return cell != "-" }) {
			rows = append(rows, cells)
		}
	}
	cost := func(label string, cell func(*result.Cost) string) {
		row(label, func(s *result.Mirrored) string {
			if s.Cost == nil {
				return ""
			}
			return cell(s.Cost)
		})
	}
	row("statuses", func(s *result.Mirrored) string { return countsCell(s.Load.Statuses, nil) })
	row("no reply", func(s *result.Mirrored) string { return countsCell(s.Load.ErrorKinds, s.Load.Examples) })
	spans := func(a, b time.Duration) string {
		if b <= 0 {
			return ""
		}
		return span(a) + ", " + span(b)
	}
	row("p50, p90", func(s *result.Mirrored) string { return spans(s.Load.Latency.P50, s.Load.Latency.P90) })
	row("p99, max", func(s *result.Mirrored) string { return spans(s.Load.Latency.P99, s.Load.Latency.Max) })
	for _, bound := range bucketBounds(sides) {
		label := "up to " + span(bound.UpTo)
		if bound.UpTo == 0 {
			label = "slower"
		}
		row(label, func(s *result.Mirrored) string {
			var n int64
			for _, b := range shownBuckets(s) {
				if b.UpTo == bound.UpTo {
					n = b.Count
				}
			}
			return count(n)
		})
	}
	cost("CPU per request", words.CPUPerRequest)
	cost("allocated per request", words.AllocatedPerRequest)
	cost("live heap", words.LiveHeap)
	cost("peak RSS", func(c *result.Cost) string {
		if c.PeakRSS <= 0 {
			return ""
		}
		return unit.Bytes(float64(c.PeakRSS))
	})
	row("profiles in run", func(s *result.Mirrored) string { return cmp.Or(s.Run, &result.Run{}).ID })
	p.put()
	p.table(rows)
}

// countsCell lists the commonest counts; with only, just those of its keys.
func countsCell(counts map[string]int64, only map[string]string) string {
	const most = 4
	var parts []string
	for _, name := range result.Commonest(counts) {
		if only == nil || only[name] != "" {
			parts = append(parts, name+": "+count(counts[name]))
		}
	}
	if len(parts) > most {
		parts = append(parts[:most], "...")
	}
	return strings.Join(parts, "  ")
}

// shownBuckets is the user's own, or else the histogram.
func shownBuckets(s *result.Mirrored) []result.Bucket {
	if len(s.Load.Buckets) > 0 {
		return s.Load.Buckets
	}
	return s.Load.Histogram
}

func bucketBounds(sides []*result.Mirrored) (bounds []result.Bucket) {
	for _, s := range sides {
		bounds = append(bounds, shownBuckets(s)...)
	}
	// As an unsigned number, the bucket with no bound comes last.
	slices.SortFunc(bounds, func(a, b result.Bucket) int { return cmp.Compare(uint64(a.UpTo-1), uint64(b.UpTo-1)) })
	return slices.CompactFunc(bounds, func(a, b result.Bucket) bool { return a.UpTo == b.UpTo })
}

func (p *Printer) mirrorRoutes(routes []result.Route, most int) {
	if len(routes) == 0 {
		return
	}
	rows := [][]string{{"route", "compared", "old mean", "new mean", ""}}
	for _, r := range routes[:min(most, len(routes))] {
		note := ""
		if r.Differs {
			note = "differs"
		}
		rows = append(rows, []string{clipped(r.Route, 50), count(r.Compared), span(r.OldMean), span(r.NewMean), note})
	}
	p.put()
	p.table(rows)
	p.mirrorRest(len(routes)-most, "route")
}

// mirrorNoise lists each field once, whatever its routes.
func (p *Printer) mirrorNoise(noise []result.Difference, most int) {
	rows, seen := [][]string{{"ignored as noise", "because"}}, map[[2]string]bool{}
	for _, d := range noise {
		field := spellBreaks(d.Field)
		if d.Kind != "value" {
			field += " (" + d.Kind + ")"
		}
		if !seen[[2]string{field, d.Why}] {
			seen[[2]string{field, d.Why}], rows = true, append(rows, []string{clipped(field, 60), d.Why})
		}
	}
	if len(seen) > 0 {
		p.put()
		p.table(rows[:1+min(most, len(seen))])
		p.mirrorRest(len(seen)-most, "field")
	}
}
