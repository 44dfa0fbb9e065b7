package diagnose

import (
	"slices"

	"whet.example/whet/internal/formats/result"
)

// noteLoad gives the diagnosis a workload's load, which may be nil. If the load failed, that is the first gap.
func (d *diagnoser) noteLoad(load *result.Load) {
	if load == nil {
		return
	}
	// The runs of a driver are not requests, and have none of a load's figures.
	if load.Driver == nil {
		d.Load = load
	}
	gap := result.Gap{What: "the load", Why: "mostly failed: " + load.MostlyErrors(), Remedy: load.Remedy()}
	if load.DriverFailed() {
		gap.What, gap.Why, gap.Detail = "the driver", load.Driver.Failure+", so these figures may not describe the real work", load.Driver.Output
	}
	if load.MostlyErrors() != "" {
		d.Gaps = slices.Insert(d.Gaps, 0, gap)
	}
}
