package html

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/app/report/words"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/stats"
)

// Headline is the one sentence that a person could quote.
func (p *page) Headline() string {
	accepted := slices.DeleteFunc(slices.Clone(p.Fixes), func(f *fix) bool { return f.Verdict != result.Accepted })
	switch {
	case p.Contrast != nil:
		return contrastHeadline(p.Contrast)
	case p.Mirror != nil:
		return mirrorHeadline(p.Mirror)
	case p.Verification != nil:
		return verificationHeadline(p.Verification)
	case len(accepted) > 0:
		if c, ok := strongest(p.Optimization.Comparisons, stats.Better); ok {
			return "With " + unit.Plural(len(accepted), "proven fix") + ", " + quote(c)
		}
		return unit.Plural(len(accepted), "proven fix")
	case p.Tuning != nil && p.Tuning.Winner != nil:
		if c, ok := strongest(p.Tuning.Comparisons, stats.Better); ok {
			return "With other settings, " + quote(c)
		}
		return "Other settings help"
	case len(p.Findings) > 0:
		f := p.Findings[0]
		// Of a hang or a leak, what happens says more than its share does.
		isSpeed := slices.Contains([]string{result.OfCPU, result.OfWaiting, result.OfAllocation}, f.Cost)
		if f.Function == "" || (!isSpeed && f.Rule != words.HotSpot) {
			return sentence(strings.ReplaceAll(f.Message, "`", ""))
		}
		if f.In != "" {
			return fmt.Sprintf("%s: %s %s, in %s", f.In, unit.Percent(f.Share), f.Of, stack.Short(f.Function))
		}
		return fmt.Sprintf("%s %s, in %s", unit.Percent(f.Share), f.Of, stack.Short(f.Function))
	case p.Tuning != nil && !slices.ContainsFunc(p.Tuning.Trials, func(t result.Trial) bool { return len(t.Figures) > 0 }):
		return "No setting was measured"
	case p.Tuning != nil:
		return "No setting was shown to help"
	case p.Diagnosis != nil && p.Diagnosis.Load != nil:
		return loadHeadline(p.Diagnosis.Load)
	case len(p.Gaps) > 0:
		return "No finding, but some evidence is missing"
	}
	return "Nothing that was captured gives a finding"
}

func loadHeadline(l *result.Load) string {
	text := unit.Count(l.Rate) + " requests a second, with a p99 of " + nanoseconds(l.Latency.P99)
	if l.Latency.Max == 0 {
		text = "No request had a reply"
	}
	switch {
	case l.Job == nil:
		return text
	case l.Job.Merged < len(l.Job.Shards):
		return fmt.Sprintf("%s, from only %d of %d shards", text, l.Job.Merged, len(l.Job.Shards))
	}
	return text + ", from " + unit.Plural(l.Job.Merged, "shard")
}

func contrastHeadline(c *result.Contrast) string {
	if len(c.Broken) > 0 {
		return unit.List(c.Broken) + " no longer runs"
	}
	for _, verdict := range []stats.Verdict{stats.Worse, stats.Better} {
		if change, ok := strongest(c.Comparisons, verdict); ok {
			return quote(change)
		}
	}
	if _, unsure := strongest(c.Comparisons, stats.Inconclusive); unsure || len(c.Unmeasured) > 0 || len(c.Comparisons) == 0 {
		return "No change is shown, and none is ruled out"
	}
	return "The two sides measure the same"
}

func verificationHeadline(v *result.Verification) string {
	if v.Behaviour == result.BehaviourChanged {
		return "The patch changes what the code does"
	}
	if v.Behaviour == result.BehaviourUnknown {
		return "No difference was shown, but not all of the patch was compared"
	}
	if c, ok := strongest(v.Comparisons, stats.Better); ok && v.Verdict == result.Accepted {
		return "With the patch, " + quote(c)
	}
	return "The patch is " + string(v.Verdict)
}

func mirrorHeadline(m *result.Mirror) string {
	switch m.Verdict {
	case result.MirrorDifferent:
		return "The builds answer differently on " + unit.Plural(len(slices.DeleteFunc(slices.Clone(m.Routes), func(r result.Route) bool { return !r.Differs })), "route")
	case result.MirrorSame:
		return "The builds answered " + unit.Plural(int(m.Compared), "request") + " alike"
	}
	if m.Compared > 0 {
		return "No difference was found, but not every reply could be compared"
	}
	return "No replies were compared"
}

// figure is one of the few numbers at the top of a view.
type figure struct{ Label, Value, Note string }

type figures []figure

func (all *figures) add(known bool, label, value, note string) {
	if known {
		*all = append(*all, figure{label, value, note})
	}
}

// Figures are those that matter most for what ran.
func (p *page) Figures() (all figures) {
	if c := p.Contrast; c != nil {
		counts := map[stats.Verdict]float64{}
		for _, one := range c.Comparisons {
			counts[one.Verdict]++
		}
		for _, verdict := range []stats.Verdict{stats.Worse, stats.Better, stats.Same, stats.Inconclusive} {
			all.add(true, sentence(string(verdict)), unit.Count(counts[verdict]), "of "+unit.Plural(len(c.Comparisons), "comparison"))
		}
	}
	if m := p.Mirror; m != nil {
		all.add(true, "Compared", unit.Count(float64(m.Compared)), "of "+unit.Plural(int(m.Requests), "request"))
		all.add(true, "Differences", unit.Count(float64(len(m.Differences))), "among "+unit.Plural(len(m.Routes), "route"))
		all.add(m.Dropped > 0, "Dropped", unit.Count(float64(m.Dropped)), "the new build was behind")
	}
	if d := p.Diagnosis; d != nil {
		all = append(all, p.diagnosisFigures(d)...)
	}
	const most = 6
	return all[:min(len(all), most)]
}

func (p *page) diagnosisFigures(d *result.Diagnosis) (all figures) {
	fixable := slices.DeleteFunc(slices.Clone(d.Findings), func(f result.Finding) bool { return !f.Fixable })
	all.add(len(d.Findings) > 0, "Findings", unit.Count(float64(len(d.Findings))), unit.Count(float64(len(fixable)))+" that whet can rewrite")
	if len(p.Fixes) > 0 {
		accepted := slices.DeleteFunc(slices.Clone(p.Fixes), func(f *fix) bool { return f.Verdict != result.Accepted })
		all.add(true, "Fixes accepted", unit.Count(float64(len(accepted))), "of "+unit.Plural(len(p.Fixes), "candidate"))
	}
	if d.Load != nil {
		all = append(all, loadFigures(d.Load)[:2]...)
	}
	if u := d.Program; u != nil {
		all.add(d.Load == nil && u.Wall > 0, "Wall time", unit.Seconds(u.Wall), unit.Seconds(u.User+u.System)+" of CPU")
		per := "request"
		if u.DriverRuns > 0 {
			per = "run of the driver"
		}
		all.add(u.CPUPerRequest > 0, "CPU per "+per, unit.Seconds(u.CPUPerRequest), unit.Bytes(u.BytesPerRequest)+" in "+words.Allocations(u.AllocsPerRequest))
		all.add(u.PeakRSS > 0, "Peak memory", unit.Bytes(float64(u.PeakRSS)), unit.Bytes(float64(u.LiveHeap))+" of live heap")
		if u.GC != nil {
			all.add(true, "Collector", unit.Percent(u.GC.Share), "of CPU, in "+unit.Plural(int(u.GC.Cycles), "cycle"))
		}
		all.add(u.Cores > 0, "Cores in use", fmt.Sprintf("%.2f", u.Cores), "on average")
	}
	if gains := p.gains(); len(gains) > 0 {
		all = append(all, gains...)
	} else if len(d.Benchmarks) > 0 && d.Program == nil {
		b := d.Benchmarks[0]
		if len(d.Findings) > 0 && len(d.Findings[0].Benchmarks) > 0 { // the one that the first finding weighs on
			heaviest := d.Findings[0].Benchmarks[0]
			b = d.Benchmarks[max(0, slices.IndexFunc(d.Benchmarks, func(b result.Benchmark) bool { return b.Name == heaviest.Name && b.Package == heaviest.Package }))]
		}
		_, counted := b.Metrics[result.Bytes]
		all.add(true, "Time per operation", unit.Seconds(b.Metrics[result.Time]), b.Name)
		all.add(counted, "Memory per operation", unit.Bytes(b.Metrics[result.Bytes]), "in "+words.Allocations(b.Metrics[result.Allocs]))
	}
	if len(p.Traces) == 1 {
		t := p.Traces[0]
		all.add(d.Program == nil, "Cores in use", fmt.Sprintf("%.2f", t.Parallelism.InUse()), fmt.Sprintf("of %d, in a trace of %s", t.Procs, nanoseconds(t.Duration)))
		all.add(t.Latency.Count > 0, "Wait for a core, p99", nanoseconds(t.Latency.P99), unit.Plural(int(t.Goroutines), "goroutine"))
		all.add(d.Program == nil, "Collector", unit.Percent(t.GC.Share), "of the cores, in "+unit.Plural(int(t.GC.Cycles), "cycle"))
	}
	for _, log := range d.GCLogs[:min(1, len(d.GCLogs))] {
		all.add(d.Program == nil, "Collector", unit.Percent(log.Share), "of the CPU, in "+unit.Plural(log.Cycles, "cycle"))
		all.add(d.Program == nil, "Live heap", words.Logged(log.LastLive), "trend: "+log.Trend)
	}
	for _, pr := range p.data.Profiles {
		total := 0.0
		for _, self := range pr.Tree.Self {
			total += self
		}
		all.add(len(d.Inputs) > 0 && !pr.Diff, pr.Title, unit.Quantity(int64(total), pr.Unit), "in "+unit.Plural(len(pr.Rows), "function"))
	}
	return all
}

// gains are the figures, with the fixes, of the benchmark that the headline quotes.
func (p *page) gains() (all figures) {
	if p.Optimization == nil {
		return nil
	}
	best, found := strongest(p.Optimization.Comparisons, stats.Better)
	labels := map[string]string{result.Time: "Time", result.Bytes: "Memory", result.Allocs: "Allocations"}
	for _, c := range p.Optimization.Comparisons {
		quoted := found && c.Name == best.Name && c.Package == best.Package && p.Diagnosis.Program == nil
		all.add(quoted && labels[c.Metric] != "", labels[c.Metric]+" per operation", c.Figure(c.New), c.Figure(c.Old)+" before the fixes")
	}
	return all
}

func loadFigures(l *result.Load) figures {
	errors := "none failed"
	if l.Errors != 0 {
		errors = unit.Count(float64(l.Errors)) + " failed"
	}
	latency := func(d time.Duration) string {
		if l.Latency.Max == 0 {
			return "unknown"
		}
		return nanoseconds(d)
	}
	if l.TargetRate > 0 {
		errors += "; " + unit.Count(l.TargetRate) + " a second asked for"
	}
	return figures{
		{"Requests a second", unit.Count(l.Rate), unit.Count(float64(l.Requests)) + " in all; " + errors},
		{"Latency, p99", latency(l.Latency.P99), "p50 is " + latency(l.Latency.P50) + ", p90 " + latency(l.Latency.P90)},
		{"Slowest", latency(l.Latency.Max), "p99.9 is " + latency(l.Latency.P999)},
		{"Duration", nanoseconds(l.Duration), "on " + unit.Plural(l.Connections, "connection")},
	}
}
