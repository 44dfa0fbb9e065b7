package experiment

import (
	"context"
	"errors"
	"math/rand/v2"
	"testing"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/stats"
)

var onOneCore = Plan{Rounds: 192, Layouts: 20, OneCore: true, Everything: true}

func TestErrorRatesOnOneCore(t *testing.T) {
	allocating := func(ratio float64) machine { return machine{ratio: ratio, cpuRatio: ratio, noise: 0.15, luck: 0.01} }
	equal, _ := simulate(t, allocating(1), onOneCore, 240)
	if equal[stats.Same] < 0.8 || equal[stats.Better]+equal[stats.Worse] > 1.0/60 {
		t.Errorf("equal code gives %v", equal)
	}
	if slower, _ := simulate(t, allocating(1.05), onOneCore, 100); slower[stats.Worse] < 0.9 {
		t.Errorf("a slowdown of 5%% gives %v", slower)
	}
	lucky := allocating(1)
	lucky.luck = 0.02
	if equal, _ := simulate(t, lucky, onOneCore, 240); equal[stats.Better]+equal[stats.Worse] > 1.0/60 {
		t.Errorf("equal code whose layout matters gives %v", equal)
	}
}

// varied is a machine whose benchmark has a metric of its own, or whose rounds on one core fail.
type varied struct {
	machine
	own   func(side int) float64
	fails bool
}

func (v *varied) round(ctx context.Context, layout int) (pair, error) {
	got, err := v.machine.round(ctx, layout)
	for side := range got {
		got[side][result.Bytes] = 64
		if v.shared {
			got[side][result.Bytes] = 32
		}
		if v.own != nil {
			got[side]["own/op"] = v.own(side)
		}
	}
	if v.shared && v.fails && v.rounds > firstLook+5 {
		err = errors.New("it wrote a file")
	}
	return got, err
}

func (v *varied) sharingCore(ctx context.Context) (runner, error) {
	shared, err := v.machine.sharingCore(ctx)
	if err != nil {
		return nil, err
	}
	return &varied{machine: *shared.(*machine), own: v.own, fails: v.fails}, nil
}

func TestWhenTheWallClockCounts(t *testing.T) {
	noisy, random := machine{ratio: 1, cpuRatio: 1, noise: 0.1}, rand.New(rand.NewPCG(2, 2))
	for name, c := range map[string]struct {
		varied
		oneCore bool
	}{
		"a noisy benchmark":             {varied{machine: noisy}, true},
		"a count of its own":            {varied{machine: noisy, own: func(side int) float64 { return float64(3 + side) }}, true},
		"a latency of its own":          {varied{machine: noisy, own: func(int) float64 { return 1 + random.Float64() }}, false},
		"a benchmark that is unfit":     {varied{machine: machine{ratio: 1, noise: 0.1}}, false},
		"a failure in a later round":    {varied{machine: noisy, fails: true}, false},
		"a plain change":                {varied{machine: machine{ratio: 96, cpuRatio: 1, noise: 0.1}}, false},
		"a change that CPU time misses": {varied{machine: machine{ratio: 1.09, cpuRatio: 0.95, noise: 0.01}}, false},
	} {
		c.Rand, c.builds = rand.New(rand.NewPCG(1, 1)), map[[2]int]float64{}
		got, err := trial{Plan: onOneCore.filled(), runner: &c.varied, w: &run.Workload{}, family: 1}.run(t.Context())
		if err != nil || got[0].OneCore != c.oneCore {
			t.Fatalf("%s: got %+v, %v", name, got, err)
		}
		if bytes := got[1]; bytes.OneCore || bytes.New != 64 {
			t.Errorf("%s: memory does not come from the ordinary rounds: %+v", name, bytes)
		}
		if c.ratio > 1 && got[0].Verdict != stats.Worse {
			t.Errorf("%s: the slowdown is missed: %+v", name, got[0])
		}
	}
}
