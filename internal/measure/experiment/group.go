package experiment

import (
	"context"
	"math/rand/v2"

	"golang.org/x/sync/errgroup"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/measure/onecore"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
)

// mostBuildsAtOnce bounds the go commands that run at a time.
const mostBuildsAtOnce = 4

// group builds and runs some sides of one workload. The first side is the old one.
type group struct {
	w     *run.Workload
	sides []Side
	usage bool
	// atOnce has a build for each side if they run at once on one core. If it is nil, they run in turn.
	atOnce []*onecore.Build
}

func (g group) job(side, layout int) workload.Job {
	s := g.sides[side]
	s.Variant.Layout = layout
	return workload.Job{Variant: s.Variant, Ops: sampleOps(g.w), Env: s.Env, Usage: g.usage}
}

// onOneCore returns the group with its sides running at once. If one of them cannot, the error is
// an onecore.Unfit, or whatever kept it from running.
func (g group) onOneCore(ctx context.Context) (group, error) {
	g.atOnce = make([]*onecore.Build, len(g.sides))
	// They are checked one after another, since none is yet known to be safe beside another.
	for i, s := range g.sides {
		job := g.job(i, 0)
		job.Ops = workload.OpsFor(g.w, longestSharedSample)
		var err error
		if g.atOnce[i], err = onecore.Prepare(ctx, s.Suite, g.w, job, len(g.sides)); err != nil {
			return group{}, err
		}
	}
	return g, nil
}

// build builds every side in a range of layouts.
func (g group) build(ctx context.Context, from, to int) error {
	var builds errgroup.Group
	builds.SetLimit(mostBuildsAtOnce)
	for layout := from; layout <= to; layout++ {
		for i, s := range g.sides {
			variant := g.job(i, layout).Variant
			if g.atOnce != nil {
				variant = g.atOnce[i].Variant(layout)
			}
			builds.Go(func() (err error) {
				defer fault.Recover(&err)
				_, err = s.Suite.Build(ctx, g.w, variant)
				return err
			})
		}
	}
	return builds.Wait()
}

// round starts one process of each side, in random order, and returns their metrics.
func (g group) round(ctx context.Context, layout int) ([]map[string]float64, error) {
	metrics := make([]map[string]float64, len(g.sides))
	if g.atOnce == nil {
		for _, i := range rand.Perm(len(g.sides)) {
			sample, err := g.sides[i].Suite.Run(ctx, g.w, g.job(i, layout))
			if err != nil {
				return nil, &Broken{error: err, New: i > 0, side: i}
			}
			metrics[i] = sample.Metrics
		}
		return metrics, nil
	}
	var processes errgroup.Group
	round := onecore.NewRound()
	for _, i := range rand.Perm(len(g.sides)) {
		processes.Go(func() (err error) {
			defer fault.Recover(&err)
			sample, err := g.atOnce[i].Run(ctx, layout, round)
			metrics[i] = sample.Metrics
			return err
		})
	}
	return metrics, processes.Wait()
}
