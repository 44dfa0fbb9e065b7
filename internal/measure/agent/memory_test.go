package agent

import (
	"testing"

	"whet.example/whet/internal/formats/result"
)

func TestResidentMemoryIsDividedWhole(t *testing.T) {
	const mb = 1 << 20
	s := Stats{
		"RssFile": 5 << 10, "/memory/classes/total:bytes": 50 * mb, "/memory/classes/heap/released:bytes": 10 * mb,
		"/memory/classes/heap/objects:bytes": 26 * mb, "/memory/classes/heap/free:bytes": 4 * mb, "/memory/classes/heap/stacks:bytes": 2 * mb,
	}
	if s.Resident() != nil {
		t.Error("there is a division without the system's figures")
	}
	for anonymous, want := range map[float64]result.Resident{
		100: {Total: 105 * mb, Heap: 30 * mb, Stacks: 2 * mb, Runtime: 8 * mb, Files: 5 * mb, Rest: 60 * mb},
		20:  {Total: 25 * mb, Heap: 15 * mb, Stacks: 1 * mb, Runtime: 4 * mb, Files: 5 * mb},
	} {
		s["RssAnon"] = anonymous * kib
		if got := *s.Resident(); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestThrottlingIsOfTheWindow(t *testing.T) {
	start := Stats{"quota_cores": 2, "quota_periods": 1000, "throttled_periods": 900, "throttled_ns": 9e9}
	end := Stats{"quota_cores": 2, "quota_periods": 1100, "throttled_periods": 902, "throttled_ns": 9.5e9}
	if got := end.Throttling(start, nil); got != nil {
		t.Errorf("throttling before the window counts: %+v", got)
	}
	end["throttled_periods"] = 950
	want := result.Throttling{Quota: 2, Share: 0.5, Seconds: 0.5, Procs: 16}
	if got := end.Throttling(start, Stats{"/sched/gomaxprocs:threads": 16}); got == nil || *got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
