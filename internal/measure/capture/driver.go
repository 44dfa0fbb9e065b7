package capture

import (
	"slices"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
)

// noteDriver keeps a driver's failure with the workload, in whichever window it came.
func (l *loading) noteDriver(got *result.Load) {
	if got.DriverFailed() && l.w.Load != nil {
		l.w.Load.Driver = got.Driver
	}
}

// noteSkippedWindows says which evidence is missing because the driver could not run again.
func (l *loading) noteSkippedWindows() {
	missing := slices.DeleteFunc([]string{run.Mutex, run.Block, run.Trace}, func(kind string) bool { return !l.wants(kind) || l.has(kind) })
	if len(missing) == 0 || l.w.Load.DriverFailed() {
		return
	}
	remedy := "add --repeat, if the driver is safe to run again; that also shows what grows"
	if l.Suite.Program.Repeat {
		remedy = "raise -n, if the driver may run more often against one process"
	}
	l.gap("the evidence of kind "+unit.List(missing), "is missing: each needs a further run of the driver", remedy)
}
