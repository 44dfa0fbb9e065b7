package requests

import (
	"fmt"

	"whet.example/whet/internal/measure/requests/hook"
	"whet.example/whet/internal/measure/run"
)

// Read returns what a workload's service counted, or nil if it counted nothing.
func Read(r *run.Run, w *run.Workload) (*hook.Report, error) {
	for _, p := range w.Profiles {
		if p.Kind == run.Requests {
			report := new(hook.Report)
			if err := r.Read(p.File, report); err != nil {
				return nil, fmt.Errorf("%s: %w", r.File(p.File), err)
			}
			return report, nil
		}
	}
	return nil, nil
}
