package traffic

import (
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestRoutes(t *testing.T) {
	r := &Routes{}
	for uri, want := range map[string]string{
		"/?a=1":                                   "GET /",
		"/v2/users/17/oauth2":                     "GET /v2/users/{id}/oauth2",
		"/day/2026-01-02/":                        "GET /day/{id}/",
		"/o/ord_12/a@b.test":                      "GET /o/{id}/{id}",
		"/k/01ARZ3NDEKTSV4RRFFQ69G":               "GET /k/{id}",
		"/u/123e4567-e89b-12d3-a456-426614174000": "GET /u/{id}",
	} {
		if got := r.Of("GET", uri); got != want {
			t.Errorf("%s: got %s", uri, got)
		}
	}
	for i := range 5000 {
		r.Of("GET", "/"+string(rune('a'+i%40))+"/"+string(rune('A'+i/40)))
	}
	if len(r.known) > MostRoutes {
		t.Errorf("there are %d routes", len(r.known))
	}
}

// wordFor spells a number in letters, as a user's name that no pattern tells from a route's.
func wordFor(n int) string {
	return strings.Map(func(r rune) rune { return r - '0' + 'q' }, strconv.Itoa(n))
}

func sourceOfPaths(paths int, path func(i int) string) *Source {
	s := &Source{Requests: make([]*Request, paths)}
	for i := range s.Requests {
		s.Requests[i] = &Request{Method: "GET", uri: template{text: path(i)}}
	}
	return s
}

func TestNoRouteOfALoadIsNamedAfterAValue(t *testing.T) {
	names, of := sourceOfPaths(6000, func(i int) string {
		return []string{
			"/users/" + wordFor(i) + "/repos/" + wordFor(i+1) + "?q=" + wordFor(i), "/health", "/" + wordFor(i), "/reset/XkQpWmZrTvYbNcLdHsFg",
		}[i%4]
	}).Routes()
	want := []string{"GET /users/{id}/repos/{id}", "GET /health", "GET /{id}", "GET /reset/{id}"}
	if !slices.Equal(names, want) || !slices.Equal(of[5996:], []uint16{0, 1, 2, 3}) {
		t.Errorf("got %q", names)
	}
	names, _ = sourceOfPaths(8000, func(i int) string { return "/" + wordFor(i%20) + "/" + wordFor(i/20%20) + "/" + wordFor(i/400) }).Routes()
	if len(names) != MostRoutes+1 || names[MostRoutes] != OtherRoutes {
		t.Errorf("there are %d routes", len(names))
	}
}

func BenchmarkRoutesOfAMillionPaths(b *testing.B) {
	s := sourceOfPaths(1_000_000, func(i int) string { return "/users/" + wordFor(i) + "/repos" })
	for b.Loop() {
		names, _ := (&Source{Requests: s.Requests}).Routes()
		b.ReportMetric(float64(len(names)), "routes")
	}
}
