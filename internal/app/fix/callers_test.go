package fix

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/app/diagnose"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/proof"
	"whet.example/whet/internal/rules"
	"whet.example/whet/internal/rules/engine"
)

func TestRewritesOfOneFunctionShareAPassUnlessOneHasFailed(t *testing.T) {
	t.Parallel()
	m := fixture.New(t, `-- in.go --
package m

import "io"

func next(r io.Reader) byte {
	var b [1]byte
	r.Read(b[:])
	return b[0]
}

func Word(r io.Reader) string {
	word := ""
	for c := next(r); c > ' '; c = next(r) {
		word += string(rune(c))
	}
	return word
}
`)
	d := &diagnose.Diagnosis{Hits: map[string]*rules.Hit{}}
	for i, c := range []evidence.Cost{
		{Kind: evidence.Alloc, Site: stack.Frame{Line: 6}, Share: 0.3},
		{Site: stack.Frame{Line: 14}, Share: 0.3, Beneath: []stack.Frame{{Function: "runtime.concatstring2"}, {Function: "runtime.concatstrings"}}},
	} {
		hits, _ := rules.Match(m.Funcs("in.go")[i], []evidence.Cost{c})
		name := hits[0].Rule.Name
		d.Findings, d.Hits[name] = append(d.Findings, result.Finding{ID: name, Rule: name, File: m.Path("in.go"), Fixable: true}), hits[0]
	}
	for range 2 {
		o := &Optimizer{Program: m.Program, current: m.Program}
		if batch := o.plan(d, 1); len(batch) != 2 || !batch[0].sharesFunction(batch[1]) {
			t.Fatalf("after %s, %d are planned", d.Findings[0].ID, len(batch))
		}
		for _, c := range o.candidates {
			c.fail(true)
		}
		if batch := o.plan(d, 2); len(batch) != 1 || batch[0].ID != d.Findings[0].ID || len(o.candidates) != 2 || !o.candidates[1].again {
			t.Errorf("once they have failed together, %d are planned", len(batch))
		}
		slices.Reverse(d.Findings)
	}
}

func TestAFailureCostsOnlyTheRewritesThatMadeItsFunction(t *testing.T) {
	editing := func(helper string, functions ...string) *candidate {
		c := &candidate{plan: &rules.Plan{Parts: []engine.Part{{File: "a.go", Helpers: []engine.Helper{{Code: helper}}}}}}
		for _, name := range functions {
			c.plan.Funcs = append(c.plan.Funcs, rules.FuncName{File: "a.go", Name: name})
		}
		return c
	}
	batch := []*candidate{editing("", "next", "Word"), editing("func (c *cache) get() {}", "Word"), editing("", "Other")}
	failing := func(function string) *proof.Report {
		return &proof.Report{Funcs: []*proof.FuncReport{
			{File: "a.go", Name: function, Checks: []result.Check{{Status: result.Failed, Detail: "results differ"}}},
			{File: "a.go", Name: "next", Checks: []result.Check{{Status: result.Passed}}},
		}}
	}
	for function, want := range map[string]map[*candidate]bool{
		"Other": {batch[2]: false}, "(*cache).get": {batch[1]: false}, "Word": {batch[0]: true, batch[1]: true}, "init": nil,
	} {
		if got, isExplained := blame(batch, failing(function)); !maps.Equal(got, want) || isExplained != (want != nil) {
			t.Errorf("%s: got %v, want %v", function, got, want)
		}
	}
	batch[0].take(failing("Word"), false)
	if failure, _ := result.FirstFailure(batch[0].Checks); failure.Detail != "Word: results differ" {
		t.Errorf("got %+v", batch[0].Checks)
	}
	// Word was compared with both of its rewrites, so neither can be accepted without the other.
	batch[0].decide()
	if postponeSiblings(batch); !batch[1].again || batch[2].Verdict != "" {
		t.Errorf("the others are %q and %q", batch[1].Verdict, batch[2].Verdict)
	}
}

func TestARewriteThatCouldNotBeComparedFallsBackOnItsHeaviestSite(t *testing.T) {
	t.Parallel()
	m := fixture.New(t, `-- in.go --
package m

import "regexp"

func Match(s string) bool {
	if regexp.MustCompile("rare+").MatchString(s) {
		return true
	}
	return regexp.MustCompile("usual+").MatchString(s)
}
`)
	compiling := []stack.Frame{{Function: "regexp.MustCompile"}, {Function: "regexp.Compile"}, {Function: "regexp.compile"}}
	hits, _ := rules.Match(m.Funcs("in.go")[0], []evidence.Cost{
		{Site: stack.Frame{Line: 6}, Share: 0.1, Beneath: compiling}, {Site: stack.Frame{Line: 9}, Share: 0.3, Beneath: compiling},
	})
	d := &diagnose.Diagnosis{Hits: map[string]*rules.Hit{"id": hits[0]}}
	d.Findings = []result.Finding{{ID: "id", File: m.Path("in.go")}}
	for status, want := range map[result.Status][]bool{result.Unknown: {true, false}, result.Failed: {true}} {
		o := &Optimizer{Program: m.Program, current: m.Program}
		var mendsRare []bool
		for pass := range mostPasses {
			for _, c := range o.plan(d, pass) {
				mendsRare = append(mendsRare, strings.Contains(c.plan.Fingerprint(), "rare+"))
				c.setCheck(result.Check{Name: result.CheckOldNew, Status: status})
				c.fail(false)
			}
		}
		if !slices.Equal(mendsRare, want) {
			t.Errorf("after a check that is %s: got %v, want %v", status, mendsRare, want)
		}
	}
}
