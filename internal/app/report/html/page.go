package html

import (
	"cmp"
	"fmt"
	"html/template"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/app/report/words"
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
	p.data.Functions.placeStubs()
	p.addFixes()
	p.addFindings()
	return p, nil
}

// Title names what was measured.
func (p *page) Title() string {
	parts := p.Subject
	switch {
	case p.Contrast != nil:
		parts = []string{"compare", p.Contrast.Old.Name, "→", p.Contrast.New.Name}
	case p.Mirror != nil && p.Mirror.Old != nil && p.Mirror.New != nil:
		parts = []string{"mirror", p.Mirror.Old.URL, "→", p.Mirror.New.URL}
	case p.Verification != nil:
		parts = []string{"verify", filepath.Base(cmp.Or(p.Verification.Patch, "the edits since the run"))}
	case p.Run != nil:
		parts = append([]string{p.Run.Kind}, p.Run.Patterns...)
	}
	const most = 6
	if len(parts) > most {
		parts = append(parts[:most:most], fmt.Sprintf("and %d more", len(parts)-most))
	}
	return strings.Join(parts, " ")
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
	add(p.Diagnosis != nil && len(p.Diagnosis.Routes) > 0, "routes", "Routes")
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

// length is a part of a whole, for SVG.
func length(value, whole any) string {
	return fmt.Sprintf("%.2f%%", 100*min(1, number(value)/max(number(whole), 1e-12)))
}

func nanoseconds(value any) string { return unit.Seconds(number(value) / 1e9) }

func (p *page) helpers() template.FuncMap {
	return template.FuncMap{
		"ns":       nanoseconds,
		"seconds":  unit.Seconds,
		"percent":  unit.Percent,
		"bytes":    func(value any) string { return unit.Bytes(number(value)) },
		"count":    func(value any) string { return unit.Count(number(value)) },
		"plural":   func(value any, noun string) string { return unit.Plural(int(number(value)), noun) },
		"part":     length,
		"over":     over,
		"sentence": sentence,
		"prose":    prose,
		"join":     strings.Join,
		"short":    stack.Short,
		"resident": words.Resident,
		"quota":    words.Throttling,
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
		"partTitle":   func(name string) string { return partTitles[max(0, slices.Index(result.PartNames[:], name))] },
		"stop":        stop,
		"outcome":     words.Outcome,
		"noRewrite":   words.NotRewritten,
		"whatAGapIs":  func() string { return words.WhatAGapIs },
		"ifWithheld":  func() string { return words.WhatWithheldIs },
		"wall":        wallOf,

		"allocations":         words.Allocations,
		"share":               words.Share,
		"limit":               words.Limit,
		"tableNotes":          words.TableNotes,
		"behaviour":           words.Behaviour,
		"speed":               words.Speed,
		"gate":                words.Gate,
		"idle":                words.Idle,
		"waited":              words.Waited,
		"logged":              words.Logged,
		"crashedFirst":        words.CrashedFirst,
		"uncopied":            words.Uncopied,
		"cpuPerRequest":       words.CPUPerRequest,
		"allocatedPerRequest": words.AllocatedPerRequest,
		"liveHeap":            words.LiveHeap,
		"costRatios":          costRatios,
		"profiledCommand":     func() string { return words.ProfiledCommand },
	}
}

// named is a function as the page shows it. It has an address if some view has it.
type named struct{ Name, Address string }

// link takes the keys and values of the profile and the part to show the function in. Without any, it is
// the first profile that has the function.
func (p *page) link(function string, scope ...string) named {
	id, known := p.data.Functions.ids[function]
	i := slices.IndexFunc(p.data.Profiles, func(pr *profile) bool {
		return known && slices.ContainsFunc(pr.Rows, func(row [5]float64) bool { return int32(row[0]) == id })
	})
	if i < 0 {
		return named{Name: function}
	}
	if len(scope) == 0 {
		scope = []string{"profile", p.data.Profiles[i].ID, "part", ""}
	}
	return named{function, address(append([]string{"view", "flame", "mode", "around", "fn", function, "q", ""}, scope...)...)}
}

// address is a link that sets some of the page's state. It takes keys and values in turn.
func address(state ...string) string {
	values := url.Values{}
	for pair := range slices.Chunk(state, 2) {
		values.Set(pair[0], pair[1])
	}
	return "#" + values.Encode()
}

// stop ends a sentence with a full stop, unless it has its own.
func stop(text string) string {
	if text == "" || strings.HasSuffix(text, ".") || strings.HasSuffix(text, "…") {
		return text
	}
	return text + "."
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
