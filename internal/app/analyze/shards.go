package analyze

import (
	"whet.example/whet/internal/measure/run"
)

// checkShards fails if all that was found is results of shards, and none of them is whole.
func checkShards(r *run.Run) error {
	if len(r.Workloads) != 1 || r.Workloads[0].Profiles[0].Kind != run.Shards {
		return nil
	}
	merged, gaps := r.MergeShards(r.Workloads[0])
	if merged != nil {
		return nil
	}
	r.Workloads = nil
	return run.Failure(gaps)
}
