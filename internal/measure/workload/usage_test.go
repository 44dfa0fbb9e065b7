//go:build slow && (linux || darwin)

package workload_test

import (
	"bytes"
	"os"
	"runtime"
	"testing"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
)

const holder = `-- main.go --
package main

import (
	"bytes"
	"os"
	"strconv"
	"time"
)

var held []byte

func main() {
	megabytes, _ := strconv.Atoi(os.Getenv("HOLD"))
	held = bytes.Repeat([]byte{1}, megabytes<<20)
	time.Sleep(200 * time.Millisecond)
}
-- main_test.go --
package main

import "testing"

func BenchmarkTimed(b *testing.B) {
	main()
	b.ReportMetric(1e12, "ns/op")
}

func BenchmarkSetUp(b *testing.B) {
	main()
	b.ReportMetric(1, "ns/op")
}
`

func TestUsageIsTheChildsOwn(t *testing.T) {
	parent := bytes.Repeat([]byte{1}, 100<<20)
	defer runtime.KeepAlive(parent)
	s := fixture.New(t, holder).Suite
	null, err := os.Open(os.DevNull)
	fixture.Must(t, err)
	defer func() { _ = null.Close() }()
	s.Program = &workload.Program{Dir: s.Tool.Dir, Input: workload.Input{File: null}, Repeat: true}
	for _, w := range []*run.Workload{{Package: "m", Name: "BenchmarkTimed"}, {Package: "m", Name: "BenchmarkSetUp"}, {Package: "m", Name: "m", Kind: run.Command}} {
		for hold, megabytes := range map[string]float64{"HOLD=20": 20, "HOLD=200": 200} {
			sample, err := s.Run(t.Context(), w, workload.Job{Ops: 1, Env: []string{hold}, Usage: true})
			fixture.Must(t, err)
			if peak := sample.Metrics[result.Peak] / (1 << 20); peak < megabytes || peak > megabytes+40 {
				t.Errorf("%s with %s has a peak of %.0f MiB", w.Name, hold, peak)
			}
			if _, has := sample.Metrics[result.CPU]; has == (w.Name == "BenchmarkSetUp") {
				t.Errorf("%s has the metrics %v", w.Name, sample.Metrics)
			}
		}
	}
}
