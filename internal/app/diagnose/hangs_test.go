package diagnose

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/tools/txtar"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/run"
)

var updateDumps = flag.Bool("update-dumps", false, "record the dumps of testdata/hangs.txtar again")

const dumpsFile = "testdata/hangs_dumps.txtar"

// hangs gives the one finding of each faulty program: its rule, its function, and a part of its message.
// The programs with no rule are only healthy.
var hangs = []struct{ name, rule, function, words string }{
	{"transfer", "deadlock", "main.transfer", "holds from and waits to lock to, while another call does the same"},
	{"order", "deadlock", "main.(*", "session.close holds s.mu and waits in registry.forget to lock r.mu"},
	{"reread", "deadlock", "main.(*cache).pair", "to read-lock c.mu again, behind cache.locked"},
	{"twice", "deadlock", "main.(*cache).fill", "cannot take a lock that it holds"},
	{"callback", "deadlock", "bus.(*Bus).Emit", "holds b for reading and waits in Bus.On"},
	{"unreleased", "deadlock", "main.(*stock).reserve", "still holds s.mu (through s.lock) after the return at locks.go:"},
	{"panic", "deadlock", "main.counting", "a panic that was recovered"},
	{"across", "deadlock", "main.(*hub).publish", "hub.deliver waits in hub.count to lock h.mu before it can receive"},
	{"unsub", "deadlock", "bus.(*Bus).Publish", "waits to send on ch"},
	{"monitor", "deadlock", "main.(*mailbox).take", "holds m.outer and waits in m.filled.Wait"},
	{"stop", "deadlock", "main.(*server).stop", "holds s.mu and waits in s.wg.Wait"},
	{"once", "deadlock", "main.config", "sync.Once"},
	{"gather", "deadlock", "main.gather", "waits in wg.Wait before it can receive from results"},
	{"drain", "deadlock", "main.drain", "before it can close jobs"},
	{"done", "deadlock", "main.check", "skips wg.Done"},
	{"close", "deadlock", "main.produce", "nothing else will close lines"},
	{"pipeline", "deadlock", "main.pipeline", "nothing else will receive from items"},
	{"actor", "deadlock", "main.(*actor).loop", "to send on a.inbox before it can receive"},
	{"slot", "deadlock", "main.(*limiter).handle", "still holds a slot of l.slots after the return"},
	{"weighted", "deadlock", "main.(*uploader).upload", "still holds a slot of u.sem after the return"},
	{"nested", "deadlock", "main.(*limiter).walk", "every slot is held"},
	{"limit", "deadlock", "main.", "waits in crawl for a place in g"},
	{"inrows", "deadlock", "main.(*store).names", "holds a connection for rows and waits in store.name"},
	{"intx", "deadlock", "main.inTx", "holds a connection for tx and waits in audit"},
	{"rows", "resource-not-closed", "main.(*store).first", "rows is not closed on the path through the return at database.go:41"},
	{"tx", "resource-not-closed", "main.(*store).pay", "tx is not committed or rolled back"},
	{"body", "resource-not-closed", "main.(*api).status", "resp.Body is not closed"},
	{name: "slow"}, {name: "pool"}, {name: "parked"},
}

// hangsModule loads the programs, with the version of x/sync that whet itself needs.
func hangsModule(t *testing.T) (m *fixture.Module, dumps map[string]string) {
	read := func(path string) string {
		content, err := os.ReadFile(path)
		fixture.Must(t, err)
		return strings.ReplaceAll(string(content), "\r\n", "\n")
	}
	_, files, _ := strings.Cut(read("testdata/hangs.txtar"), "\n-- ")
	required := regexp.MustCompile(`golang.org/x/sync v\S+`).FindString(read("../../../go.mod"))
	m = fixture.New(t, "-- go.mod --\nmodule m\n\ngo 1.26.0\n\nrequire "+required+"\n-- go.sum --\n"+read("../../../go.sum")+"-- "+files)
	if *updateDumps {
		recordDumps(t, m.Dir)
	}
	dumps = map[string]string{}
	for _, f := range txtar.Parse([]byte(read(dumpsFile))).Files {
		dumps[f.Name] = string(f.Data)
	}
	return m, dumps
}

func recordDumps(t *testing.T, dir string) {
	binary := filepath.Join(t.TempDir(), "hangs.exe")
	build := exec.Command("go", "build", "-o", binary, ".")
	build.Dir = dir
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	var archive txtar.Archive
	for _, c := range hangs {
		archive.Files = append(archive.Files, txtar.File{Name: c.name + " healthy"})
		if c.rule != "" {
			archive.Files = append(archive.Files, txtar.File{Name: c.name + " bad"})
		}
	}
	// Paths are spelled as with -trimpath, and addresses are left out.
	folders := regexp.MustCompile(`(?m)^\t(\S*/pkg/mod/|\S*/src/)`)
	arguments := regexp.MustCompile(`(?m)\([^()]*\)$`)
	var group sync.WaitGroup
	for i, f := range archive.Files {
		group.Go(func() {
			output, err := exec.Command(binary, strings.Fields(f.Name)...).Output()
			if err != nil {
				t.Errorf("%s: %v", f.Name, err)
			}
			text := folders.ReplaceAllString(strings.ReplaceAll(string(output), filepath.ToSlash(dir), "m"), "\t")
			archive.Files[i].Data = []byte(arguments.ReplaceAllString(text, "(...)"))
		})
	}
	group.Wait()
	fixture.Must(t, os.WriteFile(dumpsFile, txtar.Format(&archive), 0o644))
}

// runOf returns a run with some dumps, a second apart.
func runOf(t *testing.T, kind string, dumps ...string) *run.Run {
	w := run.Workload{Kind: run.Command, Name: "m", Usage: &result.Usage{}}
	if kind == run.Analyze {
		w.Kind = run.Saved
	}
	r := &run.Run{Path: t.TempDir(), Manifest: run.Manifest{Kind: kind}}
	for i, dump := range dumps {
		p := run.Profile{Kind: run.Goroutine, File: strings.Repeat("d", i+1), At: float64(i + 1)}
		fixture.Must(t, os.WriteFile(r.File(p.File), []byte(dump), 0o600))
		w.Profiles = append(w.Profiles, p)
	}
	r.Workloads = []run.Workload{w}
	return r
}

func hangsIn(d *Diagnosis) []result.Finding {
	return slices.DeleteFunc(slices.Clone(d.Findings), func(f result.Finding) bool { return f.Rule != "deadlock" && f.Rule != "resource-not-closed" })
}

func TestHangsInRecordedDumps(t *testing.T) {
	t.Parallel()
	m, dumps := hangsModule(t)
	// The same dump twice is a program in which nothing moves. A healthy one must stay silent even so.
	for _, c := range hangs {
		healthy, bad := dumps[c.name+" healthy"], dumps[c.name+" bad"]
		if found := hangsIn(Run(m.Program, runOf(t, run.Program, healthy, healthy))); len(found) > 0 || healthy == "" {
			t.Errorf("%s, healthy: got %+v", c.name, found)
		}
		if c.rule == "" {
			continue
		}
		found := Run(m.Program, runOf(t, run.Program, bad, bad)).Findings
		if len(found) != 1 || found[0].Rule != c.rule || !strings.Contains(found[0].Function, c.function) || !strings.Contains(found[0].Message, c.words) {
			t.Errorf("%s: want one %s in %s that says %q, got %+v", c.name, c.rule, c.function, c.words, found)
		}
	}

	t.Run("one dump gives a cycle as likely", func(t *testing.T) {
		found := Run(m.Program, runOf(t, run.Analyze, dumps["twice bad"])).Findings
		if len(found) != 1 || found[0].Rule != "deadlock" || !found[0].Likely {
			t.Errorf("got %+v", found)
		}
	})
	t.Run("goroutines that have left show contention", func(t *testing.T) {
		later := regexp.MustCompile(`(?m)^goroutine `).ReplaceAllString(dumps["twice bad"], "goroutine 100")
		if found := hangsIn(Run(m.Program, runOf(t, run.Program, dumps["twice bad"], later))); len(found) > 0 {
			t.Errorf("got %+v", found)
		}
	})
	t.Run("a holder that runs is named", func(t *testing.T) {
		found := Run(m.Program, runOf(t, run.Analyze, dumps["slow healthy"])).Findings
		if len(found) != 1 || found[0].Rule != "hot-spot" || !strings.Contains(found[0].Message, "while settings.reload holds s.mu") {
			t.Errorf("got %+v", found)
		}
	})
	t.Run("without source", func(t *testing.T) {
		for name, want := range map[string]string{
			"reread bad": "deadlock main.(*cache).pair", "twice bad": "deadlock main.(*cache).fill", "across bad": "deadlock main.(*hub).publish",
			"gather bad": "deadlock main.gather", "rows bad": "resource-not-closed main.(*store).first",
			"slow healthy": "", "twice healthy": "", "pool healthy": "", "rows healthy": "", "body healthy": "", "gather healthy": "",
		} {
			var got []string
			for _, f := range hangsIn(Foreign(t.Context(), nil, runOf(t, run.Analyze, dumps[name], dumps[name]))) {
				if got = append(got, f.Rule+" "+f.Function); !f.Likely {
					t.Errorf("%s: a guess is not marked as one", name)
				}
			}
			if strings.Join(got, ", ") != want {
				t.Errorf("%s: want %q, got %q", name, want, got)
			}
		}
	})
}
