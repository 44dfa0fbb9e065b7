// Package schedule works out from an execution trace where goroutines' time and the cores' went.
//
// It streams: what it keeps grows with the goroutines that are alive at once and with the distinct
// stacks, and not with the trace's length.
package schedule

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/exectrace"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/requests/hook"
)

// Options shape an analysis.
type Options struct {
	From, To int64 // nanoseconds from the trace's start; a To of 0 is its end
	Timeline bool
	// Stays, if it is not 0, asks for Lives with about so many, and bounds the timeline likewise.
	Stays int
}

// Analysis is all that a trace shows.
type Analysis struct {
	result.Trace
	Profiles []*stack.Set // in the order of WaitKinds
	Clues    Clues
	Timeline *Timeline // if it was asked for
	Lives    *Lives    // likewise
	Gaps     []result.Gap
}

type analyzer struct {
	clock
	to         int64
	goroutines map[uint64]*goroutine
	recent     [1024]*goroutine // by the end of their ids, to spare most look-ups
	groups     map[string]*group
	places     []place      // by the stack's id plus one
	holders    []*goroutine // by core: the goroutine that keeps it through a system call
	threads    map[uint64]bool
	thread     uint64
	// introduced is set once every goroutine that is older than the trace has had its status.
	introduced bool
	later      map[uint64]bool // the goroutines that start after the window

	latency, late, pauses durations
	awaited               bool // someone waits for a goroutine that is late
	wakes                 map[wake]*int64
	collector             result.TraceGC
	collecting            int64 // since when, or -1
	stoppedAt             int64
	stoppedFor            string
	notes                 notes
	timeline              *Timeline
	lives                 *Lives
}

func newAnalyzer(o Options) *analyzer {
	a := &analyzer{
		to: cmp.Or(o.To, math.MaxInt64), goroutines: map[uint64]*goroutine{}, groups: map[string]*group{}, threads: map[uint64]bool{},
		wakes: map[wake]*int64{}, later: map[uint64]bool{}, collecting: -1, notes: newNotes(),
	}
	a.from, a.procs = o.From, 1
	if o.Timeline {
		a.timeline = &Timeline{most: cmp.Or(o.Stays, mostTurns)}
	}
	if o.Stays > 0 {
		a.lives = newLives(o.Stays)
	}
	return a
}

// Analyze reads the trace at path. An error is the rest of a sentence about the file.
func Analyze(ctx context.Context, name, path string, o Options) (*Analysis, error) {
	a := newAnalyzer(o)
	info, err := exectrace.Read(ctx, path, a.event)
	if err != nil {
		return nil, err
	}
	if a.now <= a.from {
		return nil, fault.New("is only %s long, so the window is past its end", unit.Seconds(float64(info.End)/1e9)).Try("--from and --to count from the start of the trace")
	}
	out := a.finish()
	out.Source, out.Format = name, fmt.Sprint("go1.", info.Version)
	if info.Why != nil {
		e, lost := fault.From(info.Why), "the rest"
		if info.Lost > 0 {
			lost = fmt.Sprintf("the last %s of %s (%s)", unit.Bytes(float64(info.Lost)), unit.Bytes(float64(info.Bytes)), unit.Percent(float64(info.Lost)/float64(info.Bytes)))
		}
		out.Gaps = append(out.Gaps, result.Gap{
			What: name, Why: fmt.Sprintf("%s: its first %s were analysed, and %s is lost", e.Cause, unit.Seconds(float64(info.End)/1e9), lost), Remedy: e.Remedy,
		})
	}
	if a.notes.dropped > 0 {
		out.Gaps = append(out.Gaps, result.Gap{
			What: unit.Plural(a.notes.dropped, "task"), Why: "are not in the figures, because 100,000 others were unfinished", Remedy: "end each task that the program begins",
		})
	}
	return out, nil
}

// clip is the part of a stretch of time that is in the window. No time is past its end.
func (a *analyzer) clip(since int64) int64 { return max(0, a.now-max(since, a.from)) }

func (a *analyzer) counts() bool { return a.now >= a.from }

func (a *analyzer) event(e *exectrace.Event) error {
	a.advance(min(e.Time, a.to))
	if e.Time > a.to {
		return a.pastWindow(e)
	}
	if e.Thread != a.thread && e.Thread != math.MaxUint64 && a.counts() {
		a.thread, a.threads[e.Thread] = e.Thread, true
	}
	if e.G == 0 && e.Kind <= exectrace.Create {
		return nil // only in a damaged trace
	}
	switch e.Kind {
	case exectrace.Change:
		a.change(e)
	case exectrace.Create:
		a.create(e)
	case exectrace.Status:
		a.status(e)
	case exectrace.Release:
		if e.P >= 0 && e.P < len(a.holders) && a.holders[e.P] != nil {
			a.update(a.holders[e.P], func(g *goroutine) { g.holds = false })
		}
	case exectrace.Procs:
		a.procs = int(min(max(e.Value, 1), 1<<16))
	case exectrace.Heap:
		a.heap = float64(min(e.Value, 1<<60))
	case exectrace.Goal:
		a.goal = float64(e.Value)
		if e.Value > 1<<60 { // with GOGC=off
			a.goal = 0
		}
	case exectrace.Sample:
		if g := a.find(e.G); g != nil && g.state == exectrace.Running && g.isProgram() && a.counts() {
			a.place(e.Stack).samples++
		}
	case exectrace.StopBegin, exectrace.StopEnd, exectrace.GCBegin, exectrace.GCEnd, exectrace.AssistBegin, exectrace.AssistEnd, exectrace.Label:
		a.collection(e)
	default:
		if e.Text != hook.BeginLog && e.Text != hook.EndLog && e.Text != hook.QueryRegion { // those are not the program's
			a.annotation(e)
		}
	}
	return nil
}

func (a *analyzer) collection(e *exectrace.Event) {
	switch g := a.find(e.G); e.Kind {
	case exectrace.StopBegin:
		a.stopped, a.stoppedAt, a.stoppedFor = strings.Contains(e.Text, "GC") || strings.Contains(e.Text, "termination"), a.now, e.Text
	case exectrace.StopEnd:
		if a.stopped && a.counts() {
			a.pauses.add(a.clip(a.stoppedAt))
		}
		a.timeline.mark(a, Mark{Track: Pauses, Name: a.stoppedFor, Start: a.stoppedAt})
		a.stopped = false
	case exectrace.GCBegin:
		if a.collecting < 0 {
			a.collecting = a.now
		}
		if e.Stack != nil && a.counts() {
			a.place(e.Stack).allocations++
		}
	case exectrace.GCEnd:
		a.endCycle()
	case exectrace.AssistBegin, exectrace.AssistEnd:
		if e.Stack != nil && a.counts() {
			a.place(e.Stack).allocations++
		}
		if g != nil {
			a.update(g, func(g *goroutine) { g.assists = e.Kind == exectrace.AssistBegin })
		}
	case exectrace.Label:
		if g != nil && strings.HasPrefix(e.Text, "GC ") {
			a.update(g, func(g *goroutine) {
				g.worker = map[string]worker{"GC (dedicated)": dedicated, "GC (fractional)": fractional, "GC (idle)": idle}[e.Text]
				a.name(g, "runtime.gcBgMarkWorker")
			})
		}
	}
}

func (a *analyzer) endCycle() {
	if a.collecting >= 0 && a.counts() {
		a.collector.Cycles++
		a.timeline.mark(a, Mark{Track: Cycles, Name: "GC", Start: a.collecting})
	}
	a.collecting = -1
}

func (a *analyzer) finish() *Analysis {
	a.endCycle()
	for _, g := range a.goroutines {
		a.move(g, &exectrace.Event{State: exectrace.Gone, P: -1})
	}
	a.lives.finish(a)
	duration := a.now - a.from
	out := &Analysis{Timeline: a.timeline, Lives: a.lives, Trace: result.Trace{
		From: a.from, Duration: duration, Procs: a.procs, Latency: a.latency.done(), GC: a.collector, Series: a.series(), Waits: map[string]int64{}, Groups: []result.GoroutineGroup{}, Wakes: []result.Wake{},
		Threads: result.Threads{Seen: len(a.threads), Peak: a.peak, InSyscalls: a.peakSyscalls},
	}}
	serial := 0.0
	if a.work+a.kept > 0 {
		serial = a.serial / (a.work + a.kept)
	}
	out.Parallelism = result.Parallelism{Cores: a.work / float64(duration), Syscalls: a.kept / float64(duration), GC: a.gc / float64(duration), Serial: serial}
	for _, cores := range []int{2, 8, 64} {
		out.Parallelism.Amdahl = append(out.Parallelism.Amdahl, result.AmdahlLimit{Cores: cores, SpeedUp: 1 / (serial + (1-serial)/float64(cores))})
	}
	gc := &out.GC
	gc.Pauses, gc.Share, gc.PeakHeap, gc.Goal, gc.MMU = a.pauses.done(), a.gc/a.capacity, int64(a.peakHeap), int64(a.goal), a.utilisation()
	for _, name := range slices.Sorted(maps.Keys(a.groups)) {
		if g := a.groups[name]; g.Count > 0 {
			out.Goroutines, out.Groups = out.Goroutines+g.Count, append(out.Groups, g.GoroutineGroup)
		}
	}
	active := func(g result.GoroutineGroup) int64 {
		return g.Parts[result.PartRunning] + g.Parts[result.PartAssist] + g.Parts[result.PartSched]
	}
	slices.SortStableFunc(out.Groups, func(a, b result.GoroutineGroup) int {
		return cmp.Or(cmp.Compare(active(b), active(a)), cmp.Compare(b.Total, a.Total))
	})
	for w, count := range a.wakes {
		out.Wakes = append(out.Wakes, result.Wake{From: w.from.Function, To: w.to.Function, Reason: w.reason, Count: *count})
	}
	slices.SortFunc(out.Wakes, func(a, b result.Wake) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.From+a.To+a.Reason, b.From+b.To+b.Reason))
	})
	out.Tasks, out.Regions, out.Logs = a.notes.summary()
	out.Profiles, out.Clues = a.profiles(), a.clues()
	for _, p := range out.Profiles {
		out.Waits[p.Kind] = p.Sum("delay")
	}
	return out
}
