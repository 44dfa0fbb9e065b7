package html

import (
	"cmp"
	"slices"
	"strings"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
)

// finding is one as the page tells it.
type finding struct {
	result.Finding
	Rank    int
	Of      string // what its share is of
	In      string // the benchmark that its share is of, if there are several
	Measure string // its cost, in units
	Code    []excerpt
	Why     string // it costs, from its rule's manual
	Fix     *fix
	Profile string // that shows it best, if any does
	Symbol  string // by which that knows its function
	Listed  bool   // it has source
}

// excerpt is a line, divided around its marked expression.
type excerpt struct {
	Line                  int
	Before, Marked, After string
	Share                 float64
}

// marked is what the drawn views need of a finding.
type marked struct {
	ID        string  `json:"id"`
	Rank      int     `json:"rank"`
	Message   string  `json:"message"`
	Line      int     `json:"line"`
	Functions []int32 `json:"functions"` // its own, and the closures in that
}

var costs = map[string]struct {
	of       string
	profiles []string
}{
	result.OfCPU:        {"of CPU", []string{"cpu", "alloc"}},
	result.OfWaiting:    {"of the time", []string{"mutex", "block", "sync"}},
	result.OfGoroutines: {"of goroutines", []string{"goroutine"}},
	result.OfAllocation: {"of allocation", []string{"alloc"}},
	result.OfMemory:     {"of the live heap", []string{"heap"}},
	result.OfWall:       {"of the time could go with a second core", nil},
	result.OfCores:      {"of the cores", nil},
	result.OfReady:      {"of ready time", []string{"sched"}},
	result.OfSyscalls:   {"of long system calls", []string{"syscall"}},
	result.OfSamples:    {"of samples", nil},
}

func (p *page) addFindings() {
	for i, f := range p.findings() {
		out := finding{Finding: f, Rank: i + 1, Of: costs[f.Cost].of, Measure: measure(f), Code: excerpts(f.Lines)}
		if f.Amount > 0 && f.Cost == result.OfWaiting {
			out.Of = "of waiting"
		}
		if len(p.Diagnosis.Benchmarks) > 1 && len(f.Benchmarks) > 0 {
			out.In = f.Benchmarks[0].Name
		}
		if f.ReachedFrom != nil && slices.ContainsFunc(f.Callers, func(c result.Caller) bool { return c.Call == *f.ReachedFrom }) {
			out.ReachedFrom = nil
		}
		out.Why = p.Mechanisms[f.Rule]
		if i := slices.IndexFunc(p.Fixes, func(fix *fix) bool { return fix.ID == f.ID }); i >= 0 {
			out.Fix, p.Fixes[i].Rank = p.Fixes[i], out.Rank
		}
		if ids := p.data.Functions.of(f); len(ids) > 0 {
			p.data.Findings = append(p.data.Findings, marked{f.ID, out.Rank, f.Message, f.Line, p.locateFinding(&out, ids)})
		}
		p.Findings = append(p.Findings, out)
	}
}

// locateFinding returns those of a declaration's functions that have the finding's line, or else
// all of them, and chooses the profile to show it in.
func (p *page) locateFinding(f *finding, ids []int32) []int32 {
	profiles := slices.DeleteFunc(slices.Clone(p.data.Profiles), func(pr *profile) bool { return pr.Diff })
	slices.SortStableFunc(profiles, func(a, b *profile) int {
		rank := func(pr *profile) uint { return uint(slices.Index(costs[f.Cost].profiles, pr.ID)) }
		return cmp.Compare(rank(a), rank(b))
	})
	var found []int32
	for _, pr := range profiles {
		for _, id := range ids {
			if t := pr.lines[line{id, f.Line}]; t != nil && t.cum.value > 0 && !slices.Contains(found, id) {
				found, f.Profile = append(found, id), cmp.Or(f.Profile, pr.ID)
			}
		}
	}
	if len(found) == 0 {
		found = ids
	}
	f.Symbol, f.Listed = p.data.Functions.Names[found[0]], slices.ContainsFunc(p.data.Listings, func(l *listed) bool { return l.Function == found[0] })
	return found
}

func measure(f result.Finding) string {
	var parts []string
	if f.Amount > 0 {
		parts = append(parts, map[string]string{
			result.OfCPU: unit.Seconds(f.Amount) + " of samples", result.OfWaiting: unit.Seconds(f.Amount) + " of waiting",
			result.OfAllocation: unit.Bytes(f.Amount) + " allocated", result.OfMemory: unit.Bytes(f.Amount) + " in use",
		}[f.Cost])
	}
	if f.BytesPerOp >= 1 {
		parts = append(parts, unit.Bytes(f.BytesPerOp)+" and "+allocations(f.AllocsPerOp)+" per "+f.Per)
	}
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), ", ")
}

func excerpts(lines []result.Line) (all []excerpt) {
	for _, l := range slices.SortedFunc(slices.Values(lines), func(a, b result.Line) int { return a.Line - b.Line }) {
		end := min(max(l.End, 0), len(l.Source))
		start := min(max(l.Start, 0), end)
		e := excerpt{l.Line, strings.TrimLeft(l.Source[:start], " \t"), l.Source[start:end], l.Source[end:], l.Share}
		if start == end {
			e.Before, e.After = "", strings.TrimSpace(l.Source)
		}
		if l.Source != "" {
			all = append(all, e)
		}
	}
	return all
}
