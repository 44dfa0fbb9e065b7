package diagnose

import (
	"math"
	"testing"
	"time"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/requests/hook"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/rules"
)

func TestAQueryPerItemOwnsOnlyTheCostBeneathIt(t *testing.T) {
	m := fixture.New(t, `-- m.go --
package m

func List(ids []int) {
	name(0)
	for _, id := range ids {
		name(id)
	}
}

func name(id int) {
	_ = id // sends the query
	_ = id // reads its rows
}
`)
	const before, inLoop, sends, reads = 4, 6, 11, 12
	at := func(function string, line int) stack.Frame {
		return stack.Frame{Function: function, File: m.Path("m.go"), Line: line}
	}
	path := func(line int, calls int64) hook.Path {
		frames := []hook.Frame{{Function: "database/sql.(*DB).Query"}, hook.Frame(at("m.name", sends)), hook.Frame(at("m.List", line))}
		return hook.Path{Stack: frames, Counts: hook.Counts{Calls: calls, Time: time.Duration(calls) * time.Millisecond}}
	}
	cost := func(kind evidence.Kind, line, caller int, beneath string, share float64) evidence.Cost {
		return evidence.Cost{Kind: kind, Site: at("m.name", line), Above: []stack.Frame{at("m.List", caller)}, Beneath: []stack.Frame{{Function: beneath}}, Share: share}
	}
	d := &diagnoser{program: m.Program, Diagnosis: &Diagnosis{Hits: map[string]*rules.Hit{}}, run: &run.Run{}}
	d.run.Workloads = []run.Workload{{Kind: run.Service, Package: "m"}}
	statement := &hook.Statement{Kind: hook.SQL, Text: "SELECT a FROM t WHERE id = ?", Route: "GET /", Requests: 10, Paths: []hook.Path{path(inLoop, 90), path(before, 10)}}
	s := &sent{statements: []*hook.Statement{statement}, busy: map[string]time.Duration{"GET /": time.Second}}
	s.paths = d.pathsOf(statement, nil, &d.run.Workloads[0])
	s.noteNeighbours()

	rest := d.perItemCalls(s, []evidence.Cost{
		cost(evidence.CPU, sends, inLoop, "database/sql.(*DB).Query", 0.4),
		cost(evidence.CPU, reads, inLoop, "database/sql.(*Rows).Next", 0.2),
		cost(evidence.Wait, sends, before, "database/sql.(*DB).conn", 0.1), // nine tenths of it are the loop's
		cost(evidence.CPU, sends, before, "database/sql.(*DB).Query", 0.04),
		cost(evidence.CPU, reads, inLoop, "strconv.Itoa", 0.02),
	})
	if len(d.Findings) != 1 {
		t.Fatalf("got %+v", d.Findings)
	}
	f := d.Findings[0]
	if f.Line != inLoop || f.Message != "the loop over ids makes 9 queries per request" || math.Abs(f.Share-0.69) > 1e-9 || math.Abs(total(rest)-0.07) > 1e-9 {
		t.Errorf("%v is left beside %+v", total(rest), f)
	}
}
