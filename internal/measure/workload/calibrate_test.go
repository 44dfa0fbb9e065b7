//go:build slow

package workload_test

import (
	"testing"
	"time"

	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/gotool"
)

// The sleep stands for a busy machine, on which a process waits for a core.
const lateStart = `-- m_test.go --
package m

import (
	"testing"
	"time"
)

func init() { time.Sleep(80 * time.Millisecond) }

func fib(n int) int {
	if n < 2 {
		return n
	}
	return fib(n-1) + fib(n-2)
}

func BenchmarkCount(b *testing.B) {
	for i := 0; i < b.N; i++ {
		fib(b.N)
	}
}
`

func TestALateStartDoesNotRushABenchmarkWhoseWorkFollowsItsCount(t *testing.T) {
	s := fixture.New(t, lateStart).Suite
	s.Timeout = 20 * time.Second
	w := &run.Workload{Package: "m", Name: "BenchmarkCount"}
	fixture.Must(t, s.Calibrate(t.Context(), w, gotool.Variant{}))
	if len(w.Flaws) != 1 || w.Flaws[0].Kind != run.CountAsInput {
		t.Errorf("got %+v", w.Flaws)
	}
}

// The sleep stands for the turns of other processes, which a short run does not meet.
func TestALongRunThatLosesItsCoreIsNotAGrowingCost(t *testing.T) {
	s := fixture.New(t, `-- m_test.go --
package m

import (
	"testing"
	"time"
)

func BenchmarkSteady(b *testing.B) {
	for i := range b.N {
		if time.Sleep(2 * time.Millisecond); i == 15 {
			time.Sleep(400 * time.Millisecond)
		}
	}
}
`).Suite
	w := &run.Workload{Package: "m", Name: "BenchmarkSteady"}
	fixture.Must(t, s.Calibrate(t.Context(), w, gotool.Variant{}))
	if len(w.Flaws) > 0 {
		t.Errorf("got %+v", w.Flaws)
	}
}
