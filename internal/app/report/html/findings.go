package html

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"whet.example/whet/internal/app/report/words"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/schedule"
	"whet.example/whet/internal/formats/result"
)

// finding is one as the page tells it.
type finding struct {
	result.Finding
	Rank    int
	Heading string // of the section that it opens, unless that is the first
	Of      string // what its share is of
	In      string // the benchmark that its share is of, if there are several
	Measure string // its cost, in units
	Code    []excerpt
	Why     string // it costs, from its rule's manual
	Gain    string
	Shares  string // why the views have other figures for it
	Fix     *fix
	Buttons []button

	scope []string // the keys and values of the state that shows it best
	page  *page
}

type button struct{ Title, Address string }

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

// bestProfiles are those that show each kind of cost, the best first.
var bestProfiles = map[string][]string{
	result.OfCPU:        {"cpu", "alloc"},
	result.OfWaiting:    {wallTime, "mutex", "block", "sync"},
	result.OfGoroutines: {"goroutine"},
	result.OfAllocation: {"alloc"},
	result.OfMemory:     {"heap"},
	result.OfReady:      {"sched"},
	result.OfSyscalls:   {"syscall"},
}

func (p *page) addFindings() {
	for i, f := range words.Ordered(p.findings()) {
		out := finding{Finding: f, Rank: i + 1, Of: words.Of(f), Code: excerpts(f.Lines), Why: p.Rules[f.Rule].Mechanism, Gain: words.Gain(f), page: p}
		out.Measure = strings.Trim(words.Amount(f)+", "+words.Memory(f), ", ")
		if section := words.SectionOf(f); i > 0 && section != words.SectionOf(p.Findings[i-1].Finding) {
			out.Heading = section.Heading()
		}
		if len(p.Diagnosis.Benchmarks) > 1 && len(p.Diagnosis.Inputs) == 0 && len(f.Benchmarks) > 0 {
			out.In = f.Benchmarks[0].Name
		}
		if f.ReachedFrom != nil && slices.ContainsFunc(f.Callers, func(c result.Caller) bool { return c.Call == *f.ReachedFrom }) {
			out.ReachedFrom = nil
		}
		if i := slices.IndexFunc(p.Fixes, func(fix *fix) bool { return fix.ID == f.ID }); i >= 0 {
			out.Fix, p.Fixes[i].Rank = p.Fixes[i], out.Rank
		}
		if ids := p.data.Functions.of(f); len(ids) > 0 {
			p.data.Findings = append(p.data.Findings, marked{f.ID, out.Rank, f.Message, f.Line, p.locateFinding(&out, ids)})
		}
		p.Findings = append(p.Findings, out)
	}
}

// Link is a function that leads to its callers and callees in the finding's own profile and benchmark.
func (f finding) Link(function string) named { return f.page.link(function, f.scope...) }

// RouteLink is the address of one of its routes.
func (f finding) RouteLink(route string) string { return f.page.RouteLink(route) }

// locateFinding returns those of a declaration's functions that have the finding's line, or else
// all of them. It links the finding to the profile that shows it best.
func (p *page) locateFinding(f *finding, ids []int32) []int32 {
	profiles := slices.DeleteFunc(slices.Clone(p.data.Profiles), func(pr *profile) bool { return pr.Diff })
	slices.SortStableFunc(profiles, func(a, b *profile) int {
		// One that is not among the best has the index -1, and so comes last.
		rank := func(pr *profile) uint { return uint(slices.Index(bestProfiles[f.Cost], pr.ID)) }
		return cmp.Compare(rank(a), rank(b))
	})
	var found []int32
	for _, pr := range profiles {
		lines, in := pr.lines, p.partIn(pr, p.partOf(f.Finding))
		if in != nil {
			lines = in.lines
		}
		for _, id := range ids {
			if t := lines[line{id, f.Line}]; t == nil || t.cum.value <= 0 || slices.Contains(found, id) {
				continue
			}
			if len(found) == 0 {
				p.linkFinding(f, pr, in, id)
			}
			found = append(found, id)
		}
	}
	if len(found) == 0 {
		return ids
	}
	return found
}

// partIn returns the part of a profile that has a name, or nil.
func (p *page) partIn(pr *profile, name string) *part {
	if id, ok := p.data.Functions.ids[placeholderKey(name)]; ok {
		return pr.part(id)
	}
	return nil
}

// linkFinding gives a finding its buttons. They clear whatever an earlier look left that could hide it.
func (p *page) linkFinding(f *finding, pr *profile, in *part, function int32) {
	fs, partName := &p.data.Functions, ""
	if in != nil {
		partName = fs.Names[in.Name]
	}
	f.scope = []string{"profile", pr.ID, "part", partName}
	add := func(title string, state ...string) {
		f.Buttons = append(f.Buttons, button{title, address(slices.Concat(state, f.scope, []string{"fn", fs.Names[function], "zoom", "", "q", ""})...)})
	}
	add("Flame graph", "view", "flame", "mode", "")
	add("Callers and callees", "view", "flame", "mode", "around")
	if slices.ContainsFunc(p.data.Listings, func(l *listed) bool { return l.Function == function }) {
		add("Source", "view", "source")
	}
	if share := unit.Percent(pr.shareOf(function, in)); share != unit.Percent(f.Share) {
		f.Shares = fmt.Sprintf("The flame graph gives %s %s of %s: all of its lines and all that they call, against everything in that profile. This finding's %s %s.",
			fs.Labels[function], share, lowerTitle(pr.Title), unit.Percent(f.Share), shareBasis(f.Finding, pr))
	}
}

// shareBasis says how a finding's share is measured, where that is not as in a profile.
func shareBasis(f result.Finding, pr *profile) string {
	const own = "is the cost of this one cause"
	switch isOfTrace := pr.ID == wallTime || slices.Contains(schedule.WaitKinds, pr.ID); {
	case isOfTrace && !f.FromTrace:
		return own + ", and was measured at another time than that profile's trace"
	case f.Cost == result.OfWaiting && f.Amount == 0:
		return own + ", against all of the time, working and waiting"
	case !slices.Contains(bestProfiles[f.Cost], pr.ID), f.Cost == result.OfCPU && pr.ID != "cpu":
		return words.Of(f) + " is another measure"
	case f.Cost == result.OfCPU && f.BytesPerOp >= 1:
		return own + ", with the garbage collection that its allocations bring about, which a flame graph shows apart"
	case f.Cost == result.OfCPU:
		return own + ", against the measured work, without its set-up"
	}
	return own
}

// lowerTitle is a profile's title as it stands within a sentence.
func lowerTitle(title string) string {
	if strings.HasPrefix(title, "CPU") {
		return "the " + title
	}
	return "the " + strings.ToLower(title[:1]) + title[1:]
}

func excerpts(lines []result.Line) (all []excerpt) {
	for _, l := range slices.SortedFunc(slices.Values(lines), func(a, b result.Line) int { return a.Line - b.Line }) {
		end := min(max(l.End, 0), len(l.Source))
		start := min(max(l.Start, 0), end)
		e := excerpt{l.Line, strings.TrimLeft(l.Source[:start], " \t"), l.Source[start:end], l.Source[end:], l.Share}
		if start == end {
			e.Before, e.After = "", strings.TrimSpace(l.Source)
		}
		if len(lines) == 1 {
			e.Share = 0 // a second figure for the one line would only puzzle
		}
		if l.Source != "" {
			all = append(all, e)
		}
	}
	return all
}
