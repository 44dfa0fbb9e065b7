package mirror

import (
	"compress/gzip"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/traffic"
	"whet.example/whet/internal/traffic/replies"
)

// liveAndReplayed sends the same requests through the proxy and as a replay, each to builds of its own.
func liveAndReplayed(t *testing.T, build func() Options, entries []traffic.Entry, check func(*result.Mirror)) {
	t.Helper()
	s := start(t, build(), nil)
	for _, e := range entries {
		call(t, e.Method, s.url+e.URI, "")
	}
	check(s.finish(t))
	r, _ := replay(t, build(), entries)
	check(r)
}

func counted(seen *atomic.Int64, handler http.HandlerFunc) http.HandlerFunc {
	seen.Store(0)
	return func(w http.ResponseWriter, r *http.Request) {
		seen.Add(1)
		handler(w, r)
	}
}

func dropsEveryTenth(_ http.ResponseWriter, r *http.Request) {
	if strings.HasSuffix(r.URL.Path, "0") {
		panic(http.ErrAbortHandler)
	}
}

func TestACandidateThatDropsRequestsDiffers(t *testing.T) {
	var old, new atomic.Int64
	liveAndReplayed(t, func() Options {
		return options(serve(t, counted(&old, says(""))), serve(t, counted(&new, dropsEveryTenth)))
	}, items("GET", 50), func(r *result.Mirror) {
		if summary(r.Differences) != "reply missing 5" || r.New.Load.Errors != 5 || old.Load() != 50 || new.Load() != 50 {
			t.Errorf("the builds got %d and %d requests: %+v", old.Load(), new.Load(), r)
		}
	})
}

func TestRequestsThatTheOldBuildDropsAreErrors(t *testing.T) {
	var old atomic.Int64
	liveAndReplayed(t, func() Options { return options(serve(t, counted(&old, dropsEveryTenth)), serve(t, says(""))) }, items("GET", 50), func(r *result.Mirror) {
		if r.Old.Load.Errors != 5 || r.Uncopied[result.UncopiedNoReply] != 5 || old.Load() != 50 || len(r.Differences) > 0 || len(r.Warnings) == 0 {
			t.Errorf("the old build got %d requests: %+v", old.Load(), r)
		}
	})
}

func TestBuildsThatRefuseMostRequestsAreNotCalledTheSame(t *testing.T) {
	for suffix, want := range map[string]string{"": result.MirrorUncompared, "0": result.MirrorSame} {
		refuses := func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, suffix) {
				w.WriteHeader(http.StatusUnauthorized)
			}
		}
		liveAndReplayed(t, func() Options { return options(serve(t, refuses), serve(t, refuses)) }, items("GET", 20), func(r *result.Mirror) {
			if r.Verdict != want {
				t.Errorf("with 401 for paths that end in %q, the verdict is %s", suffix, r.Verdict)
			}
		})
	}
}

func TestTheOldBuildGetsEachRequestOnceUnlessAsked(t *testing.T) {
	var old atomic.Int64
	for recheck, want := range map[bool]int64{false: 3, true: 3 * (1 + recheckTries)} {
		liveAndReplayed(t, func() Options {
			o := options(serve(t, counted(&old, says("a"))), serve(t, says("b")))
			o.Recheck = recheck
			return o
		}, items("GET", 3), func(r *result.Mirror) {
			if old.Load() != want || r.Verdict != result.MirrorDifferent {
				t.Errorf("recheck %v: the old build got %d requests: %+v", recheck, old.Load(), r)
			}
		})
	}
}

func TestNoiseIsToldWithoutASecondRequest(t *testing.T) {
	repeated := slices.Repeat(items("GET", 50), 4)
	for _, c := range []struct {
		page    string
		faulty  bool
		entries []traffic.Entry
		want    string
	}{
		{`{"price": PRICE, "at": "NOW", "trace": "RANDOM"}`, false, items("GET", 50), "same "},
		{`{"price": PRICE, "at": "NOW", "trace": "RANDOM"}`, true, items("GET", 50), "different body.price value 1"},
		{`{"owner": "RANDOM"}`, false, items("GET", 50), "not-compared "},
		{`{"owner": "RANDOM", "n": COUNT}`, false, repeated, "same "},
		{`{"owner": "RANDOM", "price": PRICE}`, true, repeated, "different body.price value 4"},
	} {
		liveAndReplayed(t, func() Options { return options(serve(t, shop(c.page, false)), serve(t, shop(c.page, c.faulty))) }, c.entries, func(r *result.Mirror) {
			if got := r.Verdict + " " + summary(r.Differences); got != c.want {
				t.Errorf("%s: got %q, want %q", c.page, got, c.want)
			}
		})
	}
}

func TestLargeRepliesAreComparedByDigest(t *testing.T) {
	var text strings.Builder
	for i := range 5000 {
		fmt.Fprintln(&text, i*i)
	}
	large := text.String()
	packed := func(level int, text string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			packer, _ := gzip.NewWriterLevel(w, level)
			_, _ = io.WriteString(packer, text)
			_ = packer.Close()
		}
	}
	noisy := func(w http.ResponseWriter, r *http.Request) { says(large+rand.Text())(w, r) }
	zeros := strings.Repeat("0", 100_000)
	for name, c := range map[string]struct {
		old, new http.HandlerFunc
		want     string
	}{
		"equal":                {says(large), says(large), "same "},
		"the last byte":        {says(large + "a"), says(large + "b"), "different body digest 3"},
		"only one is large":    {says("a"), says(large), "different body digest 3"},
		"packed otherwise":     {packed(1, large), packed(9, large), "same "},
		"small while packed":   {packed(9, zeros), says(zeros), "same "},
		"large once unpacked":  {packed(9, zeros+"a"), packed(9, zeros+"b"), "different body digest 3"},
		"varies in both sides": {noisy, noisy, "not-compared "},
	} {
		liveAndReplayed(t, func() Options {
			o := options(serve(t, c.old), serve(t, c.new))
			o.MaxBody, o.Connections = 1000, 1
			return o
		}, slices.Repeat(items("GET", 1), 3), func(r *result.Mirror) {
			if got := r.Verdict + " " + summary(r.Differences); got != c.want {
				t.Errorf("%s: got %q, want %q", name, got, c.want)
			}
		})
	}
}

func TestATimeoutThatTheOldBuildNeedsTooIsNoDifference(t *testing.T) {
	slow := func(http.ResponseWriter, *http.Request) { time.Sleep(300 * time.Millisecond) }
	o := options(serve(t, slow), serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	o.Timeout = 100 * time.Millisecond
	s := start(t, o, nil)
	call(t, "GET", s.url, "")
	if r := s.finish(t); r.Verdict != result.MirrorUncompared || r.Uncompared[replies.TimeLimit] != 1 || r.New.Load.Errors > 0 || s.Err(r) != nil {
		t.Errorf("got %+v", r)
	}
}
