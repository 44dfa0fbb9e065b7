// Package walltime divides the time of a service's requests, from an execution trace in which whet's hooks marked them.
//
// A request's time is that of its handler's goroutine, so its parts never overlap. While the handler waits for a
// goroutine that the request started, the time goes to whatever that goroutine was doing: a handler that runs two
// queries at once and waits for both spends that time in a query. The wait for a core just before the handler
// starts is counted too, since a saturated service queues its requests there.
package walltime

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"whet.example/whet/internal/formats/exectrace"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/requests/hook"
)

// Kind is the kind of profile that Analysis.Profile is.
const Kind = "wall"

// Spent is time that went in one way, at one stack.
type Spent struct {
	Kind  string // one of result.WallKinds
	Stack *exectrace.Stack
	Time  int64
}

// Request is one request from start to end.
type Request struct {
	Total int64
	Spent []Spent
}

// Analysis is the requests that began and ended in a trace.
type Analysis struct {
	// Routes has each route's requests, quickest first.
	Routes   map[string][]Request
	duration int64
}

// segment is a stretch of time for which a goroutine was in one state. It lasts until the next one starts.
type segment struct {
	start int64
	kind  string
	stack *exectrace.Stack
	// endedBy is the goroutine of the same request that ended a wait on a channel or the like.
	endedBy *goroutine
}

// goroutine is one that works for a request.
type goroutine struct {
	id       uint64
	request  *request
	segments []segment
	state    exectrace.State
	queries  int // regions that are open
	assists  bool
}

type request struct {
	goroutines []*goroutine // the handler's is first
}

// readiness is a goroutine's wait for a core since it last waited for anything else.
type readiness struct{ since, total int64 }

type analyzer struct {
	working map[uint64]*goroutine
	ready   map[uint64]readiness // of the other goroutines
	kinds   map[kindKey]string
	out     *Analysis
}

func newAnalyzer() *analyzer {
	return &analyzer{
		working: map[uint64]*goroutine{}, ready: map[uint64]readiness{}, kinds: map[kindKey]string{}, out: &Analysis{Routes: map[string][]Request{}},
	}
}

// Analyze reads the trace at path, between two times from its start. A to of 0 is its end.
// An error is the rest of a sentence about the file.
func Analyze(ctx context.Context, path string, from, to int64) (*Analysis, error) {
	a := newAnalyzer()
	_, err := exectrace.Read(ctx, path, func(e *exectrace.Event) error {
		if to > 0 && e.Time > to {
			return exectrace.ErrStop
		}
		if e.Time >= from {
			a.event(e)
			a.out.duration = e.Time - from
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return a.finish(), nil
}

func (a *analyzer) finish() *Analysis {
	for _, all := range a.out.Routes {
		slices.SortStableFunc(all, func(a, b Request) int { return cmp.Compare(a.Total, b.Total) })
	}
	return a.out
}

func (a *analyzer) event(e *exectrace.Event) {
	g := a.working[e.G]
	switch {
	case e.Kind == exectrace.Log && e.Text == hook.BeginLog:
		a.begin(e)
	case e.Kind == exectrace.Create && a.working[e.By] != nil:
		a.enter(a.join(e.G, a.working[e.By].request), e)
	case g == nil:
		a.noteReadiness(e)
	case e.Kind == exectrace.Log && e.Text == hook.EndLog:
		a.end(g.request, e)
	case e.Kind == exectrace.Change:
		a.enter(g, e)
	case e.Kind == exectrace.AssistBegin, e.Kind == exectrace.AssistEnd:
		g.assists = e.Kind == exectrace.AssistBegin
		g.resume(e)
	case e.Kind == exectrace.RegionBegin && e.Text == hook.QueryRegion:
		g.queries++
		g.resume(e)
	case e.Kind == exectrace.RegionEnd && e.Text == hook.QueryRegion:
		g.queries = max(0, g.queries-1)
		g.resume(e)
	}
}

func (a *analyzer) noteReadiness(e *exectrace.Event) {
	if e.Kind != exectrace.Change && e.Kind != exectrace.Create {
		return
	}
	switch r := a.ready[e.G]; {
	case e.State == exectrace.Runnable:
		a.ready[e.G] = readiness{since: e.Time, total: r.total}
	case e.State == exectrace.Running && r.since > 0:
		a.ready[e.G] = readiness{total: r.total + e.Time - r.since}
	case e.State == exectrace.Waiting, e.State == exectrace.Gone:
		delete(a.ready, e.G)
	}
}

func (a *analyzer) join(id uint64, r *request) *goroutine {
	g := &goroutine{id: id, request: r}
	r.goroutines, a.working[id] = append(r.goroutines, g), g
	return g
}

func (a *analyzer) begin(e *exectrace.Event) {
	g := a.join(e.G, &request{})
	if queued := a.ready[e.G].total; queued > 0 {
		g.segments = append(g.segments, segment{start: e.Time - queued, kind: result.WallCore})
	}
	delete(a.ready, e.G)
	g.state = exectrace.Running
	g.resume(e)
}

// resume starts a segment in which a goroutine runs, if it does.
func (g *goroutine) resume(e *exectrace.Event) {
	if g.state != exectrace.Running {
		return
	}
	s := segment{start: e.Time, kind: result.WallRunning}
	if g.assists {
		s.kind = result.WallGC
	} else if g.queries > 0 {
		s.kind = result.WallQuery
	}
	g.segments = append(g.segments, s)
}

// enter starts the segment of a goroutine's new state.
func (a *analyzer) enter(g *goroutine, e *exectrace.Event) {
	if g.state == exectrace.Waiting && g.segments[len(g.segments)-1].kind == result.WallChannel {
		last := &g.segments[len(g.segments)-1]
		if by := a.working[e.By]; by != nil && by != g && by.request == g.request {
			last.endedBy = by
		} else if e.By == 0 { // a timer
			last.kind = result.WallSleep
		}
	}
	switch g.state = e.State; e.State {
	case exectrace.Running:
		g.resume(e)
	case exectrace.Runnable:
		g.segments = append(g.segments, segment{start: e.Time, kind: result.WallCore})
	case exectrace.Waiting, exectrace.Syscall:
		g.segments = append(g.segments, segment{start: e.Time, kind: a.kindOf(e, g.queries > 0), stack: e.Stack})
	case exectrace.Gone:
		delete(a.working, g.id)
	}
}

func (a *analyzer) end(r *request, e *exectrace.Event) {
	for _, g := range r.goroutines {
		if a.working[g.id] == g {
			delete(a.working, g.id)
		}
	}
	handler := r.goroutines[0]
	start := handler.segments[0].start
	done := Request{Total: e.Time - start}
	done.addTime(handler, start, e.Time, 0)
	a.out.Routes[e.Message] = append(a.out.Routes[e.Message], done)
}

// longestChain is how many goroutines, each waiting for the next, are followed.
const longestChain = 32

// addTime adds what a goroutine did between two moments, both within its life.
func (r *Request) addTime(g *goroutine, from, to int64, depth int) {
	first, _ := slices.BinarySearchFunc(g.segments, from+1, func(s segment, at int64) int { return cmp.Compare(s.start, at) })
	for i := max(0, first-1); i < len(g.segments) && g.segments[i].start < to; i++ {
		s := g.segments[i]
		start, end := max(s.start, from), to
		if i+1 < len(g.segments) {
			end = min(to, g.segments[i+1].start)
		}
		if other := s.endedBy; other != nil && depth < longestChain {
			// The other goroutine may have started after the wait did.
			born := min(max(start, other.segments[0].start), end)
			r.addTime(other, born, end, depth+1)
			end = born
		}
		r.add(s, end-start)
	}
}

func (r *Request) add(s segment, time int64) {
	if time <= 0 {
		return
	}
	if i := slices.IndexFunc(r.Spent, func(other Spent) bool { return other.Kind == s.kind && other.Stack == s.stack }); i >= 0 {
		r.Spent[i].Time += time
	} else {
		r.Spent = append(r.Spent, Spent{s.kind, s.stack, time})
	}
}

// Typical returns the fifth of a route's requests that lie around the median. A single request could be an odd one.
func Typical(requests []Request) []Request {
	middle, reach := (len(requests)-1)/2, len(requests)/10
	return requests[middle-reach : middle+reach+1]
}

// routeLabel is the one that a service's CPU samples have. The package that sets it there needs the
// toolchain, which the views of a profile may not import.
const routeLabel = "route"

// Profile returns the time of all requests by stack, with a label for the route. A made-up innermost frame says
// how the time was spent, and a made-up outermost one names the route. A trace has no stacks for time spent running.
func (a *Analysis) Profile() *stack.Set {
	wall := stack.Type{Name: Kind, Unit: "nanoseconds"}
	b := stack.NewBuilder(stack.Header{Kind: Kind, Types: []stack.Type{wall}, PeriodType: wall, Period: 1, Duration: a.duration})
	for _, route := range slices.Sorted(maps.Keys(a.Routes)) {
		var all Request
		for _, r := range a.Routes[route] {
			for _, s := range r.Spent {
				all.add(segment{kind: s.Kind, stack: s.Stack}, s.Time)
			}
		}
		for _, s := range all.Spent {
			frames := []stack.Frame{{Function: "(" + result.WallWords(s.Kind) + ")"}}
			if s.Stack != nil {
				frames = append(frames, s.Stack.Frames...)
			}
			b.Add(append(frames, stack.Frame{Function: route}), []stack.Label{{Key: routeLabel, Text: route}}, s.Time)
		}
	}
	return b.Set()
}
