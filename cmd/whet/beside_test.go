//go:build slow && unix

package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/stats"
)

// beside runs whet and a peer in shuffled rounds, and reports their times and peak memory.
func beside(b *testing.B, ours, peer []string) {
	var seconds, megabytes [2][]float64
	for b.Loop() {
		for _, i := range rand.Perm(2) {
			command := [][]string{ours, peer}[i]
			cmd, start := exec.Command(command[0], command[1:]...), time.Now()
			fixture.Must(b, cmd.Run())
			seconds[i] = append(seconds[i], time.Since(start).Seconds())
			megabytes[i] = append(megabytes[i], float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1e3)
		}
	}
	for i, name := range []string{"whet", "peer"} {
		b.ReportMetric(stats.Median(seconds[i]), name+"-s")
		b.ReportMetric(slices.Max(megabytes[i]), name+"-MB")
	}
	in := stats.Paired(seconds[0], seconds[1], 0.05)
	b.Logf("times faster: %.1f [%.1f, %.1f]", in.Ratio, in.Low, in.High)
}

// BenchmarkTraceBesideGo takes 40 MB of the Mandelbrot example's trace, unless WHET_BENCH_TRACE names one.
func BenchmarkTraceBesideGo(b *testing.B) {
	path := os.Getenv("WHET_BENCH_TRACE")
	if path == "" {
		path = filepath.Join(b.TempDir(), "trace")
		output(b, "", "go", "run", "../../examples/mandelbrot", "-mode", "pixel-workers", "-size", "1540", "-trace", path)
	}
	beside(b, []string{"whet", "-C", b.TempDir(), "trace", path}, []string{goTool(b, "trace"), "-pprof=sync", path})
}

// BenchmarkTopBesidePprof invents its profiles, unless WHET_BENCH_FILES names a folder that has
// small/*, large/* and fleet/*. Linux counts a parent's memory in its child's peak, so only then is that figure right.
func BenchmarkTopBesidePprof(b *testing.B) {
	for _, c := range []struct {
		name           string
		files, samples int
	}{{"small", 1, 200}, {"large", 1, 300000}, {"fleet", 300, 5000}} {
		b.Run(c.name, func(b *testing.B) {
			files, _ := filepath.Glob(filepath.Join(os.Getenv("WHET_BENCH_FILES"), c.name, "*"))
			for i, dir := 0, b.TempDir(); os.Getenv("WHET_BENCH_FILES") == "" && i < c.files; i++ {
				files = append(files, filepath.Join(dir, fmt.Sprint(i)))
				p := fixture.Invent(uint64(i), fixture.Shape{Samples: c.samples, Functions: 20000, Depth: 30})
				fixture.Must(b, os.WriteFile(files[i], fixture.Encode(p.Compact()), 0o644))
			}
			beside(b, append([]string{"whet", "top"}, files...), append([]string{goTool(b, "pprof"), "-symbolize=none", "-top"}, files...))
		})
	}
}
