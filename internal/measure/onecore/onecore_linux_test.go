//go:build amd64 || arm64

package onecore

import (
	"errors"
	"os"
	"strings"
	"testing"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
)

const benchmarks = `
-- early/early.go --
package early

import "os"

func init() {
	if os.Getenv("WRITE_EARLY") != "" {
		os.WriteFile("written", nil, 0o644)
	}
}
-- m_test.go --
package m

import (
	"os"
	"os/exec"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	_ "m/early"
)

var sink []byte

// The collector's goroutines are then older than the trace.
func init() { runtime.GC() }

func work() { sink = make([]byte, 64<<10) }

func each(b *testing.B, f func(i int)) {
	for i := range b.N {
		work()
		f(i)
	}
}

func BenchmarkAllocates(b *testing.B) { for b.Loop() { work() } }

func BenchmarkLocksAlone(b *testing.B) {
	var mu sync.Mutex
	each(b, func(int) { mu.Lock(); mu.Unlock() })
}

func BenchmarkSetUp(b *testing.B) {
	if _, err := os.ReadFile("go.mod"); err != nil {
		b.Fatal(err)
	}
	time.Sleep(time.Millisecond)
	b.ResetTimer()
	each(b, func(i int) {
		if i == 7 {
			b.StopTimer()
			time.Sleep(time.Millisecond)
			b.StartTimer()
		}
	})
}

func BenchmarkSub(b *testing.B) {
	b.Run("computes", func(b *testing.B) { each(b, func(int) {}) })
	b.Run("sleeps", BenchmarkSleepsOnce)
	b.ResetTimer()
}

func BenchmarkSleepsOnce(b *testing.B) {
	each(b, func(i int) {
		if i == 150 {
			time.Sleep(time.Microsecond)
		}
	})
}

func BenchmarkWaitsForLock(b *testing.B) {
	var mu sync.Mutex
	mu.Lock()
	release := make(chan bool)
	go func() { <-release; mu.Unlock(); <-release }()
	b.ResetTimer()
	release <- true
	mu.Lock()
	release <- true
}

func BenchmarkHasWorker(b *testing.B) {
	var count atomic.Int64
	var done atomic.Bool
	go func() { for !done.Load() { count.Add(1) } }()
	b.ResetTimer()
	for start := count.Load(); count.Load() == start; {
	}
	b.StopTimer()
	done.Store(true)
}

func BenchmarkParallel(b *testing.B) { b.RunParallel(func(pb *testing.PB) { for pb.Next() { work() } }) }

func BenchmarkReads(b *testing.B) { each(b, func(int) { os.ReadFile("go.mod") }) }

var load = sync.OnceFunc(func() { os.ReadFile("go.mod") })

func BenchmarkReadsOnce(b *testing.B) { for b.Loop() { load() } }

func BenchmarkOwnTime(b *testing.B) { b.StopTimer(); b.ReportMetric(5, "ns/op") }

func untimed(b *testing.B, f func()) {
	b.StopTimer()
	f()
}

func BenchmarkWrites(b *testing.B) { untimed(b, func() { os.WriteFile("written", nil, 0o644) }) }

func BenchmarkMakesFolder(b *testing.B) { untimed(b, func() { os.Mkdir("written", 0o755) }) }

func BenchmarkOpensSocket(b *testing.B) {
	untimed(b, func() { syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0) })
}

func BenchmarkStartsProcess(b *testing.B) { untimed(b, func() { exec.Command("true").Run() }) }

func BenchmarkClock(b *testing.B) {
	var before, after syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &before)
	b.ResetTimer()
	time.Sleep(20 * time.Millisecond)
	each(b, func(int) {})
	b.StopTimer()
	syscall.Getrusage(syscall.RUSAGE_SELF, &after)
	used := after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano()
	b.ReportMetric(float64(used)/float64(b.N), "used-ns/op")
	b.ReportMetric(float64(runtime.NumCPU()), "cores")
}
`

func TestOnlyABenchmarkThatComputesRunsBesideAnother(t *testing.T) {
	m := fixture.New(t, benchmarks)
	prepare := func(name string, env ...string) (*Build, error) {
		return Prepare(t.Context(), m.Suite, &run.Workload{Name: "Benchmark" + name, Package: "m"}, workload.Job{Ops: 200, Env: env}, 2)
	}
	const confined = "when it could only read files and compute"
	for _, c := range []struct{ name, env, unfit string }{
		{name: "Allocates"},
		{name: "LocksAlone"},
		{name: "SetUp"},
		{name: "Sub/computes"},
		{name: "ReadsOnce"},
		{name: "Sub/sleeps", unfit: "it waits (sleep)"},
		{name: "SleepsOnce", unfit: "it waits (sleep)"},
		{name: "WaitsForLock", unfit: "waits"},
		{name: "HasWorker", unfit: "another goroutine works"},
		{name: "Parallel", unfit: "it starts a goroutine"},
		{name: "Reads", unfit: "it makes a system call"},
		{name: "OwnTime", unfit: "it reports a time of its own"},
		{name: "Writes", unfit: confined},
		{name: "MakesFolder", unfit: confined},
		{name: "OpensSocket", unfit: confined},
		{name: "StartsProcess", unfit: confined},
		{name: "Allocates", env: "WRITE_EARLY=1", unfit: confined},
	} {
		build, err := prepare(c.name, strings.Fields(c.env)...)
		fixture.Must(t, os.RemoveAll(m.Path("written")))
		if err == nil {
			_, err = build.Run(t.Context(), 0, NewRound())
		}
		unfit, _ := errors.AsType[Unfit](err)
		if (err == nil) != (c.unfit == "") || !strings.Contains(string(unfit), c.unfit) {
			t.Errorf("%s %s: got %v, want %q", c.name, c.env, err, c.unfit)
		}
		if _, err := os.Stat(m.Path("written")); err == nil {
			t.Errorf("%s %s wrote a file although it was confined", c.name, c.env)
		}
	}

	// The timer cannot count more than the CPU time around it, which the sleep would add to a wall clock.
	build, _ := prepare("Clock")
	sample, err := build.Run(t.Context(), 0, NewRound())
	fixture.Must(t, err)
	timed, used := sample.Metrics[result.Time], sample.Metrics["used-sec/op"]
	if timed <= 0 || timed > 1.01*used || sample.Metrics["cores"] != 1 {
		t.Errorf("the time is not CPU time on one core: %v", sample.Metrics)
	}
}
