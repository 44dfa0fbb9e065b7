package fleet

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/fleet/storetest"
	"whet.example/whet/internal/measure/run"
)

// rig is a store, and a client of it that notes its waits and does not wait.
type rig struct {
	*testing.T
	server *storetest.Server
	*Store
	waits []time.Duration
}

var servers = map[string]func() *storetest.Server{Parca: storetest.Parca, Pyroscope: storetest.Pyroscope}

func newRig(t *testing.T, kind string) *rig {
	r := &rig{T: t, server: servers[kind]()}
	t.Cleanup(r.server.Close)
	r.server.OldestPush = 100 * day
	var err error
	if r.Store, err = Open(t.Context(), r.options()); err != nil || r.Kind != kind {
		t.Fatalf("it was not found to be %s: %v", kind, err)
	}
	return r
}

func (r *rig) options() Options {
	return Options{URL: r.server.URL, Progress: progress.Silent{}, sleep: func(_ context.Context, d time.Duration) error {
		r.waits = append(r.waits, d)
		return nil
	}}
}

func both(t *testing.T, test func(*rig)) {
	for kind := range servers {
		t.Run(kind, func(t *testing.T) { test(newRig(t, kind)) })
	}
}

// profileOf has one stack for each value.
func profileOf(name string, values ...int64) *stack.Set {
	h := map[string]stack.Header{
		run.CPU:  {Types: []stack.Type{cpuTime}, PeriodType: cpuTime, Period: usualPeriod},
		run.Heap: {Types: []stack.Type{{Name: "inuse_space", Unit: "bytes"}}},
	}[name]
	b := stack.NewBuilder(h)
	for i, value := range values {
		b.Add([]stack.Frame{{Function: fmt.Sprint("shop.F", i), File: "shop.go", Line: i + 1}}, nil, value)
	}
	return kinds[slices.IndexFunc(kinds, func(k kind) bool { return k.kind == name })].pack(b.Set(), 0)
}

func (r *rig) tryPush(set *stack.Set, at time.Time, labels ...Label) error {
	_, err := r.Push(r.Context(), &Upload{sets: []*stack.Set{set}}, "shop", labels, at)
	return err
}

func (r *rig) push(set *stack.Set, at time.Time, labels ...Label) {
	r.Helper()
	fixture.Must(r, r.tryPush(set, at, labels...))
}

func shop(span Span, selector ...Matcher) Selection {
	return Selection{Service: "shop", Selector: selector, Span: span, Kinds: Kinds()}
}

func (r *rig) pull(sel Selection) *Pulled {
	r.Helper()
	p, err := r.Pull(r.Context(), sel)
	fixture.Must(r, err)
	return p
}

func last(length time.Duration) Span {
	now := time.Now().Truncate(step)
	return Span{now.Add(-length), now}
}

func says(t testing.TB, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("there is no error, want %q", words)
	}
	e := fault.From(err)
	for _, want := range words {
		if text := e.Cause + "\n" + e.Detail + "\n" + e.Remedy; !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
}

func hasGap(p *Pulled, words string) bool {
	return slices.ContainsFunc(p.Gaps, func(g result.Gap) bool { return strings.Contains(g.What+" "+g.Why, words) })
}

func TestASplitRangeCountsEachProfileOnce(t *testing.T) {
	both(t, func(r *rig) {
		for _, limit := range []time.Duration{day, 5 * time.Hour} {
			r.server.LongestQuery = limit
			span, round := last(3*day), Label{"limit", limit.String()}
			// Each is on an edge, and has a bit of its own in the total.
			edges := []time.Duration{-time.Millisecond, 0, limit - time.Millisecond, limit, 2 * limit, 3*day - time.Millisecond, 3 * day}
			for i, at := range edges {
				r.push(profileOf(run.CPU, usualPeriod<<i), span.Since.Add(at), round)
			}
			if got := r.pull(shop(span, Matcher{round.Name, "=", round.Value})).merged[0].Sum("samples"); got != 0b0111110 {
				r.Errorf("with a limit of %v, the profiles counted are %07b", limit, got)
			}
		}
	})
}

func TestSnapshotsAreAveragedAndTimeIsWhatHasProfiles(t *testing.T) {
	both(t, func(r *rig) {
		span := last(time.Hour)
		for i := range 20 {
			for j, size := range []int64{1000, 3000} {
				at, pod := span.Until.Add(-time.Duration(1+30*i+j)*time.Second), Label{"pod", fmt.Sprint(j)}
				r.push(profileOf(run.Heap, size+int64(i%2*200), 50), at, pod)
				r.push(profileOf(run.CPU, 3*usualPeriod), at, pod)
			}
		}
		p := r.pull(shop(span))
		if cpu := p.merged[0]; cpu.Sum("samples") != 120 || cpu.Period != usualPeriod || cpu.Duration != int64(10*time.Minute) {
			r.Errorf("the CPU profile has %d samples of %d ns in %d ns", cpu.Sum("samples"), cpu.Period, cpu.Duration)
		}
		if heap := p.merged[1]; !slices.Equal(heap.Values, []int64{2100, 50}) || heap.snapshots != 40 {
			r.Errorf("the heap is %v, of %d snapshots", heap.Values, heap.snapshots)
		}
		if !hasGap(p, "has profiles only from") || !hasGap(p, "alloc, mutex, block and goroutine had no samples") {
			r.Errorf("the gaps are %v", p.Gaps)
		}
	})
}

func TestAStoreWithOnlyTheMainCallsStillGivesARun(t *testing.T) {
	both(t, func(r *rig) {
		span := last(time.Hour)
		r.push(profileOf(run.CPU, usualPeriod), span.Since)
		r.push(profileOf(run.Heap, 100), span.Since)
		r.server.Old, r.server.Before = true, func(w http.ResponseWriter, req *http.Request) bool {
			path := strings.ToLower(req.URL.Path)
			missing := strings.Contains(path, "label") || strings.HasSuffix(path, "series") || strings.HasSuffix(path, "range")
			if missing {
				http.NotFound(w, req)
			}
			return missing
		}
		if p := r.pull(shop(span)); p.merged[0].Sum("cpu") != usualPeriod || p.merged[0].Duration != int64(time.Hour) || !hasGap(p, "heap came as the sum") {
			r.Errorf("got %+v, with %v", p.merged[0].Set, p.Gaps)
		}
	})
}

func TestLabelsMatchWholeValues(t *testing.T) {
	both(t, func(r *rig) {
		span := last(time.Hour)
		for i, version := range []string{"1.2", "1.20", "1x2", "1.2+b", `a"\,}`} {
			r.push(profileOf(run.CPU, usualPeriod<<i), span.Since, Label{"version", version})
		}
		for text, want := range map[string]int64{"1.2": 1, "1.2.*": 0b1111, "1.2+b": 0b1000, "1x2|1.20": 0b110, `a"\,}`: 0b10000} {
			for _, ignore := range []bool{false, true} {
				m, err := ParseLabel("version="+text, ignore)
				fixture.Must(r, err)
				if got := r.pull(shop(span, m)).merged[0].Sum("samples"); got != want {
					r.Errorf("%s matches %05b, want %05b", m, got, want)
				}
				want ^= 0b11111
			}
		}
	})
}

func TestNoMatchSaysWhatThereIs(t *testing.T) {
	both(t, func(r *rig) {
		span := last(time.Hour)
		r.push(profileOf(run.Heap, 100), span.Since, Label{"version", "1.4"})
		for want, change := range map[string]func(*Selection){
			"no profiles at all":           func(s *Selection) { s.Span = span.Earlier(day) },
			"in that range are:\nshop":     func(s *Selection) { s.Service = "shp" },
			"version is one of: 1.4":       func(s *Selection) { s.Selector = Selector{{"version", "=", "1.5"}} },
			"no profile has the label env": func(s *Selection) { s.Selector = Selector{{"env", "=", "prod"}} },
			"only other types of profile":  func(s *Selection) { s.Kinds = []string{run.CPU} },
		} {
			sel := shop(span)
			change(&sel)
			_, err := r.Pull(r.Context(), sel)
			says(r, err, "no profiles match", want)
		}
	})
}

func TestPyroscopesSilentClippingIsTold(t *testing.T) {
	r := newRig(t, Pyroscope)
	span := last(9 * day)
	r.push(profileOf(run.CPU, usualPeriod), span.Since)
	r.push(profileOf(run.CPU, 2*usualPeriod), span.Until.Add(-time.Hour))
	if p := r.pull(shop(span)); p.merged[0].Sum("samples") != 2 || !hasGap(p, "was clipped") {
		t.Errorf("got %d samples, with %v", p.merged[0].Sum("samples"), p.Gaps)
	}
	_, err := r.Pull(t.Context(), shop(Span{span.Since, span.Since.Add(day)}))
	says(t, err, "clipped to nothing")
	r.server.Lookback = 30 * day
	if p := r.pull(shop(span)); p.merged[0].Sum("samples") != 3 || hasGap(p, "clipped") {
		t.Errorf("with a longer lookback, got %d samples, with %v", p.merged[0].Sum("samples"), p.Gaps)
	}
}

func TestALargeProfileGoesInPartsAndASnapshotIsRefused(t *testing.T) {
	r := newRig(t, Pyroscope)
	span := last(time.Hour)
	r.push(profileOf(run.CPU, slices.Repeat([]int64{usualPeriod}, mostSamples+1)...), span.Since)
	if got := r.pull(shop(span)).merged[0]; got.Sum("samples") != mostSamples+1 || got.Len() != mostSamples+1 {
		t.Errorf("%d samples came back, in %d stacks", got.Sum("samples"), got.Len())
	}
	r.server.MostSamples, r.server.OldestPush = 2, 2*time.Hour
	says(t, r.tryPush(profileOf(run.Heap, 1, 2, 3), span.Since), "the payload is too large", "limit: 2")
	says(t, r.tryPush(profileOf(run.Heap, 1), span.Since.Add(-day)), "takes no profile with that time")
}

func TestMixedBuildsAndMissingStartLinesAreTold(t *testing.T) {
	both(t, func(r *rig) {
		span := last(time.Hour)
		for i, start := range []int{0, 10, 12} {
			set := profileOf(run.CPU, usualPeriod)
			set.Functions[0].Start = start
			r.push(set, span.Since)
			if p := r.pull(shop(span)); hasGap(p, "PGO") != (i == 0) || hasGap(p, "mixes several builds") != (i == 2) {
				r.Errorf("after push %d, the gaps are %v", i, p.Gaps)
			}
		}
	})
}

func TestTypesOfOtherAgents(t *testing.T) {
	var types []profileType
	for _, id := range []string{
		"memory:alloc_space:bytes:space:bytes", "memory:alloc_objects:count:space:bytes:delta", "memory:alloc_space:bytes:space:bytes:delta",
		"parca_agent:samples:count:cpu:nanoseconds:delta", "process_cpu:samples:count:cpu:nanoseconds:delta", "process_cpu:cpu:nanoseconds:cpu:nanoseconds:delta",
		"fgprof:samples:count:wallclock:nanoseconds:delta", "goroutines:goroutines:count:goroutine:count", "block:delay:nanoseconds:contentions:count",
	} {
		p := strings.Split(id, ":")
		types = append(types, profileType{p[0], p[1], p[2], p[3], p[4], len(p) == 6, id})
	}
	var got []string
	for _, k := range kinds {
		for _, f := range k.families(types) {
			got = append(got, fmt.Sprint(k.kind, " ", f.main().Name, " ", f.main().SampleType, " ", len(f)))
		}
	}
	want := []string{"cpu process_cpu cpu 1", "cpu parca_agent samples 1", "alloc memory alloc_space 2", "alloc memory alloc_space 1", "block block delay 1", "goroutine goroutines goroutines 1"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
