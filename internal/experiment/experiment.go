// Package experiment answers "is it faster?" for two variants, with all profilers off.
//
// Both are built first. Each round then runs one short process of each, in random order, so
// that the machine's drift falls on both alike. The data is looked at after fixed numbers of
// rounds, and the error rate is divided among those looks and among all the comparisons.
package experiment

import (
	"context"
	"math"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"whet.example/whet/internal/gotool"
	"whet.example/whet/internal/progress"
	"whet.example/whet/internal/result"
	"whet.example/whet/internal/run"
	"whet.example/whet/internal/stats"
	"whet.example/whet/internal/workload"
)

const (
	alpha         = 0.05
	minTimeEffect = 0.03
	minSizeEffect = 0.02 // for bytes and allocations

	sampleTime = 40 * time.Millisecond
	// A service needs longer, for its connections and for a 99th percentile.
	serviceTime = 200 * time.Millisecond
	// slowWorkload is the time after which a workload gets no further look.
	slowWorkload = 20 * time.Second

	// The order of functions in a binary alone moves a benchmark by about 4%, so a smaller
	// change than this must show again in several builds with shuffled functions.
	layoutEffect    = 0.10
	layouts         = 5
	roundsPerLayout = 6
)

// looks are the numbers of rounds after which the experiment may stop.
var looks = []int{12, 24, 48}

// Experiment compares two variants on some workloads.
type Experiment struct {
	Suite     *workload.Suite
	Old, New  gotool.Files
	Workloads []*run.Workload
	// Family is the number of experiments that share the error rate with this one, itself included.
	Family   int
	Progress progress.Reporter
	Label    string
}

// Estimate predicts how long an experiment on the workloads takes, if it stops at the second look.
func Estimate(workloads []*run.Workload) time.Duration {
	var total time.Duration
	for _, w := range workloads {
		total += min(time.Duration(looks[1])*roundTime(w), max(slowWorkload, time.Duration(looks[0])*roundTime(w)))
	}
	return total
}

func sampleOps(w *run.Workload) int {
	if w.Kind == run.Service {
		return max(workload.OpsFor(w, serviceTime), 20)
	}
	return workload.OpsFor(w, sampleTime)
}

// MostRuns is how often one experiment can start a workload.
func MostRuns() int { return 2 * (looks[len(looks)-1] + layouts*roundsPerLayout) }

func roundTime(w *run.Workload) time.Duration {
	return 2 * workload.Expected(w, sampleOps(w))
}

// Run returns each workload's comparisons, with its speed first.
func (e *Experiment) Run(ctx context.Context) ([]result.Comparison, error) {
	var all []result.Comparison
	for _, w := range e.Workloads {
		comparisons, err := e.compare(ctx, w)
		if err != nil {
			return nil, err
		}
		all = append(all, comparisons...)
	}
	return all, nil
}

// pairs holds the samples of each metric, old and new, in the order of their rounds.
type pairs map[string]*[2][]float64

func (e *Experiment) compare(ctx context.Context, w *run.Workload) ([]result.Comparison, error) {
	level := alpha / float64(len(looks)*len(e.Workloads)*max(1, e.Family))
	sides := [2]gotool.Variant{{Files: e.Old}, {Files: e.New}}
	if err := e.build(ctx, w, sides[:]); err != nil {
		return nil, err
	}
	samples := pairs{}
	var comparisons []result.Comparison
	done := 0
	for i, look := range looks {
		if i > 0 && time.Duration(look)*roundTime(w) > slowWorkload {
			break
		}
		e.Progress.Step("%s: timing %s, rounds %d to %d", e.Label, w.Name, done+1, look)
		for ; done < look; done++ {
			if err := e.round(ctx, w, sides, samples); err != nil {
				return nil, err
			}
		}
		if comparisons = samples.compare(w, level); comparisons[0].Verdict != stats.Inconclusive {
			break
		}
	}
	for i, c := range comparisons {
		claimed := c.Verdict == stats.Better || c.Verdict == stats.Worse
		switch small := claimed && math.Abs(c.Ratio-1) < layoutEffect; {
		case small && c.IsSpeed():
			var err error
			if comparisons[i], err = e.acrossLayouts(ctx, w, level); err != nil {
				return nil, err
			}
		case small && c.Label() != "": // a service's rate or latency, from one build of each side
			comparisons[i].Verdict = stats.Inconclusive
		}
	}
	return comparisons, nil
}

func (e *Experiment) build(ctx context.Context, w *run.Workload, variants []gotool.Variant) error {
	var group errgroup.Group
	group.SetLimit(4)
	for _, v := range variants {
		group.Go(func() error {
			_, err := e.Suite.Build(ctx, w, v)
			return err
		})
	}
	return group.Wait()
}

// Broken is a workload that failed during an experiment.
type Broken struct {
	error
	New bool // it was the new variant that failed
}

func (b *Broken) Unwrap() error { return b.error }

func (e *Experiment) round(ctx context.Context, w *run.Workload, sides [2]gotool.Variant, samples pairs) error {
	var got [2]workload.Sample
	for _, side := range rand.Perm(2) {
		var err error
		if got[side], err = e.Suite.Run(ctx, w, workload.Job{Variant: sides[side], Ops: sampleOps(w)}); err != nil {
			return &Broken{error: err, New: side == 1}
		}
	}
	for metric, before := range got[0].Metrics {
		if after, ok := got[1].Metrics[metric]; ok {
			if samples[metric] == nil {
				samples[metric] = new([2][]float64)
			}
			samples[metric][0], samples[metric][1] = append(samples[metric][0], before), append(samples[metric][1], after)
		}
	}
	return nil
}

func (p pairs) compare(w *run.Workload, level float64) []result.Comparison {
	var comparisons []result.Comparison
	metrics := []string{result.Time, result.Bytes, result.Allocs}
	if w.Kind == run.Service {
		metrics = []string{result.CPU, result.Rate, result.P50, result.P99, result.Bytes, result.Allocs}
	}
	for _, metric := range metrics {
		c := result.Comparison{Name: w.Name, Package: w.Package, Metric: metric, Layouts: 1}
		s := p[metric]
		if s == nil && !c.IsSpeed() {
			continue
		} else if s == nil {
			s = &[2][]float64{{0}, {0}} // the benchmark hides its time, so nothing can be said of it
		}
		c.Old, c.New, c.Rounds = stats.Median(s[0]), stats.Median(s[1]), len(s[0])
		comparisons = append(comparisons, judged(c, stats.Paired(s[0], s[1], level)))
	}
	return comparisons
}

func judged(c result.Comparison, in stats.Interval) result.Comparison {
	effect := minTimeEffect
	if c.Metric == result.Bytes || c.Metric == result.Allocs {
		effect = minSizeEffect
	}
	c.Ratio, c.Low, c.High, c.Verdict = in.Ratio, in.Low, in.High, in.Verdict(effect)
	if c.Metric == result.Rate {
		c.Verdict = stats.Interval{Ratio: 1 / in.Ratio, Low: 1 / in.High, High: 1 / in.Low}.Verdict(effect)
	}
	return c
}

// acrossLayouts times the workload afresh in several pairs of builds. Rounds of one build share
// its luck, so the interval is widened to hold each build's own estimate.
func (e *Experiment) acrossLayouts(ctx context.Context, w *run.Workload, level float64) (result.Comparison, error) {
	e.Progress.Step("%s: a small change in %s, so timing it again in %d code layouts", e.Label, w.Name, layouts)
	var variants []gotool.Variant
	for i := range layouts {
		variants = append(variants, gotool.Variant{Files: e.Old, Layout: i + 1}, gotool.Variant{Files: e.New, Layout: i + 1})
	}
	if err := e.build(ctx, w, variants); err != nil {
		return result.Comparison{}, err
	}
	samples := pairs{}
	for round := range layouts * roundsPerLayout {
		if err := e.round(ctx, w, [2]gotool.Variant(variants[2*(round%layouts):]), samples); err != nil {
			return result.Comparison{}, err
		}
	}
	c := samples.compare(w, level)[0]
	in := stats.Interval{Ratio: c.Ratio, Low: c.Low, High: c.High}
	times := samples[c.Metric]
	for layout := range layouts {
		var ratios []float64
		for i := layout; i < len(times[0]); i += layouts {
			ratios = append(ratios, stats.Ratio(times[0][i], times[1][i]))
		}
		in.Low, in.High = min(in.Low, stats.Median(ratios)), max(in.High, stats.Median(ratios))
	}
	c.Layouts = layouts
	return judged(c, in), nil
}
