package term

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode"
	"unicode/utf8"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
)

func finding(text string, start, end int) result.Finding {
	return result.Finding{
		ID: "3fa41c09", Rule: "regexp-compile-per-call", Message: "a constant pattern is compiled on every call", Advice: "compile it once",
		Function: "example.com/api.Slug", File: "/src/api/slug.go", Line: 18, Share: 0.41, Cost: "cpu", Fixable: true, BytesPerOp: 3100, AllocsPerOp: 38,
		Lines:       []result.Line{{Line: 18, Source: text, Start: start, End: end}},
		Mechanisms:  []result.Mechanism{{Name: "regexp.MustCompile", Share: 0.9}},
		ReachedFrom: &result.Call{Function: "example.com/api.(*Server).create", File: "/src/api/server.go", Line: 77},
	}
}

func TestFinding(t *testing.T) {
	var out strings.Builder
	p := &Printer{Out: &out, Width: 100, Dir: "/src"}
	p.Diagnosis(&result.Diagnosis{Findings: []result.Finding{finding("\té := regexp.MustCompile(`a`)", 7, 30)}}, false)
	want := `1. 41% of CPU   a constant pattern is compiled on every call   [regexp-compile-per-call]

   api/slug.go:18  api.Slug
   18 |  é := regexp.MustCompile(` + "`a`" + `)
      |       ~~~~~~~~~~~~~~~~~~~~~~~  3.1 KB and 38 allocations per operation
   beneath it: regexp.MustCompile 90%
   reached from api.(*Server).create (api/server.go:77)
   fix: compile it once
   whet can rewrite this (id 3fa41c09)

`
	if got := strings.ReplaceAll(out.String(), `\`, "/"); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestCPUTimeIsCalledSo(t *testing.T) {
	c := result.NewContrast(result.Side{Name: "main"}, result.Side{Name: "work"})
	c.Comparisons = []result.Comparison{
		{Name: "BenchmarkWaits", Metric: result.Time, Ratio: 1, Old: 1, New: 1},
		{Name: "BenchmarkComputes", Metric: result.Time, Ratio: 1, Old: 1, New: 1, OneCore: true},
	}
	for _, write := range []func(*Printer, *result.Contrast, bool){(*Printer).Contrast, (*Printer).ContrastMarkdown} {
		var out strings.Builder
		write(&Printer{Out: &out, Width: 100}, c, false)
		if !strings.Contains(out.String(), "For BenchmarkComputes, the time is CPU time") {
			t.Errorf("got:\n%s", &out)
		}
	}
	if change := c.Comparisons[1].Change(); !strings.HasSuffix(change, "of CPU time on one core") {
		t.Errorf("got %q", change)
	}
}

func FuzzTextStaysText(f *testing.F) {
	f.Add("a\x1b[2Jb\r\u202e\u009b\xff\x07", 1, 3)
	f.Add(strings.Repeat("世界", 200), 400, 9000)
	f.Fuzz(func(t *testing.T, text string, start, end int) {
		var out strings.Builder
		p := &Printer{Out: &out, Width: narrowest}
		hostile := finding(text, start, end)
		hostile.Function, hostile.File, hostile.Message, hostile.Advice = text, text, text, text
		p.Diagnosis(&result.Diagnosis{
			Benchmarks: []result.Benchmark{{Name: text}}, Findings: []result.Finding{hostile}, Gaps: []result.Gap{{What: text, Detail: text}},
		}, true)
		p.Optimization(&result.Optimization{
			Fixes:   []result.Fix{{Verdict: result.Rejected, Reason: text, Function: text}},
			Patches: []result.Patch{{Path: text, Module: text, Dependency: true, Replace: text}},
		})
		for _, all := range []bool{false, true} {
			p.Verification(&result.Verification{
				Reason: text, Vouched: []string{text}, Assumed: []result.Assumption{{Function: text, Condition: text}},
				Differences: []result.Counterexample{{Function: text, Input: text, From: text, What: text, Counts: true}, {Test: text}},
				Unchecked:   []result.Unchecked{{File: text, Why: text, Remedy: text}},
			}, all)
		}
		p.Error(fault.New("%s", text).Quote(text).Try("%s", text))
		progress := NewProgress(&out)
		progress.Step("%s", text)
		progress.Note("%s", text)
		progress.Pause()
		steers := func(r rune) bool { return (unicode.IsControl(r) && r != '\n' && r != '\t') || r == '\u202e' }
		if strings.ContainsFunc(out.String(), steers) || !utf8.ValidString(out.String()) {
			t.Errorf("wrote %q", out.String())
		}
	})
}

func TestWordsSurviveAShell(t *testing.T) {
	for text, want := range map[string]string{"./a/b.go": "./a/b.go", "a b": "'a b'", "$(it's)": `'$(it'\''s)'`} {
		if got := word(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestProgressDoesNotFloodALog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		p := NewProgress(&out)
		for i := range 1000 {
			p.Step("step %d", i)
			time.Sleep(7 * time.Millisecond)
		}
		time.Sleep(time.Minute)
		p.Step("shown at once")
		p.Step("never shown")
		p.Pause()
		time.Sleep(time.Minute)
		if want := "step 0\nstep 714\nstep 999\nshown at once\n"; out.String() != want {
			t.Errorf("got %q, want %q", out.String(), want)
		}
	})
}

func TestProgressOnATerminalIsOneLineThatFits(t *testing.T) {
	var out strings.Builder
	p := &Progress{out: &out, columns: 50}
	p.Left(time.Hour)
	p.Step("%s", strings.Repeat("long ", 30))
	p.Note("stays")
	p.Pause()
	screens := strings.Split(out.String(), eraseLine)
	if line := screens[1]; len(line) >= 50 || !strings.HasSuffix(line, "...  (about 60 min left)") {
		t.Errorf("drew %q", line)
	}
	if strings.Count(out.String(), "\n") != 1 || screens[len(screens)-1] != "" {
		t.Errorf("left %q", out.String())
	}
}
