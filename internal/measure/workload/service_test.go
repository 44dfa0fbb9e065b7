package workload

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/traffic"
	"whet.example/whet/internal/traffic/load"
)

func TestEveryTargetIsSentHoweverShortTheTimeout(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/2099" {
			panic(http.ErrAbortHandler)
		}
	}))
	defer server.Close()
	targets := make([]traffic.Target, 2100)
	for i := range targets {
		targets[i] = traffic.Target{Method: "GET", URL: fmt.Sprint(server.URL, "/", i)}
	}
	source, err := traffic.NewSource(targets, nil)
	if err != nil {
		t.Fatal(err)
	}
	s := &Suite{Timeout: time.Nanosecond, Program: &Program{Load: &load.Options{Source: source, Transport: load.Transport{Timeout: time.Minute}}}}
	got := s.responses(t.Context(), func() bool { return false })
	if len(got) != len(targets) || got[2098].Reply.Failed() || !got[2099].Reply.Failed() {
		t.Errorf("got %d replies, the last of them %+v", len(got), got[len(got)-1].Reply)
	}
}

func TestARoundThatErrsMoreIsNotTimed(t *testing.T) {
	of := func(kind string, n int64) *result.Load {
		return &result.Load{Requests: 1000, Errors: n, ErrorKinds: map[string]int64{kind: n}}
	}
	for _, c := range []struct {
		profiled, round *result.Load
		stops, blamed   bool
	}{
		{of("", 0), of("", 0), false, false},
		{of("", 0), of(result.ErrorClosed, 1), true, true},
		{of("", 0), of("4xx", 5), false, false},
		{of("", 0), of("4xx", 50), true, true},
		{of("5xx", 20), of("5xx", 30), false, false},
		{of("5xx", 20), of("5xx", 100), true, true},
		{of("", 0), of(result.ErrorLimit, 100), true, false},
	} {
		err := checkErrors(&run.Workload{Load: c.profiled}, c.round)
		if _, blamed := errors.AsType[*Failure](err); (err != nil) != c.stops || blamed != c.blamed {
			t.Errorf("%v against %v: got %v", c.round.ErrorKinds, c.profiled.ErrorKinds, err)
		}
	}
}
