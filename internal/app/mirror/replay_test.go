package mirror

import (
	"context"
	"net/http"
	"net/http/pprof"
	"slices"
	"strings"
	"testing"
	"time"

	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/traffic"
)

func TestSchedule(t *testing.T) {
	const ms = time.Millisecond
	at := func(d time.Duration) time.Time { return time.Unix(1e9, 0).Add(d) }
	entries := []time.Time{at(0), at(0), at(2100 * ms), at(2100 * ms)}
	for pace, want := range map[Pace][]time.Duration{
		{}:                   {0, 0, 0, 0},
		{Speed: 1}:           {0, 500 * ms, 2100 * ms, 2100 * ms},
		{Speed: 10}:          {0, 50 * ms, 210 * ms, 210 * ms},
		{Speed: 1, Rate: 10}: {0, 100 * ms, 200 * ms, 300 * ms},
	} {
		if got := pace.Schedule(entries); !slices.EqualFunc(got, want, func(a, b time.Duration) bool { return a.Round(ms) == b }) {
			t.Errorf("%+v: got %v", pace, got)
		}
	}
}

func TestReplayGivesUpOnAServerThatNeverAnswers(t *testing.T) {
	mute := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	for _, o := range []Options{options(serve(t, says("")), mute), options(mute, serve(t, says(""))), options(mute, nil)} {
		if r, err := replay(t, o, items("GET", 1000)); err == nil || !strings.Contains(err.Error(), mute.Host) || r.Requests > 2*hopeless {
			t.Errorf("got %d requests, and %v", r.Requests, err)
		}
	}
}

func TestProfilesOrAGap(t *testing.T) {
	profiled := http.NewServeMux()
	profiled.HandleFunc("/debug/pprof/", pprof.Index)
	profiled.HandleFunc("/debug/pprof/profile", pprof.Profile)
	profiled.HandleFunc("/items/", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 900_000)) })
	m := New(options(serve(t, profiled.ServeHTTP), serve(t, says(strings.Repeat("\x00", 900_000)))))
	sending, sent := context.WithCancel(t.Context())
	old, new := m.Profile(t.Context(), sending, false, nil, nil), m.Profile(t.Context(), sending, true, nil, nil)
	<-old.Started
	m.Replay(t.Context(), t.Context(), func(i int) traffic.Entry { return items("GET", 20)[i] }, make([]time.Duration, 20))
	sent()
	if cost, gaps := new.Wait(); cost != nil || len(gaps) != 1 || !strings.Contains(gaps[0].Why, "not a profile") {
		t.Errorf("got %+v, %+v", cost, gaps)
	}
	if cost, gaps := old.Wait(); len(gaps) > 0 || cost.Requests != 20 || cost.BytesPerRequest < 300_000 {
		t.Fatalf("got %+v, %+v", cost, gaps)
	}
	t.Setenv("WHET_DIR", t.TempDir())
	r, err := run.StoreFor("").Create(run.Manifest{Kind: run.Attach})
	if err != nil || old.Store(r, m.Result().Old) != nil || len(r.Workloads[0].Profiles) < 3 {
		t.Errorf("got %+v, %v", r, err)
	}
}
