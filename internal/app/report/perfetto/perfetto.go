// Package perfetto writes a trace's timeline in the JSON format that ui.perfetto.dev opens.
package perfetto

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"whet.example/whet/internal/diagnose/schedule"
	"whet.example/whet/internal/formats/stack"
)

// event is one of the Trace Event Format's. Times are in microseconds.
type event struct {
	Name     string         `json:"name"`
	Phase    string         `json:"ph"`
	Time     json.Number    `json:"ts"`
	Duration json.Number    `json:"dur,omitempty"`
	Process  int            `json:"pid"`
	Thread   int            `json:"tid"`
	Args     map[string]any `json:"args,omitempty"`
}

// The viewer groups tracks by process.
const (
	cores = iota + 1
	collector
	tasks
	regions
	counters
)

// micros is exact, so that a slice that ends where the next begins does not seem to overlap it.
func micros(ns int64) json.Number { return json.Number(fmt.Sprintf("%d.%03d", ns/1000, ns%1000)) }

type writer struct {
	out     *bufio.Writer
	started bool
}

func (w *writer) put(e event) {
	if w.started {
		_, _ = w.out.WriteString(",\n") // Flush reports any error
	}
	e.Time, w.started = cmp.Or(e.Time, "0"), true
	data, _ := json.Marshal(e) // it has only texts and finite numbers
	_, _ = w.out.Write(data)
}

func (w *writer) name(what string, process, thread int, name string) {
	w.put(event{Name: what + "_name", Phase: "M", Process: process, Thread: thread, Args: map[string]any{"name": name}})
}

// Write writes an analysis that has a timeline.
func Write(to io.Writer, a *schedule.Analysis) error {
	w := &writer{out: bufio.NewWriterSize(to, 64<<10)}
	_, _ = w.out.WriteString(`{"displayTimeUnit":"ns","traceEvents":[` + "\n")
	for process, name := range []string{"cores", "collector", "tasks", "regions", "counters"} {
		w.name("process", process+1, 0, name)
	}
	for core, turns := range a.Timeline.Cores {
		w.name("thread", cores, track(cores, core), fmt.Sprint("core ", core))
		for _, t := range turns {
			w.put(event{Name: stack.Short(t.Function()), Phase: "X", Time: micros(t.Start), Duration: micros(t.End - t.Start), Process: cores, Thread: track(cores, core), Args: details(t)})
		}
	}
	w.marks(a.Timeline.Marks)
	s := a.Series
	for i := range s.Cores {
		for j, values := range [][]float64{s.Cores, s.GC, s.Runnable, s.Threads, s.Heap, s.Goal} {
			name := []string{"cores in use", "cores collecting", "waiting for a core", "threads at work", "heap bytes", "heap goal"}[j]
			w.put(event{Name: name, Phase: "C", Time: micros(a.From + int64(i)*s.Step), Process: counters, Args: map[string]any{"value": values[i]}})
		}
	}
	_, _ = w.out.WriteString("\n]}\n")
	return w.out.Flush()
}

// track keeps threads' ids apart, since the viewer takes them to be a system's.
func track(process, lane int) int { return process*100000 + lane }

func details(t schedule.Turn) map[string]any {
	if t.Count > 1 {
		return map[string]any{"short turns joined": t.Count, "busy µs": t.Busy / 1000}
	}
	args := map[string]any{"goroutine": t.Goroutine}
	if t.Stack != nil {
		f := t.Stack.Frames[max(0, slices.IndexFunc(t.Stack.Frames, func(f stack.Frame) bool { return !stack.IsStandard(f) }))]
		args["until"] = fmt.Sprintf("%s:%d", stack.Short(f.Function), f.Line)
	}
	return args
}

// marks puts each on the first lane that is free, because slices on one track may not cross.
func (w *writer) marks(marks []schedule.Mark) {
	marks = slices.SortedStableFunc(slices.Values(marks), func(a, b schedule.Mark) int { return cmp.Compare(a.Start, b.Start) })
	lanes := map[int][]int64{} // when each is free again, by process
	for _, m := range marks {
		process := []int{collector, collector, tasks, regions}[m.Track]
		lane := slices.IndexFunc(lanes[process], func(free int64) bool { return free <= m.Start })
		if lane < 0 {
			lane, lanes[process] = len(lanes[process]), append(lanes[process], 0)
			w.name("thread", process, track(process, lane), fmt.Sprint("lane ", lane))
		}
		lanes[process][lane] = m.End
		e := event{Name: m.Name, Phase: "X", Time: micros(m.Start), Duration: micros(m.End - m.Start), Process: process, Thread: track(process, lane)}
		if m.Goroutine != 0 {
			e.Args = map[string]any{"goroutine": m.Goroutine}
		}
		w.put(e)
	}
}
