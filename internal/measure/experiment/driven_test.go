package experiment

import (
	"math"
	"math/rand/v2"
	"testing"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/stats"
	"whet.example/whet/internal/measure/workload"
)

// In each case the new side takes twice the time for its work, at the same cost in CPU.
func TestADriverIsJudgedByTheWorkThatWasDone(t *testing.T) {
	for name, c := range map[string]struct {
		sample func(slowness float64) (served, work, seconds float64)
		per    string
	}{
		"fixed work":            {func(s float64) (float64, float64, float64) { return 1000, 1000, s }, result.PerDriverRun},
		"fixed time":            {func(s float64) (float64, float64, float64) { return 1000 / s, 1000 / s, 1 }, result.PerRequest},
		"polling for the end":   {func(s float64) (float64, float64, float64) { return 50 * s, 1000, s }, result.PerDriverRun},
		"a worker with no port": {func(s float64) (float64, float64, float64) { return 0, 1000, s }, result.PerDriverRun},
	} {
		random := rand.New(rand.NewPCG(1, 2))
		rounds := make([]pair, 12)
		for i := range rounds {
			for side, slowness := range []float64{1, 2} {
				served, work, seconds := c.sample(slowness * (1 + random.Float64()/20))
				rounds[i][side] = map[string]float64{workload.Served: served, result.CPU: work / 1e4, result.Time: seconds}
			}
		}
		driven := trial{Plan: Plan{Everything: true}, family: 1, w: &run.Workload{Kind: run.Service, Load: &result.Load{Driver: &result.Driver{}}}}
		got := driven.compare([][]pair{rounds}, Alpha, stats.Paired)
		if len(got) != 2 || got[0].Per != c.per || math.Abs(got[0].Ratio-1) > 1e-6 || math.Abs(got[1].Ratio-2) > 0.1 || Speed(got) != stats.Worse {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
