package fix

import (
	"slices"
	"testing"

	"whet.example/whet/internal/app/diagnose"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/proof"
	"whet.example/whet/internal/rules"
)

func TestARewriteThatEditsACallerTakesThatCallersTurn(t *testing.T) {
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
		if batch, waiting := o.plan(d, 1); len(batch) != 1 || batch[0].ID != d.Findings[0].ID || len(waiting) != 1 {
			t.Errorf("after %s, %d are planned and %d wait", d.Findings[0].ID, len(batch), len(waiting))
		}
		slices.Reverse(d.Findings)
	}
}

func TestACallersFailureCountsAgainstTheRewrite(t *testing.T) {
	w := &run.Workload{}
	c := &candidate{decls: []string{"next", "Word"}}
	c.take(&proof.FuncReport{Name: "Word", Workloads: []*run.Workload{w}, Checks: []result.Check{{Status: result.Failed, Detail: "results differ"}}})
	c.take(&proof.FuncReport{Name: "next", Workloads: []*run.Workload{w}, Checks: []result.Check{{Status: result.Skipped}}})
	if failure, _ := result.FirstFailure(c.Checks); failure.Detail != "Word: results differ" || len(c.workloads) != 1 {
		t.Errorf("got %+v, on %d workloads", c.Checks, len(c.workloads))
	}
}
