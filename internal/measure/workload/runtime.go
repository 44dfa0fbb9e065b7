package workload

import (
	"context"
	"math"
	"os"
	"slices"

	"whet.example/whet/internal/measure/agent"
	"whet.example/whet/internal/measure/run"
)

// Runtime is what the Go runtime did in one process, and how it was set at the end.
type Runtime struct {
	Percent int   // GOGC; negative if the collector is off
	Limit   int64 // GOMEMLIMIT, or 0
	Procs   int

	Cycles int     // that the heap's growth started
	Share  float64 // of the CPU time, spent collecting
	// In bytes: the largest live heap, the stacks and globals that a collection scans with it,
	// the peak memory, and the part of that which the runtime does not manage.
	Live, Roots, Peak, Outside float64
}

// Inspect runs a workload once to see its runtime. It returns nil if the process ended without saying.
func (s *Suite) Inspect(ctx context.Context, w *run.Workload, job Job) (*Runtime, error) {
	job.words = []string{"heap"}
	if w.Kind != "" {
		sample, err := s.Run(ctx, w, job)
		return runtimeIn(sample.stats), err
	}
	dir, err := s.Tool.TempDir("agent")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	control := agent.Control{Dir: dir}
	job.Variant = agent.InTests(s.Tool, s.Graph, s.Graph.Package(w.Package), job.Variant)
	job.Env = slices.Concat(job.Env, control.Env(slices.Concat(quiet, job.words)...))
	_, err = s.Run(ctx, w, job)
	return runtimeIn(control.Stats("end")), err
}

func runtimeIn(stats agent.Stats) *Runtime {
	if stats == nil {
		return nil
	}
	managed := stats["/memory/classes/total:bytes"]
	r := &Runtime{
		Percent: -1, Procs: int(stats["/sched/gomaxprocs:threads"]), Cycles: int(stats["/gc/cycles/automatic:gc-cycles"]),
		Share: stats.ShareOfCPU(stats["/cpu/classes/gc/total:cpu-seconds"]),
		Live:  max(stats["most_live"], stats["/gc/heap/live:bytes"]), Roots: stats["/gc/scan/stack:bytes"] + stats["/gc/scan/globals:bytes"],
		Peak: float64(stats.Usage(nil).PeakRSS),
	}
	r.Outside = max(0, r.Peak-managed)
	if r.Peak == 0 {
		r.Peak = managed
	}
	// Off and unlimited are the largest numbers.
	if percent := stats["/gc/gogc:percent"]; percent < math.MaxInt32 {
		r.Percent = int(percent)
	}
	if limit := stats["/gc/gomemlimit:bytes"]; limit < 1<<62 {
		r.Limit = int64(limit)
	}
	return r
}
