package fix

import (
	"fmt"
	"testing"

	"whet.example/whet/internal/formats/prof"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/run"
)

func TestRankingMatchesAcrossBuilds(t *testing.T) {
	finding := func(id, rule, function, file string) result.Finding {
		return result.Finding{ID: id, Rule: rule, Function: function, File: file, Cost: result.OfCPU}
	}
	ranker := &Ranker{Findings: []result.Finding{
		finding("p1", "string-concat-loop", "main.render", "/build/cmd/api/page.go"), // a benchmark has it under its import path
		finding("p2", "hot-spot", "shop.(*Set[...]).Add", "/build/set.go"),           // with no source, and from Pyroscope
		finding("p3", "regexp-compile-per-call", "shop.Slug", "/build/slug.go"),      // on a branch that is cold here
		finding("p4", "string-concat-loop", "shop/export.Join", "/build/export/join.go"),
		finding("p5", "missing-prealloc", "shop.Join", "/build/join.go"),  // only another fix uncovers it here
		finding("p6", "unbuffered-io", "lib.Observer", "/mod/lib/log.go"), // its closure is inlined here
		{ID: "p7", Rule: "reflection-hot-path", Function: "shop.Equal", Line: 9},
	}}
	local := []result.Finding{
		finding("a", "string-concat-loop", "shop.Join", "/src/join.go"),
		finding("b", "missing-prealloc", "shop.(*Set[go.shape.int]).Add.func1", "/src/set.go"),
		finding("c", "string-concat-loop", "shop/cmd/api.render", "/src/cmd/api/page.go"),
		{ID: "e", Rule: "hot-spot", Function: "shop.Equal", Line: 9},
	}
	fixes := []result.Fix{{ID: "a"}, {ID: "b"}, {ID: "c"}, {ID: "d", Rule: "missing-prealloc", Function: "shop.Join"}}
	b := stack.NewBuilder(stack.Header{Types: []stack.Type{{Name: "cpu", Unit: "nanoseconds"}}})
	b.Add([]stack.Frame{{Function: "shop.Join"}, {Function: "shop.Slug"}, {Function: "shop.Serve.Observer.func4", File: "/src/lib/log.go"}}, nil, 1)
	r := &run.Run{Path: t.TempDir()}
	file, err := r.Store("cpu", prof.Bytes(b.Set()))
	fixture.Must(t, err)
	r.Workloads = []run.Workload{{Profiles: []run.Profile{{Kind: run.CPU, File: file}}}}

	got := ""
	for _, f := range ranker.Rank(fixes, r, local).Findings {
		got += fmt.Sprint(f.Reach, f.Local, " ")
	}
	for _, fix := range fixes {
		got += fix.ID
	}
	if want := "reached[c] reached[b] light[] unreached[] reached[d] light[] reached[e] cbda"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if order := ranker.order(local); order[0].ID != "c" || order[3].ID != "a" {
		t.Errorf("fixes would be tried as %v", order)
	}
}
