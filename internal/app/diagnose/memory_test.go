package diagnose_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/app/diagnose"
	"whet.example/whet/internal/formats/prof"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/stats"
)

// In a stated stack, a function of this program stands for the line whose comment is its name.
const memoryProgram = `package main

import (
	"runtime"
	"runtime/debug"
	"syscall"
	"time"
)

type record struct{ owner string }

var table = map[string]*record{}

var reply []byte

func fill(key string) {
	table[key] = &record{key} // fill
}

func answer() {
	reply = make([]byte, len(table)) // answer
}

func load(fd int) byte {
	data, _ := syscall.Mmap(fd, 0, 4096, syscall.PROT_READ, syscall.MAP_SHARED) // load
	return data[0]
}

func encode(n int) byte { // encode
	var scratch [32 << 10]byte
	scratch[n] = 1
	return scratch[n/2]
}

func walk(n int) int {
	return walk(n-1) + 1 // walk
}

func count(counts []int64, worker int) {
	for {
		counts[worker]++ // count
	}
}

func pin(stop chan int) {
	runtime.LockOSThread()
	<-stop // pin
}

func await(done *bool) {
	for !*done {
		runtime.Gosched() // await
	}
}

func poll(done *bool) {
	for !*done {
		time.Sleep(time.Millisecond) // poll
	}
}

func newKey(n int) string {
	return time.Duration(n).String() // newKey
}

func remember(n int) { fill(newKey(n)) }

func main() {
	debug.SetMemoryLimit(100 << 20)
	counts := make([]int64, 2)
	for w := range counts {
		go count(counts, w)
	}
}
`

const mib = 1 << 20

// statedRun is a run of a command whose evidence a test states.
type statedRun struct {
	*run.Run
	m *fixture.Module
	t *testing.T
}

func newStatedRun(t *testing.T, m *fixture.Module) statedRun {
	w := run.Workload{Kind: run.Command, Package: "m", Name: "m", Usage: &result.Usage{}}
	return statedRun{&run.Run{Path: t.TempDir(), Manifest: run.Manifest{Kind: run.Program, Procs: 2, Workloads: []run.Workload{w}}}, m, t}
}

func (r statedRun) store(p run.Profile, content []byte) {
	w := &r.Workloads[0]
	var err error
	p.File, err = r.Store(fmt.Sprint(p.Kind, len(w.Profiles)), content)
	fixture.Must(r.t, err)
	w.Profiles = append(w.Profiles, p)
}

// profile adds one. Each stack is its functions, innermost first.
func (r statedRun) profile(p run.Profile, types []stack.Type, stacks map[string][]int64) {
	b := stack.NewBuilder(stack.Header{Kind: p.Kind, Types: types})
	for _, text := range slices.Sorted(maps.Keys(stacks)) {
		var frames []stack.Frame
		for _, name := range strings.Fields(text) {
			f := stack.Frame{Function: name, File: "runtime/proc.go", Line: 1}
			if before, _, isOwn := strings.Cut(memoryProgram, "// "+name+"\n"); isOwn {
				f = stack.Frame{Function: "main." + name, File: r.m.Path("main.go"), Line: 1 + strings.Count(before, "\n")}
			}
			frames = append(frames, f)
		}
		b.Add(frames, nil, stacks[text]...)
	}
	r.store(p, prof.Bytes(b.Set()))
}

// cpu adds a profile of one second.
func (r statedRun) cpu(samples map[string]int64) {
	stacks := map[string][]int64{}
	for text, n := range samples {
		stacks[text] = []int64{n, n * 1e7}
	}
	r.profile(run.Profile{Kind: run.CPU, Ops: 1, Seconds: 1}, []stack.Type{{Name: "samples", Unit: "count"}, {Name: "cpu", Unit: "nanoseconds"}}, stacks)
}

func (r statedRun) goroutines(at float64, stacks map[string][]int64) {
	r.profile(run.Profile{Kind: run.Goroutine, At: at}, []stack.Type{{Name: "goroutine", Unit: "count"}}, stacks)
}

// readings adds five, a second apart, of a process whose figures differ from a plain one's as given.
func (r statedRun) readings(figures func(second float64) map[string]float64) {
	for second := range 5 {
		s := float64(second)
		all := map[string]float64{
			"time_ns": s * 1e9, "user_ns": (s + 1) * 1e9, "agent_gc_cycles": 0, "gomemlimit_is_set": 0, "RssAnon": 120 << 10, "VmData": 200 << 10,
			"/memory/classes/total:bytes": 120 * mib, "/gc/gomemlimit:bytes": math.MaxInt64, "/gc/gogc:percent": 100,
		}
		maps.Copy(all, figures(s))
		var text []byte
		for name, value := range all {
			text = fmt.Appendln(text, name, value)
		}
		r.store(run.Profile{Kind: run.Metrics, At: s}, text)
	}
}

// busyCollector states a full table, and a collector that takes half of the CPU for the garbage of answer.
func (r statedRun) busyCollector(more map[string]float64) {
	types := []stack.Type{{Name: "alloc_objects"}, {Name: "alloc_space"}, {Name: "inuse_objects"}, {Name: "inuse_space"}}
	heap := map[string][]int64{"fill": {2e6, 90 * mib, 2e6, 90 * mib}, "answer": {1e6, 4000 * mib, 0, 0}}
	r.profile(run.Profile{Kind: run.Heap, At: 5}, types, heap)
	r.profile(run.Profile{Kind: run.Alloc, Ops: 1}, types, heap)
	r.cpu(map[string]int64{"runtime.gcBgMarkWorker": 70, "answer runtime.main": 30})
	r.readings(func(s float64) map[string]float64 {
		figures := map[string]float64{
			"gc_cycles": 10 * s, "/cpu/classes/gc/total:cpu-seconds": s / 2, "/gc/heap/live:bytes": 90 * mib, "/gc/heap/goal:bytes": 180 * mib, "/gc/scan/heap:bytes": 70 * mib,
		}
		maps.Copy(figures, more)
		return figures
	})
}

// timePadding states the timing of the one suspect.
func (r statedRun) timePadding(trial diagnose.PaddingTrial) {
	suspects := diagnose.Run(r.m.Program, r.Run).Suspects
	if len(suspects) != 1 {
		r.t.Fatalf("got the suspects %+v", suspects)
	}
	fixture.Must(r.t, r.Write(diagnose.PaddingName, map[string]diagnose.PaddingTrial{suspects[0].Key: trial}))
}

func TestMemoryFindings(t *testing.T) {
	t.Parallel()
	m := fixture.New(t, "-- main.go --\n"+memoryProgram)
	if m.Suite.Tool.Env.GOOS == "windows" {
		t.Skip("the program uses mmap")
	}
	for name, c := range map[string]struct {
		state func(statedRun)
		// want is the start of the first finding, and parts of its text. Without it, none of the memory rules may report.
		want []string
	}{
		"mapped memory grows": {func(r statedRun) {
			r.cpu(map[string]int64{"syscall.Mmap load": 30})
			r.readings(func(s float64) map[string]float64 {
				return map[string]float64{"RssAnon": (120 + 5*s) * 1024, "VmData": (200 + 5*s) * 1024}
			})
		}, []string{"off-heap-memory main.load", "grew by 15.7 MB", "syscall.Mmap is never released", "21 MB the rest"}},
		"one mapping is touched bit by bit": {state: func(r statedRun) {
			r.readings(func(s float64) map[string]float64 {
				return map[string]float64{"RssAnon": (120 + 20*s) * 1024, "RssFile": 20 * s * 1024}
			})
		}},
		"a cache in C fills up": {state: func(r statedRun) {
			r.readings(func(s float64) map[string]float64 {
				return map[string]float64{"RssAnon": (120 + 30*min(s, 2)) * 1024, "VmData": (200 + 30*min(s, 2)) * 1024}
			})
		}},
		"threads pile up": {func(r statedRun) {
			for i := range int64(3) {
				r.profile(run.Profile{Kind: run.Threads, At: float64(i)}, []stack.Type{{Name: "threadcreate"}}, map[string][]int64{"runtime.newm": {5 + 100*i}})
			}
			r.goroutines(2, map[string][]int64{"runtime.chanrecv pin": {200}})
		}, []string{"off-heap-memory main.pin", "threads grew from 5 to 205"}},
		"the heap is at its limit": {func(r statedRun) {
			r.busyCollector(map[string]float64{"/gc/gomemlimit:bytes": 100 * mib, "/gc/heap/goal:bytes": 92 * mib})
		}, []string{"memory-limit main.fill", "(100MiB)", "held by table", "comes from debug.SetMemoryLimit in main"}},
		"a limit with room, and few pointers": {state: func(r statedRun) {
			r.busyCollector(map[string]float64{"/gc/gomemlimit:bytes": 900 * mib, "/gc/scan/heap:bytes": 2 * mib})
		}},
		"a table of pointers":         {func(r statedRun) { r.busyCollector(nil) }, []string{"gc-scan main.fill", "table, a map[string]*record", "store record by value"}},
		"only whet's own collections": {state: func(r statedRun) { r.busyCollector(map[string]float64{"gc_cycles": 0}) }},
		"a large frame": {func(r statedRun) {
			r.cpu(map[string]int64{"runtime.copystack runtime.newstack encode": 40, "answer runtime.main": 20})
		}, []string{"stack-growth main.encode", "scratch takes 32.8 KB"}},
		"a recursion": {func(r statedRun) {
			r.cpu(map[string]int64{"runtime.copystack runtime.newstack answer walk walk walk": 40})
		}, []string{"stack-growth main.walk", "main.walk recurses"}},
		"preemption": {state: func(r statedRun) { r.cpu(map[string]int64{"runtime.gopreempt_m runtime.newstack encode": 40}) }},
		"large stacks": {func(r statedRun) {
			r.goroutines(1, map[string][]int64{"runtime.chanrecv encode": {1000}})
			r.readings(func(float64) map[string]float64 {
				return map[string]float64{"/memory/classes/heap/stacks:bytes": 64 * mib}
			})
		}, []string{"stack-growth main.encode", "1,000 goroutines hold 67.1 MB"}},
		"many small stacks": {state: func(r statedRun) {
			r.goroutines(1, map[string][]int64{"runtime.chanrecv pin": {8000}})
			r.readings(func(float64) map[string]float64 {
				return map[string]float64{"/memory/classes/heap/stacks:bytes": 64 * mib}
			})
		}},
		"neighbours that were not timed": {func(r statedRun) { r.cpu(map[string]int64{"count": 200}) }, []string{"likely false-sharing main.count", "--repeat"}},
		"neighbours on one goroutine":    {state: func(r statedRun) { r.cpu(map[string]int64{"count": 100}) }},
		"padding gains": {func(r statedRun) {
			r.cpu(map[string]int64{"count": 200})
			r.timePadding(diagnose.PaddingTrial{Cores: 2, Speed: result.Comparison{Verdict: stats.Better, Ratio: 0.25, Low: 0.2, High: 0.4}})
		}, []string{"false-sharing main.count", "4.00x faster [2.50, 5.00]"}},
		"padding gains nothing": {state: func(r statedRun) {
			r.cpu(map[string]int64{"count": 200})
			r.timePadding(diagnose.PaddingTrial{Cores: 2, Speed: result.Comparison{Verdict: stats.Same, Ratio: 1, Low: 0.98, High: 1.02}})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newStatedRun(t, m)
			c.state(r)
			checkMemoryFindings(t, diagnose.Run(m.Program, r.Run).Findings, c.want)
		})
	}
}

func TestOneGrowingMapIsOneFinding(t *testing.T) {
	t.Parallel()
	m := fixture.New(t, "-- main.go --\n"+memoryProgram)
	// The finding is where the map is added to, unless that allocates little beside the keys.
	for keys, want := range map[int64]string{20e6: "main.fill 0.79 [Of that, 100 MB is allocated in main.newKey", 50e6: "main.newKey 0.88 [Of that, 50 MB"} {
		r := newStatedRun(t, m)
		types := []stack.Type{{Name: "alloc_objects"}, {Name: "alloc_space"}, {Name: "inuse_objects"}, {Name: "inuse_space"}}
		for i := range int64(5) {
			held := func(size int64) []int64 { return []int64{1e4 * (i + 1), size * (i + 1), 1e4 * (i + 1), size * (i + 1)} }
			r.profile(run.Profile{Kind: run.Heap, At: float64(i)}, types, map[string][]int64{"fill": held(10e6), "newKey": held(keys), "answer": held(8e6)})
		}
		var got []string
		for _, f := range diagnose.Run(m.Program, r.Run).Findings {
			if f.Rule == "retained-memory" {
				got = append(got, fmt.Sprintf("%s %.2f %v", f.Function, f.Share, f.Facts))
			}
		}
		if len(got) != 2 || !strings.HasPrefix(got[0], want) || !strings.HasPrefix(got[1], "main.answer") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestResidentMemoryIsNotAboveThePeak(t *testing.T) {
	t.Parallel()
	m := fixture.New(t, "-- main.go --\n"+memoryProgram)
	r := newStatedRun(t, m)
	r.Workloads[0].Usage.PeakRSS = 130 * mib
	r.readings(func(s float64) map[string]float64 {
		return map[string]float64{"RssAnon": (120 + 20*s) * 1024, "VmData": (200 + 20*s) * 1024}
	})
	if d := diagnose.Run(m.Program, r.Run); len(d.Findings) != 1 || d.Program.PeakRSS != 200*mib || d.Program.Resident.Total != 200*mib {
		t.Errorf("got %+v beside %+v", d.Program, d.Findings)
	}
}

func checkMemoryFindings(t *testing.T, findings []result.Finding, want []string) {
	var texts []string
	for i, f := range findings {
		text := fmt.Sprint(f.Rule, " ", f.Function, ": ", f.Message, f.Facts, f.Advice)
		if f.Likely {
			text = "likely " + text
		}
		texts = append(texts, text)
		isMemory := slices.Contains([]string{"off-heap-memory", "memory-limit", "gc-scan", "false-sharing", "stack-growth"}, f.Rule)
		if isMemory && (want == nil || i > 0) {
			t.Errorf("unwanted: %s", text)
		}
		if first := findings[0]; want != nil && f.Rule == "hot-spot" && (f.Function == first.Function || f.Share >= first.Share) {
			t.Errorf("a vaguer finding of the same cause is left: %s", text)
		}
	}
	if want == nil {
		return
	}
	if len(texts) == 0 || !strings.HasPrefix(texts[0], want[0]) || slices.ContainsFunc(want, func(part string) bool { return !strings.Contains(texts[0], part) }) {
		t.Errorf("got %q, want %q", texts, want)
	}
}
