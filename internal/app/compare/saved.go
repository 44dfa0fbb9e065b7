package compare

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/diagnose/view"
	"whet.example/whet/internal/formats/benchlog"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/experiment"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/stats"
	"whet.example/whet/internal/toolchain/source"
)

// Saved is one side that was measured earlier: benchmark output, profiles or a run.
type Saved struct {
	Name  string
	Files []input.File
	Run   *run.Run // that the files are of, if any

	isRun   bool // whet captured it, and so knows how many operations its profiles cover
	results []benchlog.Result
	text    []byte   // that the results are from, in the standard format
	failed  []string // benchmarks and packages
	crashed bool     // a whole process failed, or a file is damaged, so any result may be missing
	kinds   []string // of its profiles
	gaps    []result.Gap
}

func (s *Saved) read(ctx context.Context) error {
	s.isRun = s.Run != nil && !s.Run.Foreign()
	if s.isRun {
		for _, w := range s.Run.Workloads {
			machine := fmt.Sprintf("%s with %d cores", s.Run.Platform, s.Run.Procs)
			s.results = append(s.results, benchlog.Result{Name: w.Name, Package: w.Package, Machine: machine, Metrics: metricsOf(w)})
			for _, p := range w.Profiles {
				s.kinds = append(s.kinds, p.Kind)
			}
		}
		return nil
	}
	var rejects input.Rejects
	for _, f := range s.Files {
		content := input.Read(ctx, f)
		if content.Err != nil {
			rejects.Add(f, content)
		}
		s.results, s.gaps = append(s.results, benchlog.Parse(content.Bench)...), append(s.gaps, content.Gaps...)
		for _, failure := range content.Failures {
			s.failed = append(s.failed, failure.Name)
			s.crashed = s.crashed || failure.Panic != "" || !strings.HasPrefix(failure.Name, "Benchmark")
		}
		s.text = append(s.text, content.Bench...)
		s.crashed = s.crashed || len(content.Gaps) > len(content.Failures)
		for _, p := range content.Profiles {
			s.kinds = append(s.kinds, cmp.Or(f.Kind, p.Kind))
		}
	}
	s.crashed = s.crashed || len(rejects.Gaps()) > 0
	s.gaps = append(s.gaps, rejects.Gaps()...)
	if len(s.results)+len(s.kinds) > 0 || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	e := fault.New("%s holds no benchmark result and no profile", s.Name).Try("save the output of `go test -bench . -count 10`, and check that its benchmarks ran")
	if gaps := rejects.Gaps(); len(gaps) > 0 {
		e.Detail = gaps[0].What + " " + gaps[0].Why
	}
	return e
}

func metricsOf(w run.Workload) map[string]float64 {
	switch u := w.Usage; {
	case u == nil:
		return w.Metrics
	case w.Load == nil:
		return map[string]float64{result.Time: u.Wall, result.CPU: u.User + u.System}
	case w.Load.Driver != nil:
		return map[string]float64{result.CPU: u.CPUPerRequest, result.Time: w.OpSeconds, result.Bytes: u.BytesPerRequest, result.Allocs: u.AllocsPerRequest}
	default:
		return map[string]float64{
			result.CPU: u.CPUPerRequest, result.Bytes: u.BytesPerRequest, result.Allocs: u.AllocsPerRequest,
			result.Rate: w.Load.Rate, result.P50: w.Load.Latency.P50.Seconds(), result.P99: w.Load.Latency.P99.Seconds(),
		}
	}
}

func (s *Saved) machines() string {
	var all []string
	for _, r := range s.results {
		all = append(all, r.Machine)
	}
	slices.Sort(all)
	return strings.Trim(strings.Join(slices.Compact(all), "; "), "; ")
}

func (s *Saved) holds() string {
	if len(s.results) > 0 {
		return "benchmark results"
	}
	return input.Describe(slices.Compact(slices.Sorted(slices.Values(s.kinds)))...)
}

// Files compares two saved sides.
func Files(ctx context.Context, before, after *Saved, minEffect float64) (*result.Contrast, error) {
	contrast, sides := result.NewContrast(result.Side{Name: before.Name, Origin: before.origin()}, result.Side{Name: after.Name, Origin: after.origin()}), [2]*Saved{before, after}
	for _, s := range sides {
		if err := s.read(ctx); err != nil {
			return nil, err
		}
		contrast.Gaps = append(contrast.Gaps, s.gaps...)
	}
	if len(before.results) > 0 && len(after.results) > 0 {
		compareResults(contrast, sides, minEffect)
	}
	if before.isRun && after.isRun {
		contrast.Old.GoVersion, contrast.New.GoVersion = before.Run.GoVersion, after.Run.GoVersion
		locateInRuns(contrast, before.Run, after.Run)
	} else if err := compareProfiles(ctx, contrast, sides); err != nil {
		return nil, err
	}
	if len(contrast.Comparisons) > 0 {
		return contrast, nil
	}
	if len(before.results) > 0 && len(after.results) > 0 {
		return nil, fault.New("%s and %s have no benchmark in common", before.Name, after.Name).
			Quote(fmt.Sprintf("the first has %s, and the second %s", before.results[0].Name, after.results[0].Name)).Try("give results of the same benchmarks")
	}
	return nil, fault.New("%s holds %s, and %s holds %s", before.Name, before.holds(), after.Name, after.holds()).Try("give two of the same kind")
}

// locateInRuns goes by function, since the source of either run may be gone.
func locateInRuns(contrast *result.Contrast, before, after *run.Run) {
	program, _ := source.Foreign(nil, source.Checkout(context.Background(), nil, nil), nil)
	asItIs := func(f stack.Frame) (stack.Frame, string) { return f, "" }
	weigh := func(r *run.Run, c result.Comparison, total float64) *ledger {
		costs, _ := evidence.Weigh(program, r, slices.IndexFunc(r.Workloads, func(w run.Workload) bool { return w.Name == c.Name && w.Package == c.Package }))
		return ledgerOf(costs, c.Metric, total, asItIs)
	}
	// With one sample of each, a small change in time is the machine's.
	const least = 0.1
	candidates := slices.DeleteFunc(slices.Clone(contrast.Comparisons), func(c result.Comparison) bool {
		has := func(w run.Workload) bool { return w.Name == c.Name && w.Package == c.Package }
		return (!c.IsSpeed() && c.Metric != result.Bytes) || math.Abs(math.Log(c.Ratio)) < least || !slices.ContainsFunc(before.Workloads, has)
	})
	slices.SortStableFunc(candidates, byChange)
	for _, c := range candidates[:min(len(candidates), 2*mostLocated)] {
		contrast.Moves = append(contrast.Moves, moves(result.Move{Name: c.Name, Package: c.Package, Metric: c.Metric}, weigh(before, c, c.Old), weigh(after, c, c.New))...)
	}
}

// profileFigures are those by which profiles are compared: the kinds that have one, and its type if it is not the default.
var profileFigures = []struct {
	kinds     []string
	valueType string
}{
	{[]string{run.CPU}, ""}, {[]string{run.Alloc, run.Heap}, "alloc_space"}, {[]string{run.Heap}, "inuse_space"},
	{[]string{run.Mutex}, ""}, {[]string{run.Block}, ""}, {[]string{run.Goroutine}, ""}, {[]string{run.Threads}, ""},
}

// compareProfiles gives totals with no interval: a profile does not say how much work it covers.
func compareProfiles(ctx context.Context, contrast *result.Contrast, sides [2]*Saved) error {
	known, pulled := len(contrast.Comparisons), sides[0].origin() != nil || sides[1].origin() != nil
	for _, figure := range profileFigures {
		var kinds []string
		for _, s := range sides {
			// A pulled heap profile has no allocations.
			if i := slices.IndexFunc(figure.kinds, func(kind string) bool { return slices.Contains(s.kinds, kind) }); i == 0 || (i > 0 && s.origin() == nil) {
				kinds = append(kinds, figure.kinds[i])
			}
		}
		if len(kinds) < 2 {
			continue
		}
		var sets [2]*stack.Set
		for i, s := range sides {
			var err error
			if sets[i], _, err = view.Merge(ctx, &view.Query{Files: s.Files, Choice: view.Choice{Kind: kinds[i], Type: figure.valueType}}); err != nil {
				return err
			}
		}
		valueType := sets[0].Types[sets[0].DefaultColumn()]
		c := result.Comparison{Name: kinds[0] + " profile", Metric: valueType.Name, Rounds: 1, Layouts: 1, Verdict: stats.Inconclusive}
		scale := 1.0
		switch valueType.Unit {
		case "nanoseconds":
			c.Metric, scale = valueType.Name+"-sec", 1e-9
		case "bytes":
			c.Metric += "-B"
		}
		if !pulled && kinds[0] == run.CPU && sets[0].Duration > 0 && sets[1].Duration > 0 && math.Abs(float64(sets[1].Duration)/float64(sets[0].Duration)-1) > 0.05 {
			contrast.Gaps = append(contrast.Gaps, result.Gap{
				What: "the CPU profiles", Why: fmt.Sprintf("last %.1f s and %.1f s, and their totals are compared as they are", float64(sets[0].Duration)/1e9, float64(sets[1].Duration)/1e9),
				Remedy: "that is right for two whole runs of one job; for a service, take both for the same time",
			})
		}
		before, after := ledgerOfSet(sets[0], scale), ledgerOfSet(sets[1], scale)
		about := result.Move{Name: c.Name, Metric: c.Metric}
		c.Old, c.New = before.total, after.total
		if pulled {
			perSecond(&c, sets)
			about.Metric, before, after = result.Share, before.asShares(), after.asShares()
		}
		c = experiment.Judged(c, stats.Unpaired([]float64{c.Old}, []float64{c.New}, experiment.Alpha), 0)
		c.Needed, c.HigherIsBetter = 0, false
		contrast.Comparisons = append(contrast.Comparisons, c)
		contrast.Moves = append(contrast.Moves, moves(about, before, after)...)
	}
	if pulled {
		contrast.Gaps = append(contrast.Gaps, pulledGaps(sides)...)
	} else if len(contrast.Comparisons) > known {
		contrast.Gaps = append(contrast.Gaps, result.Gap{
			What: "a profile", Why: "is one sample, and does not say how much work it covers, so it shows where the cost moved but not whether the code is faster",
			Remedy: "compare git refs, or benchmark output",
		})
	}
	return nil
}

// ledgerOfSet charges each sample to its innermost function outside the standard library.
func ledgerOfSet(set *stack.Set, scale float64) *ledger {
	l, column := newLedger(0), set.DefaultColumn()
	for sample := range set.All() {
		cost := float64(sample.Values[column]) * scale
		l.total += cost
		if len(sample.Frames) > 0 {
			own := slices.IndexFunc(sample.Frames, func(f stack.Frame) bool { return !stack.IsStandard(f) })
			if own < 0 {
				own = len(sample.Frames) - 1 // such as the collector's worker
			}
			l.add(sample.Frames[own], "", cost)
		}
	}
	if set.Kind == run.CPU && set.Period > 0 {
		l.samples = l.total / scale / float64(set.Period)
	}
	return l
}
