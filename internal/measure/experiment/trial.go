package experiment

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"whet.example/whet/internal/formats/benchlog"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/stats"
	"whet.example/whet/internal/measure/workload"
)

// Alpha is the chance of a false claim that one command allows itself.
const Alpha = 0.05

// FewestRounds and MostRounds bound the rounds that a user may ask for. Fewer give no interval.
const FewestRounds, MostRounds = 8, 2000

// OpenPatience is how many times the usual time a workload gets while one of its comparisons is open. See Plan.Open.
const OpenPatience = 4

const (
	minTimeEffect = 0.03
	minSizeEffect = 0.02 // for bytes and allocations
	firstLook     = 12   // rounds; each later look has twice as many

	// The order of functions in a binary alone moves a benchmark by about 4%, so a smaller
	// change than this must show again in several builds with shuffled functions.
	layoutEffect    = 0.10
	firstLayouts    = 5
	roundsPerLayout = 6

	// With Plan.Early, the data is also looked at after earlyLook rounds, at this share of the error rate.
	earlyLook  = 6
	earlyShare = 0.1
)

// Plan says how hard an experiment tries. What is left zero is as for proving a fix.
type Plan struct {
	Rounds   int           // at most
	Patience time.Duration // for one workload's rounds; past it there is no further look
	Layouts  int           // at most; if negative, a small change is taken from one build of each side
	// ByClock holds Patience against the time that the rounds really take, as on a busy machine.
	// Otherwise it is held against the time that they are expected to take.
	ByClock bool
	// MinEffect is the least change that counts, and that "same" rules out.
	MinEffect float64
	// Everything adds a benchmark's own metrics to the result.
	Everything bool
	// Settled says if the rounds so far will do. Without it, they do once the speed has a verdict.
	Settled func([]result.Comparison) bool
	// Open, if set, reports a comparison that is worth more rounds although the rest is settled, and more patience.
	Open func(result.Comparison) bool
	// Least, if set, is how many rounds run however near the deadline is. So few then give an interval
	// also in a large family, by stats.PairedFew.
	Least int
	// Early adds a look after a few rounds, which ends the experiment only on a large, plain change.
	// It does not apply to a service, whose latency needs more rounds.
	Early bool
	// OneCore lets the rounds after the first look run both sides at once on one core, and judge the time
	// by CPU time, where that is safe and true. It does not suit sides that differ in how their runtime uses cores.
	OneCore bool
	// Units is what the benchmarks say of their own metrics.
	Units benchlog.Units
}

var usualPlan = Plan{Rounds: 48, Patience: 20 * time.Second, Layouts: 10}

func (p Plan) filled() Plan {
	p.Rounds, p.Patience, p.Layouts = cmp.Or(p.Rounds, usualPlan.Rounds), cmp.Or(p.Patience, usualPlan.Patience), cmp.Or(p.Layouts, usualPlan.Layouts)
	if p.Settled == nil {
		p.Settled = func(comparisons []result.Comparison) bool {
			c := comparisons[0]
			// A large estimate that is not yet clear of the layouts' reach is cheaper to make sure of here.
			return c.Verdict != stats.Inconclusive && (!isSmallClaim(c) || math.Abs(c.Ratio-1) < layoutEffect)
		}
	}
	return p
}

// Brief returns a plan that spends about so long on some workloads, unless they are too slow for
// that or a small change must be shown again in other layouts.
func Brief(total time.Duration, workloads int) Plan {
	return Plan{Early: true, ByClock: true, Patience: total / time.Duration(workloads), Layouts: firstLayouts}
}

// UpTo returns a plan that runs up to so many rounds, however long they take.
func UpTo(rounds int) Plan {
	return Plan{Early: true, Rounds: rounds, Patience: math.MaxInt64, Layouts: max(usualPlan.Layouts, rounds/10)}
}

// MostRuns is how often one experiment can start a workload, both sides together.
func (p Plan) MostRuns() int {
	p = p.filled()
	return 2 * (p.Rounds + max(p.Layouts, 0)*roundsPerLayout)
}

// doubling returns first, twice that and so on, and ends with most.
func doubling(first, most int) (steps []int) {
	for n := first; n < most; n *= 2 {
		steps = append(steps, n)
	}
	return append(steps, most)
}

// pair is the metrics of one round, old and new.
type pair [2]map[string]float64

// runner is what a trial needs of the machine. Layout 0 is the linker's own.
type runner interface {
	build(ctx context.Context, fromLayout, toLayout int) error
	round(ctx context.Context, layout int) (pair, error)
	// fits reports whether there is time for so many more pairs of builds, and rounds.
	fits(layouts, rounds int) bool
	// extend allows the overtime, if there is any.
	extend()
	// sharingCore returns a runner whose rounds run both sides at once on one core, or says why there is none.
	sharingCore(ctx context.Context) (runner, error)
	say(what string)
}

// trial decides how long to measure one workload, and what the rounds show.
type trial struct {
	Plan
	runner
	w      *run.Workload
	family int
	pace   time.Duration // of a round, as expected
	shared bool          // the runner's sides share one core
	spent  float64       // of the error rate, by looks before this trial
}

// run returns the comparisons. If ctx ends, it returns those of the rounds so far, with the error.
func (t trial) run(ctx context.Context) ([]result.Comparison, error) {
	if err := t.build(ctx, 0, 0); err != nil {
		return nil, err
	}
	comparisons, err := t.inOneLayout(ctx)
	if len(comparisons) > 0 && comparisons[0].OneCore {
		return comparisons, err // the rounds on one core have been through all of the following
	}
	if err == nil && t.Layouts < 0 {
		return comparisons, nil
	}
	sure := withoutSmallClaims(comparisons)
	if t.isOpen(sure) {
		t.extend()
	}
	if err == nil && (isSmallClaim(comparisons[0]) || t.buildsDiffer(comparisons[0]) || (t.isOpen(sure) && !t.isOpen(comparisons))) {
		if comparisons, err = t.acrossLayouts(ctx, comparisons); err == nil {
			return comparisons, nil
		}
	}
	if err != nil && ctx.Err() == nil {
		return nil, err
	}
	return sure, err
}

// inOneLayout runs rounds until they settle the workload. With an error, it judges the rounds before it, if any.
func (t trial) inOneLayout(ctx context.Context) (comparisons []result.Comparison, err error) {
	looks := doubling(firstLook, t.Rounds)
	var rounds []pair
	// The clock knows nothing of the ratios, so a look that it cuts short is as good as the whole one.
	runUpTo := func(look int) {
		for err == nil && len(rounds) < look && (len(rounds) < max(1, t.Least) || t.fits(0, 1)) {
			var got pair
			if got, err = t.round(ctx, 0); err == nil {
				rounds = append(rounds, got)
			}
		}
	}
	alpha := Alpha - t.spent
	early := t.Early && t.w.Kind != run.Service
	if early {
		alpha *= 1 - earlyShare
	}
	start := time.Now()
	for i, look := range looks {
		if t.isOpen(comparisons) {
			t.extend()
		}
		if i > 0 && (!t.hasPatienceFor(look, comparisons) || !t.fits(0, 1)) {
			break
		}
		t.say(fmt.Sprintf("rounds %d to %d", len(rounds)+1, look))
		if early && i == 0 {
			runUpTo(earlyLook)
			if err == nil {
				comparisons = t.compare([][]pair{rounds}, Alpha*earlyShare, stats.PairedFew)
				if isPlain(comparisons[0]) {
					break
				}
			}
		}
		runUpTo(look)
		if len(rounds) == 0 {
			return nil, err
		}
		comparisons = t.compare([][]pair{rounds}, alpha/float64(len(looks)), t.estimator())
		if t.ByClock {
			t.pace = time.Since(start) / time.Duration(len(rounds))
		}
		if err == nil && i == 0 && t.gainsFromOneCore(comparisons) {
			if finer := t.onOneCore(ctx, comparisons, alpha-alpha/float64(len(looks))); finer != nil {
				return finer, ctx.Err()
			}
		}
		if err != nil || t.buildsDiffer(comparisons[0]) || (t.Settled(comparisons) && !t.isOpen(comparisons)) {
			break
		}
	}
	return comparisons, err
}

// hasPatienceFor reports whether so many rounds in all are worth their time.
func (t trial) hasPatienceFor(rounds int, soFar []result.Comparison) bool {
	wait := time.Duration(rounds) * t.pace
	if t.isOpen(soFar) {
		wait /= OpenPatience
	}
	return wait <= t.Patience
}

// isPlain reports whether the whole interval lies beyond what the luck of a build can cause.
func isPlain(c result.Comparison) bool {
	return c.High < 1-layoutEffect || c.Low > 1+layoutEffect
}

func (t trial) isOpen(comparisons []result.Comparison) bool {
	return t.Open != nil && slices.ContainsFunc(comparisons, t.Open)
}

// withoutSmallClaims returns a copy that claims no change which only more layouts could show.
func withoutSmallClaims(comparisons []result.Comparison) []result.Comparison {
	sure := slices.Clone(comparisons)
	for i, c := range sure {
		if isSmallClaim(c) && dependsOnLayout(c) {
			sure[i] = awaitingLayouts(c)
		}
	}
	return sure
}

// awaitingLayouts withdraws a small claim that was not tried in other layouts.
func awaitingLayouts(c result.Comparison) result.Comparison {
	c.Verdict, c.Needed = stats.Inconclusive, c.Rounds+firstLayouts*roundsPerLayout
	return c
}

// isSmallClaim reports whether a change could be the luck of two builds, alone or with some noise on top.
func isSmallClaim(c result.Comparison) bool {
	nearest := min(math.Abs(c.Low-1), math.Abs(c.High-1))
	return (c.Verdict == stats.Better || c.Verdict == stats.Worse) && (math.Abs(c.Ratio-1) < layoutEffect || nearest < layoutEffect/2)
}

// dependsOnLayout is false for sizes, and for counts that are the same in every round.
func dependsOnLayout(c result.Comparison) bool {
	return c.IsSpeed() || (!c.IsSize() && c.Low != c.High)
}

// acrossLayouts times the workload afresh in several pairs of builds, and replaces what the first pair showed.
func (t trial) acrossLayouts(ctx context.Context, comparisons []result.Comparison) ([]result.Comparison, error) {
	looks := doubling(firstLayouts, t.Layouts)
	var builds [][]pair
	var fresh []result.Comparison
	for _, look := range looks {
		from := len(builds)
		if !t.fits(look-from, (look-from)*roundsPerLayout) {
			break
		}
		t.say(fmt.Sprintf("a small change, so again in %d code layouts", look))
		if err := t.build(ctx, from+1, look); err != nil {
			return nil, err
		}
		builds = append(builds, make([][]pair, look-from)...)
		for i := range (look - from) * roundsPerLayout {
			layout := from + i%(look-from)
			got, err := t.round(ctx, layout+1)
			if err != nil {
				return nil, err
			}
			builds[layout] = append(builds[layout], got)
		}
		fresh = t.compare(builds, Alpha/float64(len(looks)), t.estimator())
		if fresh[0].Verdict != stats.Inconclusive && !t.isOpen(fresh) {
			break
		}
	}
	for i, c := range comparisons {
		again := slices.IndexFunc(fresh, func(f result.Comparison) bool { return f.Metric == c.Metric })
		if dependsOnLayout(c) && again >= 0 {
			comparisons[i] = fresh[again]
		} else if dependsOnLayout(c) && isSmallClaim(c) {
			comparisons[i] = awaitingLayouts(c)
		}
	}
	return comparisons, nil
}

// metrics lists what to compare, with the workload's speed first.
func (t trial) metrics(first pair) []string {
	metrics := []string{result.Time, result.CPU, result.Bytes, result.Allocs, result.Peak}
	if t.w.Kind == run.Service {
		metrics = []string{result.CPU, result.Rate, result.P50, result.P99, result.Time, result.Bytes, result.Allocs, result.Peak}
	}
	for _, metric := range slices.Sorted(maps.Keys(first[0])) {
		if t.Everything && !slices.Contains(metrics, metric) {
			metrics = append(metrics, metric)
		}
	}
	return metrics
}

func column(rounds []pair, metric string) (before, after []float64) {
	for _, round := range rounds {
		b, inOld := round[0][metric]
		a, inNew := round[1][metric]
		if inOld && inNew && b >= 0 && a >= 0 { // a negative figure has no ratio
			before, after = append(before, b), append(after, a)
		}
	}
	return before, after
}

// estimator makes an interval of paired samples, at an error rate.
type estimator func(before, after []float64, alpha float64) stats.Interval

func (t trial) estimator() estimator {
	if t.Least > 0 {
		return stats.PairedFew
	}
	return stats.Paired
}

// compare judges the rounds of one or more pairs of builds, at the error rate of one look. Rounds of
// one pair share its luck, so with several the interval also holds that of the pairs' own estimates.
func (t trial) compare(builds [][]pair, alpha float64, estimate estimator) (comparisons []result.Comparison) {
	level, per := alpha/float64(t.family), ""
	if workload.IsDriven(t.w) {
		builds, per = perDriven(builds)
	}
	for i, metric := range t.metrics(builds[0][0]) {
		before, after := column(slices.Concat(builds...), metric)
		if len(before) == 0 && i > 0 {
			continue
		} else if len(before) == 0 {
			before, after = []float64{0}, []float64{0} // the benchmark hides its time, so nothing can be said of it
		}
		in := estimate(before, after, level)
		if len(builds) > 1 {
			var ratios []float64
			for _, rounds := range builds {
				b, a := column(rounds, metric)
				ratios = append(ratios, stats.Paired(b, a, level).Ratio)
			}
			in = in.Union(stats.Across(ratios, level))
		}
		c := result.Comparison{Name: t.w.Name, Package: t.w.Package, Metric: metric, Per: per, Layouts: len(builds), Rounds: len(before)}
		c.Old, c.New, c.OldSamples, c.NewSamples = stats.Median(before), stats.Median(after), before, after
		comparisons = append(comparisons, Judged(Declared(c, t.Units[metric]), in, t.MinEffect))
	}
	return comparisons
}
