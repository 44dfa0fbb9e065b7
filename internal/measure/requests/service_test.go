package requests_test

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/measure/capture"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/requests"
	"whet.example/whet/internal/measure/requests/hook"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/stats"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/traffic"
	"whet.example/whet/internal/traffic/load"
)

// service is a main package that listens on the address in its first argument, built with hooks.
type service struct {
	requests.Hooked
	suite *workload.Suite
	w     *run.Workload
	url   string
}

// newService loads the module in a file of testdata, with some of its text replaced.
func newService(t testing.TB, name string, oldNew ...string) *service {
	archive, err := os.ReadFile("testdata/" + name + ".txtar")
	fixture.Must(t, err)
	m := fixture.New(t, strings.NewReplacer(oldNew...).Replace(string(archive)))
	address, err := fixture.FreeAddress()
	fixture.Must(t, err)
	source, err := traffic.NewSource([]traffic.Target{{Method: "GET", URL: address + "/users/7"}}, nil)
	fixture.Must(t, err)
	program := &workload.Program{Dir: m.Dir, Input: workload.Input{File: os.Stdin}, Repeat: true, Load: &load.Options{
		Source: source, Connections: 16, Transport: load.Transport{Timeout: time.Minute},
	}}
	request := capture.Request{Patterns: []string{"."}, Args: []string{address}, Timeout: 2 * time.Minute}
	found, err := capture.FindProgram(t.Context(), m.Suite.Tool, request, program, progress.Silent{})
	fixture.Must(t, err)
	s := &service{suite: found.Suite, w: &found.Workloads[0], url: "http://" + address}
	s.Hooked = requests.Hook(t.Context(), s.suite, s.w, gotool.Variant{})
	if !s.OK {
		t.Fatalf("the service has no hooks: %+v", s.Gaps)
	}
	return s
}

func (s *service) start(t testing.TB, v gotool.Variant, words ...string) *workload.Running {
	r, err := s.suite.Start(t.Context(), s.w, workload.Launch{Variant: v, Words: append(words, "serve")})
	fixture.Must(t, err)
	t.Cleanup(r.Close)
	fixture.Must(t, s.suite.AwaitReady(t.Context(), s.w, r))
	return r
}

// count sends a request to each path. It returns the replies, and a line for each route that the service counted.
func (s *service) count(t *testing.T, client *http.Client, paths ...string) (replies, routes []string) {
	r := s.start(t, s.Variant, "requests:"+hook.Count)
	defer r.Close()
	defer client.CloseIdleConnections()
	for _, path := range paths {
		response, err := client.Get(s.url + path)
		fixture.Must(t, err)
		body, err := io.ReadAll(response.Body)
		fixture.Must(t, err)
		fixture.Must(t, response.Body.Close())
		replies = append(replies, string(body))
	}
	r.Do(r.Done(), 2*time.Minute, "requests:"+hook.Off)
	saved, err := os.ReadFile(r.File("requests"))
	fixture.Must(t, err)
	if strings.Contains(string(saved), "alice") {
		t.Errorf("a value from a request was saved in %s", saved)
	}
	var report hook.Report
	fixture.Must(t, json.Unmarshal(saved, &report))
	for _, route := range report.Routes {
		line := fmt.Sprintf("%s: %d, %d failed", route.Name, route.Requests, route.Errors)
		for _, p := range route.Panics {
			own := p.Stack[slices.IndexFunc(p.Stack, func(f hook.Frame) bool { return strings.HasPrefix(f.Function, "main.") })]
			line += fmt.Sprintf(", %d panicked in %s", p.Count, own.Function)
		}
		routes = append(routes, line)
	}
	return replies, routes
}

func want(t *testing.T, got []string, lines ...string) {
	t.Helper()
	if !slices.Equal(got, lines) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(lines, "\n"))
	}
}

func TestServeMux(t *testing.T) {
	s := newService(t, "servemux")
	if len(s.Gaps) > 0 {
		t.Errorf("gaps: %+v", s.Gaps)
	}
	for _, version := range []string{"HTTP/1.1", "HTTP/2.0"} {
		protocols := new(http.Protocols)
		protocols.SetUnencryptedHTTP2(version == "HTTP/2.0")
		replies, routes := s.count(t, &http.Client{Transport: &http.Transport{Protocols: protocols}},
			"/users/alice?token=alice", "/users/7", "/api/teams/alice", "/crash/alice", "/old/alice/posts", "/alice", "/labels")
		want(t, routes,
			"GET /users/{name}: 2, 0 failed", "GET /api/teams/{team}: 1, 1 failed", "GET /crash/{name}: 1, 1 failed, 1 panicked in main.crash",
			"GET /old/{id}/posts: 1, 0 failed", "GET /{id}: 1, 1 failed", "GET /labels: 1, 0 failed")
		// The middleware recovers the handler's own value, and goroutines have the program's labels beside the request's.
		want(t, []string{replies[0], replies[3], replies[6]}, version, "alice\n", `{"server":"main", "whet.request":"7"} {"job":"sum", "whet.request":"7"} `)
	}
}

func TestServeMuxOfGo121(t *testing.T) {
	s := newService(t, "servemux", "package main", "//go:debug httpmuxgo121=1\npackage main")
	_, routes := s.count(t, &http.Client{Transport: &http.Transport{}}, "/old/alice", "/old/alice/posts")
	want(t, routes, "GET /old/: 1, 0 failed", "GET /old/{id}/posts: 1, 0 failed")
}

func TestHookThatDoesNotFitIsAGap(t *testing.T) {
	s := newService(t, "misfit")
	var gaps []string
	for _, g := range s.Gaps {
		gaps = append(gaps, g.What+" "+g.Why)
	}
	want(t, gaps,
		"the patterns of gorilla/mux are missing, because whet's hook does not fit github.com/gorilla/mux v1.0.0",
		"the patterns of gin are missing, because whet's hook does not fit github.com/gin-gonic/gin v1.0.0")
	_, routes := s.count(t, &http.Client{Transport: &http.Transport{}}, "/users/alice")
	want(t, routes, "GET /users/{id}: 1, 0 failed")
}

// BenchmarkCounting compares the CPU time per request of a handler that does nothing, which is the worst case, in a
// build with hooks and in one without. "idle" is the hooks between windows. Use -benchtime 30x.
func BenchmarkCounting(b *testing.B) {
	s := newService(b, "servemux")
	perRequest := func(v gotool.Variant, words ...string) float64 {
		r := s.start(b, v, append(words, "rate:0")...)
		defer r.Close()
		options := *s.suite.Program.Load
		options.Requests = 2000
		r.Send(b.Context(), options)
		options.Requests = 20000
		r.Ask("stats:start")
		got := r.Send(b.Context(), options)
		r.Ask("stats:end")
		return r.Stats("end").Since(r.Stats("start")).CPU() / float64(got.Requests)
	}
	for _, mode := range [][2]string{{"counting", hook.Count}, {"idle", hook.Off}} {
		b.Run(mode[0], func(b *testing.B) {
			var plain, hooked []float64
			measure := []func(){
				func() { plain = append(plain, perRequest(gotool.Variant{})) },
				func() { hooked = append(hooked, perRequest(s.Variant, "requests:"+mode[1])) },
			}
			for b.Loop() {
				for _, i := range rand.Perm(len(measure)) {
					measure[i]()
				}
			}
			in := stats.Paired(plain, hooked, 0.05)
			b.ReportMetric(in.Ratio, "of-the-CPU")
			b.Logf("CPU per request, against %.1f µs with no hooks: %.3f [%.3f, %.3f]", stats.Median(plain)*1e6, in.Ratio, in.Low, in.High)
		})
	}
}
