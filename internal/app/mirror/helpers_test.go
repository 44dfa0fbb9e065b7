package mirror

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/traffic"
	"whet.example/whet/internal/traffic/load"
)

func serve(t testing.TB, handler http.HandlerFunc) *url.URL {
	s := httptest.NewServer(handler)
	t.Cleanup(s.Close)
	return &url.URL{Scheme: "http", Host: s.Listener.Addr().String()}
}

// dead returns the address of a server that has stopped.
func dead() *url.URL {
	s := httptest.NewServer(nil)
	s.Close()
	return &url.URL{Scheme: "http", Host: s.Listener.Addr().String()}
}

func says(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}

func options(old, new *url.URL) Options {
	return Options{Old: old, New: new, Transport: load.Transport{Timeout: time.Minute}, MaxBody: 1 << 20, Connections: 4, Queue: 4096}
}

// session is a proxy that is running.
type session struct {
	*Mirror
	url           string
	stop, abandon context.CancelFunc
	wait          func() error
}

func start(t testing.TB, o Options, recorder *Recorder) *session {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, abandon := context.WithCancel(t.Context())
	stop, end := context.WithCancel(ctx)
	s, ended := &session{Mirror: New(o), url: "http://" + listener.Addr().String(), stop: end, abandon: abandon}, make(chan error)
	go func() { ended <- s.Serve(ctx, stop, listener, recorder) }()
	s.wait = sync.OnceValue(func() error { return <-ended })
	t.Cleanup(func() { _ = s.wait() })
	return s
}

func (s *session) finish(t testing.TB) *result.Mirror {
	s.stop()
	if err := s.wait(); err != nil {
		t.Fatal(err)
	}
	return s.Result()
}

// call makes a request, with headers as names and values in turn, and returns the status and the body.
func call(t testing.TB, method, address, body string, headers ...string) string {
	t.Helper()
	request, err := http.NewRequest(method, address, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	for header := range slices.Chunk(headers, 2) {
		request.Header.Set(header[0], header[1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	got, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint(response.StatusCode, " ", string(got))
}

// items returns requests for /items/1 and so on.
func items(method string, n int) (entries []traffic.Entry) {
	for i := range n {
		entries = append(entries, traffic.Entry{Method: method, URI: fmt.Sprint("/items/", i+1), Header: http.Header{}})
	}
	return entries
}

func replay(t testing.TB, o Options, entries []traffic.Entry) (*result.Mirror, error) {
	m := New(o)
	m.Replay(t.Context(), t.Context(), func(i int) traffic.Entry { return entries[i] }, make([]time.Duration, len(entries)))
	r := m.Result()
	return r, m.Err(r)
}

// summary is each difference as "field kind count".
func summary(differences []result.Difference) string {
	var rows []string
	for _, d := range differences {
		rows = append(rows, fmt.Sprint(d.Field, " ", d.Kind, " ", d.Count))
	}
	return strings.Join(rows, "; ")
}
