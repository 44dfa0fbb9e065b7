package diagnose

import (
	"fmt"
	"os"
	"slices"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/benchlog"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/stats"
	"whet.example/whet/internal/rules"
	"whet.example/whet/internal/toolchain/source"
)

// A share of a profile can be large and still be of nothing much. Below these it is no finding.
const (
	leastLive = 4 << 20 // eight samples
	leastWait = 0.005   // seconds
)

// saved diagnoses files that were brought to whet. Shares of different kinds cannot be compared, so
// findings come in the order of the workloads, and each line is reported once.
func (d *diagnoser) saved(traces []traced) {
	d.inputs()
	var costs []evidence.Cost
	for i, w := range d.run.Workloads {
		known := len(d.Findings)
		switch kind := w.Profiles[0].Kind; kind {
		case run.Trace:
		case run.Benchmarks:
			d.benchmarks(w)
		case run.Shards:
			merged, gaps := d.run.MergeShards(w)
			d.Load, d.Gaps = merged, append(d.Gaps, gaps...)
		case run.GCLog:
			d.collections(w)
		case run.Leaked:
			d.dumps(i)
		case run.Goroutine:
			d.growth(i, i+1)
			d.dumps(i)
		default:
			d.growth(i, i+1)
			costs = append(costs, d.profiles(i, kind)...)
		}
		rank(d.Findings[known:])
	}
	d.traces(traces)
	d.memory(costs)
}

func (d *diagnoser) inputs() {
	places := map[string]int{}
	for _, w := range d.run.Workloads {
		for _, p := range w.Profiles {
			if _, ok := places[p.Name]; !ok {
				places[p.Name], d.Inputs = len(d.Inputs), append(d.Inputs, result.Input{Name: p.Name})
			}
			if in := &d.Inputs[places[p.Name]]; !slices.Contains(in.Kinds, p.Kind) {
				in.Kinds = append(in.Kinds, p.Kind)
			}
		}
		if run.HasStacks(w.Profiles[0].Kind) && w.Profiles[0].Kind != run.Goroutine {
			totals := result.Totals{Kind: w.Profiles[0].Kind, Files: len(w.Profiles), Values: map[string]int64{}}
			for _, p := range run.LastSnapshots(w.Profiles) {
				totals.Duration += int64(p.Seconds * 1e9)
				for name, value := range p.Totals {
					totals.Values[name] += value
				}
			}
			d.Profiles = append(d.Profiles, totals)
		}
	}
}

// profiles makes the findings of one kind of profile, and returns its costs.
func (d *diagnoser) profiles(index int, kind string) []evidence.Cost {
	costs, gaps := evidence.Weigh(d.program, d.run, index)
	d.Gaps = append(d.Gaps, gaps...)
	known := len(d.Findings)
	d.explainAll(costs)
	fresh := slices.Clone(d.Findings[known:])
	d.Findings = d.Findings[:known]
	for _, f := range fresh {
		switch costs := d.Hits[f.ID].Costs; kind {
		case run.Alloc:
			f.Cost, f.Mechanisms = result.OfAllocation, allocators(costs)
			if f.Rule == rules.HotSpot.Name {
				f.Message, f.Advice = describeAllocation(f, d.Hits[f.ID].Func, costs)
			}
		case run.Heap:
			f.Cost, f.Mechanisms, f.Message = result.OfMemory, allocators(costs), "memory that is allocated here is in use"
			f.Advice = "if that is more than it should be, take another heap profile later, and `whet analyze` both to see what grows"
		}
		if (kind == run.Heap && f.Amount < leastLive) || (f.Cost == result.OfWaiting && f.Amount < leastWait) {
			continue
		}
		// Waiting is another matter than work, even on the same line.
		same := slices.IndexFunc(d.Findings[:known], func(e result.Finding) bool {
			return e.Function == f.Function && (e.Cost == result.OfWaiting) == (f.Cost == result.OfWaiting) &&
				(e.Rule == f.Rule || (f.Rule == rules.HotSpot.Name && e.Line == f.Line)) && (e.Cost == result.OfMemory) == (f.Cost == result.OfMemory)
		})
		if same < 0 {
			d.Findings = append(d.Findings, f)
		} else if e := &d.Findings[same]; e.Cost != f.Cost {
			e.Benchmarks = append(e.Benchmarks, f.Benchmarks...)
		}
	}
	return costs
}

// allocators says which calls a line's memory comes from.
func allocators(costs []evidence.Cost) []result.Mechanism {
	costs = slices.Clone(costs)
	for i := range costs {
		costs[i].Kind = evidence.CPU // so that it goes by the function beneath
	}
	if list := mechanisms(costs); len(list) > 1 || (len(list) == 1 && list[0].Name != ownCode) {
		return list
	}
	return []result.Mechanism{}
}

// describeAllocation has little to go by: heap profiles drop the runtime's frames. They do keep sizes.
func describeAllocation(f result.Finding, fn *source.Func, costs []evidence.Cost) (message, advice string) {
	advice = adviceFor(allocation, fn, costs)
	if len(f.Mechanisms) > 0 && f.Mechanisms[0].Name != ownCode {
		return "memory is allocated in " + f.Mechanisms[0].Name, advice
	}
	const many = 6
	line := ranked(costs, func(c evidence.Cost) int { return c.Site.Line })[0]
	sizes := ranked(line, func(c evidence.Cost) int64 { return c.Size })
	switch size := sizes[0][0].Size; {
	case len(sizes) >= many:
		return fmt.Sprintf("this line allocates in %d sizes, as a string or a slice does that grows in a loop", len(sizes)),
			"if a loop adds to it, use a strings.Builder, or give the slice its size when it is made; or else reuse one buffer"
	case size > 0:
		return "this line allocates " + unit.Bytes(float64(size)) + " at a time", advice
	}
	return "memory is allocated here", advice
}

func (d *diagnoser) benchmarks(w run.Workload) {
	for _, p := range w.Profiles { // two files are more often before and after than halves of one run
		text, err := os.ReadFile(d.run.File(p.File))
		d.unreadable(p, err)
		for _, series := range benchlog.Group(benchlog.Parse(text)) {
			b := result.Benchmark{Name: series.Name, Package: series.Package, Samples: series.Count, Source: p.Name, Metrics: map[string]float64{}}
			for name, values := range series.Values {
				b.Metrics[name] = stats.Median(values)
			}
			d.Benchmarks = append(d.Benchmarks, b)
		}
	}
	if len(d.run.Workloads) == 1 {
		d.Gaps = append(d.Gaps, result.Gap{What: "benchmark output", Why: "has no stacks, so it cannot say which lines cost", Remedy: "run `whet bench PKG` in the checkout"})
	}
}

func (d *diagnoser) unreadable(p run.Profile, err error) bool {
	if err != nil {
		d.Gaps = append(d.Gaps, result.Gap{What: p.File, Why: "cannot be read: " + err.Error(), Remedy: "capture it again"})
	}
	return err != nil
}

func call(f stack.Frame) result.Call {
	return result.Call{Function: f.Function, File: f.File, Line: f.Line}
}
