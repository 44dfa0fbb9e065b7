package probe_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"slices"
	"strings"
	"testing"
	"time"

	"whet.example/whet/internal/app/diagnose"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/probe"
)

func TestItImportsOnlyTheStandardLibraryAndAFewOfWhetsPackages(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "-f", `{{if or (not .Standard) (eq .ImportPath "net/http/pprof")}}{{.ImportPath}}{{end}}`, ".").Output()
	const want = "whet.example/whet/internal/base/cgroup\nwhet.example/whet/internal/base/fspath\nwhet.example/whet/internal/base/redact\nwhet.example/whet/internal/base/redact/rawfile\nwhet.example/whet/probe"
	if got := strings.TrimSpace(string(out)); err != nil || got != want {
		t.Errorf("got %q, %v", got, err)
	}
}

var sink string

func concatenate() {
	for start := time.Now(); time.Since(start) < 600*time.Millisecond; {
		sink = ""
		for range 1000 {
			sink += "some words"
		}
	}
}

func TestWhetReadsTheRun(t *testing.T) {
	session := probe.Start(probe.Dir(t.TempDir()), probe.Contention())
	concatenate()
	path, err := session.Save()
	fixture.Must(t, err)
	session.Stop()
	r, err := run.Open(path)
	fixture.Must(t, err)
	d := diagnose.Foreign(t.Context(), nil, r)
	if f := d.Findings[0]; !strings.HasSuffix(f.Function, "probe_test.concatenate") || f.BytesPerOp == 0 || d.Program.GC.Cycles == 0 || runtime.SetMutexProfileFraction(-1) != 0 {
		t.Errorf("got %+v", d.Diagnosis)
	}
}

func TestItNeverStopsAnotherProfiler(t *testing.T) {
	fixture.Must(t, pprof.StartCPUProfile(io.Discard))
	defer pprof.StopCPUProfile()
	path, err := probe.Start(probe.Dir(t.TempDir())).Save()
	fixture.Must(t, err)
	r, err := run.Open(path)
	fixture.Must(t, err)
	if pprof.StartCPUProfile(io.Discard) == nil || !slices.ContainsFunc(r.Gaps, func(g result.Gap) bool { return strings.Contains(g.Why, "already in use") }) {
		t.Errorf("gaps: %+v", r.Gaps)
	}
	if _, err := probe.Start(probe.Dir(filepath.Join(path, "manifest.json"))).Save(); err == nil {
		t.Error("a folder that cannot be made gave no error")
	}
}

func TestWhoMayAsk(t *testing.T) {
	const local, remote = "127.0.0.1:5000", "192.0.2.1:5000" // only named in requests made in memory
	open, guarded := probe.Handler(probe.Local()), probe.Handler(probe.Token("s3cret"))
	for name, c := range map[string]struct {
		handler            http.Handler
		from, host, header string
		want               int
	}{
		"this machine":       {open, local, "localhost:1", "", 200},
		"another machine":    {open, remote, "localhost:1", "", 403},
		"through a proxy":    {open, local, "localhost:1", "X-Forwarded-For: 192.0.2.1", 403},
		"a rebound name":     {open, local, "evil.test", "", 403},
		"the token":          {guarded, remote, "a.test", "Authorization: Bearer s3cret", 200},
		"a wrong token":      {guarded, local, "localhost", "Authorization: Bearer other", 403},
		"a token never set":  {probe.Handler(probe.Token("")), local, "localhost", "Authorization: Bearer ", 403},
		"no token, if asked": {guarded, local, "localhost", "", 403},
	} {
		r, w := httptest.NewRequest("GET", "/any/prefix/heap", nil), httptest.NewRecorder()
		r.RemoteAddr, r.Host = c.from, c.host
		if key, value, ok := strings.Cut(c.header, ": "); ok {
			r.Header.Set(key, value)
		}
		if c.handler.ServeHTTP(w, r); w.Code != c.want {
			t.Errorf("%s: got status %d", name, w.Code)
		}
	}
	if _, err := probe.Serve("0.0.0.0:0"); err == nil {
		t.Error("it listens everywhere with no token")
	}
	server, err := probe.Serve(":0")
	fixture.Must(t, err)
	if fixture.Must(t, server.Close()); !strings.HasPrefix(server.Addr, "127.0.0.1:") {
		t.Errorf("it listens on %s", server.Addr)
	}
}

func TestTheDefaultIsClosedToAProxyThatAddsNoHeader(t *testing.T) {
	backend := httptest.NewServer(probe.Handler())
	defer backend.Close()
	target, err := url.Parse(backend.URL)
	fixture.Must(t, err)
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }})
	defer proxy.Close()
	own, err := probe.Serve(":0")
	fixture.Must(t, err)
	defer func() { _ = own.Close() }()
	for address, want := range map[string]int{proxy.URL: http.StatusForbidden, "http://" + own.Addr: http.StatusOK} {
		response, err := http.Get(address + "/debug/pprof/heap")
		fixture.Must(t, err)
		if fixture.Must(t, response.Body.Close()); response.StatusCode != want {
			t.Errorf("%s gave status %d", address, response.StatusCode)
		}
	}
}

func TestRunsArePrivateAndHoldNoSecret(t *testing.T) {
	const secret = "made-up-5Xk1"
	t.Setenv("DB_PASS", secret)
	home := t.TempDir()
	recorder, err := probe.StartFlightRecorder(time.Minute, probe.Dir(home))
	fixture.Must(t, err)
	defer recorder.Stop()
	pprof.Do(t.Context(), pprof.Labels("note", "kept "+secret), func(ctx context.Context) {
		trace.Log(ctx, "note", "kept "+secret)
		_, err = recorder.Save()
		fixture.Must(t, err)
		_, err = probe.Start(probe.Dir(home)).Save()
		fixture.Must(t, err)
	})
	var noted []string
	fixture.Must(t, filepath.Walk(filepath.Join(home, "runs"), func(path string, info fs.FileInfo, err error) error {
		fixture.Must(t, err)
		if info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		content, _ := os.ReadFile(path) // a folder has none
		if z, err := gzip.NewReader(bytes.NewReader(content)); err == nil {
			content, err = io.ReadAll(z)
			fixture.Must(t, err)
		}
		if bytes.Contains(content, []byte(secret)) {
			t.Errorf("%s holds the secret", path)
		} else if bytes.Contains(content, []byte("kept [redacted]")) {
			noted = append(noted, info.Name())
		}
		return nil
	}))
	if !slices.Contains(noted, "trace.out") || !slices.Contains(noted, "goroutine.pb.gz") {
		t.Errorf("the note is only in %v", noted)
	}
}

func TestFlightRecorder(t *testing.T) {
	recorder, err := probe.StartFlightRecorder(time.Minute, probe.Dir(t.TempDir()))
	fixture.Must(t, err)
	defer recorder.Stop()
	path, err := recorder.Save()
	fixture.Must(t, err)
	if _, err := recorder.Save(); !errors.Is(err, probe.ErrTooSoon) {
		t.Errorf("a second save gave %v", err)
	}
	saved, err := os.ReadFile(filepath.Join(path, "profiles", "trace.out"))
	fixture.Must(t, err)
	r, w := httptest.NewRequest("GET", "http://localhost/flight", nil), httptest.NewRecorder()
	r.RemoteAddr = "127.0.0.1:1"
	if probe.Handler(probe.Flight(recorder), probe.Local()).ServeHTTP(w, r); !bytes.HasPrefix(saved, []byte("go 1.")) || !bytes.Equal(w.Body.Bytes(), saved) {
		t.Errorf("saved %d bytes, and served %d", len(saved), w.Body.Len())
	}
}
