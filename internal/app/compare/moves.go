package compare

import (
	"cmp"
	"context"
	"maps"
	"math"
	"runtime"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/capture"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/stats"
	"whet.example/whet/internal/toolchain/source"
)

const (
	mostLocated = 3 // workloads
	mostMoves   = 5 // of one metric
	window      = 2500 * time.Millisecond
	// leastMove is the least part of the whole that is worth a line.
	leastMove = 0.02
)

func procs() int { return runtime.GOMAXPROCS(0) }

// spot identifies a line on both sides: by its text, since numbers shift. With no text it is a whole function.
type spot struct{ function, text string }

// ledger is one side's cost in one metric, by spot.
type ledger struct {
	total   float64
	samples float64 // behind the total; 0 if it is not known
	costs   map[spot]float64
	lines   map[spot]map[stack.Frame]float64
}

func newLedger(total float64) *ledger {
	return &ledger{total: total, costs: map[spot]float64{}, lines: map[spot]map[stack.Frame]float64{}}
}

func (l *ledger) add(site stack.Frame, text string, cost float64) {
	at := spot{stack.Plain(site.Function), strings.Join(strings.Fields(text), " ")}
	if l.lines[at] == nil {
		l.lines[at] = map[stack.Frame]float64{}
	}
	l.costs[at] += cost
	l.lines[at][stack.Frame{Function: site.Function, File: site.File, Line: site.Line}] += cost
}

// heaviest is the line that stands for a spot.
func (l *ledger) heaviest(at spot) stack.Frame {
	lines := l.lines[at]
	return slices.MaxFunc(slices.Collect(maps.Keys(lines)), func(a, b stack.Frame) int { return cmp.Or(cmp.Compare(lines[a], lines[b]), b.Line-a.Line) })
}

// variance is that of a spot's cost, as a binomial share of the samples.
func (l *ledger) variance(at spot) float64 {
	const assumed = 2000
	n := cmp.Or(l.samples, assumed)
	p := (min(l.costs[at]/max(l.total, 1e-18), 1)*n + 1) / (n + 2)
	return l.total * l.total * p * (1 - p) / n
}

// moves returns the spots whose cost changed most, of those where sampling does not explain it.
func moves(about result.Move, before, after *ledger) (found []result.Move) {
	spots := maps.Clone(before.costs)
	maps.Copy(spots, after.costs)
	for at := range spots {
		m := about
		m.Old, m.New, m.Source = before.costs[at], after.costs[at], at.text
		if change := math.Abs(m.New - m.Old); change < leastMove*max(before.total, after.total) || change <= 3*math.Sqrt(before.variance(at)+after.variance(at)) {
			continue
		}
		side := after
		if m.New == 0 {
			side = before
		}
		line := side.heaviest(at)
		m.Function, m.File, m.Line = line.Function, line.File, line.Line
		found = append(found, m)
	}
	slices.SortFunc(found, func(a, b result.Move) int {
		return cmp.Or(cmp.Compare(math.Abs(b.New-b.Old), math.Abs(a.New-a.Old)), cmp.Compare(a.Function, b.Function), a.Line-b.Line)
	})
	return found[:min(len(found), mostMoves)]
}

// ledgerOf divides a metric's total, as measured with no profiler, by a workload's costs.
func ledgerOf(costs []evidence.Cost, metric string, total float64, place func(stack.Frame) (stack.Frame, string)) *ledger {
	l := newLedger(total)
	for _, c := range costs {
		cost := c.Share * total
		switch metric {
		case result.Bytes:
			cost = c.Bytes
		case result.Allocs:
			cost = c.Allocs
		default:
			l.samples += float64(c.Samples)
		}
		if cost > 0 && c.Kind <= evidence.Wait && (metric != result.CPU || c.Kind <= evidence.Alloc) {
			site, text := place(c.Site)
			l.add(site, text, cost)
		}
	}
	return l
}

// locatable reports whether profiles can say where a change in this metric comes from.
func locatable(c result.Comparison) bool {
	return c.IsSpeed() || c.Metric == result.Bytes || c.Metric == result.Allocs
}

func changed(c result.Comparison) bool { return c.Verdict == stats.Better || c.Verdict == stats.Worse }

// byChange orders comparisons: regressions first, then time, bytes and the rest, then the largest.
// Bytes come before allocations since profiles undercount the tiniest of those.
func byChange(a, b result.Comparison) int {
	rank := func(c result.Comparison) (n int) {
		if c.Verdict != stats.Worse {
			n += 3
		}
		if c.Metric == result.Bytes {
			n++
		} else if !c.IsSpeed() {
			n += 2
		}
		return n
	}
	return cmp.Or(rank(a)-rank(b), cmp.Compare(math.Abs(math.Log(b.Ratio)), math.Abs(math.Log(a.Ratio))))
}

// changes lists the places in the result of the comparisons that changed and that keep accepts, in the order of byChange.
func (l *Live) changes(keep func(result.Comparison) bool) (places []int) {
	for i, c := range l.result.Comparisons {
		if changed(c) && keep(c) {
			places = append(places, i)
		}
	}
	slices.SortStableFunc(places, func(a, b int) int { return byChange(l.result.Comparisons[a], l.result.Comparisons[b]) })
	return places
}

// locate profiles both sides of the workloads that changed most.
func (l *Live) locate(ctx context.Context) error {
	if _, limited := ctx.Deadline(); limited && l.Bisect {
		if len(l.changes(locatable)) > 0 {
			l.gap(result.Gap{What: "the lines that changed", Why: "were not looked for, since the budget goes to the bisection", Remedy: "compare the commit with its parent"})
		}
		return nil
	}
	profiled := map[*run.Workload]*[2][]evidence.Cost{}
	programs := [2]*source.Program{}
	for i, s := range l.sides {
		programs[i] = source.New(s.tool, s.Suite.Graph, nil)
	}
	type told struct {
		w     *run.Workload
		speed bool
	}
	done := map[told]bool{} // one measure of time is enough, and one of memory
	for _, i := range l.changes(locatable) {
		c, w := l.result.Comparisons[i], l.timed[i].w
		if done[told{w, c.IsSpeed()}] || (profiled[w] == nil && len(profiled) == mostLocated) {
			continue
		}
		done[told{w, c.IsSpeed()}] = true
		if profiled[w] == nil {
			profiled[w] = new([2][]evidence.Cost)
			var runs [2]*run.Run
			for j, s := range l.sides {
				var err error
				if runs[j], err = l.profile(ctx, s, w); err != nil {
					return err
				} else if runs[j] != nil {
					profiled[w][j], _ = evidence.Weigh(programs[j], runs[j], 0)
				}
			}
			if l.Profiled != nil && runs[0] != nil && runs[1] != nil {
				l.Profiled(runs[0], runs[1])
			}
		}
		if costs := profiled[w]; len(costs[0]) > 0 || len(costs[1]) > 0 {
			// The ratio of pairs is surer than that of the two medians.
			after := c.New
			if c.IsSpeed() {
				after = c.Old * c.Ratio
			}
			l.result.Moves = append(l.result.Moves, moves(result.Move{Name: c.Name, Package: c.Package, Metric: c.Metric},
				ledgerOf(costs[0], c.Metric, c.Old, l.sides[0].placer(programs[0])), ledgerOf(costs[1], c.Metric, after, l.sides[1].placer(programs[1])))...)
		}
	}
	return nil
}

// profile returns no run if the failure is only a gap.
func (l *Live) profile(ctx context.Context, s *side, w *run.Workload) (*run.Run, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	l.Progress.Step("profiling %s in %s", w.Name, s.Name)
	r, err := s.scratchRun()
	if err != nil {
		return nil, err
	}
	c := capture.Capture{Suite: s.Suite, Run: r, Progress: progress.Silent{}, Window: window}
	if err := c.Profile(ctx, []run.Workload{*w}); ctx.Err() != nil || fault.IsDiskFull(err) {
		return nil, cmp.Or(context.Cause(ctx), err)
	} else if err != nil {
		l.gap(result.Gap{What: "the profile of " + w.Name + " in " + s.Name, Why: "was not captured: " + err.Error(), Remedy: fault.From(err).Remedy})
		return nil, nil
	}
	return r, nil
}

// placer gives a frame its path in the user's checkout, and the text of its line.
func (s *side) placer(program *source.Program) func(stack.Frame) (stack.Frame, string) {
	return func(f stack.Frame) (stack.Frame, string) {
		text, place := "", program.Locate(f)
		if file, err := program.Parse(place.File); err == nil {
			text, _ = file.LineText(f.Line)
		}
		f.File = s.home(place.File)
		return f, text
	}
}
