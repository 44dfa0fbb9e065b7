package load

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/traffic"
)

// eachClient runs a test for whet's own client and net/http's, with a read and with a write.
func eachClient(t *testing.T, test func(t *testing.T, optionsFor func(url string) Options)) {
	for _, redirects := range []int{0, 1} {
		for method, body := range map[string]string{"GET": "", "POST": "a=1"} {
			t.Run(fmt.Sprint(method, "/redirects=", redirects), func(t *testing.T) {
				t.Parallel()
				test(t, func(url string) Options {
					o := options(t, traffic.Target{Method: method, URL: url, Body: []byte(body)})
					o.Redirects, o.Connections, o.TLS = redirects, 1, &tls.Config{InsecureSkipVerify: true}
					return o
				})
			})
		}
	}
}

func TestADroppedRequestIsAnErrorAndIsSentOnce(t *testing.T) {
	panics := func(http.ResponseWriter) { panic(http.ErrAbortHandler) }
	resets := func(w http.ResponseWriter) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		_ = conn.(*net.TCPConn).SetLinger(0)
		_ = conn.Close()
	}
	for name, c := range map[string]struct {
		drop          func(http.ResponseWriter)
		every         int64
		secure, http2 bool
	}{
		"panic": {panics, 10, false, false}, "TLS": {panics, 10, true, false}, "HTTP2": {panics, 10, false, true},
		"reset": {resets, 10, false, false}, "reset of each second": {resets, 2, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			eachClient(t, func(t *testing.T, optionsFor func(string) Options) {
				var seen atomic.Int64
				s, _ := serve(t, c.secure, func(w http.ResponseWriter, _ *http.Request) {
					if seen.Add(1)%c.every == 0 {
						c.drop(w)
					}
				})
				o := optionsFor(s.URL)
				o.HTTP2 = c.http2
				r := Run(t.Context(), o)
				if r.Requests != 40 || seen.Load() != 40 || r.Errors != 40/c.every || r.ErrorKinds[result.ErrorClosed]+r.ErrorKinds[result.ErrorReset] != r.Errors {
					t.Errorf("the server saw %d requests: %+v", seen.Load(), r)
				}
			})
		})
	}
}

func TestAConnectionClosedWhileIdleIsNoError(t *testing.T) {
	for _, secure := range []bool{false, true} {
		eachClient(t, func(t *testing.T, optionsFor func(string) Options) {
			var seen atomic.Int64
			s, connections := serve(t, secure, func(http.ResponseWriter, *http.Request) { seen.Add(1) })
			o := optionsFor(s.URL)
			reuse := &Reuse{}
			reuse.keeps.Store(true)
			var one sender = &wireSender{wire: &wire{Transport: o.Transport, source: o.Source, reuse: reuse}}
			if o.Redirects > 0 {
				one = &clientSender{client: o.NewClient(1), source: o.Source}
			}
			defer one.close()
			for i := range int64(30) {
				if r := one.send(i); r.status != http.StatusOK {
					t.Fatalf("request %d: %+v", i, r)
				}
				if i%3 < 2 {
					continue
				}
				// Only Linux can tell the two apart when the next request follows at once.
				if s.CloseClientConnections(); runtime.GOOS != "linux" || i%2 == 0 {
					time.Sleep(5 * time.Millisecond)
				}
			}
			if seen.Load() != 30 || connections.Load() < 10 {
				t.Errorf("the server saw %d requests on %d connections", seen.Load(), connections.Load())
			}
		})
	}
}

func TestAServerThatClosesAfterEachReplyWithoutSayingSo(t *testing.T) {
	eachClient(t, func(t *testing.T, optionsFor func(string) Options) {
		var seen atomic.Int64
		s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			conn, _, _ := http.NewResponseController(w).Hijack()
			seen.Add(1)
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
			_ = conn.Close()
		}))
		defer s.Close()
		if r := Run(t.Context(), optionsFor(s.URL)); r.Statuses["200"] != 40 || seen.Load() != 40 {
			t.Errorf("the server saw %d requests: %+v", seen.Load(), r)
		}
	})
}

func TestManyErrorsComeFirstByRoute(t *testing.T) {
	s, _ := serve(t, false, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/users/") {
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	r := Run(t.Context(), options(t, get(s.URL+"/a"), get(s.URL+"/b"), get(s.URL+"/c"), get(s.URL+"/users/{{counter}}?token=x")))
	if len(r.Warnings) == 0 || r.Warnings[0] != "25% of the requests ended in errors (mostly status 502): 10 of 10 on GET /users/{id}" || r.OnlyErrors() || r.EndedEarly != "" {
		t.Errorf("got %+v", r)
	}
}

func TestALoadThatEndsEarlySaysSo(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	s, _ := serve(t, false, func(http.ResponseWriter, *http.Request) { cancel(errors.New("the service exited")) })
	o := options(t, get(s.URL))
	o.Requests, o.Duration = 0, time.Hour
	if r := Run(ctx, o); !strings.HasSuffix(r.EndedEarly, ": the service exited") || r.Warnings[0] != r.EndedEarly {
		t.Errorf("got %+v", r)
	}
}
