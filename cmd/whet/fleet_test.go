//go:build slow && unix

package main

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/fleet/storetest"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
)

// TestFleetScripts gives each script a Parca, and a Pyroscope that wants a login and a tenant.
func TestFleetScripts(t *testing.T) {
	t.Parallel()
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	fixture.Must(t, err)
	testscript.Run(t, testscript.Params{
		Dir: "testdata/fleet", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			parca, pyroscope := storetest.Parca(), storetest.Pyroscope()
			env.Defer(parca.Close)
			env.Defer(pyroscope.Close)
			pyroscope.Before = func(w http.ResponseWriter, r *http.Request) bool {
				user, password, _ := r.BasicAuth()
				if r.Header.Get("Authorization") != "Bearer open-sesame" && user+":"+password != "me:open-sesame" {
					http.Error(w, "unknown: "+r.Header.Get("Authorization"), http.StatusUnauthorized)
				} else if r.Header.Get("X-Scope-OrgID") != "team" {
					http.Error(w, "no org id", http.StatusUnauthorized)
				} else {
					return false
				}
				return true
			}
			env.Vars = append(env.Vars, "PARCA="+parca.URL, "PYROSCOPE="+pyroscope.URL, "GOCACHE="+strings.TrimSpace(string(cache)), "GOTOOLCHAIN=local")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "json": jsonHas},
	})
}

// TestStoreRoundTrip pushes a run, pulls it back, and wants the same totals and first finding. Besides the
// local servers it uses a real Parca or Pyroscope if WHET_TEST_STORE_URL names one, and leaves a new service there.
func TestStoreRoundTrip(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	// A fixed amount of work gives as many samples on a busy machine.
	const work = `package app; import "testing"; func TestWork(*testing.T) { words := make([]string, 200); for i := range words { words[i] = "some words" }; for range 8000 { Join(words) } }`
	fixture.Must(t, os.WriteFile(filepath.Join(dir, "work_test.go"), []byte(work), 0o644))
	for from, to := range map[string]string{"go.mod.txt": "go.mod", "join.go": "join.go"} {
		content, err := os.ReadFile(filepath.Join("testdata/common", from))
		fixture.Must(t, err)
		fixture.Must(t, os.WriteFile(filepath.Join(dir, to), content, 0o644))
	}
	whet := func(args ...string) (doc result.Document, err error) {
		cmd := exec.Command("whet", append(args, "--json", "-C", dir)...)
		cmd.Env = append(os.Environ(), "WHET_DIR="+filepath.Join(dir, ".whet"))
		out, _ := cmd.Output() // the document has the error
		if err = json.NewDecoder(bytes.NewReader(out)).Decode(&doc); err == nil && doc.Error != nil {
			err = doc.Error
		}
		return doc, err
	}
	local, err := whet("bench", "--tests", "TestWork", "--benchtime", "200ms")
	fixture.Must(t, err)
	want := totalsOf(t, local.Run.Path)
	if want["cpu cpu"] == 0 || want["alloc alloc_space"] == 0 || len(local.Findings) == 0 {
		t.Fatalf("the run has %v and %d findings", want, len(local.Findings))
	}
	parca, pyroscope := storetest.Parca(), storetest.Pyroscope()
	defer parca.Close()
	defer pyroscope.Close()
	for name, url := range map[string]string{"local Parca": parca.URL, "local Pyroscope": pyroscope.URL, "real": os.Getenv("WHET_TEST_STORE_URL")} {
		t.Run(name, func(t *testing.T) {
			if url == "" {
				t.Skip("WHET_TEST_STORE_URL is not set")
			}
			service := "whet-test-" + run.NewID()
			pushed, err := whet("push", url, local.Run.ID, "--service", service, "--set-label", "version=1.0")
			fixture.Must(t, err)
			var pulled result.Document
			var got map[string]int64
			// A real store may take a while to show all that it has taken.
			for end := time.Now().Add(time.Minute); ; time.Sleep(time.Second) {
				if pulled, err = whet("pull", url, "--service", service, "--label", "version=1.0", "--since", "1h"); err == nil {
					got = totalsOf(t, pulled.Run.Path)
				}
				if maps.Equal(got, want) || name != "real" || time.Now().After(end) {
					break
				}
			}
			if fixture.Must(t, err); !maps.Equal(got, want) || len(pulled.Findings) == 0 {
				t.Fatalf("pulled %v and %d findings, want %v", got, len(pulled.Findings), want)
			}
			f, first := pulled.Findings[0], local.Findings[0]
			if f.ID != first.ID || f.Rule != first.Rule || f.File != first.File || f.Line != first.Line || f.Likely {
				t.Errorf("the first finding is %+v, want %+v", f, first)
			}
			t.Logf("%s: totals %v; first finding %s in %s, line %d", pushed.Pushed.Store, got, f.Rule, f.Function, f.Line)
		})
	}
}

// totalsOf adds up a run's files, by kind and type. Of a series of snapshots it takes the last.
func totalsOf(t *testing.T, path string) map[string]int64 {
	r, err := run.Open(path)
	fixture.Must(t, err)
	types := map[string]string{
		run.CPU: "samples cpu", run.Alloc: "alloc_objects alloc_space", run.Heap: "inuse_objects inuse_space",
		run.Mutex: "contentions delay", run.Block: "contentions delay", run.Goroutine: "goroutine", run.Threads: "threadcreate",
	}
	totals := map[string]int64{}
	for _, w := range r.Workloads {
		for _, p := range run.LastSnapshots(w.Profiles) {
			input.EachProfile(r, []run.Profile{p}, func(_ run.Profile, set *stack.Set, err error) {
				for name := range strings.FieldsSeq(types[p.Kind]) {
					if fixture.Must(t, err); set.Sum(name) != 0 {
						totals[p.Kind+" "+name] += set.Sum(name)
					}
				}
			})
		}
	}
	return totals
}
