package term

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"whet.example/whet/internal/app/report/words"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
)

// saved writes what files that were brought to whet hold.
func (p *Printer) saved(d *result.Diagnosis, all bool) {
	for _, t := range d.Profiles {
		var names []string
		for _, in := range d.Inputs {
			if slices.Contains(in.Kinds, t.Kind) {
				names = append(names, in.Name)
			}
		}
		p.item(bold, fmt.Sprintf("%-11s ", t.Kind), totals(t)+"   ("+fileList(names)+")")
	}
	if len(d.Profiles) > 0 {
		p.put()
	}
	const mostDumps = 3
	for i, dump := range d.Dumps {
		if i == mostDumps && !all {
			p.Line("%s not shown; --all shows every one.\n", unit.Plural(len(d.Dumps)-i, "more dump"))
			break
		}
		p.dump(dump, all)
	}
	for _, s := range d.GCLogs {
		p.gcLog(s)
	}
}

func fileList(names []string) string {
	if len(names) > 3 {
		return fmt.Sprintf("%s and %s", names[0], unit.Plural(len(names)-1, "more file"))
	}
	return strings.Join(names, ", ")
}

func totals(t result.Totals) string {
	v := t.Values
	switch t.Kind {
	case run.CPU:
		text := fmt.Sprintf("%.2f s of samples", float64(cmp.Or(v["cpu"], v["samples"]*1e7))/1e9)
		if t.Duration > 0 {
			text += " in " + unit.Seconds(float64(t.Duration)/1e9)
		}
		return text
	case run.Heap:
		return fmt.Sprintf("%s in use, in %s objects", unit.Bytes(float64(v["inuse_space"])), count(v["inuse_objects"]))
	case run.Alloc:
		return fmt.Sprintf("%s allocated, in %s objects", unit.Bytes(float64(v["alloc_space"])), count(v["alloc_objects"]))
	case run.Mutex, run.Block:
		if v["contentions"] > 0 {
			return fmt.Sprintf("%s of waiting, in %s waits", unit.Seconds(float64(v["delay"])/1e9), count(v["contentions"]))
		}
	case run.Goroutine:
		if n, ok := v["goroutine"]; ok {
			return unit.Plural(int(n), "goroutine")
		}
	case run.Leaked:
		return unit.Plural(int(v["goroutineleak"]), "leaked goroutine")
	case run.Threads:
		return unit.Plural(int(v["threadcreate"]), "thread") + " created"
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(v)) {
		if v[name] != 0 {
			parts = append(parts, count(v[name])+" "+name)
		}
	}
	return cmp.Or(strings.Join(parts, ", "), input.Describe(t.Kind)+" with no samples")
}

func (p *Printer) place(c result.Call) string {
	return fmt.Sprintf("%s (%s:%d)", stack.Short(c.Function), p.path(c.File), c.Line)
}

func (p *Printer) dump(d result.Dump, all bool) {
	const mostGroups, mostFrames = 10, 6
	p.put(p.paint(bold, unit.Plural(int(d.Goroutines), "goroutine")), p.paint(plain, " in "+d.Source))
	if d.Cause != "" {
		p.item(red, margin+"written on ", d.Cause)
	}
	var shown int
	var ofRuntime, others int64
	for _, g := range words.CrashedFirst(d.Groups) {
		if !all && g.Runtime {
			ofRuntime += g.Count
			continue
		} else if shown++; !all && shown > mostGroups {
			others += g.Count
			continue
		}
		state := g.State
		if g.Minutes > 0 {
			state += ", " + unit.Plural(int(g.Minutes), "minute")
		}
		if g.Crashed {
			state += ", crashed"
		}
		if state != "" {
			state = "   [" + state + "]"
		}
		p.put(margin, p.paint(bold, fmt.Sprintf("%7s ", count(g.Count))), p.paint(plain, "in "+p.place(g.Call)), p.paint(cyan, state))
		indent := margin + strings.Repeat(" ", 11)
		frames := g.Stack
		if !all { // from the call that it is in, and without the runtime's part
			at := slices.IndexFunc(frames, func(c result.Call) bool { return c.Function == g.Function })
			if at > 0 && !strings.HasPrefix(frames[at-1].Function, "runtime.") {
				p.put(indent, p.paint(dim, "calling "+stack.Short(frames[at-1].Function)))
			}
			frames = slices.DeleteFunc(slices.Clone(frames[at+1:]), func(c result.Call) bool {
				return strings.HasPrefix(c.Function, "runtime.") || strings.Contains(c.Function, ".gowrap")
			})
		}
		for i, f := range frames {
			if i == mostFrames && !all {
				p.put(indent, p.paint(dim, "and more; --all shows them"))
				break
			}
			label := "from "
			if all {
				label = "at "
			}
			p.put(indent, p.paint(dim, label+p.place(f)))
		}
		if g.CreatedBy != nil {
			p.put(indent, p.paint(dim, "started by "+p.place(*g.CreatedBy)))
		}
	}
	if others > 0 {
		p.put(margin, p.paint(dim, fmt.Sprintf("%7s in %s; --all shows them", count(others), unit.Plural(shown-mostGroups, "smaller group"))))
	}
	if ofRuntime > 0 {
		p.put(margin, p.paint(dim, fmt.Sprintf("%7s of the runtime's own", count(ofRuntime))))
	}
	p.put()
}

func flag(set bool) int {
	if set {
		return 1
	}
	return 0
}

func (p *Printer) gcLog(s result.GCLog) {
	p.put(p.paint(bold, unit.Plural(s.Cycles, "GC cycle")), p.paint(plain, " over "+unit.Seconds(s.Seconds)+" in "+s.Source))
	row := func(label, format string, args ...any) {
		p.item(dim, fmt.Sprintf("%s%-11s", margin, label), fmt.Sprintf(format, args...))
	}
	if s.Forced > 0 {
		row("forced", "%s, by runtime.GC or debug.FreeOSMemory", count(int64(s.Forced)))
	}
	if s.Broken == s.Cycles {
		row("CPU", "%s", unit.Percent(s.Share))
		p.put()
		return
	}
	row("pauses", "%s in all, %s at the median, %s at most", unit.Seconds(s.Pauses), unit.Seconds(s.MedianPause), unit.Seconds(s.LongestPause))
	row("CPU", "%s of %s; the program's own goroutines were made to do %s of that work", unit.Percent(s.Share), unit.Plural(s.Procs, "core"), unit.Percent(s.Assists))
	trend := map[string]string{
		result.TrendUnknown: "too few cycles for a trend", result.TrendLevelled: "it grew, and has levelled off", result.TrendGrowing: "growing by " + unit.Bytes(s.Slope) + " a second over this time",
	}[s.Trend]
	if s.LargestLive == 0 {
		row("live heap", "under 1 MB throughout: %s", cmp.Or(trend, s.Trend))
	} else {
		row("live heap", "%s -> %s, %s at most: %s", words.Logged(s.FirstLive), words.Logged(s.LastLive), words.Logged(s.LargestLive), cmp.Or(trend, s.Trend))
	}
	if s.Allocation > 0 {
		row("allocation", "about %s a second, towards a goal of %s", unit.Bytes(s.Allocation), words.Logged(s.Goal))
	}
	p.put()
}
