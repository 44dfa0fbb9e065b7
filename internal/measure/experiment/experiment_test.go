package experiment

import (
	"errors"
	"fmt"
	"testing"

	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/stats"
	"whet.example/whet/internal/toolchain/gotool"
)

// The benchmark reports a time of its own, so that these verdicts do not depend on the machine.
func TestExperiment(t *testing.T) {
	code := func(body string) []byte { return fmt.Appendf(nil, "package m\n\nfunc cost() float64 { %s }\n", body) }
	m := fixture.New(t, "-- m.go --\n"+string(code("return 1e8"))+`
-- m_test.go --
package m

import "testing"

func BenchmarkCost(b *testing.B) { b.ReportMetric(cost(), "ns/op") }
`)
	workloads := m.Workloads()
	try := func(body string) ([]result.Comparison, error) {
		changed := gotool.Variant{Files: gotool.Files{m.Path("m.go"): code(body)}}
		e := Experiment{Old: Side{Suite: m.Suite}, New: Side{Suite: m.Suite, Variant: changed}, Workloads: workloads, Progress: progress.Silent{}}
		return e.Run(t.Context())
	}
	for _, c := range []struct {
		ratio   float64
		verdict stats.Verdict
		layouts int
	}{{0.5, stats.Better, 1}, {0.95, stats.Better, firstLayouts}, {0.99, stats.Same, 1}, {1.2, stats.Worse, 1}} {
		got, err := try(fmt.Sprint("return 1e8 * ", c.ratio))
		fixture.Must(t, err)
		if timing := got[0]; timing.Metric != result.Time || timing.Ratio != c.ratio || timing.Verdict != c.verdict || timing.Layouts != c.layouts {
			t.Errorf("want %+v, got %+v", c, timing)
		}
	}
	_, err := try(`panic("no")`)
	if broken, ok := errors.AsType[*Broken](err); !ok || !broken.New {
		t.Errorf("a new side that panics gave %v", err)
	}
}
