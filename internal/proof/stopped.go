package proof

import (
	"slices"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/traffic/load"
)

// untilOldStops leaves out, on both sides, the requests from which on the old service answered none in its first run.
// That the new one answers those is what a release is for. The old observer must be called first.
func untilOldStops(old, changed Observer) (Observer, Observer) {
	answered, isKnown := 0, false
	cut := func(observe Observer) Observer {
		return func() ([]workload.Aspect, error) {
			aspects, err := observe()
			if !isKnown {
				answered, isKnown = answeredBeforeStop(aspects), true
			}
			if answered == 0 || answered >= len(aspects) {
				return aspects, err
			}
			others := slices.DeleteFunc(slices.Clone(aspects[answered:]), func(a workload.Aspect) bool { return a.Reply != nil })
			return append(aspects[:answered], others...), err
		}
	}
	return cut(old), cut(changed)
}

// answeredBeforeStop returns how many requests came before those of the load that all timed out, or 0 if it did not end so.
func answeredBeforeStop(aspects []workload.Aspect) int {
	const fewestTimeouts = 3
	end := slices.IndexFunc(aspects, func(a workload.Aspect) bool { return a.Reply == nil || a.Variant != "" })
	if end < 0 {
		end = len(aspects)
	}
	start := end
	for start > 0 && aspects[start-1].Reply.Err != nil && load.ErrorKind(aspects[start-1].Reply.Err) == result.ErrorTimeout {
		start--
	}
	if end-start < fewestTimeouts {
		return 0
	}
	return start
}
