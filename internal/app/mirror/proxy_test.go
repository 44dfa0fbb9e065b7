package mirror

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/stats"
	"whet.example/whet/internal/traffic"
)

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = fmt.Fprint(w, r.Method, " ", r.RequestURI, " ", r.Host, " ", r.Header["X-Forwarded-For"], r.Header["X-Forwarded-Proto"], " ", string(body))
}

func TestBothBuildsGetTheRequestAsItCame(t *testing.T) {
	o := options(serve(t, echo), serve(t, echo))
	o.Writes = true
	s := start(t, o, nil)
	const uri = "//a/../b%2Fc?z=1;y&a=%zz"
	got := call(t, "PUT", s.url+uri, "text", "X-Forwarded-For", "client", "X-Forwarded-Proto", "https")
	if want := "200 PUT " + uri + " " + strings.TrimPrefix(s.url, "http://") + " [client, 127.0.0.1] [https] text"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	call(t, "HEAD", s.url, "")
	if r := s.finish(t); r.Verdict != result.MirrorSame || r.Compared != 2 || len(r.Noise) > 0 {
		t.Errorf("got %+v", r)
	}
}

func TestDeadCandidateLosesNoRequest(t *testing.T) {
	s := start(t, options(serve(t, says("real")), dead()), nil)
	if warnings, err := s.Check(t.Context(), true); err != nil || len(warnings) != 1 {
		t.Errorf("got %q, %v", warnings, err)
	}
	for range 100 {
		if got := call(t, "GET", s.url, ""); got != "200 real" {
			t.Fatal(got)
		}
	}
	if r := s.finish(t); r.Verdict != result.MirrorUncompared || r.New.Load.ErrorKinds["refused"] != 100 || s.Err(r) == nil {
		t.Errorf("got %+v", r)
	}
}

func TestHangingCandidateLosesNoRequest(t *testing.T) {
	release := make(chan struct{})
	o := options(serve(t, says("real")), serve(t, func(w http.ResponseWriter, r *http.Request) {
		<-release
		says("real")(w, r)
	}))
	o.Queue = 10
	s := start(t, o, nil)
	for range 200 {
		if got := call(t, "GET", s.url, ""); got != "200 real" {
			t.Fatal(got)
		}
	}
	close(release)
	if r := s.finish(t); r.Compared > int64(o.Queue+o.Connections+1) || r.Compared+r.Dropped != 200 || len(r.Warnings) != 1 || r.Verdict != result.MirrorUncompared {
		t.Errorf("got %+v", r)
	}
}

func TestAbandonedCopiesAreDropped(t *testing.T) {
	s := start(t, options(serve(t, says("")), serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })), nil)
	for range 10 {
		call(t, "GET", s.url, "")
	}
	s.abandon()
	if r := s.finish(t); r.Dropped != 10 || r.Verdict != result.MirrorUncompared {
		t.Errorf("got %+v", r)
	}
}

func TestWritesAreCopiedOnlyOnRequest(t *testing.T) {
	for _, allowed := range []bool{false, true} {
		var old, new atomic.Int64
		o := options(serve(t, func(http.ResponseWriter, *http.Request) { old.Add(1) }), serve(t, func(w http.ResponseWriter, _ *http.Request) {
			new.Add(1)
			w.WriteHeader(http.StatusTeapot)
		}))
		o.Writes = allowed
		s := start(t, o, nil)
		call(t, "POST", s.url, "a")
		call(t, "DELETE", s.url, "")
		call(t, "GET", s.url, "", "X-HTTP-Method-Override", "delete")
		r := s.finish(t)
		// The old build is never asked a second time, though the replies differ.
		if old.Load() != 3 || (new.Load() == 3) != allowed || new.Load()+r.Uncopied[result.UncopiedWrite] != 3 {
			t.Errorf("allowed %v: the builds got %d and %d; %+v", allowed, old.Load(), new.Load(), r)
		}
	}
}

func TestReadsDoNotOvertakeWrites(t *testing.T) {
	store := func() http.HandlerFunc {
		var writes atomic.Int64
		return func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				writes.Add(1)
			}
			_, _ = fmt.Fprint(w, writes.Load())
		}
	}
	o := options(serve(t, store()), serve(t, store()))
	o.Writes = true
	s := start(t, o, nil)
	for i := range 200 {
		call(t, []string{"POST", "GET"}[i%2], s.url, "")
	}
	if r := s.finish(t); r.Compared != 200 || len(r.Differences)+len(r.Noise) > 0 {
		t.Errorf("got %+v", r)
	}
}

func TestLargeRequestsAndStreamsPassUncopied(t *testing.T) {
	large, read := strings.Repeat("x", 200_000), make(chan struct{})
	o := options(serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/upload":
			n, _ := io.Copy(io.Discard, r.Body)
			_, _ = fmt.Fprint(w, n)
		case "/download":
			says(large)(w, r)
		case "/events":
			w.Header().Set("Content-Type", "text/event-stream")
			says("data: 1\n")(w, r)
			w.(http.Flusher).Flush()
			<-read
		case "/socket":
			conn, buffered, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
			_, _ = io.Copy(conn, buffered)
			_ = conn.Close()
		}
	}), serve(t, func(w http.ResponseWriter, r *http.Request) {
		if says(large)(w, r); r.URL.Path != "/download" {
			t.Errorf("%s was copied", r.URL)
		}
	}))
	o.Writes, o.MaxBody = true, 1000
	s := start(t, o, nil)
	if call(t, "POST", s.url+"/upload", large) != "200 200000" || call(t, "GET", s.url+"/download", "") != "200 "+large {
		t.Error("a large body was changed")
	}
	for path, want := range map[string]string{"/events HTTP/1.1": "data: 1\n", "/socket HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: echo": "ping\n"} {
		conn, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(conn, "GET "+path+"\r\nHost: a\r\n\r\n")
		for reader, line := bufio.NewReader(conn), ""; line != want; {
			if line, err = reader.ReadString('\n'); err != nil {
				t.Fatal(path, err)
			} else if line == "\r\n" && want == "ping\n" {
				_, _ = io.WriteString(conn, want)
			}
		}
		defer func() { _ = conn.Close() }()
	}
	close(read)
	if r := s.finish(t); !maps.Equal(r.Uncopied, map[string]int64{result.UncopiedLarge: 1, result.UncopiedStream: 2}) || r.Compared != 1 || r.Verdict != result.MirrorSame {
		t.Errorf("got %v", r.Uncopied)
	}
}

func TestOldBuildThatIsDown(t *testing.T) {
	s := start(t, options(dead(), serve(t, says(""))), nil)
	if _, err := s.Check(t.Context(), true); err == nil {
		t.Error("it passed the check")
	}
	if got := call(t, "GET", s.url, ""); got != "502 " || s.Err(s.finish(t)) == nil {
		t.Errorf("got %q", got)
	}
}

func TestRecordingIsMaskedAndReplays(t *testing.T) {
	path := filepath.Join(t.TempDir(), "traffic.jsonl")
	recorder, err := NewRecorder(path, &traffic.Masker{})
	if err != nil {
		t.Fatal(err)
	}
	s := start(t, options(serve(t, echo), nil), recorder)
	if got := call(t, "POST", s.url+"/login?token=hunter2&a=1", `{"password": "hunter2"}`, "Cookie", "id=hunter2"); strings.Count(got, "hunter2") != 2 {
		t.Errorf("the real request was masked: %s", got)
	}
	call(t, "GET", s.url+"/items/1", "", "Authorization", "Bearer hunter2")
	s.finish(t)
	recording, err := recorder.Close()
	content, _ := os.ReadFile(path)
	if err != nil || recording.Requests != 2 || recording.Dropped != 0 || strings.Contains(string(content), "hunter2") {
		t.Fatalf("got %+v, %v\n%s", recording, err, content)
	}
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("its mode is %v", info.Mode())
	}
	if _, err := NewRecorder(path, nil); err == nil {
		t.Error("a recording was overwritten")
	}

	var mu sync.Mutex
	var got []string
	target := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		got = append(got, r.Method+" "+r.Host+r.RequestURI+r.Header.Get("Authorization"))
	})
	log, err := traffic.ReadLog(path)
	if err != nil || log.Choose(traffic.Choice{Origin: target}) != nil || log.Len() != 1 {
		t.Fatal(err)
	}
	if _, err := replay(t, options(target, nil), []traffic.Entry{log.Entry(0)}); err != nil || !slices.Equal(got, []string{"GET " + target.Host + "/items/1"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

// BenchmarkAddedLatency sends 1,000 requests a second through the proxy, and as many straight to
// the service, in turn. Run it with -benchtime 5000x.
func BenchmarkAddedLatency(b *testing.B) {
	body := says(`{"items": [` + strings.Repeat(`{"id": 1, "name": "a thing"},`, 35) + `{}]}`)
	for _, candidate := range []string{"healthy", "dead", "hanging"} {
		b.Run(candidate, func(b *testing.B) {
			o := options(serve(b, body), serve(b, body))
			switch o.Connections = 16; candidate {
			case "dead":
				o.New = dead()
			case "hanging":
				o.New = serve(b, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
			}
			s := start(b, o, nil)
			var took [2][]float64
			begin := time.Now()
			for i := 0; b.Loop(); i++ {
				time.Sleep(time.Until(begin.Add(time.Duration(i) * time.Millisecond)))
				// Each goes first half of the time, since the first of two finds the machine asleep.
				for _, way := range [][]int{{0, 1}, {1, 0}}[i%2] {
					sent := time.Now()
					if got := call(b, "GET", []string{o.Old.String(), s.url}[way], ""); !strings.HasPrefix(got, "200 ") {
						b.Fatal(got)
					}
					took[way] = append(took[way], float64(time.Since(sent).Microseconds()))
				}
			}
			b.ReportMetric(float64(b.N)/time.Since(begin).Seconds(), "requests/s")
			b.ReportMetric(stats.Median(took[0]), "direct-µs")
			b.ReportMetric(stats.Median(took[1])-stats.Median(took[0]), "added-µs")
		})
	}
}
