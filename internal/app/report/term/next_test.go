package term

import (
	"strings"
	"testing"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/stats"
)

func TestAResultEndsWithWhatToDoNext(t *testing.T) {
	fixable := finding("x", 0, 1)
	fixable.File = "slug.go"
	advised, bare, noSource, hash, leak := fixable, fixable, fixable, fixable, fixable
	advised.Fixable = false
	bare.Fixable, bare.Advice = false, ""
	noSource.Fixable, noSource.Advice, noSource.Lines = false, "", nil
	hash.Fixable, hash.OnPurpose = false, true
	leak.Fixable, leak.Cost = false, result.OfResident
	placeless := result.Finding{ID: "limit", Advice: "raise the limit", Share: 0.5}
	ofRun := Commands{Fix: []string{"whet", "fix"}}
	offer := func(c Commands, findings ...result.Finding) func(*Printer) {
		return func(p *Printer) { p.Offer(&result.Diagnosis{Findings: findings}, c) }
	}
	fixes := func(o result.Optimization) func(*Printer) {
		return func(p *Printer) {
			p.AfterFixes(&o, &result.Diagnosis{Findings: []result.Finding{fixable}}, []string{"whet", "fix", "--write"}, ofRun)
		}
	}
	verified := func(v result.Verification) func(*Printer) { return func(p *Printer) { p.AfterVerification(&v) } }
	compared := func(verdict stats.Verdict, moves ...result.Move) func(*Printer) {
		rows := []result.Comparison{{Name: "BenchmarkA", Metric: result.Time, Verdict: verdict}}
		return func(p *Printer) { p.afterContrast(&result.Contrast{Paired: true, Comparisons: rows, Moves: moves}) }
	}
	slower := []result.Check{{Name: result.CheckSpeed, Status: result.Failed}}
	for _, c := range []struct {
		write func(*Printer)
		want  string
	}{
		{offer(ofRun, advised, fixable), "1 of 2 findings can be fixed for you: run `whet fix`"},
		{offer(ofRun, advised), "try the fix for slug.go:18. Then run `whet verify`"},
		{offer(ofRun, leak, fixable), "try the fix for slug.go:18. Then measure again"},
		{offer(ofRun, hash, placeless), "try the fix of finding 2"},
		{offer(Commands{Evidence: []string{"my cpu.pprof"}}, bare), "`whet list Slug 'my cpu.pprof'`"},
		{offer(ofRun, noSource), "`whet peek Slug`"},
		{offer(Commands{IsGone: true}, bare), "read api.Slug (slug.go:18)"},
		{offer(ofRun, hash), "capture it again"},
		{func(p *Printer) { p.Offer(&result.Diagnosis{Gaps: []result.Gap{{Remedy: "send load"}}}, ofRun) }, "Next: send load."},

		{fixes(result.Optimization{}), "can be fixed for you"},
		{fixes(result.Optimization{Patches: []result.Patch{{Dependency: true}, {}}}), "apply it with `whet fix --write`"},
		{fixes(result.Optimization{Patches: []result.Patch{{Dependency: true, Module: "x.io/m"}}}), "maintainers of x.io/m"},
		{fixes(result.Optimization{Patches: []result.Patch{{}}, Written: []string{"slug.go"}}), "commit them"},
		{fixes(result.Optimization{Fixes: []result.Fix{{Function: "m.F", Verdict: result.Withheld, Checks: slower, Advice: "add a test"}}}), "for m.F, add a test."},
		{fixes(result.Optimization{Fixes: []result.Fix{{ID: fixable.ID, Verdict: result.Withheld}}}), "try the fix for slug.go:18"},
		{fixes(result.Optimization{Fixes: []result.Fix{{ID: fixable.ID, Verdict: result.Rejected}}}), "`whet list Slug`"},

		{verified(result.Verification{Verdict: result.Accepted}), "commit the change"},
		{verified(result.Verification{Verdict: result.Withheld}), `"withheld" means`},
		{verified(result.Verification{Verdict: result.Rejected, Behaviour: result.BehaviourChanged}), "behaves as the old code does"},
		{verified(result.Verification{Verdict: result.Rejected, Checks: slower}), "drop the change"},

		{compared(stats.Inconclusive), "more --rounds"},
		{compared(stats.Worse, result.Move{Name: "BenchmarkA", File: "a.go", Line: 1, Old: 9}, result.Move{Name: "BenchmarkA", File: "a.go", Line: 2, New: 5}), "read a.go:2"},
	} {
		var out strings.Builder
		c.write(&Printer{Out: &out, Width: widest})
		if got := out.String(); !strings.Contains(got, c.want) || strings.Count(got, "\n") != 1 {
			t.Errorf("got %q, want one line with %q", got, c.want)
		}
	}
}

func TestVerdictsAndGapsAreExplained(t *testing.T) {
	var out strings.Builder
	p := &Printer{Out: &out, Width: widest}
	for range 2 {
		p.Gaps([]result.Gap{{What: "the source", Why: "is not here"}})
	}
	checks := []result.Check{{Name: result.CheckBuild, Status: result.Passed}}
	p.Optimization(&result.Optimization{Fixes: []result.Fix{
		{Verdict: result.Withheld, Reason: "b is shared"},
		{Verdict: result.Withheld, Reason: "time ran out", Checks: checks},
		{Verdict: result.Rejected, Reason: "it is slower", Checks: checks},
	}})
	for _, want := range []string{
		"A gap is", "whet will not rewrite this: b is shared", "did not prove it, so it is left out: time ran out", "whet tried a rewrite, and left it out: it is slower",
	} {
		if strings.Count(out.String(), want) != 1 {
			t.Errorf("want %q once in\n%s", want, &out)
		}
	}
}
