package probe_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
	"time"

	"whet.example/whet/internal/app/diagnose"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/probe"
)

func TestItImportsOnlyTheStandardLibrary(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "-f", `{{if or (not .Standard) (eq .ImportPath "net/http/pprof")}}{{.ImportPath}}{{end}}`, ".").Output()
	if got := strings.TrimSpace(string(out)); err != nil || got != "whet.example/whet/probe" {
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
	if pprof.StartCPUProfile(io.Discard) == nil || !slices.ContainsFunc(r.Gaps, func(g run.Gap) bool { return strings.Contains(g.Why, "already in use") }) {
		t.Errorf("gaps: %+v", r.Gaps)
	}
	if _, err := probe.Start(probe.Dir(filepath.Join(path, "manifest.json"))).Save(); err == nil {
		t.Error("a folder that cannot be made gave no error")
	}
}

func TestWhoMayAsk(t *testing.T) {
	const local, remote = "127.0.0.1:5000", "192.0.2.1:5000" // only named in requests made in memory
	open, guarded := probe.Handler(), probe.Handler(probe.Token("s3cret"))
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
	if probe.Handler(probe.Flight(recorder)).ServeHTTP(w, r); !bytes.HasPrefix(saved, []byte("go 1.")) || !bytes.Equal(w.Body.Bytes(), saved) {
		t.Errorf("saved %d bytes, and served %d", len(saved), w.Body.Len())
	}
}
