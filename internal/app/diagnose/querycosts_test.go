package diagnose

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/result"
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

func TestReconnectingIsNamedAndNoQueryIsBlamed(t *testing.T) {
	m := fixture.New(t, `-- m.go --
package m

import "database/sql"

func Open() {
	db, _ := sql.Open("", "")
	db.SetMaxIdleConns(1)
}

func Get() {}
`)
	for _, c := range []struct {
		connects int64
		others   time.Duration
		want     string
	}{
		{connects: 450, others: 7 * time.Millisecond, want: "connection-not-reused m.Open:7"},
		{connects: 4, others: 7 * time.Millisecond},
		{connects: 4, others: time.Millisecond, want: "slow-query m.Get:10"},
	} {
		d := &diagnoser{program: m.Program, Diagnosis: &Diagnosis{Hits: map[string]*rules.Hit{}}, run: &run.Run{}}
		d.run.Workloads = []run.Workload{{Kind: run.Service, Package: "m", Load: &result.Load{Connections: 4}}}
		s := &sent{busy: map[string]time.Duration{"GET /": 2 * time.Second}}
		send := func(kind, text string, calls int64, each time.Duration) {
			path := hook.Path{
				Stack:  []hook.Frame{{Function: "m.Get", File: m.Path("m.go"), Line: 10}},
				Counts: hook.Counts{Calls: calls, Time: time.Duration(calls) * each},
			}
			statement := &hook.Statement{Kind: kind, Text: text, Route: "GET /", Requests: calls, Quick: each, Paths: []hook.Path{path}}
			s.statements, s.paths = append(s.statements, statement), append(s.paths, d.pathsOf(statement, nil, &d.run.Workloads[0])...)
		}
		send(hook.SQL, "SELECT a FROM keys WHERE token = ?", 100, 9*time.Millisecond)
		send(hook.Connect, hook.Connect, c.connects, time.Millisecond)
		for _, table := range []string{"a", "b", "c", "d"} {
			send(hook.SQL, "SELECT a FROM "+table+" WHERE owner = ?", 10, c.others)
		}
		d.slowQueries(s, d.perItemCalls(s, nil))
		d.reconnects(s)
		got := ""
		for _, f := range d.Findings {
			got += fmt.Sprintf("%s %s:%d", f.Rule, f.Function, f.Line)
		}
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestCountsOfQueriesAreThoseOfTheirOwnRequests(t *testing.T) {
	m := fixture.New(t, `-- m.go --
package m

func Serve(ids []int) {
	_ = ids // one kind of request sends the query here
	for _, id := range ids {
		_ = id // and another kind here
	}
}
`)
	const once, inLoop = 4, 6
	at := func(line int) stack.Frame { return stack.Frame{Function: "m.Serve", File: m.Path("m.go"), Line: line} }
	path := func(line int, requests, calls int64) hook.Path {
		frames := []hook.Frame{{Function: "database/sql.(*DB).Query"}, hook.Frame(at(line))}
		return hook.Path{Stack: frames, Requests: requests, Counts: hook.Counts{Calls: calls, Rows: calls, Time: time.Duration(calls) * time.Millisecond}}
	}
	d := &diagnoser{program: m.Program, Diagnosis: &Diagnosis{Hits: map[string]*rules.Hit{}}, run: &run.Run{}}
	d.run.Workloads = []run.Workload{{Kind: run.Service, Package: "m"}}
	statement := &hook.Statement{
		Kind: hook.SQL, Text: "SELECT a FROM t WHERE id = ?", Route: "GET /", Driver: "github.com/lib/pq", Requests: 100,
		Paths: []hook.Path{path(once, 90, 90), path(inLoop, 10, 200)},
	}
	s := &sent{statements: []*hook.Statement{statement}, busy: map[string]time.Duration{"GET /": time.Second}}
	s.paths = d.pathsOf(statement, nil, &d.run.Workloads[0])
	s.noteNeighbours()
	d.queryPaths = s.paths

	cost := evidence.Cost{Kind: evidence.CPU, Site: at(once), Beneath: []stack.Frame{{Function: "database/sql.(*DB).Query"}}, Share: 0.3, Samples: 30}
	d.explainAll(d.perItemCalls(s, []evidence.Cost{cost}))
	if len(d.Findings) != 2 || d.Findings[0].Message != "the loop over ids makes 20 queries per request" {
		t.Fatalf("got %+v", d.Findings)
	}
	if f := d.Findings[1]; !strings.Contains(f.Advice, "prepares the SELECT on t again") || !strings.HasPrefix(f.Facts[0], "Line 4 sent this 90 times") {
		t.Errorf("the hot spot is %+v", f)
	}
}
