package term

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"whet.example/whet/internal/app/report/words"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

func nanoseconds(ns int64) string { return unit.Quantity(ns, "nanoseconds") }

func (p *Printer) traces(d *result.Diagnosis, all bool) {
	traces := d.Traces
	if traces == nil && d.Trace != nil {
		traces = []*result.Trace{d.Trace}
	}
	for _, t := range traces {
		if len(d.Inputs) > 0 {
			p.trace(t, all)
			continue
		}
		p.item(bold, "trace     ", fmt.Sprintf("%s: %.1f of %d cores in use over %s, %s of the work serial, %s waited for a core at the 99th percentile",
			t.Source, t.Parallelism.InUse(), t.Procs, nanoseconds(t.Duration), unit.Percent(t.Parallelism.Serial), nanoseconds(t.Latency.P99)))
	}
	if len(d.Inputs) == 0 && len(traces) > 0 {
		p.put(p.paint(dim, "(`whet trace` has the rest.)"), "\n")
	}
}

func (p *Printer) trace(t *result.Trace, all bool) {
	window := ""
	if t.From > 0 {
		window = " from " + nanoseconds(t.From)
	}
	p.put(p.paint(bold, fmt.Sprintf("%s%s, %s, %s", nanoseconds(t.Duration), window, unit.Plural(t.Procs, "core"), unit.Plural(int(t.Goroutines), "goroutine"))), p.paint(plain, "   "+name(t.Source)), "\n")
	row := func(label, format string, args ...any) {
		p.item(bold, fmt.Sprintf("%-11s", label), fmt.Sprintf(format, args...))
	}
	// Each chart is scaled to its own top, which is written after it.
	chart := func(label string, values []float64, top float64, of string) {
		if top > 0 && len(values) > 1 {
			p.put(p.paint(dim, fmt.Sprintf("%10s ", label)), p.paint(cyan, sparkline(values, top, p.Width-34)), p.paint(dim, " of "+of))
		}
	}
	par, gc, s := t.Parallelism, t.GC, t.Series
	row("cores", "%.2f of %d run the program, %.2f are in its system calls, and %.2f collect garbage", par.Cores, t.Procs, par.Syscalls, par.GC)
	if peak(s.Cores) > 0.1*float64(t.Procs) {
		chart("in use", s.Cores, float64(t.Procs), unit.Plural(t.Procs, "core"))
	}
	row("serial", "%s of the work was done with nothing else running or ready. By Amdahl's law, it could be at most %.1f times as fast on 2 cores as on one, %.1f on 8 and %.1f on 64.",
		unit.Percent(par.Serial), par.Amdahl[0].SpeedUp, par.Amdahl[1].SpeedUp, par.Amdahl[2].SpeedUp)
	if idle := words.Idle(par); idle != "" {
		row("", "%s", idle)
	}
	if l := t.Latency; l.Count > 0 {
		row("scheduler", "%s for a core: %s", unit.Plural(int(l.Count), "wait"), percentiles(l))
		if most := peak(s.Runnable); most >= 1 {
			chart("waiting", s.Runnable, most, unit.Plural(int(math.Ceil(most)), "goroutine"))
		}
	}
	row("waits", "network %s, synchronisation %s, system calls %s, scheduler %s", nanoseconds(t.Waits["net"]), nanoseconds(t.Waits["sync"]), nanoseconds(t.Waits["syscall"]), nanoseconds(t.Waits["sched"]))
	row("threads", "%d seen; at most %d at work at once, and %d in system calls", t.Threads.Seen, t.Threads.Peak, t.Threads.InSyscalls)
	if t.Threads.Peak > t.Procs+2 {
		chart("at work", s.Threads, peak(s.Threads), unit.Plural(int(math.Ceil(peak(s.Threads))), "thread"))
	}
	if gc.Cycles+gc.Pauses.Count == 0 {
		row("gc", "no collection")
	} else {
		row("gc", "%s, %s of the cores; paused for %s, %s at most. Assists %s, dedicated workers %s, fractional %s, idle %s.", unit.Plural(int(gc.Cycles), "cycle"), unit.Percent(gc.Share),
			nanoseconds(gc.Pauses.Total), nanoseconds(gc.Pauses.Max), nanoseconds(gc.Assists), nanoseconds(gc.Dedicated), nanoseconds(gc.Fractional), nanoseconds(gc.Idle))
		var curve []string
		for _, u := range gc.MMU {
			if strings.HasPrefix(fmt.Sprint(u.Window), "1") && u.Window >= 1e5 {
				curve = append(curve, fmt.Sprintf("%.0f%% in any %s", math.Floor(100*u.Least), nanoseconds(u.Window)))
			}
		}
		if len(curve) > 0 {
			row("", "It left the program at least %s.", unit.List(curve))
		}
		top := max(peak(s.Heap), peak(s.Goal))
		chart("heap", s.Heap, top, unit.Bytes(top))
		chart("its goal", s.Goal, top, unit.Bytes(top))
	}
	p.put()
	most := 8
	if all {
		most = math.MaxInt
	}
	p.groups(t.Groups, most, all)
	p.wakes(t.Wakes, most)
	p.spans("task", t.Tasks, most)
	p.spans("region", t.Regions, most)
	if len(t.Logs) > 0 {
		rows := [][]string{{"log", "count", "the first"}}
		for _, l := range t.Logs[:min(len(t.Logs), most)] {
			rows = append(rows, []string{clipped(l.Category, 30), count(l.Count), clipped(l.First, 60)})
		}
		p.table(rows)
		p.put()
	}
}

func peak(values []float64) float64 { return slices.Max(append([]float64{0}, values...)) }

func clipped(text string, width int) string {
	if runes := []rune(name(text)); len(runes) > width {
		return string(runes[:width-3]) + "..."
	}
	return name(text)
}

func percentiles(d result.Distribution) string {
	return fmt.Sprintf("p50 %s, p90 %s, p99 %s, at most %s", nanoseconds(d.P50), nanoseconds(d.P90), nanoseconds(d.P99), nanoseconds(d.Max))
}

// sparkline draws the mean of each stretch of values.
func sparkline(values []float64, top float64, width int) string {
	bars := []rune(" ▁▂▃▄▅▆▇█")
	line := make([]rune, min(max(width, 1), len(values)))
	for i := range line {
		sum, part := 0.0, values[i*len(values)/len(line):(i+1)*len(values)/len(line)]
		for _, value := range part {
			sum += value
		}
		line[i] = bars[min(max(int(math.Ceil(sum/float64(len(part))/top*8-0.4)), 0), 8)]
	}
	return string(line)
}

var partLabels = []string{"running", "for a core", "network", "sync", "syscall", "sleep", "GC assist", "other"}

func groupName(function string) string {
	if strings.HasPrefix(function, "(") {
		return function
	}
	return clipped(stack.Short(function), 44)
}

func (p *Printer) groups(groups []result.GoroutineGroup, most int, all bool) {
	shown := slices.DeleteFunc(slices.Clone(groups), func(g result.GoroutineGroup) bool { return g.Runtime && !all })
	shown = shown[:min(len(shown), most)]
	rows := [][]string{{"goroutines", "count", "total"}}
	for _, g := range shown {
		rows = append(rows, []string{groupName(g.Function), count(g.Count), nanoseconds(g.Total)})
	}
	for part, label := range partLabels {
		if !slices.ContainsFunc(shown, func(g result.GoroutineGroup) bool { return g.Parts[part] > 0 }) {
			continue
		}
		rows[0] = append(rows[0], label)
		for i, g := range shown {
			cell := "."
			if g.Parts[part] > 0 {
				cell = nanoseconds(g.Parts[part])
			}
			rows[i+1] = append(rows[i+1], cell)
		}
	}
	p.table(rows)
	if len(shown) < len(groups) {
		p.put(p.paint(dim, "and "+unit.Plural(len(groups)-len(shown), "more group")+", the runtime's among them; --all shows every one"))
	}
	p.put()
}

func (p *Printer) wakes(wakes []result.Wake, most int) {
	if len(wakes) == 0 {
		return
	}
	rows := [][]string{{"who", "wakes whom", "times", "from waiting in"}}
	for _, w := range wakes[:min(len(wakes), most)] {
		rows = append(rows, []string{groupName(w.From), groupName(w.To), count(w.Count), clipped(w.Reason, 30)})
	}
	p.table(rows)
	p.put()
}

func (p *Printer) spans(kind string, spans []result.Span, most int) {
	for _, s := range spans[:min(len(spans), most)] {
		line := count(s.Latency.Count) + " ended"
		if s.Unfinished > 0 {
			line += fmt.Sprintf(" (and %s did not)", count(s.Unfinished))
		}
		if s.Latency.Count > 0 {
			line += ": " + percentiles(s.Latency)
		}
		p.put(p.paint(bold, kind+" "+clipped(s.Name, 50)), p.paint(plain, "   "+line))
		for _, in := range s.Slowest[:min(len(s.Slowest), max(1, most-8))] {
			p.item(dim, margin+"slowest: ", p.instance(in))
		}
	}
	if len(spans) > 0 {
		p.put()
	}
}

func (p *Printer) instance(in result.SpanInstance) string {
	times := map[string]int64{}
	for part, label := range partLabels {
		times[label] = in.Parts[part]
	}
	heaviest := func(times map[string]int64) string {
		var parts []string
		for _, label := range slices.SortedFunc(maps.Keys(times), func(a, b string) int { return cmp.Or(cmp.Compare(times[b], times[a]), cmp.Compare(a, b)) }) {
			if times[label]*100 >= in.Duration && times[label] > 0 {
				parts = append(parts, clipped(label, 30)+" "+nanoseconds(times[label]))
			}
		}
		return strings.Join(parts, ", ")
	}
	text := fmt.Sprintf("%s at %s (%s)", nanoseconds(in.Duration), nanoseconds(in.Start), heaviest(times))
	if regions := heaviest(in.Regions); regions != "" {
		text += "; in regions " + regions
	}
	if w := in.Longest; w != nil && w.Duration*10 >= in.Duration {
		text += "; waited " + words.Waited(w)
		if w.Function != "" {
			text += " in " + p.place(result.Call{Function: w.Function, File: w.File, Line: w.Line})
		}
	}
	if len(in.Logs) > 0 {
		text += "; logged " + clipped(strings.Join(in.Logs, ", "), 80)
	}
	return text
}
