package sample

import (
	"context"
	"time"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/gotool"
)

// Pace fills in the timings of a benchmark that is only in an overlay. Calibrate would look for flaws in its source too.
func Pace(ctx context.Context, suite *workload.Suite, w *run.Workload, v gotool.Variant) error {
	const enough = 50 * time.Millisecond
	for ops := 1; ; ops = min(workload.OpsFor(w, 2*enough), 1000*ops) {
		got, err := suite.Run(ctx, w, workload.Job{Variant: v, Ops: ops})
		if err != nil {
			return err
		}
		w.Metrics, w.OpSeconds = got.Metrics, got.Metrics[result.Time]
		if ops == 1 {
			// A longer run loads the calls twice.
			w.StartSeconds = 2 * max(0, got.Wall.Seconds()-w.OpSeconds)
		}
		if workload.OpsFor(w, enough) <= ops {
			// Restoring the inputs takes time too, while the timer is stopped.
			w.OpSeconds = max(w.OpSeconds, (got.Wall.Seconds()-2*w.StartSeconds)/float64(ops))
			return nil
		}
	}
}
