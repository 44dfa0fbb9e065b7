package experiment

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/onecore"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/stats"
)

// Screening estimates quickly how some candidates compare with a base, in order to choose among them.
// All of them run at once on one core where they can, and otherwise in turn.
//
// Its verdicts are no claims: each side is built in one layout, and the error rate is not divided
// among the looks or the candidates. Confirm the choice with an Experiment.
type Screening struct {
	Base       Side
	Candidates []Side
	Workloads  []*run.Workload
	// Time is shared among the rounds of the workloads. Each gets six rounds, however long they take.
	Time     time.Duration
	Progress progress.Reporter
	Label    string
}

// Screened is how one candidate did.
type Screened struct {
	Comparisons []result.Comparison
	// Err is set if the candidate does not build, or a workload fails with it. It then has no comparisons.
	Err error
}

// Ratio is the geometric mean, over the workloads, of the candidate's time over the base's. It is 1 if nothing was timed.
func (s Screened) Ratio() float64 {
	sum, n := 0.0, 0.0
	for _, c := range s.Comparisons {
		if c.IsSpeed() {
			sum, n = sum+math.Log(c.Ratio), n+1
		}
	}
	return math.Exp(sum / max(n, 1))
}

// Run returns an entry for each candidate. It fails if ctx ends, or if the base does not build or run.
func (s *Screening) Run(ctx context.Context) ([]Screened, error) {
	all := make([]Screened, len(s.Candidates))
	for _, w := range s.Workloads {
		s.Progress.Step("%s: timing %s", s.Label, w.Name)
		if err := s.screen(ctx, w, all); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// screen adds the comparisons of one workload. If a candidate fails, it starts again without that one.
func (s *Screening) screen(ctx context.Context, w *run.Workload, all []Screened) error {
	g, entries := group{w: w, sides: []Side{s.Base}}, []*Screened{}
	for i, candidate := range s.Candidates {
		if all[i].Err == nil {
			g.sides, entries = append(g.sides, candidate), append(entries, &all[i])
		}
	}
	if len(entries) == 0 {
		return nil
	}
	g.sides = withTally(ctx, w, g.sides)
	comparisons, err := s.estimate(ctx, g)
	if broken, ok := errors.AsType[*Broken](err); ok && broken.New && ctx.Err() == nil {
		*entries[broken.side-1] = Screened{Err: err}
		return s.screen(ctx, w, all)
	}
	for i, own := range comparisons {
		entries[i].Comparisons = append(entries[i].Comparisons, own...)
	}
	return err
}

// estimate returns the comparisons of each side after the first.
func (s *Screening) estimate(ctx context.Context, g group) ([][]result.Comparison, error) {
	if atOnce, err := g.onOneCore(ctx); err == nil {
		comparisons, err := s.rounds(ctx, atOnce)
		if _, unfit := errors.AsType[onecore.Unfit](err); !unfit {
			return comparisons, err
		}
	}
	// If a side could not be checked because it is broken, these rounds say so.
	return s.rounds(ctx, g)
}

func (s *Screening) rounds(ctx context.Context, g group) ([][]result.Comparison, error) {
	t := trial{w: g.w, family: 1}
	pairs := make([][]pair, len(g.sides)-1)
	comparisons := make([][]result.Comparison, len(pairs))
	var end time.Time
	for round := 1; round <= usualPlan.Rounds; round++ {
		metrics, err := g.round(ctx, 0)
		if err != nil {
			return nil, err
		}
		if round == 1 { // it may have had to build
			end = time.Now().Add(s.Time / time.Duration(len(s.Workloads)))
		}
		for i := range pairs {
			pairs[i] = append(pairs[i], pair{metrics[0], metrics[i+1]})
			comparisons[i] = t.compare([][]pair{pairs[i]}, Alpha, stats.Paired)
			comparisons[i][0].OneCore = g.atOnce != nil
		}
		isOpen := slices.ContainsFunc(comparisons, func(own []result.Comparison) bool { return own[0].Verdict == stats.Inconclusive })
		if round >= earlyLook && (!isOpen || time.Now().After(end)) {
			break
		}
	}
	return comparisons, nil
}
