package main

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	// The log package skips all its work for io.Discard itself, which a real log would not.
	log.SetOutput(struct{ io.Writer }{io.Discard})
	os.Exit(m.Run())
}

func TestLeftpad(t *testing.T) {
	for _, c := range []struct {
		s      string
		length int
		pad    rune
		want   string
	}{
		{"test", 10, '*', "******test"},
		{"test", 2, '*', "test"},
		{"", 3, '0', "000"},
	} {
		if got := leftpad(c.s, c.length, c.pad); got != c.want {
			t.Errorf("leftpad(%q, %d, %q) = %q, want %q", c.s, c.length, c.pad, got, c.want)
		}
	}
}

func get(handler http.Handler, url string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, url, nil))
	return w
}

func TestServer(t *testing.T) {
	handler := routes(&StatsD{})
	if got, want := get(handler, "/v1/leftpad/?str=test&len=10&chr=*").Body.String(), `{"str":"******test"}`+"\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := get(handler, "/v1/leftpad/?str=test&len=ten").Code; got != http.StatusBadRequest {
		t.Errorf("a bad length gave status %d", got)
	}
}

// packets keeps each write apart, as UDP does.
type packets []string

func (p *packets) Write(b []byte) (int, error) {
	*p = append(*p, string(b))
	return len(b), nil
}

func TestStatsD(t *testing.T) {
	var sent packets
	stats := &StatsD{Namespace: "app", SampleRate: 0.5, Out: &sent}
	stats.Count("cache hits:eu", 3)
	stats.Timing("query", 1500*time.Millisecond)
	if want := (packets{"app.cache_hits_eu:3|c|@0.5", "app.query:1500|ms|@0.5"}); !slices.Equal(sent, want) {
		t.Errorf("sent %q, want %q", sent, want)
	}
}

func BenchmarkLeftpad(b *testing.B) {
	for b.Loop() {
		leftpad("test", 50, '*')
	}
}

func BenchmarkStatsD(b *testing.B) {
	stats := &StatsD{Namespace: "leftpad", SampleRate: 0.5, Out: io.Discard}
	for b.Loop() {
		stats.Timing("latency.leftpad", 1500*time.Millisecond)
	}
}

// discard keeps no response, so that only the handler's own costs are measured.
type discard http.Header

func (d discard) Header() http.Header       { return http.Header(d) }
func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) WriteHeader(int)             {}

func BenchmarkRequest(b *testing.B) {
	handler := routes(&StatsD{Namespace: "leftpad", SampleRate: 0.5, Out: io.Discard})
	request := httptest.NewRequest(http.MethodGet, "/v1/leftpad/?str=test&len=20&chr=*", nil)
	w := discard{}
	for b.Loop() {
		handler.ServeHTTP(w, request)
	}
}
