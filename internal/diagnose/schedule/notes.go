package schedule

import (
	"cmp"
	"maps"
	"slices"

	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/formats/exectrace"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

// notes is what the program itself wrote in the trace: tasks, regions and logs.
type notes struct {
	tasks, regions map[string]*tally
	logs           map[string]*result.Logs
	open           map[uint64]*span // tasks
	dropped        int
}

// Programs can put an id in each name, and can leave tasks unfinished.
const (
	mostNames   = 200
	otherNames  = "(other names)"
	mostOpen    = 100000
	mostNested  = 64
	mostSlowest = 3
	mostDetails = 8 // regions or logs of one task
)

type tally struct {
	name string
	durations
	begun   int64
	slowest []*span
}

// span is a task or a region.
type span struct {
	tally    *tally
	isTask   bool
	start    int64
	duration int64
	g        *goroutine
	parts    result.Parts // the goroutine's at its start, and then its own

	longest     int64
	longestPart result.Part
	longestAt   *exectrace.Stack
	regions     []regionTime
	logs        [][2]string
}

type regionTime struct {
	tally *tally
	time  int64
}

func newNotes() notes {
	return notes{tasks: map[string]*tally{}, regions: map[string]*tally{}, logs: map[string]*result.Logs{}, open: map[uint64]*span{}}
}

func bounded[V any](known map[string]*V, name string) string {
	if known[name] == nil && len(known) >= mostNames {
		return otherNames
	}
	return name
}

func (a *analyzer) annotation(e *exectrace.Event) {
	g, n := a.find(e.G), &a.notes
	if g == nil {
		return
	}
	a.learn(g, e.Stack)
	a.addElapsed(g)
	switch task := n.open[e.Value]; e.Kind {
	case exectrace.TaskBegin:
		if len(n.open) >= mostOpen {
			n.dropped++
		} else if a.counts() {
			n.open[e.Value] = a.begin(g, n.tasks, e.Text)
			n.open[e.Value].isTask = true
		}
	case exectrace.TaskEnd:
		delete(n.open, e.Value)
		if task != nil {
			a.close(task, Tasks)
		}
	case exectrace.RegionBegin:
		if a.counts() {
			a.begin(g, n.regions, e.Text)
		}
	case exectrace.RegionEnd:
		for _, s := range slices.Backward(g.spans) {
			if !s.isTask && s.tally == n.regions[bounded(n.regions, e.Text)] {
				a.close(s, Regions)
				if task != nil {
					task.addRegion(s)
				}
				break
			}
		}
	case exectrace.Log:
		if category := bounded(n.logs, e.Text); a.counts() {
			if n.logs[category] == nil {
				n.logs[category] = &result.Logs{Category: category, First: e.Message}
			}
			n.logs[category].Count++
			if task != nil && len(task.logs) < mostDetails {
				task.logs = append(task.logs, [2]string{e.Text, e.Message})
			}
		}
	}
}

func (a *analyzer) begin(g *goroutine, known map[string]*tally, name string) *span {
	name = bounded(known, name)
	if known[name] == nil {
		known[name] = &tally{name: redact.Output(name)}
	}
	s := &span{tally: known[name], start: a.now, g: g, parts: g.parts}
	s.tally.begun++
	if len(g.spans) == mostNested {
		g.spans = slices.Delete(g.spans, 0, 1)
	}
	g.spans = append(g.spans, s)
	return s
}

func (a *analyzer) close(s *span, track Track) {
	if s.g.state != exectrace.Gone {
		a.addElapsed(s.g)
		s.noteWait(a.now) // another goroutine can end a task while its own still waits
	}
	s.g.spans = slices.DeleteFunc(s.g.spans, func(other *span) bool { return other == s })
	s.duration = a.now - s.start
	rest := s.duration
	for part := range s.parts {
		s.parts[part] = s.g.parts[part] - s.parts[part]
		rest -= s.parts[part]
	}
	s.parts[result.PartOther] += rest
	a.timeline.mark(a, Mark{Track: track, Name: s.tally.name, Start: s.start, Goroutine: s.g.id})
	t := s.tally
	t.add(s.duration)
	if len(t.slowest) < mostSlowest || s.duration > t.slowest[mostSlowest-1].duration {
		t.slowest = append(t.slowest, s)
		slices.SortStableFunc(t.slowest, func(a, b *span) int { return cmp.Compare(b.duration, a.duration) })
		t.slowest = t.slowest[:min(len(t.slowest), mostSlowest)]
	}
}

// noteWait takes in what its goroutine has been waiting for until now, if anything.
func (s *span) noteWait(now int64) {
	g := s.g
	inside := now - max(g.entered, s.start)
	if g.state == exectrace.Running || inside <= s.longest {
		return
	}
	s.longest, s.longestPart, s.longestAt = inside, g.waitPart(), g.stack
	if g.state == exectrace.Runnable {
		s.longestAt = g.stoppedAt // the state's own stack may be that of the goroutine that woke it
	}
}

func (s *span) addRegion(region *span) {
	if i := slices.IndexFunc(s.regions, func(r regionTime) bool { return r.tally == region.tally }); i >= 0 {
		s.regions[i].time += region.duration
	} else if len(s.regions) < mostDetails {
		s.regions = append(s.regions, regionTime{region.tally, region.duration})
	}
}

// summary masks the logs, for traces that whet did not store. Names are masked as they are met.
func (n *notes) summary() (tasks, regions []result.Span, logs []result.Logs) {
	logs = []result.Logs{}
	for _, category := range slices.Sorted(maps.Keys(n.logs)) {
		l := n.logs[category]
		logs = append(logs, result.Logs{Category: redact.Output(category), Count: l.Count, First: redact.Field(category, l.First)})
	}
	slices.SortStableFunc(logs, func(a, b result.Logs) int { return cmp.Compare(b.Count, a.Count) })
	return spans(n.tasks), spans(n.regions), logs
}

func spans(known map[string]*tally) []result.Span {
	all := []result.Span{}
	for _, name := range slices.Sorted(maps.Keys(known)) {
		t := known[name]
		out := result.Span{Name: t.name, Latency: t.done(), Unfinished: t.begun - t.Count, Slowest: []result.SpanInstance{}}
		for _, s := range t.slowest {
			out.Slowest = append(out.Slowest, s.instance())
		}
		all = append(all, out)
	}
	slices.SortStableFunc(all, func(a, b result.Span) int { return cmp.Compare(b.Latency.Total, a.Latency.Total) })
	return all
}

func (s *span) instance() result.SpanInstance {
	in := result.SpanInstance{Start: s.start, Duration: s.duration, Goroutine: s.g.id, Parts: s.parts, Regions: map[string]int64{}}
	if s.longest > 0 {
		in.Longest = &result.Wait{Part: result.PartNames[s.longestPart], Duration: s.longest}
	}
	if s.longestAt != nil {
		f := s.longestAt.Frames[max(0, slices.IndexFunc(s.longestAt.Frames, func(f stack.Frame) bool { return !stack.IsStandard(f) }))]
		in.Longest.Function, in.Longest.File, in.Longest.Line = f.Function, f.File, f.Line
	}
	for _, r := range s.regions {
		in.Regions[r.tally.name] += r.time
	}
	for _, l := range s.logs {
		in.Logs = append(in.Logs, redact.Output(l[0])+": "+redact.Field(l[0], l[1]))
	}
	return in
}
