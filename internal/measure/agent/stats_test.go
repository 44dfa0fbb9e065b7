package agent

import (
	"math"
	"testing"
)

func TestCollectorShare(t *testing.T) {
	for _, c := range []struct {
		name                string
		cpu, held, gc, idle float64
		want                float64
	}{
		{"a quiet machine", 10, 10, 1.5, 0.5, 0.1},
		{"a machine that gives it a core a tenth of the time", 10, 100, 15, 5, 0.1},
		{"work since the last collection, which the runtime has not counted yet", 10, 2, 1, 0, 0.1},
		{"a system that gives no CPU time", 0, 10, 1, 0, 0},
	} {
		s := Stats{
			"user_ns": c.cpu * 1e9, "/cpu/classes/total:cpu-seconds": 400, "/cpu/classes/idle:cpu-seconds": 400 - c.held,
			"/cpu/classes/gc/total:cpu-seconds": c.gc, "/cpu/classes/gc/mark/idle:cpu-seconds": c.idle,
		}
		if got := s.Usage(nil).GC.Share; math.Abs(got-c.want) > 1e-9 {
			t.Errorf("%s: the share is %g, want %g", c.name, got, c.want)
		}
	}
}
