package experiment

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/aclements/go-moremath/stats"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/requests"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
)

// Some drivers do a fixed amount of work, and others send requests for a fixed time. One run of the second
// kind gives a slower service less to do, so its cost per run would call that service better. The service
// therefore tallies its requests, and the rounds show which kind the driver is.

// withTally returns the sides with the hooks that tally requests, if a driver loads the workload and the hooks fit.
func withTally(ctx context.Context, w *run.Workload, sides []Side) []Side {
	if !workload.IsDriven(w) {
		return sides
	}
	hooked := slices.Clone(sides)
	for i, s := range sides {
		h := requests.Hook(ctx, s.Suite, w, s.Variant)
		if !h.OK {
			return sides
		}
		hooked[i].Variant = h.Variant
	}
	return hooked
}

// runsForATime reports whether the number of requests varies more than the length of the driver's runs.
// With fixed work it does not vary at all, and where a driver polls for the end of its work both vary alike.
func runsForATime(rounds []pair) bool {
	const fewestRequests = 20
	var counts, times []float64
	for _, round := range rounds {
		for _, metrics := range round {
			if metrics[workload.Served] == 0 {
				return false
			}
			counts, times = append(counts, math.Log(metrics[workload.Served])), append(times, math.Log(metrics[result.Time]))
		}
	}
	return slices.Max(counts) >= math.Log(fewestRequests) && stats.StdDev(counts) > 2*stats.StdDev(times)
}

// perDriven returns the rounds of a driver as they are to be compared, and what their figures are then of.
func perDriven(builds [][]pair) (scaled [][]pair, per string) {
	per = result.PerDriverRun
	if runsForATime(slices.Concat(builds...)) {
		per = result.PerRequest
	}
	for _, rounds := range builds {
		rounds = slices.Clone(rounds)
		for i := range rounds {
			for side, metrics := range rounds[i] {
				metrics = maps.Clone(metrics)
				for metric := range metrics {
					if per == result.PerRequest && metric != result.Peak {
						metrics[metric] /= rounds[i][side][workload.Served]
					}
				}
				delete(metrics, workload.Served)
				rounds[i][side] = metrics
			}
		}
		scaled = append(scaled, rounds)
	}
	return scaled, per
}
