package load

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"whet.example/whet/internal/formats/result"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// played is a shard that has counted some replies, with no server and no clock.
func played(p Plan, index int, late time.Duration, count func(*recorder)) *generator {
	g := &generator{Options: Options{Shard: &Shard{p, index}, Buckets: p.Buckets}, start: noon.Add(late), recorder: newRecorder(p.Buckets)}
	g.recorder.keepSeconds = true
	count(g.recorder)
	return g
}

func (g *generator) written() []string {
	return g.outcome(g.recorder.result(2500*time.Millisecond), pacing{}, "").lines(g.recorder.seconds)
}

func merged(lines ...[]string) (*result.Load, string) {
	var reader Reader
	for _, line := range slices.Concat(lines...) {
		reader.Line(line)
	}
	r, gaps := reader.Merge()
	var text strings.Builder
	for _, g := range gaps {
		fmt.Fprintf(&text, "%s %s (%s)\n", g.What, g.Why, g.Detail)
	}
	return r, text.String()
}

func TestMergedShardsAreWhatOneMachineWouldHaveCounted(t *testing.T) {
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		plan := Plan{Shards: 1 + random.IntN(5), Start: noon, Buckets: []time.Duration{time.Millisecond, time.Second}}
		whole := newRecorder(plan.Buckets)
		var shards []*generator
		for i := range plan.Shards {
			shards = append(shards, played(plan, i, 0, func(*recorder) {}))
		}
		for second := 1; second <= 3; second++ {
			for i, g := range shards {
				// The shards differ widely in count and in latency, so that no average would do.
				for range random.IntN(4000) >> i {
					r := reply{status: []int{200, 200, 404, 503}[random.IntN(4)], sent: 70, received: random.Int64N(900)}
					if r.err = map[int]error{0: errTimeout, 1: errors.New("not HTTP")}[random.IntN(50)]; r.err != nil {
						r.status = 0
					}
					latency := time.Duration(math.Exp(random.Float64() * float64(14+4*i)))
					g.recorder.stripes[0].add(r, latency)
					whole.stripes[0].add(r, latency)
				}
				if second < 3 {
					g.recorder.flush(second)
				}
			}
			if second < 3 {
				whole.flush(second)
			}
		}
		var lines []string
		for _, g := range shards {
			lines = append(lines, g.written()...)
		}
		random.Shuffle(len(lines), reflect.Swapper(lines))
		got, gaps := merged(lines)
		want := whole.result(2500 * time.Millisecond)
		if gaps != "" || len(got.Series) != 2 {
			t.Fatalf("seed %d: %d seconds, and %s", seed, len(got.Series), gaps)
		}
		for i, s := range want.Series {
			near := func(a, b time.Duration) bool { return a >= b && a <= b+b/100 }
			if g := got.Series[i]; g.Requests != s.Requests || g.Errors != s.Errors || !near(g.P50, s.P50) || !near(g.P99, s.P99) {
				t.Errorf("seed %d: second %+v, want %+v", seed, g, s)
			}
		}
		addWarnings(want, pacing{}, "")
		if got.Job, got.Series, want.Series = nil, nil, nil; !reflect.DeepEqual(got, want) {
			t.Errorf("seed %d:\n got %+v\nwant %+v", seed, got, want)
		}
	}
}

func TestShardsTogetherSendEachRequestOnce(t *testing.T) {
	for _, rate := range []float64{0, 5000} {
		var mu sync.Mutex
		var seen, want []string
		s, _ := serve(t, false, func(_ http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			seen = append(seen, r.URL.Path)
		})
		var lines [][]string
		for i := range 3 {
			o := options(t, get(s.URL+"/0/{{counter}}"), get(s.URL+"/1/{{counter}}"))
			o.Rate = rate
			o.Split(i, Plan{Shards: 3})
			r := Run(context.Background(), o)
			if lines = append(lines, r.Record); r.TargetRate != rate/3 || o.Connections != []int{2, 1, 1}[i] {
				t.Errorf("shard %d had a rate of %v and %d connections", i, r.TargetRate, o.Connections)
			}
		}
		for i := range 40 {
			want = append(want, fmt.Sprintf("/%d/%d", i%2, i+1))
		}
		slices.Sort(want)
		if slices.Sort(seen); !slices.Equal(seen, want) {
			t.Errorf("at rate %v, the server saw %q", rate, seen)
		}
		if r, _ := merged(lines...); r.Requests != 40 || r.Statuses["200"] != 40 || r.TargetRate != rate || r.Job.Shards[0].Requests != 14 {
			t.Errorf("at rate %v, merged %+v", rate, r)
		}
	}
}

func TestWhatIsWrongWithTheShardsIsSaid(t *testing.T) {
	plan := Plan{Subject: "GET shop", Shards: 3, Start: noon, Rate: 30}
	faster, other := plan, plan
	faster.Rate, other.Name, other.Start = 60, "other", noon.Add(time.Hour)
	some := func(n int, r reply) func(*recorder) {
		return func(to *recorder) {
			for range n {
				to.stripes[0].add(r, time.Millisecond)
			}
			to.flush(1)
		}
	}
	shard := func(p Plan, index int, late time.Duration, n int) []string {
		return played(p, index, late, some(n, reply{status: 200})).written()
	}
	a, b, c := shard(plan, 0, 0, 1), shard(plan, 1, 0, 10), shard(plan, 2, 0, 100)
	signalled := played(plan, 2, 0, some(5, reply{status: 200}))
	signalled.abandoned.Store(true)
	cut := signalled.written()
	refused := played(plan, 2, 0, some(20, reply{err: &connectError{errors.New("no route")}})).written()
	for _, test := range []struct {
		name     string
		lines    [][]string
		requests int64
		status   string // of shard 2
		gap      string
	}{
		{"whole", [][]string{a, b, c}, 111, Whole, ""},
		{"missing", [][]string{b}, 10, Missing, "shards 0 and 2 of 3 left no result here, so these figures cover only 1 of the 3"},
		{"a log twice", [][]string{a, b, c, c}, 111, Doubled, "shard 2 of 3 came more than once"},
		{"a second run", [][]string{shard(plan, 2, time.Minute, 1000), a, b, c}, 111, Doubled, "shard 2 of 3 ran more than once"},
		{"a retry", [][]string{a, b, cut, shard(plan, 2, time.Second, 1000)}, 1011, Doubled, "shard 2 of 3 started late"},
		{"late", [][]string{a, b, shard(plan, 2, time.Second, 100)}, 111, Delayed, "by up to 1 s; all shards ran at once for 1.5 s of the 3.5 s"},
		{"too late", [][]string{a, b, shard(plan, 2, time.Minute, 100)}, 111, Delayed, "at no time did all shards run at once"},
		{"interrupted", [][]string{a, b, cut}, 16, Interrupted, "shard 2 of 3 ended early"},
		{"unreachable", [][]string{a, b, refused}, 31, Unreachable, "shard 2 of 3 reached no server"},
		{"other flags", [][]string{shard(faster, 2, 0, 100), a, b}, 11, Missing, "shard 2/3 is from another job, and is left out (it has --rate 60, and the merged job has --rate 30)"},
		{"another job", [][]string{a, b, c, shard(other, 2, time.Hour, 7)}, 111, Whole, `another job, and is left out (it has --job other, and the merged job has no --job`},
		{"the later of two jobs", [][]string{c, shard(other, 2, time.Hour, 7)}, 7, Whole, "another job"},
		{"cut short", [][]string{a, b, {c[0], c[1][:len(c[1])-9]}}, 11, Missing, "shard 2/3 is cut short or damaged"},
		{"changed", [][]string{a, b, {c[0], c[1][:80] + "AAAAAAAA" + c[1][88:]}}, 11, Missing, "shard 2/3 is cut short or damaged"},
		{"cut short, and whole", [][]string{a, b, {c[1][:90]}, c}, 111, Whole, ""},
		{"the tail of a log", [][]string{a, b, c[1:]}, 111, Whole, "shard 2 of 3 lost the lines that give each second"},
		{"on one line", [][]string{{strings.Join(slices.Concat(a, b, c), "")}}, 111, Whole, ""},
		{"newer", [][]string{a, b, {"whet-shard:2:anything"}}, 11, Missing, "written by a later whet"},
	} {
		r, gaps := merged(test.lines...)
		if r.Requests != test.requests || r.Job.Shards[2].Status != test.status || !strings.Contains(gaps, test.gap) || (test.gap == "") != (gaps == "") {
			t.Errorf("%s: %d requests, status %s, gaps:\n%s", test.name, r.Requests, r.Job.Shards[2].Status, gaps)
		}
	}
}

func TestTheLastSecondCountsAShardThatEndedWithinIt(t *testing.T) {
	var lines [][]string
	for i, elapsed := range []time.Duration{time.Second, 700 * time.Millisecond} {
		g := played(Plan{Shards: 2}, i, 0, func(r *recorder) { r.stripes[0].add(reply{status: 200}, time.Millisecond) })
		lines = append(lines, g.outcome(g.recorder.result(elapsed), pacing{}, "").lines(g.recorder.seconds))
	}
	if r, _ := merged(lines...); len(r.Series) != 1 || r.Series[0].Requests != 2 {
		t.Errorf("got %+v", r.Series)
	}
}

func TestALongLoadsLogStaysSmallAndItsTotalsComeLast(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	g := played(Plan{Shards: 1}, 0, 0, func(r *recorder) {
		for range 100000 {
			r.stripes[0].add(reply{status: 200}, time.Duration(1e5*math.Exp(random.Float64()*9)))
		}
		r.flush(1)
		r.seconds = slices.Repeat(r.seconds, 800)
	})
	lines, size := g.written(), 0
	for _, s := range g.recorder.seconds {
		size += len(s.Latencies)
	}
	if longest := len(slices.MaxFunc(lines, func(a, b string) int { return len(a) - len(b) })); longest >= 4096 || size > secondsSize || g.recorder.seconds[0].Latencies[0] == secondBits {
		t.Errorf("a line of %d bytes, and seconds of %d", longest, size)
	}
	if r, gaps := merged(lines[len(lines)-8:]); r == nil || r.Requests != 100000 {
		t.Errorf("the last lines gave %+v and %s", r, gaps)
	}
}

func TestAShardWaitsForItsStart(t *testing.T) {
	start := time.Now().Add(60 * time.Millisecond)
	if err := WaitUntil(context.Background(), start); err != nil || time.Now().Before(start) {
		t.Errorf("it returned early, with %v", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	if cancel(); WaitUntil(ctx, start.Add(time.Hour)) == nil {
		t.Error("it was not interrupted")
	}
}

// The sum hides the totals from a fuzzer, so they are fuzzed before it is taken.
func FuzzMerge(f *testing.F) {
	g := played(Plan{Shards: 2, Rate: 5}, 1, 0, func(r *recorder) {
		r.stripes[0].add(reply{status: 500}, time.Millisecond)
		r.stripes[0].add(reply{err: errTimeout}, time.Second)
		r.flush(1)
	})
	whole, _ := json.Marshal(g.outcome(g.recorder.result(time.Second), pacing{}, ""))
	f.Add(strings.Join(g.written(), " "), whole, []byte(g.recorder.seconds[0].Latencies))
	f.Fuzz(func(t *testing.T, line string, text, latencies []byte) {
		lines := []string{line}
		if o := new(outcome); json.Unmarshal(text, o) == nil {
			lines = append(lines, o.lines([]secondCounts{{Requests: 100, Latencies: latencies}})...)
		}
		if r, _ := merged(lines); r != nil {
			if _, err := json.Marshal(r); err != nil || r.Errors > r.Requests {
				t.Errorf("%v in %+v", err, r)
			}
		}
	})
}
