//go:build slow

package diagnose_test

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"whet.example/whet/internal/app/diagnose"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
)

const window = 500 * time.Millisecond

// burner is a function that costs only its own time. Each copy has its own name in a profile.
func burner(names ...string) string {
	code := "\n-- burn.go --\npackage m\n\nvar Sink []byte\n"
	for _, name := range names {
		code += "\nfunc " + name + `(n int) {
	x := byte(0)
	for i := range n {
		x = x*31 + byte(i)
	}
	Sink = append(make([]byte, 0, 100), x)
}
`
	}
	return code
}

func find(t *testing.T, d *diagnose.Diagnosis, function string) result.Finding {
	t.Helper()
	i := slices.IndexFunc(d.Findings, func(f result.Finding) bool { return f.Function == function })
	if i < 0 {
		t.Fatalf("no finding in %s: %+v", function, d.Diagnosis)
	}
	return d.Findings[i]
}

func TestSetUpIsNeverBlamed(t *testing.T) {
	t.Parallel()
	m := fixture.New(t, burner("Setup", "Work")+`
-- m_test.go --
package m

import (
	"os"
	"testing"
)

const heavy = 40_000_000

func init() { Setup(heavy / 4) }

func TestMain(m *testing.M) {
	Setup(heavy / 4)
	os.Exit(m.Run())
}

func BenchmarkLoop(b *testing.B) {
	Setup(heavy)
	for b.Loop() {
		Work(1000)
	}
	Setup(heavy)
}

func BenchmarkReset(b *testing.B) {
	Setup(heavy)
	b.ResetTimer()
	for i := 0; i < b.N; i++ {
		Work(1000)
	}
}

func BenchmarkStopped(b *testing.B) {
	for range b.N {
		b.StopTimer()
		Setup(500_000)
		b.StartTimer()
		Work(1_000_000)
	}
}

func BenchmarkHelper(b *testing.B) {
	Setup(heavy)
	b.Run("sub", func(b *testing.B) {
		repeat(b, func() { Work(1000) })
	})
}

func repeat(b *testing.B, f func()) {
	for range b.N {
		f()
	}
}

func BenchmarkOnAnotherGoroutine(b *testing.B) {
	done := make(chan bool)
	go func() {
		Setup(2 * heavy)
		close(done)
	}()
	<-done
	for b.Loop() {
		Work(1000)
	}
}

func BenchmarkParallel(b *testing.B) {
	Setup(heavy)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			Work(1000)
		}
	})
}
`)
	d := diagnose.Run(m.Program, m.Profile(window))
	for _, f := range d.Findings {
		if f.Function == "m.Setup" || !strings.HasPrefix(f.Function, "m.") {
			t.Errorf("%s is blamed, in %+v", f.Function, f.Benchmarks)
		}
	}
	work := find(t, d, "m.Work")
	if len(work.Benchmarks) != 6 || work.Benchmarks[5].Share < 0.6 {
		t.Errorf("the work should be most of each benchmark: %+v", work.Benchmarks)
	}
}

func TestAShortBenchmarkIsNotDrowned(t *testing.T) {
	t.Parallel()
	m := fixture.New(t, burner("Long", "Short")+`
-- m_test.go --
package m

import "testing"

func BenchmarkLong(b *testing.B) {
	for b.Loop() {
		Long(50_000_000)
	}
}

func BenchmarkShort(b *testing.B) {
	for b.Loop() {
		Short(200)
	}
}
`)
	r := m.Profile(window)
	d := diagnose.Run(m.Program, r)
	short := find(t, d, "m.Short")
	if long := find(t, d, "m.Long"); long.Share < 0.6 || short.Share < 0.6 || short.Rule != "hot-spot" || short.Fixable {
		t.Errorf("got %+v and %+v", long, short)
	}
	// 100 bytes take a block of 112.
	if short.AllocsPerOp < 0.9 || short.AllocsPerOp > 1.1 || short.BytesPerOp < 100 || short.BytesPerOp > 125 {
		t.Errorf("got %v allocations and %v bytes per operation", short.AllocsPerOp, short.BytesPerOp)
	}
	if !slices.IsSortedFunc(d.Findings, func(a, b result.Finding) int { return cmp.Compare(b.Share, a.Share) }) {
		t.Error("the findings are not heaviest first")
	}

	t.Run("a damaged profile is a gap, and the rest is read", func(t *testing.T) {
		cpu := r.Workloads[0].Profiles[0]
		fixture.Must(t, os.WriteFile(r.File(cpu.File), []byte("\x1f\x8b"), 0o644))
		d := diagnose.Run(m.Program, r)
		find(t, d, "m.Short")
		if cpu.Kind != run.CPU || !slices.ContainsFunc(d.Gaps, func(g result.Gap) bool { return strings.Contains(g.Why, "cut short") }) {
			t.Errorf("gaps: %+v", d.Gaps)
		}
	})
}

const slug = `
-- lib/lib.go --
package lib

import "regexp"

func Matcher() func(string) bool {
	return func(s string) bool {
		return regexp.MustCompile("[a-z]+").MatchString(s)
	}
}
-- m.go --
package m

import "m/lib"

func Valid(s string) bool { return lib.Matcher()(s) }
-- m_test.go --
package m

import "testing"

func BenchmarkValid(b *testing.B) {
	for range b.N {
		Valid("abc")
	}
}
`

func TestAFindingNamesTheLineAndKeepsItsIDWhenLinesMove(t *testing.T) {
	t.Parallel()
	var ids []string
	for moved, archive := range []string{slug, strings.Replace(slug, "func Matcher", "// Moved.\nfunc Matcher", 1)} {
		m := fixture.New(t, archive)
		f := diagnose.Run(m.Program, m.Profile(window)).Findings[0]
		line := f.Lines[0]
		if f.Rule != "regexp-compile-per-call" || f.Function != "m/lib.Matcher" || f.File != m.Path("lib/lib.go") || f.Line != 7+moved || f.Module != "m" || !f.Fixable {
			t.Errorf("got %+v", f)
		}
		if marked := line.Source[line.Start:line.End]; marked != `regexp.MustCompile("[a-z]+")` {
			t.Errorf("marked %q", marked)
		}
		if f.Mechanisms[0].Name != "regexp.MustCompile" || f.ReachedFrom.Function != "m.Valid" || f.ReachedFrom.Line != 5 {
			t.Errorf("got %+v, reached from %+v", f.Mechanisms, f.ReachedFrom)
		}
		ids = append(ids, f.ID)
	}
	if ids[0] != ids[1] {
		t.Errorf("the id changed: %q", ids)
	}
}

// Each of these looks like a rule's fault, and is not.
func TestLookalikesAreOnlyHotSpots(t *testing.T) {
	t.Parallel()
	m := fixture.New(t, `
-- m.go --
package m

import "reflect"

func Vowels(text string) (n int) {
	for _, r := range text {
		if r == 'a' || r == 'e' {
			n++
		}
	}
	return n
}

type Message struct {
	Questions [][8]string
	Rest      [32]int
}

func (m *Message) Unpack(count int) {
	m.Questions = nil
	for range count {
		m.Questions = append(m.Questions, [8]string{})
	}
}

var bound any

func Bind(target any) {
	bound = reflect.ValueOf(target).Elem().Interface()
	walk(target)
}

func walk(any) {}
-- m_test.go --
package m

import "testing"

var sink int

func BenchmarkSameCall(b *testing.B) {
	b.Run("text", func(b *testing.B) {
		for range b.N {
			sink = Vowels("a benchmark repeats its call on purpose")
		}
	})
}

func BenchmarkOneElement(b *testing.B) {
	for m := new(Message); b.Loop(); {
		m.Unpack(1)
	}
}

func BenchmarkAnyType(b *testing.B) {
	for m := new(Message); b.Loop(); {
		Bind(m)
	}
}
`)
	d := diagnose.Run(m.Program, m.Profile(window))
	for _, function := range []string{"m.Vowels", "m.(*Message).Unpack", "m.Bind"} {
		if f := find(t, d, function); f.Rule != "hot-spot" {
			t.Errorf("%s: %s: %s", function, f.Rule, f.Message)
		}
	}
}

func TestWaitingIsFoundOrIsAGap(t *testing.T) {
	t.Parallel()
	m := fixture.New(t, `
-- m.go --
package m

import (
	"sync"
	"time"
)

var mu sync.Mutex

func Locked() {
	mu.Lock()
	time.Sleep(time.Millisecond)
	mu.Unlock()
}

func Asleep() { time.Sleep(time.Millisecond) }
-- m_test.go --
package m

import "testing"

func BenchmarkLocked(b *testing.B) {
	b.SetParallelism(4)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			Locked()
		}
	})
}

func BenchmarkAsleep(b *testing.B) {
	for b.Loop() {
		Asleep()
	}
}
`)
	d := diagnose.Run(m.Program, m.Profile(window))
	if f := find(t, d, "m.Locked"); f.Cost != "waiting" || f.Share < 0.5 || !strings.Contains(f.Message, "lock") {
		t.Errorf("got %+v", f)
	}
	if !slices.ContainsFunc(d.Gaps, func(g result.Gap) bool {
		return strings.Contains(g.What, "BenchmarkAsleep") && strings.Contains(g.Why, "no CPU in use")
	}) {
		t.Errorf("the sleep went unmentioned: %+v", d.Gaps)
	}
}

func TestTimeInTheBenchmarksLoopIsNotIdle(t *testing.T) {
	t.Parallel()
	m := fixture.New(t, `
-- m_test.go --
package m

import "testing"

func BenchmarkNext(b *testing.B) {
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
		}
	})
}
`)
	r := m.Profile(window)
	for i, p := range r.Workloads[0].Profiles {
		if p.Kind != run.CPU {
			continue
		}
		// The window becomes the CPU time that was sampled, so that a busy machine leaves no idle time.
		set, err := input.ReadProfile(r, p)
		fixture.Must(t, err)
		r.Workloads[0].Profiles[i].Seconds = float64(set.Sum("cpu")) / 1e9
	}
	for _, g := range diagnose.Run(m.Program, r).Gaps {
		if strings.Contains(g.Why, "no CPU in use") {
			t.Errorf("got %+v", g)
		}
	}
}

func TestALeakIsToldFromAPool(t *testing.T) {
	t.Parallel()
	m := fixture.New(t, `
-- m.go --
package m

import (
	"sync"
	"time"
)

func Leak() {
	done := make(chan int)
	go func() { done <- 1 }()
	time.Sleep(10 * time.Microsecond)
}

var jobs = make(chan int)

var start = sync.OnceFunc(func() {
	for range 50 {
		go func() {
			for range jobs {
			}
		}()
	}
})

func Pool() {
	start()
	jobs <- 1
}
-- m_test.go --
package m

import "testing"

func BenchmarkBoth(b *testing.B) {
	for b.Loop() {
		Leak()
		Pool()
	}
}
`)
	leaks := slices.DeleteFunc(diagnose.Run(m.Program, m.Profile(window)).Findings, func(f result.Finding) bool { return f.Rule != "goroutine-leak" })
	if len(leaks) != 1 || leaks[0].Function != "m.Leak" || leaks[0].Line != 10 || !strings.HasPrefix(leaks[0].Mechanisms[0].Name, "chan send") {
		t.Errorf("got %+v", leaks)
	}
}

func TestAnEmptyLoopIsSeenOnABusyMachine(t *testing.T) {
	t.Parallel()
	m := fixture.New(t, `-- m_test.go --
package m

import "testing"

func twice(n int) int { return n * 2 }

func BenchmarkDiscarded(b *testing.B) {
	for i := 0; i < b.N; i++ {
		twice(i)
	}
}
`)
	r := m.Profile(300 * time.Millisecond)
	r.Workloads[0].Metrics[result.Time] = 12e-9 // most of it spent waiting for a core
	if flaws := diagnose.Run(m.Program, r).Benchmarks[0].Flaws; len(flaws) != 1 || flaws[0].Kind != run.RemovedWork {
		t.Errorf("got %+v", flaws)
	}
	r.Workloads[0].Profiles = nil
	if flaws := diagnose.Run(m.Program, r).Benchmarks[0].Flaws; len(flaws) != 0 {
		t.Errorf("with no profile to go by, got %+v", flaws)
	}
}
