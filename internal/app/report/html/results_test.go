//go:build slow

package html_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
)

// writeProfile invents one, whose functions have markup in their names.
func (p *project) writeProfile(name string, seed uint64, samples int) {
	invented := fixture.Invent(seed, fixture.Shape{Samples: samples, Functions: 2000, Depth: 20})
	for _, f := range invented.Function {
		f.Name += markup
	}
	p.write(name, string(fixture.Encode(invented)))
}

func (p *project) writeJSON(name string, value any) {
	encoded, err := json.Marshal(value)
	fixture.Must(p, err)
	p.write(name, string(encoded))
}

func TestResults(t *testing.T) {
	needBrowser(t)
	t.Parallel()
	p := newProject(t, "")
	b := p.browse()
	for _, check := range []func(*project, *browser){checkProfiles, checkCompare, checkMirror, checkTune, checkVerify} {
		check(p, b)
		b.tour()
	}
}

func checkProfiles(p *project, b *browser) {
	p.writeProfile("old.pprof", 1, 100)
	p.writeProfile("new.pprof", 2, 20000)
	top := document[result.View](p, "top", "new.pprof", "--base", "old.pprof")
	if export := document[result.Document](p, "report", "new.pprof", "--base", "old.pprof").Export; !strings.Contains(export.Reduced, "50,000 heaviest calls") {
		p.Errorf("the page is %+v", export)
	}
	b.open("whet-report.html")
	b.shows("#view-summary", "Left out", "(lighter calls)")
	b.click("nav [data-view=top]")
	b.shows(".top", `<img src=x onerror="window.broken=1">`)
	b.holds(`all(".top a.name")[0].title.endsWith(%q)`, markup)
	b.holds(`currentTree().total === %d && currentTree().base === %d`, top.Profile.Total, *top.Profile.Base)
	b.holds(`((row) => row[1] - row[3])(currentRows().get(functionIds.get(%q))) === %d`, top.Rows[0].Function, top.Rows[0].Flat)
	b.open("whet-report.html#view=flame&mode=inverted&profile=cpu&q=(&zoom=x-9&fn=none&part=none")
	b.holds(`views.get("flame").layers[0].root.total === %d`, top.Profile.Total)
	b.shows("#matched", "at least")
}

func checkCompare(p *project, b *browser) {
	var before, after string
	for i := range 12 {
		before += fmt.Sprintf("BenchmarkParse</script> 100 %d ns/op\n", 1000+i*7%12)
		after += fmt.Sprintf("BenchmarkParse</script> 100 %d ns/op\n", 2000+i*5%12)
	}
	p.write("old.txt", before)
	p.write("new.txt", after)
	out, _ := p.whet(1, "compare", "old.txt", "new.txt", "--max-regression", "5%", "--json", "--html", "direct.html")
	var contrast result.Contrast
	fixture.Must(p, json.Unmarshal([]byte(out), &contrast))
	p.write("result.json", out)
	p.whet(0, "report", "result.json", "-o", "saved.html")
	for _, name := range []string{"direct.html", "saved.html"} {
		b.open(name)
		b.shows("#view-summary", "BenchmarkParse</script> is 1.99× slower", contrast.Comparisons[0].Interval(), "The gate of 5% failed")
		b.click("summary.ratio")
		b.shows(".ratios figure", "sec/op by round")
		b.holds(`data.charts[0].series.every((s) => s.y.length === 12)`)
		if got := b.tabs(); got != "summary" {
			p.Errorf("the views are %s", got)
		}
	}
	p.writeProfile("new.pprof", 2, 200)
	p.whet(0, "compare", "old.pprof", "new.pprof", "--html", "direct.html")
	b.open("direct.html")
	b.holds(`data.profiles[0].diff`)
}

func checkMirror(p *project, b *browser) {
	serve := func(answer string) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprintf(w, `{"name": %q, "echo": %q}`, answer, answer+r.Header.Get("Authorization"))
		}))
		p.Cleanup(server.Close)
		return server.URL
	}
	old, fresh := serve("plain"), serve("</script><b>")
	p.write("access.log", strings.Repeat(`127.0.0.1 - - [25/Dec/2026:10:00:00 +0000] "GET /users/7 HTTP/1.1" 200 5`+"\n", 20))
	p.whet(1, "mirror", old, fresh, "--replay", "access.log", "--speed", "max", "--no-profiles", "-H", "Authorization: Bearer secret-of-a-header", "--html", "mirror.html")
	b.open("mirror.html")
	b.shows("#view-summary", "The builds answer differently on 1 route", "plain", "</script><b>", "20 of 20")
	b.lacks("secret-of-a-header")

	load := document[result.Diagnosis](p, "load", strings.Replace(old, "//", "//me:secret-of-a-url@", 1)+"/?token=secret-of-a-query", "-n", "200", "--html", "load.html").Load
	b.open("load.html")
	b.shows("h1", unit.Count(load.Rate)+" requests a second")
	b.lacks("secret-of-a-url", "secret-of-a-query")
}

var faster = []result.Comparison{{Name: "BenchmarkSlug", Metric: result.Time, Ratio: 0.8, Low: 0.75, High: 0.85, Old: 1, New: 0.8, Verdict: "better", Rounds: 24}}

func checkTune(p *project, b *browser) {
	trial := func(setting string, outcome result.Outcome, cpu, peak float64) result.Trial {
		return result.Trial{Setting: setting, Outcome: outcome, Figures: []result.Figure{{Metric: result.CPU, Ratio: cpu}, {Metric: result.Peak, Ratio: peak}}}
	}
	p.writeJSON("tune.json", struct {
		Schema int `json:"schema"`
		result.Tuning
	}{1, result.Tuning{
		Trials: []result.Trial{trial("GOGC=50", result.NoGain, 1.2, 0.7), trial("GOGC=400", result.Chosen, 0.8, 2.5), {Setting: "PGO", Outcome: result.NotTried}},
		Winner: &result.Winner{Env: []string{"GOGC=400"}}, Comparisons: faster,
	}})
	p.whet(0, "report", "tune.json", "-o", "tune.html")
	b.open("tune.html")
	b.shows("#view-summary", "With other settings, BenchmarkSlug is 1.25× faster", "0.80 [0.75, 0.85]", "2.50×")
	b.holds(`data.charts[0].series.map((s) => [s.name, s.x, s.y]).join(" ") === "as it is,1,1 GOGC=50,0.7,1.2 GOGC=400,2.5,0.8"`)
	b.click("table.sortable th:nth-child(4) button")
	b.shows("table.sortable tbody tr:first-child", "GOGC=400")
}

func checkVerify(p *project, b *browser) {
	p.writeJSON("verify.json", struct {
		Schema int `json:"schema"`
		result.Verification
	}{1, result.Verification{
		Verdict: result.Rejected, Behaviour: result.BehaviourChanged, Comparisons: faster,
		Checks:      []result.Check{{Name: result.CheckOldNew, Status: result.Failed, Detail: "Slug(input) differs"}},
		Differences: []result.Counterexample{{Function: "m.Slug", What: "the results differ", Counts: true, Input: "Slug(input)", Test: "func TestSlug() {} // " + markup}},
	}})
	p.whet(0, "report", "verify.json", "-o", "verify.html", "--no-source")
	b.open("verify.html")
	b.lacks("Slug(input)", "TestSlug")
	p.whet(0, "report", "verify.json", "-o", "verify.html")
	b.open("verify.html")
	b.shows("#view-summary", "The patch changes what the code does", "func TestSlug() {} // "+markup, "0.80 [0.75, 0.85]")
}

func TestBadInput(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	p.writeProfile("cpu.pprof", 1, 10)
	p.write("notes.txt", "hello\n")
	p.write("cut.json", `{"schema": 1, "findings": [`)
	p.write("new.json", `{"schema": 2}`)
	p.write("view.json", `{"schema": 1, "rows": []}`)
	p.write("bench.txt", "BenchmarkA 1 5 ns/op\n")
	for args, want := range map[string]string{
		"report":                                         "there is no stored run",
		"report missing":                                 "does not exist",
		"report notes.txt":                               "notes.txt",
		"report cut.json":                                "is not a whole document",
		"report new.json":                                "upgrade whet",
		"report view.json":                               "no result to report",
		"report view.json cpu.pprof":                     "name it alone",
		"report cpu.pprof -o cpu.pprof":                  "would be lost",
		"report cpu.pprof -o none/a.html":                "a folder that exists",
		"report cpu.pprof -o .":                          "it is a folder",
		"report cpu.pprof -o - --open":                   "need the page in a file",
		"report cpu.pprof --from 1s":                     "no execution trace",
		"report cpu.pprof --base bench.txt":              "no kind of profile in common",
		"compare bench.txt bench.txt --html no/a":        "a folder that exists",
		"compare bench.txt cpu.pprof --html notes.txt/a": "cannot write",
		"compare bench.txt bench.txt --html bench.txt":   "another kind of file",
	} {
		if _, errs := p.whet(2, strings.Fields(args)...); !strings.Contains(strings.Join(strings.Fields(errs), " "), want) {
			t.Errorf("whet %s says %q, and not %q", args, errs, want)
		}
	}
	if left, _ := filepath.Glob(filepath.Join(p.dir, "*whet-*")); len(left) > 0 {
		t.Errorf("failures left %v", left)
	}
}

func TestOpenWithoutGo(t *testing.T) {
	if _, err := os.Stat("/bin/echo"); err != nil {
		t.Skip("it needs /bin/echo")
	}
	t.Parallel()
	p := newProject(t, "")
	p.writeProfile("cpu.pprof", 1, 10)
	p.write("browser", "#!/bin/sh\n/bin/echo \"$1\" > "+p.dir+"/opened\n")
	fixture.Must(t, os.Chmod(filepath.Join(p.dir, "browser"), 0o755))
	fixture.Must(t, exec.Command("mkfifo", filepath.Join(p.dir, "opened")).Run())
	p.env = append(p.env, "PATH=", "BROWSER="+filepath.Join(p.dir, "browser"))
	p.whet(0, "report", "cpu.pprof", "-o", "a b.html", "--open")
	if opened, err := os.ReadFile(filepath.Join(p.dir, "opened")); err != nil || !strings.HasSuffix(string(opened), "/a%20b.html\n") {
		t.Errorf("the browser got %q, %v", opened, err)
	}
}
