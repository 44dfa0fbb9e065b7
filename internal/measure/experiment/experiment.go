// Package experiment answers "is it faster?" for two variants, with all profilers off.
//
// Both are built first. Each round then runs one short process of each, in random order, so
// that the machine's drift falls on both alike. The data is looked at after fixed numbers of
// rounds, and the error rate is divided among those looks and among all the comparisons.
//
// If the first look leaves the time open, a plan may go on with both sides at once on one core,
// which is far more precise. Package onecore says when that is safe and true.
package experiment

import (
	"context"
	"time"

	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/gotool"
)

const (
	sampleTime = 40 * time.Millisecond
	// Samples on one core vary from half of this to the whole, so they average sampleTime.
	longestSharedSample = sampleTime * 4 / 3
	// A service needs longer, for its connections and for a 99th percentile.
	serviceTime = 200 * time.Millisecond
)

// Side is one way to build and run the workloads.
type Side struct {
	Suite   *workload.Suite
	Variant gotool.Variant
	Env     []string
}

// Experiment compares two sides on some workloads.
type Experiment struct {
	Old, New  Side
	Workloads []*run.Workload
	// Family is the number of experiments that share the error rate with this one, itself included.
	Family int
	Plan   Plan
	// Deadline, if set, is shared among the workloads. Each ends with the rounds that it has by then.
	Deadline time.Time
	// Overtime, if it is later, takes the place of Deadline for a workload that Plan.Open holds open.
	Overtime time.Time
	// Usage adds each process's CPU time and peak memory to the metrics.
	Usage    bool
	Progress progress.Reporter
	Label    string
}

// Estimate predicts how long an experiment on the workloads takes, if it stops at the second look.
func Estimate(workloads []*run.Workload) time.Duration {
	var total time.Duration
	for _, w := range workloads {
		total += min(2*firstLook*roundTime(w), max(usualPlan.Patience, firstLook*roundTime(w)))
	}
	return total
}

func sampleOps(w *run.Workload) int {
	if w.Kind == run.Service {
		return max(workload.OpsFor(w, serviceTime), workload.FewestOps(w))
	}
	return workload.OpsFor(w, sampleTime)
}

func roundTime(w *run.Workload) time.Duration {
	return 2 * workload.Expected(w, sampleOps(w))
}

// Run returns each workload's comparisons, with its speed first. If ctx ends, the
// comparisons of the rounds until then come with the error.
func (e *Experiment) Run(ctx context.Context) ([]result.Comparison, error) {
	var all []result.Comparison
	for i, w := range e.Workloads {
		b := &bench{Experiment: e, group: group{w: w, sides: withTally(ctx, w, []Side{e.Old, e.New}), usage: e.Usage}}
		if !e.Deadline.IsZero() {
			b.until = time.Now().Add(time.Until(e.Deadline) / time.Duration(len(e.Workloads)-i))
		}
		t := trial{Plan: e.Plan.filled(), w: w, runner: b, family: len(e.Workloads) * max(1, e.Family), pace: roundTime(w)}
		comparisons, err := t.run(ctx)
		all = append(all, comparisons...)
		if err != nil {
			return all, err
		}
	}
	return all, nil
}

// Broken is a workload that failed during an experiment.
type Broken struct {
	error
	New  bool // it was the new side that failed
	side int  // its place in a group
}

func (b *Broken) Unwrap() error { return b.error }

// BrokenSide marks an error, if there is one, with the side that it came from.
func BrokenSide(err error, isNew bool) error {
	if err == nil {
		return nil
	}
	return &Broken{error: err, New: isNew}
}

// bench builds and runs the two sides of one workload.
type bench struct {
	*Experiment
	group
	until time.Time
	// The time that the last round took, and the last pair of builds in a new layout.
	lastRound, lastBuild time.Duration
}

func (b *bench) say(what string) { b.Progress.Step("%s: timing %s, %s", b.Label, b.w.Name, what) }

func (b *bench) fits(layouts, rounds int) bool {
	return b.until.IsZero() || time.Until(b.until) > time.Duration(layouts)*b.lastBuild+time.Duration(rounds)*b.lastRound
}

func (b *bench) extend() {
	if !b.until.IsZero() && b.Overtime.After(b.until) {
		b.until = b.Overtime
	}
}

func (b *bench) build(ctx context.Context, from, to int) error {
	start := time.Now()
	err := b.group.build(ctx, from, to)
	b.lastBuild = time.Second // a guess: the first build compiles too, or was made earlier
	if from > 0 {
		b.lastBuild = time.Since(start) / time.Duration(to-from+1)
	}
	return err
}

func (b *bench) round(ctx context.Context, layout int) (pair, error) {
	start := time.Now()
	metrics, err := b.group.round(ctx, layout)
	if err != nil {
		return pair{}, err
	}
	b.lastRound = time.Since(start)
	return pair(metrics), nil
}

func (b *bench) sharingCore(ctx context.Context) (runner, error) {
	other := *b
	var err error
	other.group, err = b.onOneCore(ctx)
	return &other, err
}
