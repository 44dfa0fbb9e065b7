package experiment

import (
	"errors"
	"fmt"
	"runtime"
	"testing"

	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/gotool"
)

func TestScreening(t *testing.T) {
	code := func(body string) []byte {
		return fmt.Appendf(nil, "package m\n\nimport \"time\"\n\nvar _ = time.Sleep\n\nvar sink []byte\n\nfunc work() { sink = make([]byte, 1024); %s }\n", body)
	}
	m := fixture.New(t, "-- m.go --\n"+string(code(""))+`
-- m_test.go --
package m

import "testing"

func BenchmarkWork(b *testing.B) { for b.Loop() { work() } }
`)
	screen := func(bodies ...string) []Screened {
		s := Screening{Base: Side{Suite: m.Suite}, Workloads: []*run.Workload{{Name: "BenchmarkWork", Package: "m", OpSeconds: 0.004}}, Progress: progress.Silent{}}
		for _, body := range bodies {
			s.Candidates = append(s.Candidates, Side{Suite: m.Suite, Variant: gotool.Variant{Files: gotool.Files{m.Path("m.go"): code(body)}}})
		}
		got, err := s.Run(t.Context())
		fixture.Must(t, err)
		return got
	}

	got := screen("undefined()", "sink = make([]byte, 1024)")
	if _, ok := errors.AsType[*gotool.BuildError](got[0].Err); !ok || got[1].Err != nil {
		t.Fatalf("only the first candidate does not build, but got %+v", got)
	}
	canPin := runtime.GOOS == "linux" && (runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64")
	if speed, allocs := got[1].Comparisons[0], got[1].Comparisons[2]; speed.OneCore != canPin || allocs.Metric != result.Allocs || allocs.Ratio != 2 {
		t.Errorf("a candidate that computes, and allocates twice as often, gives %+v", got[1])
	}

	// A sleep takes next to no CPU time, and never less than its length by the wall clock.
	if speed := screen("time.Sleep(time.Millisecond)")[0].Comparisons[0]; speed.OneCore || speed.New < 0.001 {
		t.Errorf("a candidate that sleeps gives %+v", speed)
	}
}
