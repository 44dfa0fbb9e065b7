package term

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"whet.example/whet/internal/app/report/words"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/run"
)

// program writes what a whole program did and used.
func (p *Printer) program(d *result.Diagnosis) {
	if d.Load != nil {
		p.Load(d.Load, false)
	}
	if d.Program != nil {
		p.usage(d.Program)
		if d.Load == nil && d.Program.DriverRuns == 0 && d.Program.Ended != "" {
			p.put(p.paint(dim, "("+words.ProfiledCommand+")"))
		}
	}
	if d.Load != nil || d.Program != nil {
		if d.Load != nil && !slices.ContainsFunc(d.Routes, func(r result.ServedRoute) bool { return r.Latency != nil }) && d.Load.Job == nil {
			p.loadRoutes(d.Load.Routes) // the service did not time them itself
		}
		p.put()
	}
	p.replicas(d.Replicas)
	p.growth(d.Growth, len(d.Replicas) > 0 || len(d.Inputs) > 0)
}

func (p *Printer) usage(u *result.Usage) {
	// part is empty for a figure that is not known.
	part := func(known bool, format string, args ...any) string {
		if !known {
			return ""
		}
		return fmt.Sprintf(format, args...)
	}
	row := func(label string, parts ...string) {
		parts = slices.DeleteFunc(parts, func(s string) bool { return s == "" })
		if len(parts) > 0 {
			p.item(bold, fmt.Sprintf("%-9s ", label), strings.Join(parts, ", "))
		}
	}
	bytes := func(n int64) string { return unit.Bytes(float64(n)) }
	per := "request"
	if u.DriverRuns > 0 {
		per = "run of the driver"
		row("driver", unit.Plural(int(u.DriverRuns), "run"))
	}
	row("cost", part(u.CPUPerRequest > 0, "%s of CPU per %s", unit.Seconds(u.CPUPerRequest), per),
		part(u.BytesPerRequest > 0, "%s in %s allocations", unit.Bytes(u.BytesPerRequest), unit.Count(u.AllocsPerRequest)))
	row("time", unit.Seconds(u.Wall)+" wall", part(u.User+u.System > 0, "%s user, %s system", unit.Seconds(u.User), unit.Seconds(u.System)), part(u.Cores > 0, "%.2f cores in use", u.Cores))
	row("memory", part(u.PeakRSS > 0, "%s peak RSS", bytes(u.PeakRSS)), part(u.LiveHeap > 0, "%s live heap", bytes(u.LiveHeap)))
	if r := u.Resident; r != nil {
		row("resident", words.Resident(r))
	}
	row("tasks", part(u.Threads > 0, "%s", unit.Plural(int(u.Threads), "thread")), part(u.Goroutines > 0, "%s", unit.Plural(int(u.Goroutines), "goroutine")),
		part(u.Switches+u.Preemptions > 0, "%s context switches (%s forced)", count(u.Switches+u.Preemptions), count(u.Preemptions)))
	if gc := u.GC; gc != nil {
		row("gc", unit.Plural(int(gc.Cycles), "cycle"), part(gc.Cycles > 0, "%s paused", unit.Seconds(gc.Pauses)),
			part(gc.LongestPause > 0, "%s at most", unit.Seconds(gc.LongestPause)), part(gc.Cycles > 0, "%s of CPU", unit.Percent(gc.Share)))
	}
	if t := u.Throttling; t != nil {
		p.item(yellow, "throttled ", words.Throttling(t))
	}
	if t := u.Disk; t != nil {
		row("disk", bytes(t.In)+" read", bytes(t.Out)+" written")
	}
	if t := u.Network; t != nil {
		row("network", bytes(t.In)+" in", bytes(t.Out)+" out"+map[string]string{"machine": " (the whole machine)", "load": " (the load)"}[t.Scope])
	}
	how := map[string]string{run.BySignal: "on your signal", run.ByTimeLimit: "at the time limit", run.ByDeadlock: "when whet stopped it in its deadlock", run.AfterLoad: "when whet stopped it"}[u.Ended]
	row("ended", cmp.Or(how, u.Ended), part(u.Ended != "" && u.Signal == "", "with exit status %d", u.ExitStatus), part(u.Signal != "", "by %s", u.Signal))
}

func (p *Printer) replicas(replicas []result.Replica) {
	if len(replicas) == 0 {
		return
	}
	rows := [][]string{{"replica", "cores", "goroutines", "live heap"}}
	for _, r := range replicas {
		rows = append(rows, []string{r.URL, fmt.Sprintf("%.2f", r.Cores), count(r.Goroutines), unit.Bytes(float64(r.LiveHeap))})
	}
	p.table(rows)
	for _, r := range replicas {
		if r.Differs != "" {
			p.item(yellow, "differs: ", r.URL+" has "+r.Differs)
		}
	}
	p.put()
}

func (p *Printer) growth(all []result.Growth, several bool) {
	if len(all) == 0 {
		return
	}
	rows := [][]string{{"growing", "", "from"}}
	for _, g := range all[:min(len(all), mostFindings)] {
		change, where := count(g.From)+" -> "+count(g.To), ""
		if g.Kind == run.Heap {
			change = unit.Bytes(float64(g.From)) + " -> " + unit.Bytes(float64(g.To))
		}
		if g.Function != "" {
			where = fmt.Sprintf("%s (%s:%d)", stack.Short(g.Function), p.path(g.File), g.Line)
		}
		if several && g.Replica != "" {
			where += " in " + g.Replica
		}
		rows = append(rows, []string{g.Kind, change, where})
	}
	p.table(rows)
	p.put()
}
