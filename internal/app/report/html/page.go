package html

import (
	"cmp"
	"fmt"
	"html/template"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

// page is what the templates see: a copy of a report, with no secret left in its story.
type page struct {
	Report
	Findings []finding
	Fixes    []*fix
	Patches  []patch
	Traces   []*result.Trace
}

func newPage(r *Report) (*page, error) {
	p := &page{Report: *r}
	p.data.Charts, p.dropped = slices.Clone(p.data.Charts), slices.Clone(p.dropped)
	// A timeline's own summary is of the window that it shows.
	if len(r.data.Timelines) > 0 {
		d := *cmp.Or(r.Diagnosis, new(result.Diagnosis))
		d.Traces, p.Diagnosis = nil, &d
		for _, t := range r.data.Timelines {
			d.Traces = append(d.Traces, t.summary)
		}
	}
	var err error
	if p.Story, err = p.masked(); err != nil {
		return nil, err
	}
	p.gatherGaps()
	if p.NoSource {
		p.removeSource()
	}
	if d := p.Diagnosis; d != nil {
		p.Traces = slices.DeleteFunc(d.Traces, func(t *result.Trace) bool { return t == nil })
		if len(p.Traces) == 0 && d.Trace != nil {
			p.Traces = append(p.Traces, d.Trace)
		}
	}
	if d := p.Diagnosis; d != nil && d.Load != nil && len(d.Load.Series) >= mostPoints {
		p.drop("The charts of the load show the highest of every %d seconds.", len(d.Load.Series)/mostPoints+1)
	}
	p.addFixes()
	p.addFindings()
	return p, nil
}

// Title names what was measured.
func (p *page) Title() string {
	words := p.Subject
	switch {
	case p.Contrast != nil:
		words = []string{"compare", p.Contrast.Old.Name, "→", p.Contrast.New.Name}
	case p.Mirror != nil && p.Mirror.Old != nil && p.Mirror.New != nil:
		words = []string{"mirror", p.Mirror.Old.URL, "→", p.Mirror.New.URL}
	case p.Verification != nil:
		words = []string{"verify", filepath.Base(cmp.Or(p.Verification.Patch, "the edits since the run"))}
	case p.Run != nil:
		words = append([]string{p.Run.Kind}, p.Run.Patterns...)
	}
	const most = 6
	if len(words) > most {
		words = append(words[:most:most], fmt.Sprintf("and %d more", len(words)-most))
	}
	return strings.Join(words, " ")
}

// tab is one view.
type tab struct{ ID, Title string }

// Tabs are the views that have data.
func (p *page) Tabs() []tab {
	tabs := []tab{{"summary", "Summary"}}
	add := func(has bool, id, title string) {
		if has {
			tabs = append(tabs, tab{id, title})
		}
	}
	add(len(p.data.Profiles) > 0, "flame", "Flame graph")
	add(len(p.data.Profiles) > 0, "top", "Top")
	add(slices.ContainsFunc(p.data.Profiles, func(p *profile) bool { return p.Graph != nil }), "graph", "Call graph")
	add(len(p.data.Listings) > 0, "source", "Source")
	add(len(p.data.Timelines) > 0, "timeline", "Timeline")
	add(len(p.Traces) > 0, "goroutines", "Goroutines")
	add(p.Diagnosis != nil && p.Diagnosis.Load != nil, "load", "Load")
	add(len(p.collections) > 0, "gc", "Collector")
	return tabs
}

// Has reports whether the page has a view.
func (p *page) Has(id string) bool {
	return slices.ContainsFunc(p.Tabs(), func(t tab) bool { return t.ID == id })
}

// Collections are the GC logs that have charts.
func (p *page) Collections() []collections { return p.collections }

// Change is the first differential profile, or "".
func (p *page) Change() string {
	if i := slices.IndexFunc(p.data.Profiles, func(p *profile) bool { return p.Diff }); i >= 0 {
		return p.data.Profiles[i].ID
	}
	return ""
}

// number takes whichever type of number a field has.
func number(value any) float64 {
	switch n := value.(type) {
	case int:
		return float64(n)
	case int64:
		return float64(n)
	case time.Duration:
		return float64(n)
	}
	n, _ := value.(float64)
	return n
}

// over is a ratio, or 0 if there is none.
func over(value, base any) float64 {
	if number(base) == 0 {
		return 0
	}
	return number(value) / number(base)
}

func nanoseconds(value any) string { return unit.Seconds(number(value) / 1e9) }

func (p *page) helpers() template.FuncMap {
	return template.FuncMap{
		"ns":      nanoseconds,
		"seconds": unit.Seconds,
		"percent": unit.Percent,
		"bytes":   func(value any) string { return unit.Bytes(number(value)) },
		"count":   func(value any) string { return unit.Count(number(value)) },
		"plural":  func(value any, noun string) string { return unit.Plural(int(number(value)), noun) },
		// part is a length for SVG.
		"part": func(value, whole any) string {
			return fmt.Sprintf("%.2f%%", 100*min(1, number(value)/max(number(whole), 1e-12)))
		},
		"over":     over,
		"sentence": sentence,
		"prose":    prose,
		"join":     strings.Join,
		"short":    stack.Short,
		"place": func(function, file string, line int) string {
			return fmt.Sprintf("%s:%d", p.shortPath(function, file), line)
		},
		"link":        p.link,
		"commonest":   result.Commonest,
		"tallest":     tallest,
		"shares":      shares,
		"ratios":      p.ratios,
		"move":        describeMove,
		"meanRatio":   meanRatio,
		"percentiles": p.percentiles,
		"utilisation": p.utilisation,
		"loadFigures": loadFigures,
		"partTitles":  func() []string { return partTitles[:] },
	}
}

// named is a function as the page shows it. Linked is set if some view has it.
type named struct {
	Name   string
	Linked bool
}

func (p *page) link(function string) named {
	_, known := p.data.Functions.ids[function]
	return named{function, known && len(p.data.Profiles) > 0}
}

// sentence starts a phrase with a capital, unless it starts with a name from the code.
func sentence(phrase string) string {
	first, _, _ := strings.Cut(phrase, " ")
	if first == "" || slices.Contains([]string{"whet", "fmt", "regexp", "reflect", "cgo"}, first) || strings.Trim(first, "abcdefghijklmnopqrstuvwxyz,") != "" {
		return phrase
	}
	return strings.ToUpper(phrase[:1]) + phrase[1:]
}

// prose sets what is between backquotes as code.
func prose(text string) template.HTML {
	parts := strings.Split(template.HTMLEscapeString(text), "`")
	if len(parts)%2 == 0 {
		return template.HTML(strings.Join(parts, "`"))
	}
	for i := 1; i < len(parts); i += 2 {
		parts[i] = "<code>" + parts[i] + "</code>"
	}
	return template.HTML(strings.Join(parts, ""))
}

func tallest(buckets []result.Bucket) (count int64) {
	for _, b := range buckets {
		count = max(count, b.Count)
	}
	return count
}

var partTitles = [len(result.PartNames)]string{"Running", "Ready", "Network", "Sync", "Syscall", "Sleep", "GC assist", "Other"}

// share is one segment of a bar.
type share struct {
	Part         int
	Start, Width string
}

func shares(parts result.Parts) (all []share) {
	var total, before float64
	for _, span := range parts {
		total += float64(span)
	}
	for part, span := range parts {
		if span > 0 {
			all = append(all, share{part, fmt.Sprintf("%.2f%%", 100*before/total), fmt.Sprintf("%.2f%%", 100*float64(span)/total)})
			before += float64(span)
		}
	}
	return all
}
