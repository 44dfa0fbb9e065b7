package html

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/schedule"
	"whet.example/whet/internal/formats/exectrace"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
)

const (
	mostTraces = 8
	// A page has room for usualStays, and for up to mostStays if its traces are large.
	usualStays, mostStays = 50000, 200000
	bytesPerStay          = 1000
)

// timeline is one trace. Its times are nanoseconds from the trace's start.
type timeline struct {
	Name   string             `json:"name"`
	From   int64              `json:"from"`
	To     int64              `json:"to"`
	Procs  int                `json:"procs"`
	Series result.TraceSeries `json:"series"`
	Detail [2]int64           `json:"detail"` // the stretch in which nothing is dropped
	Notes  []string           `json:"notes,omitempty"`

	Groups     []int32 `json:"groups"`     // functions, the busiest first
	Goroutines columns `json:"goroutines"` // id, function
	Stays      columns `json:"stays"`      // end less the last one's, length, goroutine, part, core, stack, reason, waker, its stack
	Turns      columns `json:"turns"`      // core, start less the last one's, length, percent busy, count, function, goroutine, stack
	Marks      columns `json:"marks"`      // track, end less the last one's, length, name, goroutine
	// Stacks have a function and a text for each frame, innermost first.
	Stacks [][][2]int64 `json:"stacks"`
	Texts  []string     `json:"texts"`

	summary *result.Trace
}

// columns is a table by column, which packs far smaller than one by row. A place in another table is -1 for none.
type columns [][]int64

func (c *columns) add(row ...int64) {
	if len(*c) == 0 {
		*c = make(columns, len(row))
	}
	for i, value := range row {
		(*c)[i] = append((*c)[i], value)
	}
}

var waitTitles = map[string]string{"net": "Network waits", "sync": "Synchronisation waits", "syscall": "System calls", "sched": "Waits for a core"}

func (r *Report) addTraces(ctx context.Context, from *run.Run, window schedule.Options) error {
	traces := slices.DeleteFunc(input.OfRun(from), func(f input.File) bool { return f.Kind != run.Trace })
	if len(traces) > mostTraces {
		r.drop("The last %s have no timeline. Name one to report it by itself.", unit.Plural(len(traces)-mostTraces, "trace"))
		traces = traces[:mostTraces]
	}
	size := int64(0)
	for _, f := range traces {
		if info, err := os.Stat(f.Path); err == nil {
			size += info.Size()
		}
	}
	waits := map[string][]piece{}
	for _, f := range traces {
		o := window
		o.Timeline, o.Stays = true, int(min(max(size/bytesPerStay, usualStays), mostStays))/len(traces)
		a, err := schedule.Analyze(ctx, f.Name, f.Path, o)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil && window != (schedule.Options{}) && len(traces) == 1 {
			return fault.About(f.Name, err)
		} else if err != nil {
			e := fault.From(err)
			r.Gaps = append(r.Gaps, result.Gap{What: "the timeline", Why: "lacks " + f.Name + ", which " + e.Cause, Remedy: cmp.Or(e.Remedy, "capture it again")})
			continue
		}
		r.addTimeline(a)
		for _, set := range a.Profiles {
			waits[set.Kind] = append(waits[set.Kind], piece{Set: set, part: f.Name, scale: 1})
			r.extents.Add(set.Extents())
		}
	}
	for _, kind := range schedule.WaitKinds {
		r.addProfile(&profile{ID: kind, Title: waitTitles[kind] + " (trace)"}, waits[kind], "delay")
	}
	return nil
}

// indexer numbers what a timeline refers to, as it comes.
type indexer struct {
	*Report
	*timeline
	goroutines map[uint64]int64
	stacks     map[*exectrace.Stack]int64
	texts      map[string]int64
}

func (r *Report) addTimeline(a *schedule.Analysis) {
	t := &timeline{
		Name: a.Source, From: a.From, To: a.From + a.Duration, Procs: a.Procs, Series: a.Series, Detail: [2]int64{a.Lives.From, a.Lives.To}, summary: &a.Trace,
		Groups: []int32{}, Goroutines: columns{}, Stays: columns{}, Turns: columns{}, Marks: columns{}, Stacks: [][][2]int64{}, Texts: []string{},
	}
	x := &indexer{Report: r, timeline: t, goroutines: map[uint64]int64{}, stacks: map[*exectrace.Stack]int64{}, texts: map[string]int64{}}
	x.addStays(a.Lives.Stays)
	if a.Lives.Dropped > 0 {
		x.addTurns(a.Timeline.Cores)
		t.Notes = append(t.Notes, r.drop("%s: every span from %s to %s is kept; the axis marks that stretch, which is around the longest wait for a core. Elsewhere, %s under %s are left out%s. --from and --to give any part in full.",
			t.Name, moment(a.Lives.From), moment(a.Lives.To), unit.Plural(a.Lives.Dropped, "span"), nanoseconds(a.Lives.Shortest), joinedTurns(a.Timeline.Grain)))
	}
	last := int64(0)
	for _, m := range a.Timeline.Marks {
		t.Marks.add(int64(m.Track), m.End-last, m.End-m.Start, x.text(m.Name), x.known(m.Goroutine))
		last = m.End
	}
	if a.Timeline.Dropped > 0 {
		t.Notes = append(t.Notes, r.drop("%s: %s tasks, regions and GC phases under %s are left out of the timeline.", t.Name, unit.Count(float64(a.Timeline.Dropped)), nanoseconds(a.Timeline.Shortest)))
	}
	for _, ofRuntime := range []bool{false, true} {
		for _, g := range a.Groups {
			if g.Runtime == ofRuntime {
				t.Groups = append(t.Groups, int32(x.function(g.Function)))
			}
		}
	}
	r.data.Timelines = append(r.data.Timelines, t)
}

func moment(ns int64) string { return fmt.Sprintf("%.3f s", float64(ns)/1e9) }

func joinedTurns(grain int64) string {
	if grain == 0 {
		return ""
	}
	return ", and turns on a core within " + nanoseconds(grain) + " are joined"
}

func (x *indexer) addStays(stays []schedule.Stay) {
	// Stacks come first: they have the files that tell whose code a goroutine's function is.
	for _, s := range stays {
		x.stack(s.Stack)
	}
	last := int64(0)
	for _, s := range stays {
		reason, waker := s.Reason, schedule.Unknown
		if s.First {
			reason = "start"
		}
		if s.ByStack != nil && len(s.ByStack.Frames) > 0 {
			waker = s.ByStack.Frames[len(s.ByStack.Frames)-1].Function
		}
		x.Stays.add(s.End-last, s.End-s.Start, x.goroutine(s.Goroutine, s.Function(), true), int64(s.Part), int64(s.Core),
			x.stack(s.Stack), x.text(reason), x.goroutine(s.By, waker, false), x.stack(s.ByStack))
		last = s.End
	}
}

// addTurns adds what the cores did outside the stretch that the stays tell in full.
func (x *indexer) addTurns(cores [][]schedule.Turn) {
	last := int64(0)
	for core, turns := range cores {
		for _, t := range turns {
			if t.Start >= x.Detail[0] && t.End <= x.Detail[1] {
				continue
			}
			x.Turns.add(int64(core), t.Start-last, t.End-t.Start, 100*t.Busy/max(t.End-t.Start, 1), int64(t.Count), x.function(t.Function()), x.known(t.Goroutine), x.stack(t.Stack))
			last = t.Start
		}
	}
}

func (x *indexer) function(name string) int64 {
	return int64(x.data.Functions.id(stack.Function{Name: x.symbol(name)}))
}

// goroutine numbers one. A sure name replaces an earlier one, since a trace may show only late what a goroutine runs.
func (x *indexer) goroutine(id uint64, function string, sure bool) int64 {
	if id == 0 {
		return -1
	}
	at, ok := x.goroutines[id]
	if !ok {
		at = int64(len(x.goroutines))
		x.goroutines[id] = at
		x.Goroutines.add(int64(id), x.function(function))
	} else if sure && function != schedule.Unknown {
		x.Goroutines[1][at] = x.function(function)
	}
	return at
}

func (x *indexer) known(goroutine uint64) int64 {
	if at, ok := x.goroutines[goroutine]; ok {
		return at
	}
	return -1
}

func (x *indexer) stack(s *exectrace.Stack) int64 {
	if s == nil || len(s.Frames) == 0 {
		return -1
	}
	if _, ok := x.stacks[s]; !ok {
		var frames [][2]int64
		for _, f := range s.Frames {
			id := x.data.Functions.id(stack.Function{Name: x.symbol(f.Function), File: f.File})
			frames = append(frames, [2]int64{int64(id), x.text(fmt.Sprintf("%s:%d", x.shortPath(f.Function, f.File), f.Line))})
		}
		x.stacks[s], x.Stacks = int64(len(x.Stacks)), append(x.Stacks, frames)
	}
	return x.stacks[s]
}

func (x *indexer) text(s string) int64 {
	if _, ok := x.texts[s]; !ok {
		x.texts[s], x.Texts = int64(len(x.Texts)), append(x.Texts, s)
	}
	return x.texts[s]
}
