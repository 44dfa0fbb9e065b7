package capture_test

import (
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/measure/capture"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/stats"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/traffic"
	"whet.example/whet/internal/traffic/load"
)

// BenchmarkOverhead loads the example service under one kind of capture and under none, in
// random order. "default" is whet run itself, less the windows that follow the one that is timed. Use -benchtime 100x.
func BenchmarkOverhead(b *testing.B) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	fixture.Must(b, err)
	address := listener.Addr().String()
	fixture.Must(b, listener.Close())
	source, err := traffic.NewSource([]traffic.Target{{Method: "GET", URL: address + "/v1/leftpad/?str=test&len=50&chr=*"}}, nil)
	fixture.Must(b, err)
	options := load.Options{Source: source, Connections: 16, OwnsProcess: true, Transport: load.Transport{Timeout: time.Minute}}
	tool, err := gotool.Open(b.Context(), "../../../examples/leftpad", nil)
	fixture.Must(b, err)
	defer tool.Close()
	program := &workload.Program{Dir: b.TempDir(), Input: workload.Input{File: os.Stdin}, Repeat: true, Load: &options}
	found, err := capture.FindProgram(b.Context(), tool, capture.Request{Patterns: []string{"."}, Args: []string{"-addr", address}, Timeout: time.Minute}, program, progress.Silent{})
	fixture.Must(b, err)

	console, err := os.Create(filepath.Join(b.TempDir(), "console"))
	fixture.Must(b, err)
	const warmup = 50 * time.Millisecond
	options.Duration = 750 * time.Millisecond // two pieces of the CPU profile
	rate := func(words string) float64 {
		if words == "" {
			c := capture.Capture{Suite: found.Suite, Run: &run.Run{Path: b.TempDir()}, Progress: progress.Silent{}}
			fixture.Must(b, c.Program(b.Context(), found.Workloads[0], capture.Live{Profiles: []string{run.CPU, run.Alloc, run.Heap, run.Goroutine, run.GCLog}, Warmup: warmup, Console: console}))
			return c.Run.Workloads[0].Load.Rate
		}
		r, err := found.Suite.Start(b.Context(), &found.Workloads[0], workload.Launch{Words: strings.Fields(words)})
		fixture.Must(b, err)
		defer r.Close()
		fixture.Must(b, found.Suite.AwaitReady(b.Context(), &found.Workloads[0], r))
		brief := options
		brief.Duration = warmup
		r.Send(b.Context(), brief)
		return r.Send(b.Context(), options).Rate
	}
	for _, mode := range [][2]string{{"default", ""}, {"cpu", "rate:0 serve cpu:on"}, {"contention", "rate:0 contention:on"}, {"trace", "rate:0 trace:on"}, {"exact-allocs", "rate:1"}} {
		b.Run(mode[0], func(b *testing.B) {
			var rates [2][]float64
			for b.Loop() {
				for _, i := range rand.Perm(2) {
					rates[i] = append(rates[i], rate([]string{"rate:0", mode[1]}[i]))
				}
			}
			in := stats.Paired(rates[0], rates[1], 0.05)
			b.ReportMetric(in.Ratio, "of-the-rate")
			b.Logf("requests a second, against no capture: %.3f [%.3f, %.3f]", in.Ratio, in.Low, in.High)
		})
	}
}
