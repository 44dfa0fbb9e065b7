package hook

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"
)

// open starts a window with no routes. One variable stands in for the labels of the test's goroutine.
func open(t testing.TB, kind string) {
	labels := context.Background()
	Labels.Get, Labels.Set = func() context.Context { return labels }, func(ctx context.Context) { labels = ctx }
	Words = map[string]bool{"api": true, "users": true, "posts": true, "v1": true}
	routes = table{}
	Do(kind)
	t.Cleanup(func() { Do(Off) })
}

func closeWindow(t *testing.T) Report {
	var report Report
	if err := json.Unmarshal(Do(Off), &report); err != nil {
		t.Fatal(err)
	}
	return report
}

func serve(method, path string, handle func(*Request)) {
	returned := false
	r := Begin(method, path)
	defer r.End(&returned)
	handle(r)
	returned = true
}

func TestRouteNames(t *testing.T) {
	open(t, Count)
	for _, c := range []struct{ method, path, pattern, matched, want string }{
		{"GET", "/users/alice/posts", "", "", "GET /users/{id}/posts"},
		{"GET", "/", "", "", "GET /"},
		{"GET", "/users/alice", "GET example.com/users/{name}", "/users/alice", "GET /users/{name}"},
		{"GET", "/", "/{$}", "/", "GET /"},
		{"GET", "/api/acme/users/7", "/users/{n}", "/users/7", "GET /api/{id}/users/{n}"},
		{"GET", "/users/alice", "/users/", "/users/alice", "GET /users/"},
		{"GET", "/users/alice/posts", "/users/", "/users/alice/posts", "GET /users/{id}/posts"},
		{"GET", "/alice", "/", "/alice", "GET /{id}"},
		{"GET", "/users/7/", "/users/:id/", "/users/7/", "GET /users/:id/"},
		{"SECRET", "/users", "", "", "OTHER /users"},
		{"GET", strings.Repeat("/x", 100), "", "", "GET " + strings.Repeat("/{id}", deepest)},
		{"", "", "/shop.Cart/Add", "", "/shop.Cart/Add"},
		{"", "", "", "", "(unknown method)"},
	} {
		r := &Request{method: c.method, path: c.path}
		r.Name(c.pattern, c.matched)
		if got := string(r.appendRoute(nil)); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestMountedPatternsAreJoined(t *testing.T) {
	r := &Request{method: "GET", path: "/api/users/7"}
	r.NameMounted([]string{"/api/*", "/users/{n}/*", "/"}, r.path)
	if got := string(r.appendRoute(nil)); got != "GET /api/users/{n}" {
		t.Errorf("got %q", got)
	}
}

func TestAMillionPathsStayBounded(t *testing.T) {
	open(t, Count)
	const paths = 1_000_000
	words, before := []string{"/api", "/users", "/posts", "/v1"}, liveHeap()
	for i := range paths {
		// Even the service's own words can be put together in more ways than there is room for.
		path := fmt.Sprint("/secret", i)
		for n := i % 5000; n > 0; n /= len(words) {
			path += words[n%len(words)]
		}
		serve("GET", path, func(*Request) {})
	}
	if grown := liveHeap() - before; grown > 16<<20 {
		t.Errorf("the hooks hold %d bytes", grown)
	}
	report, counted := closeWindow(t), int64(0)
	for _, route := range report.Routes {
		if counted += route.Requests; strings.Contains(route.Name, "secret") {
			t.Fatalf("a route is named %s", route.Name)
		}
	}
	if len(report.Routes) != MostRoutes+1 || counted != paths {
		t.Errorf("%d routes have %d requests", len(report.Routes), counted)
	}
}

func TestPanicIsSeenAndGoesOn(t *testing.T) {
	open(t, Count)
	var recovered any
	serve("GET", "/users", func(*Request) {
		defer func() { recovered = recover() }()
		returned := false
		defer Watch(&returned)
		panic("a value")
	})
	// A function that returns early has not panicked.
	serve("GET", "/users", func(*Request) { defer Watch(new(bool)) })
	route := closeWindow(t).Routes[0]
	if recovered != "a value" || route.Requests != 2 || route.Errors != 1 || len(route.Panics) != 1 {
		t.Fatalf("recovered %v, and counted %+v", recovered, route)
	}
	if at := route.Panics[0].Stack[1].Function; !strings.Contains(at, t.Name()) {
		t.Errorf("the panic is at %s", at)
	}
}

func TestCarrierIsLeftOut(t *testing.T) {
	open(t, Allocations)
	var kept []byte
	serve("PRI", "*", func(*Request) {
		serve("GET", "/users", func(*Request) { kept = make([]byte, 1<<20) })
	})
	routes := closeWindow(t).Routes
	if len(routes) != 1 || routes[0].Alone != 1 || routes[0].Bytes < uint64(len(kept)) {
		t.Errorf("got %d routes, the first %+v", len(routes), routes[0])
	}
}

func TestRequestsThatOverlapAreNotMeasured(t *testing.T) {
	open(t, Allocations)
	returned := true
	first := Begin("GET", "/users")
	Labels.Set(context.Background())
	second := Begin("GET", "/posts")
	first.End(&returned)
	second.End(&returned)
	for _, route := range closeWindow(t).Routes {
		if route.Alone != 0 {
			t.Errorf("%s counts as served alone", route.Name)
		}
	}
}

func TestUnfinishedRequestHasARoute(t *testing.T) {
	open(t, Count)
	r := Begin("GET", "/users")
	report := closeWindow(t)
	r.End(new(bool))
	if len(report.Routes) != 1 || report.Routes[0].Unfinished != 1 || string(report.BySerial) != "\x01\x00" {
		t.Errorf("got %+v", report)
	}
}

func TestBucketsAreNarrow(t *testing.T) {
	for d := time.Duration(1); d < time.Hour; d += d/3 + 1 {
		if start := d &^ (BucketWidth(d) - 1); BucketWidth(start) != BucketWidth(d) || d-start > start/32 {
			t.Errorf("%d is in the bucket at %d", d, start)
		}
	}
}

// BenchmarkRequest is the hooks' own work for one counted request.
func BenchmarkRequest(b *testing.B) {
	open(b, Count)
	for b.Loop() {
		serve("GET", "/users/7", func(*Request) { Current().Name("GET /users/{id}", "/users/7") })
	}
}

func liveHeap() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}
