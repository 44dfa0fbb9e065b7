package schedule

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/formats/exectrace"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

// worker is the mode of one of the collector's goroutines.
type worker uint8

const (
	noWorker worker = iota
	dedicated
	fractional
	idle
)

// goroutine is small, because a million can be waiting for their first turn.
type goroutine struct {
	id      uint64
	parent  uint64           // that started it
	group   *group           // nil until some stack shows what it runs
	stack   *exectrace.Stack // of the event that put it in its state
	entered int64            // its state
	*record                  // nil until it leaves its first state

	state    exectrace.State
	waitsFor result.Part
	worker   worker
	assists  bool
	holds    bool // a core, in a system call
	profiled bool // its state is a wait that goes in a profile
	created  bool // in the trace
	hasRun   bool // in the trace
	early    bool // its state began before the trace
	// wokenLater is set once the wait that the window cuts has ended.
	wokenLater bool
	core       int32
}

// record is a goroutine's past.
type record struct {
	born, settled      int64 // parts go up to settled
	parts              result.Parts
	creator, lastStack *exectrace.Stack
	stoppedAt          *exectrace.Stack // where it last stopped running
	reason             string
	aloneAt            int64 // the clock's, when it began to run
	burst              int64 // of running, since it last waited for anything but a core
	delays             int   // long waits for a core
	serves             bool  // it has waited for the network, or is a server's
	// feeds is the send that it last blocked in, and nextSend how long after resuming it was seen there again.
	feeds    *exectrace.Stack
	nextSend int64
	spans    []*span
}

type group struct {
	result.GoroutineGroup
	serves bool
}

// Unknown is the group of goroutines that did nothing that has a stack.
const Unknown = "(unknown)"

// ofWhet is the group of the goroutines that whet adds to a program.
const ofWhet = "(whet)"

func (a *analyzer) group(function string) *group {
	if stack.InAgent(function) {
		function = ofWhet
	}
	g := a.groups[function]
	if g == nil {
		starts := func(prefixes ...string) bool {
			return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(function, prefix) })
		}
		ofRuntime := starts("runtime.", "runtime/", "unique.", "os/signal.loop", ofWhet)
		// Until Go 1.26: http2serverConn. Since Go 1.27: net/http/internal/http2.
		serves := starts("net/http.(*conn).serve", "net/http.(*http2serverConn)", "net/http/internal/http2.(*serverConn)",
			"golang.org/x/net/http2.(*serverConn)", "google.golang.org/grpc.(*Server)")
		g = &group{GoroutineGroup: result.GoroutineGroup{Function: function, Runtime: ofRuntime}, serves: serves}
		a.groups[function] = g
	}
	return g
}

func (a *analyzer) name(g *goroutine, function string) {
	if g.group == nil || g.group.Function == wrapper {
		g.group = a.group(function)
	}
}

// wrapper runs whatever it is given, so its goroutines go by that once a stack shows it.
const wrapper = "sync.(*WaitGroup).Go.func1"

// learn names a goroutine by the root of a stack of its own.
func (a *analyzer) learn(g *goroutine, s *exectrace.Stack) {
	const deepest = 128 // a trace's stacks are cut there
	if s == nil || len(s.Frames) >= deepest || (g.group != nil && g.group.Function != wrapper) {
		return
	}
	// A trace that starts in an init function, as whet's does, first shows the main goroutine there.
	// One in which it was never interrupted first shows it as it exits. It is the program's, and not the runtime's.
	if slices.ContainsFunc(s.Frames, func(f stack.Frame) bool {
		return strings.HasPrefix(f.Function, "runtime.doInit") || (f.Function == "runtime.main" && g.group == nil && !slices.ContainsFunc(s.Frames, isUsers))
	}) {
		a.update(g, func(g *goroutine) { a.name(g, "main.main") })
		return
	}
	for i := len(s.Frames) - 1; i >= 0; i-- {
		if f := s.Frames[i].Function; f != "" && f != "runtime.goexit" && f != "runtime.main" && f != wrapper && !strings.Contains(f, ".gowrap") {
			if g.group == nil || !stack.IsStandard(s.Frames[i]) {
				a.update(g, func(g *goroutine) { a.name(g, f) })
			}
			return
		}
	}
}

func isUsers(f stack.Frame) bool { return !stack.IsStandard(f) && !stack.InAgent(f.Function) }

// since is when a goroutine's state began, as far as the trace shows it.
func (g *goroutine) since() int64 {
	if g.early {
		return 0
	}
	return g.entered
}

func (g *goroutine) isProgram() bool { return g.group == nil || !g.group.Runtime }

func (g *goroutine) part() result.Part {
	switch {
	case g.state == exectrace.Runnable:
		return result.PartSched
	case g.state == exectrace.Syscall:
		return result.PartSyscall
	case g.assists:
		return result.PartAssist
	case g.state == exectrace.Running:
		return result.PartRunning
	}
	return g.waitsFor
}

// partOf takes the runtime's reason for a wait, or a dump's word for it.
func partOf(reason string) result.Part {
	switch {
	case reason == "network", reason == "IO wait":
		return result.PartNet
	case reason == "sleep":
		return result.PartSleep
	case strings.Contains(reason, "chan"), strings.Contains(reason, "sync"), strings.Contains(reason, "select"):
		return result.PartSync
	case strings.Contains(reason, "assist"):
		return result.PartAssist
	}
	return result.PartOther
}

func (a *analyzer) find(id uint64) *goroutine {
	if id == 0 {
		return nil
	}
	slot := &a.recent[id%uint64(len(a.recent))]
	if g := *slot; g == nil || g.id != id || g.state == exectrace.Gone {
		*slot = a.goroutines[id]
	}
	return *slot
}

// level adds a goroutine to the levels, or takes it from them.
func (a *analyzer) level(g *goroutine, sign int) {
	program := 0
	if g.isProgram() {
		program = sign
	}
	switch g.state {
	case exectrace.Runnable:
		a.runnable += program
	case exectrace.Syscall:
		a.inSyscall += sign
		if g.holds {
			a.held += program
			a.holders[g.core] = nil
			if sign > 0 {
				a.holders[g.core] = g
			}
		}
	case exectrace.Running:
		a.onThread += sign
		if g.assists || g.worker == dedicated || g.worker == fractional {
			a.levels.collector += sign
		} else {
			a.running += program
		}
	}
}

// addElapsed brings a goroutine's parts up to now.
func (a *analyzer) addElapsed(g *goroutine) {
	if g.record == nil {
		g.record = &record{born: g.entered, settled: g.entered}
		if g.created {
			g.creator = g.stack
		} else {
			g.born, g.settled = 0, 0 // a status says what has held since the trace began
		}
	}
	span := a.clip(g.settled)
	g.parts[g.part()], g.settled = g.parts[g.part()]+span, a.now
	if g.state != exectrace.Running {
		return
	}
	switch g.burst += span; {
	case g.assists:
		a.collector.Assists += span
	case g.worker == dedicated:
		a.collector.Dedicated += span
	case g.worker == fractional:
		a.collector.Fractional += span
	case g.worker == idle:
		a.collector.Idle += span
	}
}

// update changes how a goroutine counts, within one state.
func (a *analyzer) update(g *goroutine, change func(*goroutine)) {
	a.addElapsed(g)
	a.level(g, -1)
	change(g)
	a.level(g, 1)
}

func (a *analyzer) enter(g *goroutine, e *exectrace.Event) {
	g.state, g.stack, g.entered, g.waitsFor, g.holds = e.State, e.Stack, a.now, result.PartOther, false
	g.early = e.Kind == exectrace.Status
	if e.State == exectrace.Waiting {
		g.waitsFor = partOf(e.Text)
	}
	// As in Go's own profiles, a goroutine's waits count from its first run.
	g.hasRun = g.hasRun || e.State == exectrace.Running
	g.profiled = g.hasRun && (e.State == exectrace.Runnable || e.State == exectrace.Syscall || g.waitsFor == result.PartNet || g.waitsFor == result.PartSync)
	g.core = int32(e.P)
	if e.State == exectrace.Syscall && e.Kind == exectrace.Change && e.P >= 0 && e.P < 1<<16 {
		for g.holds = true; len(a.holders) <= e.P; {
			a.holders = append(a.holders, nil)
		}
	}
	a.level(g, 1)
}

func (a *analyzer) create(e *exectrace.Event) {
	if by := a.find(e.By); by != nil {
		a.learn(by, e.Stack)
	}
	if a.find(e.G) != nil { // only in a damaged trace
		return
	}
	g := &goroutine{id: e.G, parent: e.By, created: true}
	if e.Start != nil {
		p := a.place(e.Start)
		if p.starts == nil {
			p.starts = a.group(e.Start.Frames[0].Function)
		}
		g.group = p.starts
	}
	a.goroutines[e.G] = g
	a.enter(g, e)
}

func (a *analyzer) change(e *exectrace.Event) {
	g := a.find(e.G)
	if g == nil { // an old trace does not introduce every goroutine
		if e.State != exectrace.Gone {
			a.goroutines[e.G] = &goroutine{id: e.G, record: &record{born: a.now, settled: a.now, aloneAt: a.alone}}
			a.enter(a.goroutines[e.G], e)
		}
		return
	}
	if e.By == e.G {
		a.learn(g, e.Stack)
	} else if g.state == exectrace.Waiting {
		g.explainByWaker(e.Stack)
		a.woken(g, e)
	}
	a.move(g, e)
}

// longDelay is a wait for a core that a person would notice, added up over a request.
const longDelay = int64(10 * time.Millisecond)

// move ends a goroutine's state, and starts the next.
func (a *analyzer) move(g *goroutine, e *exectrace.Event) {
	a.addElapsed(g)
	a.level(g, -1)
	a.lives.left(a, g, e)
	if g.state == exectrace.Running {
		a.ran(g, e)
	} else {
		a.profileWait(g, e.G == 0)
		a.waited(g, e.State == exectrace.Gone)
	}
	switch e.State {
	case exectrace.Gone:
		a.end(g, e.G != 0)
		return
	case exectrace.Running:
		g.aloneAt = a.alone
	case exectrace.Waiting:
		g.reason, g.burst, g.worker, g.serves = e.Text, 0, noWorker, g.serves || e.Text == "network"
	}
	a.enter(g, e)
}

func (a *analyzer) ran(g *goroutine, e *exectrace.Event) {
	a.timeline.ran(a, g, e.Stack)
	g.stoppedAt = e.Stack
	if !g.isProgram() || !a.counts() {
		return
	}
	if e.Text == "preempted" {
		a.place(e.Stack).samples++
	}
	if p := a.place(e.Stack); g.nextSend > 0 && g.feeds == e.Stack {
		p.feeds, p.feeding, p.firstSends = p.feeds+1, p.feeding+a.now-g.entered, p.firstSends+g.nextSend
	}
	g.feeds, g.nextSend = nil, 0
	if e.Text == "chan send" {
		g.feeds = e.Stack
	}
	// Short bursts are a server that answers what comes, and no long job.
	const longBurst = int64(2 * time.Millisecond)
	if g.burst >= longBurst {
		at := cmp.Or(e.Stack, g.lastStack, g.creator)
		a.place(at).alone += a.alone - g.aloneAt
	}
	g.lastStack = cmp.Or(e.Stack, g.lastStack)
}

// waitPart is what a goroutine that is not running waits for.
func (g *goroutine) waitPart() result.Part {
	if g.state == exectrace.Waiting {
		return g.waitsFor
	}
	return g.part()
}

// profileWait adds the wait that ends now to its profile. Go's own profiles leave out one that the
// trace's start or end cuts. One that the window cuts is counted, whenever it began.
func (a *analyzer) profileWait(g *goroutine, atEnd bool) {
	part, span := g.waitPart(), a.clip(g.since())
	cutByWindow := g.since() < a.from || a.now == a.to
	counts := g.profiled && !atEnd
	if cutByWindow {
		counts = g.profiled || (g.early && (part == result.PartNet || part == result.PartSync))
	}
	if counts && span > 0 {
		total := &a.place(g.stack).waits[part]
		total.count, total.time = total.count+1, total.time+span
	}
}

func (a *analyzer) waited(g *goroutine, unfinished bool) {
	span := a.clip(g.entered)
	if span == 0 {
		return
	}
	p, part := a.place(g.stack), g.waitPart()
	for _, s := range g.spans {
		s.noteWait(a.now)
	}
	switch {
	case !g.isProgram():
	case part == result.PartSyscall && span >= int64(time.Millisecond):
		p.blocked += span
	case part == result.PartSched && !unfinished:
		a.latency.add(span)
		// A batch of goroutines that each wait once for their turn is only a queue of work.
		if span >= longDelay && g.hasRun {
			g.delays++
		}
		if awaited := g.serves || (g.group != nil && g.group.serves) || len(g.spans) > 0; awaited || g.delays > 2 {
			a.late.add(span)
			a.awaited = a.awaited || awaited
		}
	}
}

// Tiny is a time of work that does not pay for starting a goroutine or for a hand-over, which cost about a microsecond.
const Tiny = int64(20 * time.Microsecond)

func (a *analyzer) end(g *goroutine, exited bool) {
	delete(a.goroutines, g.id)
	g.state = exectrace.Gone
	if !a.counts() {
		return
	}
	if g.group == nil {
		g.group = a.group(Unknown)
	}
	g.group.Count, g.group.Total = g.group.Count+1, g.group.Total+a.clip(g.born)
	for part, span := range g.parts {
		g.group.Parts[part] += span
	}
	if p := a.place(g.creator); exited && g.creator != nil && g.born >= a.from {
		p.ended++
		if g.parts[result.PartRunning] < Tiny && g.parts[result.PartNet]+g.parts[result.PartSleep]+g.parts[result.PartSyscall] == 0 {
			p.tiny, p.tinyTime = p.tiny+1, p.tinyTime+g.parts[result.PartRunning]
			p.addParties(g.group, g.group)
		}
	}
}
