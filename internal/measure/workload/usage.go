package workload

import (
	"whet.example/whet/internal/base/proc"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/agent"
)

// addUsage adds what a benchmark's process used. The system counts CPU time for the whole
// process, so the timed part gets its share by the clock, and none if it is the smaller part.
func addUsage(metrics map[string]float64, res proc.Result, ops int) {
	if timed := metrics[result.Time] * float64(ops) / res.Wall.Seconds(); timed >= 0.5 && res.CPU > 0 {
		metrics[result.CPU] = res.CPU.Seconds() * min(timed, 1) / float64(ops)
	}
	if res.Peak > 0 {
		metrics[result.Peak] = float64(res.Peak)
	}
}

// addPeak adds a program's peak memory, as its agent last saw it.
func addPeak(metrics map[string]float64, stats agent.Stats) {
	if peak := stats.Usage(nil).PeakRSS; peak > 0 {
		metrics[result.Peak] = float64(peak)
	}
}
