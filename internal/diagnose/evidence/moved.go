package evidence

import (
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
)

// These are other names for functions that are in measure.
var (
	Read   = input.ReadProfile
	Each   = input.EachProfile
	Latest = run.LastSnapshots
	Per    = (*run.Workload).Per
)
