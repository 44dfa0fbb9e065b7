package ci

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/formats/result"
)

func written(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var out strings.Builder
	if err := write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func report(findings ...result.Finding) *Report {
	return &Report{Module: "/m", Dir: "/m/sub", Document: result.Document{Diagnosis: &result.Diagnosis{Findings: findings}}}
}

func TestPlacesAndLevels(t *testing.T) {
	f := result.Finding{
		ID: "1", Rule: "slow-sort", Message: "slow", Advice: "sort less", Function: "m.F", File: "/m/a,b.go", Line: 7, Share: 0.5, Cost: result.OfCPU,
		Lines: []result.Line{{Line: 7, Source: "\té := sort()", Start: 7, End: 13}},
	}
	failing, known, silenced := f, f, f
	failing.Fails, failing.Lines, known.Standing, silenced.Silence = true, nil, result.Known, &result.Silence{Reason: "why not"}
	r := report(f, known, failing)
	r.Silenced = []result.Finding{silenced}
	const said = "50% of CPU, in m.F: slow"
	if got, want := written(t, r.Lines), "../a,b.go:7:1: "+said+"; fix: sort less [slow-sort]\n../a,b.go:7:8: "+said+"; fix: sort less [slow-sort]\n"; got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
	const rest = "title=whet%3A slow-sort::50%25 of CPU, in m.F: slow.%0AFix: sort less.%0AAt a,b.go:7.\n"
	if got, want := written(t, r.GitHub), "::error file=a%2Cb.go,line=7,"+rest+"::warning file=a%2Cb.go,line=7,endLine=7,col=7,endColumn=12,"+rest; got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
	var issues []issue
	if err := json.Unmarshal([]byte(written(t, r.GitLab)), &issues); err != nil || len(issues) != 3 {
		t.Fatal(err, issues)
	}
	if a, b, c := issues[0], issues[1], issues[2]; a.Severity+b.Severity+c.Severity != "majorminorinfo" || a.Fingerprint == b.Fingerprint || b.Fingerprint == c.Fingerprint || a.Location.Path != "a,b.go" {
		t.Errorf("%+v", issues)
	}
	if page := written(t, r.Markdown); !strings.Contains(page, "| fails | 50% of CPU | m.F (a,b.go:7) |") || !strings.Contains(page, "| why not |") || !strings.Contains(page, "baseline (1)") {
		t.Error(page)
	}
}

func TestTextStaysText(t *testing.T) {
	redact.Also("hunter2hunter2")
	const odd = "x\n::stop-commands::x\r|<img src=x> @team [a](b) \x1b[31m%0A hunter2hunter2"
	r := report(result.Finding{Rule: odd, Message: odd, Advice: odd, Function: odd, File: "/m/" + odd, Benchmarks: []result.Weight{{Name: odd}}})
	r.Gaps, r.Benchmarks, r.Run = []result.Gap{{What: odd, Why: odd, Remedy: odd}}, []result.Benchmark{{Name: odd, Package: odd}}, &result.Run{Patterns: []string{odd}}
	for name, c := range map[string]struct {
		write  func(io.Writer) error
		lines  int
		banned []string
	}{
		"lines": {r.Lines, 1, nil}, "github": {r.GitHub, 2, []string{"m%0A"}}, "gitlab": {r.GitLab, 26, nil},
		"markdown": {r.Markdown, 20, []string{"<img", "@team", "](", "|<"}},
	} {
		got := written(t, c.write)
		for _, banned := range append(c.banned, "\x1b", "\r", "\n::stop", "hunter2") {
			if strings.Contains(got, banned) {
				t.Errorf("%s has %q:\n%s", name, banned, got)
			}
		}
		if n := strings.Count(got, "\n"); n != c.lines {
			t.Errorf("%s has %d lines:\n%s", name, n, got)
		}
	}
}

func TestASummaryFitsInAComment(t *testing.T) {
	r, long := report(), strings.Repeat("word ", 1000)
	for range 1000 {
		r.Findings = append(r.Findings, result.Finding{Rule: "hot-spot", Message: long, Advice: long, Function: long})
		r.Gaps = append(r.Gaps, result.Gap{What: long[:len(r.Gaps)], Why: "failed"})
	}
	if page := written(t, r.Markdown); len(page) > 65536 || !strings.Contains(page, "And 975 more") {
		t.Errorf("%d bytes", len(page))
	}
}
