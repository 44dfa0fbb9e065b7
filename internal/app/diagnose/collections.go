package diagnose

import (
	"cmp"
	"context"
	"fmt"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/rules"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// heavyGC is the share of the CPU from which the collector is a finding.
const heavyGC = 0.1

func gcLogs(r *run.Run, w run.Workload) (summaries []result.GCLog) {
	for _, p := range w.Profiles {
		if p.Kind != run.GCLog {
			continue
		}
		for _, cycles := range input.Read(context.Background(), input.File{Path: r.File(p.File)}).GC {
			s := evidence.SummarizeGC(cycles)
			s.Source = cmp.Or(p.Source, p.Name, p.File)
			summaries = append(summaries, s)
		}
	}
	return summaries
}

// collections reads GC logs. They have no stacks, so their findings have no line.
func (d *diagnoser) collections(w run.Workload) {
	d.GCLogs = gcLogs(d.run, w)
	var busiest, growing result.GCLog
	for _, s := range d.GCLogs {
		if s.Share > busiest.Share && s.Cycles >= 5 {
			busiest = s
		}
		if s.Trend == result.TrendGrowing && s.LastLive > growing.LastLive {
			growing = s
		}
		if lost := s.Missing + int64(s.Broken); lost > 0 {
			d.Gaps = append(d.Gaps, result.Gap{
				What: s.Source, Why: "lacks the figures of " + unit.Plural(int(lost), "cycle") + ", whose lines are missing or broken by other output",
				Remedy: "keep standard error apart from the program's other output, as `whet run` does",
			})
		}
	}
	if busiest.Share >= heavyGC {
		// GOGC would have to be under 10 to leave so little room, so it is the memory limit that sets the goal.
		rule, atLimit := rules.GCPressure, busiest.Goal > 16<<20 && float64(busiest.Goal) < 1.1*float64(busiest.LastLive) && busiest.Forced*2 <= busiest.Cycles
		if atLimit {
			rule = rules.MemoryLimit
		}
		f := d.placeless(rule, w, result.OfCPU, busiest.Share)
		f.Message = fmt.Sprintf("the garbage collector ran %s times in %s", unit.Count(float64(busiest.Cycles)), unit.Seconds(busiest.Seconds))
		if atLimit {
			f.Likely = true
			f.Message += fmt.Sprintf(", and the live heap of %s is at its goal, as under a GOMEMLIMIT that is too low", unit.Bytes(float64(busiest.LastLive)))
		} else if busiest.Forced*2 > busiest.Cycles {
			f.Advice = "most cycles were forced: remove the calls to runtime.GC or debug.FreeOSMemory"
		} else if busiest.Goal > 16<<20 && float64(busiest.Goal) < 1.2*float64(busiest.LastLive) {
			f.Advice = "the heap's goal is barely above what is live, so GOMEMLIMIT or GOGC is too low for it: raise that, or keep less"
		}
	}
	if growing.LastLive > 0 {
		f := d.placeless(rules.RetainedMemory, w, result.OfMemory, float64(growing.LastLive-growing.FirstLive)/float64(growing.LastLive))
		f.Message = fmt.Sprintf("the live heap grew from %s to %s, and is still growing", unit.Bytes(float64(growing.FirstLive)), unit.Bytes(float64(growing.LastLive)))
		f.Likely, f.Advice = true, "take two heap profiles some minutes apart, and `whet analyze` both to see which lines' memory it is"
	}
	if len(d.run.Workloads) == 1 {
		d.Gaps = append(d.Gaps, result.Gap{What: "a GC log", Why: "has no stacks, so it cannot say which lines allocate", Remedy: "add a heap profile, or use `whet attach URL`"})
	}
}

func (d *diagnoser) placeless(rule *rules.Rule, w run.Workload, cost string, share float64) *result.Finding {
	share = min(1, max(0, share))
	d.Findings = append(d.Findings, result.Finding{
		ID: run.Sum([]byte(rule.Name + cost))[:8], Rule: rule.Name, Message: rule.Message, Advice: rule.Advice, Cost: cost, Share: share, Per: w.Per(),
		Lines: []result.Line{}, Mechanisms: []result.Mechanism{}, Benchmarks: []result.Weight{{Name: w.Name, Share: share}},
	})
	return &d.Findings[len(d.Findings)-1]
}

// AddLogs adds what a captured run's diagnosis leaves out: its GC log, and its last goroutines.
func AddLogs(d *result.Diagnosis, r *run.Run) {
	program, _ := source.Foreign(nil, gotool.NewGraph(nil), nil)
	for _, w := range r.Workloads {
		if w.Kind == "" || w.Kind == run.Saved {
			continue
		}
		d.GCLogs = append(d.GCLogs, gcLogs(r, w)...)
		for _, p := range run.LastSnapshots(w.Profiles) {
			if p.Kind != run.Goroutine {
				continue
			}
			input.EachProfile(r, []run.Profile{p}, func(p run.Profile, set *stack.Set, err error) {
				p.Name = "the last snapshot"
				if err == nil {
					summary, _ := summarize(program, p, set)
					d.Dumps = append(d.Dumps, summary)
				}
			})
		}
	}
}
