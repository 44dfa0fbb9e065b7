package load

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/traffic"
)

func options(t *testing.T, targets ...traffic.Target) Options {
	t.Helper()
	source, err := traffic.NewSource(targets, nil)
	if err != nil {
		t.Fatal(err)
	}
	return Options{Source: source, Connections: 4, Requests: 40, Transport: Transport{Timeout: time.Minute}}
}

func get(url string) traffic.Target { return traffic.Target{Method: "GET", URL: url} }

// serve starts a server that also speaks h2c, and counts its connections.
func serve(t *testing.T, secure bool, handler http.HandlerFunc) (*httptest.Server, *atomic.Int64) {
	s, connections := httptest.NewUnstartedServer(handler), new(atomic.Int64)
	s.Config.Protocols = new(http.Protocols)
	s.Config.Protocols.SetHTTP1(true)
	s.Config.Protocols.SetHTTP2(true)
	s.Config.Protocols.SetUnencryptedHTTP2(true)
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	if s.TLS = (&tls.Config{NextProtos: []string{"h2", "http/1.1"}}); secure {
		s.StartTLS()
	} else {
		s.Start()
	}
	t.Cleanup(s.Close)
	return s, connections
}

// raw starts a server that need not speak HTTP.
func raw(t *testing.T, handle func(*net.TCPConn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				if _, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
					handle(conn.(*net.TCPConn))
				}
				_ = conn.Close()
			}()
		}
	}()
	return "http://" + listener.Addr().String()
}

func TestEveryRequestArrivesAsItWasWritten(t *testing.T) {
	for _, c := range []struct{ secure, http2 bool }{{false, false}, {true, false}, {false, true}, {true, true}} {
		var mu sync.Mutex
		var seen []string
		s, _ := serve(t, c.secure, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			mu.Lock()
			defer mu.Unlock()
			seen = append(seen, fmt.Sprintln(r.ProtoMajor == 2, r.Method, r.Host, r.RequestURI, r.Header.Get("Accept-Encoding"), r.Header.Get("Content-Type"), string(body)))
			w.WriteHeader(http.StatusCreated)
		})
		o := options(t, traffic.Target{Method: "PUT", URL: s.URL + "/a b/{{counter}}?q=*", Header: http.Header{"host": {"shop.test"}}, Body: []byte(`{"n": {{counter}}}`)})
		o.HTTP2, o.TLS = c.http2, s.Client().Transport.(*http.Transport).TLSClientConfig
		if o.TLS != nil {
			o.TLS.NextProtos = nil
		}
		r := Run(t.Context(), o)
		if r.Requests != 40 || r.Errors != 0 || r.Statuses["201"] != 40 || len(seen) != 40 {
			t.Fatalf("%+v: %+v", c, r)
		}
		for n := 1; n <= 40; n++ {
			if want := fmt.Sprintf("%t PUT shop.test /a%%20b/%d?q=* gzip, deflate, br, zstd application/json {\"n\": %d}\n", c.http2, n, n); !slices.Contains(seen, want) {
				t.Fatalf("%+v: %q is not among %q", c, want, seen[:2])
			}
		}
	}
}

func TestRepliesOfEveryShapeKeepTheirConnection(t *testing.T) {
	large := bytes.Repeat([]byte("x"), 3<<20)
	s, connections := serve(t, false, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch r.URL.Path {
		case "/empty":
			w.WriteHeader(http.StatusNoContent)
		case "/hints":
			w.WriteHeader(http.StatusEarlyHints)
		case "/chunked":
			_, _ = w.Write(large)
		default:
			w.Header().Set("Content-Length", fmt.Sprint(len(large)))
			_, _ = w.Write(large)
		}
	})
	o := options(t, get(s.URL+"/empty"), get(s.URL+"/hints"), get(s.URL+"/chunked"), get(s.URL+"/sized"),
		traffic.Target{Method: "HEAD", URL: s.URL}, traffic.Target{Method: "POST", URL: s.URL + "/empty", Body: bytes.Repeat(large, 4)})
	o.Connections, o.Requests = 1, 12
	if r := Run(t.Context(), o); r.Errors != 0 || r.Statuses["200"] != 8 || r.Statuses["204"] != 4 || r.BytesReceived < 12<<20 || connections.Load() != 1 {
		t.Errorf("%d connections: %+v", connections.Load(), r)
	}
	o.Close = true
	if r := Run(t.Context(), o); r.Errors != 0 || connections.Load() != 13 {
		t.Errorf("with no keep-alive, %d connections: %+v", connections.Load(), r)
	}
}

func TestBadServers(t *testing.T) {
	endless := func(head, piece string) func(*net.TCPConn) {
		return func(conn *net.TCPConn) {
			for _, err := io.WriteString(conn, head); err == nil; {
				_, err = io.WriteString(conn, piece)
			}
		}
	}
	says := func(text string) func(*net.TCPConn) {
		return func(conn *net.TCPConn) { _, _ = io.WriteString(conn, text) }
	}
	for name, c := range map[string]struct {
		handle func(*net.TCPConn)
		kind   string
	}{
		"resets":          {func(conn *net.TCPConn) { _ = conn.SetLinger(0) }, result.ErrorReset},
		"never answers":   {func(conn *net.TCPConn) { _, _ = io.Copy(io.Discard, conn) }, result.ErrorTimeout},
		"endless body":    {endless("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", "400\r\n"+strings.Repeat("x", 1024)+"\r\n"), result.ErrorTimeout},
		"endless headers": {endless("HTTP/1.1 200 OK\r\n", "A: "+strings.Repeat("x", 60000)+"\r\n"), result.ErrorOther},
		"short body":      {says("HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nabc"), result.ErrorClosed},
		"not HTTP":        {says("SSH-2.0-server\r\n\r\n"), result.ErrorOther},
		"not found":       {says("HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"), "4xx"},
	} {
		for _, redirects := range []int{0, 1} { // whet's own client, and net/http's
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				o := options(t, get(raw(t, c.handle)))
				if o.Requests, o.Redirects = 8, redirects; c.kind == result.ErrorTimeout {
					o.Timeout = 200 * time.Millisecond
				}
				r := Run(t.Context(), o)
				if r.Requests != 8 || r.Errors != 8 || r.ErrorKinds[c.kind] != 8 || !strings.HasPrefix(r.Warnings[0], "100% of the requests ended in errors") || r.Err() != nil {
					t.Errorf("got %+v", r)
				}
				if c.kind == result.ErrorTimeout && r.Latency.P50 < o.Timeout*99/100 {
					t.Errorf("timeouts are missing from the latency: %+v", r.Latency)
				}
			})
		}
	}
}

func TestAClosedPortStopsTheRun(t *testing.T) {
	s, _ := serve(t, false, nil)
	s.Close()
	o := options(t, get(s.URL))
	o.Requests, o.Duration = 0, time.Hour
	if r := Run(t.Context(), o); r.Err() == nil || r.ErrorKinds[result.ErrorRefused] != r.Requests {
		t.Errorf("got %+v", r)
	}
}

func TestAnUntrustedCertificateNamesItsRemedy(t *testing.T) {
	s, _ := serve(t, true, nil)
	if r := Run(t.Context(), options(t, get(s.URL))); r.Err() == nil || r.ErrorKinds[result.ErrorTLS] != r.Requests {
		t.Errorf("got %+v", r)
	}
}

func TestAStallCannotHide(t *testing.T) {
	t.Parallel()
	var world sync.RWMutex
	var count atomic.Int64
	s, connections := serve(t, false, func(http.ResponseWriter, *http.Request) {
		if count.Add(1) == 200 {
			world.Lock()
			time.Sleep(time.Second)
			world.Unlock()
		}
		world.RLock()
		defer world.RUnlock()
	})
	o := options(t, get(s.URL))
	o.Requests, o.Duration, o.Rate, o.Connections, o.Buckets = 0, 4*time.Second, 200, 2, []time.Duration{500 * time.Millisecond}
	seconds := 0
	o.EachSecond = func(result.Second) { seconds++ }
	r := Run(t.Context(), o)
	t.Logf("p99 %v", r.Latency.P99)
	if r.Requests != 800 || r.Latency.P99 < 800*time.Millisecond || connections.Load() > 2 || r.Buckets[1].Count < 95 || seconds < 3 {
		t.Errorf("%d connections, %d lines: %+v", connections.Load(), seconds, r)
	}
	if !slices.ContainsFunc(r.Warnings, func(w string) bool { return strings.Contains(w, "waited for one of the 2 connections") }) {
		t.Errorf("warnings: %q", r.Warnings)
	}
	var inHistogram int64
	for _, b := range r.Histogram {
		inHistogram += b.Count
	}
	if inHistogram != 800 || r.Buckets[0].Count+r.Buckets[1].Count != 800 {
		t.Errorf("the counts do not add up: %+v %+v", r.Histogram, r.Buckets)
	}
}

func TestABacklogThatOutlivesTheTimeoutIsCounted(t *testing.T) {
	t.Parallel()
	o := options(t, get(raw(t, func(conn *net.TCPConn) { _, _ = io.Copy(io.Discard, conn) })))
	o.Requests, o.Duration, o.Rate, o.Connections, o.Timeout = 0, 500*time.Millisecond, 1000, 1, 200*time.Millisecond
	if r := Run(t.Context(), o); r.Requests != 500 || r.ErrorKinds[result.ErrorTimeout] != 500 {
		t.Errorf("got %+v", r)
	}
}

func TestAFewRequestsDoNotOverstateTheRate(t *testing.T) {
	s, _ := serve(t, false, func(http.ResponseWriter, *http.Request) {})
	o := options(t, get(s.URL))
	o.Requests, o.Rate = 1, 0.01
	if r := Run(t.Context(), o); r.Rate != 0.01 {
		t.Errorf("got %+v", r)
	}
}

func TestTheGeneratorSaysWhenItIsTheLimit(t *testing.T) {
	for _, c := range []struct {
		cpu  float64
		pace pacing
		want bool
	}{{0.5, pacing{}, false}, {1.9, pacing{}, true}, {0.5, pacing{late: 10}, true}} {
		r := &result.Load{Requests: 100, Duration: time.Second, ClientCPU: c.cpu}
		if addWarnings(r, c.pace, generatorLimit(r, c.pace, 2)); strings.Contains(strings.Join(r.Warnings, ""), "the generator is the limit") != c.want {
			t.Errorf("%+v: %q", c, r.Warnings)
		}
	}
}

func TestRedirectsAndSockets(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Skip(err)
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(r.URL.Path) < 3 {
			http.Redirect(w, r, r.URL.Path+"x", http.StatusFound)
		}
	})}
	go func() { _ = server.Serve(listener) }()
	defer func() { _ = server.Close() }()
	o := options(t, get("http://any.test/"))
	o.Socket = socket
	for redirects, want := range []func(*result.Load) int64{
		func(r *result.Load) int64 { return r.Statuses["302"] }, func(r *result.Load) int64 { return r.ErrorKinds[result.ErrorRedirects] }, func(r *result.Load) int64 { return r.Statuses["200"] },
	} {
		o.Redirects = redirects
		if r := Run(t.Context(), o); want(r) != 40 {
			t.Errorf("following %d: %+v", redirects, r)
		}
	}
}

func TestCancellingDropsWhatIsInFlight(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	o := options(t, get(raw(t, func(conn *net.TCPConn) { cancel(); _, _ = io.Copy(io.Discard, conn) })))
	o.Timeout = time.Hour
	if r := Run(ctx, o); r.Requests != 0 {
		t.Errorf("got %+v", r)
	}
}

func TestPacing(t *testing.T) {
	for _, c := range []struct {
		i          int64
		ramp, want time.Duration
	}{{0, 0, 0}, {50, 0, 500 * time.Millisecond}, {25, 2 * time.Second, time.Second}, {100, 2 * time.Second, 2 * time.Second}, {200, 2 * time.Second, 3 * time.Second}} {
		if got := dueAt(c.i, 100, c.ramp); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestRecordingNeedsNoMemory(t *testing.T) {
	s := newRecorder([]time.Duration{time.Second}).stripes[0]
	if n := testing.AllocsPerRun(1000, func() { s.add(reply{status: 200}, time.Millisecond) }); n != 0 {
		t.Errorf("%v allocations for each request", n)
	}
}

// Wherever the shortcut and net/http both read a reply, they must agree on where it ends.
func FuzzPlainReply(f *testing.F) {
	f.Add("HTTP/1.1 200 OK\r\nconnection: Keep-Alive\r\nContent-Length: 2\r\n\r\nokHTTP")
	f.Add("HTTP/1.1 200 OK\r\nContent-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n")
	f.Add("HTTP/1.1 500 \r\nContent-Length: 1\r\n 2\r\nConnection: close\r\n\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		status, size, ok := plainReply([]byte(text))
		reader := bufio.NewReaderSize(strings.NewReader(text), len(text)+16)
		response, err := http.ReadResponse(reader, nil)
		if err != nil {
			return
		}
		head := len(text) - reader.Buffered()
		defer func() { _ = response.Body.Close() }()
		if ok && (status != response.StatusCode || int64(size) != int64(head)+response.ContentLength || response.Close) {
			t.Errorf("status %d and size %d, against %+v after %d bytes", status, size, response, head)
		}
	})
}

func TestASweptLoadMeetsEveryPartOfATick(t *testing.T) {
	const requests, parts = 1000, 10
	for _, tick := range []time.Duration{4 * time.Millisecond, 10 * time.Millisecond} {
		var met [parts]int
		last := time.Duration(-1)
		for i := range int64(requests) {
			due := sweep(dueAt(i, 50, 0))
			if due <= last {
				t.Fatalf("request %d is due before the one before it", i)
			}
			last = due
			met[due%tick*parts/tick]++
		}
		if slices.Min(met[:]) < requests/parts/2 {
			t.Errorf("the parts of a tick of %v were met %v times", tick, met)
		}
	}
}
