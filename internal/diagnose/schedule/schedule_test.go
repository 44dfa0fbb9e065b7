package schedule

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/trace"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"whet.example/whet/internal/formats/result"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line still overrides it
	os.Exit(m.Run())
}

// sleepTime is far longer than a thread waits for a core, so that the sleep is most of its task on a busy machine too.
const sleepTime = 100 * time.Millisecond

func sleeper(ctx context.Context, c chan int) {
	ctx, task := trace.NewTask(ctx, "nap")
	defer task.End()
	trace.WithRegion(ctx, "asleep", func() { time.Sleep(sleepTime) })
	trace.Log(ctx, "password", "hunter22")
	c <- 1
}

func shortTrace(t testing.TB) []byte {
	var b bytes.Buffer
	if err := trace.Start(&b); err != nil {
		t.Fatal(err)
	}
	c := make(chan int)
	for range 3 {
		go sleeper(t.Context(), c)
		<-c
	}
	runtime.GC()
	var wg sync.WaitGroup
	wg.Go(func() { time.Sleep(time.Millisecond) })
	wg.Wait()
	trace.Stop()
	return b.Bytes()
}

func analyze(t testing.TB, data []byte, o Options) (*Analysis, error) {
	path := filepath.Join(t.TempDir(), "trace")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return Analyze(t.Context(), "trace", path, o)
}

func sum(p result.Parts) (total int64) {
	for _, part := range p {
		total += part
	}
	return total
}

// check holds for any analysis.
func check(t testing.TB, a *Analysis) {
	for _, g := range a.Groups {
		if sum(g.Parts) != g.Total || g.Total/g.Count > a.Duration || slices.Min(g.Parts[:]) < 0 {
			t.Errorf("the parts do not add up: %+v", g)
		}
	}
	if _, err := json.Marshal(a.Trace); err != nil {
		t.Error(err)
	}
}

func TestAKnownStory(t *testing.T) {
	data := shortTrace(t)
	a, err := analyze(t, data, Options{})
	if err != nil {
		t.Fatal(err)
	}
	check(t, a)
	const nap = int64(sleepTime)
	// A sleep can begin before the wait for it does, so the waits can add up to less than three sleeps.
	g := a.Groups[slices.IndexFunc(a.Groups, func(g result.GoroutineGroup) bool { return strings.HasSuffix(g.Function, ".sleeper") })]
	if g.Count != 3 || g.Parts[result.PartSleep]+g.Parts[result.PartSched]+g.Parts[result.PartRunning] < 3*nap || g.Parts[result.PartSleep] < nap || a.Waits["sync"] < 2*nap || a.GC.Cycles < 1 || a.GC.Pauses.Count < 2 {
		t.Errorf("got %+v in %+v", g, a.Trace)
	}
	slowest := a.Tasks[0].Slowest[0]
	if a.Tasks[0].Latency.Count != 3 || a.Regions[0].Latency.P50 < nap*99/100 || sum(slowest.Parts) != slowest.Duration || slowest.Longest.Part != "sleep" ||
		slowest.Regions["asleep"] < nap || slowest.Logs[0] != "password: [redacted]" || a.Logs[0] != (result.Logs{Category: "password", Count: 3, First: "[redacted]"}) {
		t.Errorf("got %+v and %+v", a.Tasks, a.Logs)
	}
	if !slices.Contains(a.Wakes, result.Wake{From: "(a timer)", To: g.Function, Reason: "sleep", Count: 3}) || slices.ContainsFunc(a.Groups, func(g result.GoroutineGroup) bool { return g.Function == wrapper }) {
		t.Errorf("got %+v and %+v", a.Wakes, a.Groups)
	}
	// Two windows that meet add up to the whole.
	rapid.Check(t, func(rt *rapid.T) {
		at := rapid.Int64Range(1e6, a.Duration-1).Draw(rt, "at")
		var parts result.Parts
		for _, o := range []Options{{To: at}, {From: at}} {
			half, err := analyze(t, data, o)
			if err != nil {
				rt.Fatal(err)
			}
			check(t, half)
			for _, other := range half.Groups {
				for i := range parts {
					if other.Function == g.Function {
						parts[i] += other.Parts[i]
					}
				}
			}
		}
		if parts != g.Parts {
			rt.Fatalf("%v, and the whole has %v", parts, g.Parts)
		}
	})
}

func TestUtilisationIsThatOfTryingEveryWindow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, lost := &clock{levels: levels{procs: 4}}, []float64{0}
		for range rapid.IntRange(1, 30).Draw(t, "changes") {
			c.collector = rapid.IntRange(0, 4).Draw(t, "collecting")
			for range rapid.IntRange(1, 12).Draw(t, "microseconds") {
				c.advance(c.now + 1000)
				lost = append(lost, lost[len(lost)-1]+float64(c.collector)/4)
			}
		}
		curve := c.utilisation()
		if len(curve) == 0 && len(lost) > 10 {
			t.Fatal("no curve")
		}
		for _, u := range curve {
			window, least := int(u.Window/1000), 1.0
			for i := window; i < len(lost); i++ {
				least = min(least, 1-(lost[i]-lost[i-window])/float64(window))
			}
			if math.Abs(least-u.Least) > 1e-9 {
				t.Fatalf("%+v, want %v", u, least)
			}
		}
	})
}

func TestALongTimelineIsReducedAndLosesNoRunningTime(t *testing.T) {
	a, line, g := new(analyzer), new(Timeline), new(goroutine)
	for range 3 * mostTurns {
		g.entered, a.now = a.now+100, a.now+300
		line.ran(a, g, nil)
	}
	var busy int64
	for _, turn := range line.Cores[0] {
		busy += turn.Busy
	}
	if len(line.Cores[0]) > mostTurns || line.Grain == 0 || busy != 3*mostTurns*200 {
		t.Errorf("%d turns with %d ns", len(line.Cores[0]), busy)
	}
}

// Go's own source tree has traces of the releases that use the older format.
func oldTraces(t testing.TB) (traces [][]byte) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	paths, _ := filepath.Glob(filepath.Join(strings.TrimSpace(string(root)), "src/internal/trace/internal/tracev1/testdata/[hu]*_good"))
	if err != nil || len(paths) == 0 {
		t.Skip("this Go comes without its test data")
	}
	for _, path := range paths {
		data, _ := os.ReadFile(path)
		traces = append(traces, data)
	}
	return traces
}

func TestOldTraces(t *testing.T) {
	formats, tasks := map[string]bool{}, 0
	for _, data := range oldTraces(t) {
		a, err := analyze(t, data, Options{})
		if err != nil || len(a.Gaps) > 0 || a.Parallelism.Cores <= 0 {
			t.Fatal(err, a)
		}
		check(t, a)
		formats[a.Format], tasks = true, tasks+len(a.Tasks)
		if _, err := analyze(t, data[:len(data)/2], Options{}); err == nil || !strings.HasPrefix(err.Error(), "is cut short") {
			t.Error(err)
		}
	}
	if !formats["go1.11"] || !formats["go1.19"] || !formats["go1.21"] || tasks == 0 {
		t.Error(formats, tasks)
	}
}

func TestDamageNeverPanics(t *testing.T) {
	r, whole, read := rand.New(rand.NewPCG(1, 1)), shortTrace(t), 0
	for range 400 {
		data := bytes.Clone(whole)
		data[16+r.IntN(len(data)-16)] = byte(r.Uint32() >> r.IntN(32))
		if a, err := analyze(t, data, Options{Timeline: true}); err == nil {
			check(t, a)
			read++
		}
	}
	if read == 0 || read == 400 {
		t.Errorf("%d of 400 were read", read)
	}
}

func FuzzAnalyze(f *testing.F) {
	f.Add(shortTrace(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		if a, err := analyze(t, data, Options{Timeline: true}); err == nil {
			check(t, a)
		}
	})
}
