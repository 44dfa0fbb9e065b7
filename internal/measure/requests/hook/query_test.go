package hook

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"
)

// countQueries opens the window that counts, with empty tables, until the test ends.
func countQueries(t testing.TB) {
	clear(known.statements)
	clear(known.sites)
	clear(known.cache)
	resetQueries()
	current.Store(&window{kind: Count})
	labels := Labels
	Labels.Get = context.Background
	t.Cleanup(func() {
		current.Store(nil)
		Labels = labels
	})
}

func sendQuery(text string) {
	_, c := BeginSQL(context.Background(), "sqlite", text)
	c.Step().Done(nil)
}

func TestAMillionStatementsTakeBoundedMemory(t *testing.T) {
	countQueries(t)
	before := liveHeap()
	const half = 500_000
	for i := range half {
		sendQuery("SELECT " + strconv.Itoa(i))
		sendQuery("SELECT a" + strconv.Itoa(i))
	}
	if grown := liveHeap() - before; grown > 5<<20 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
	calls := map[string]int64{}
	for _, s := range reportQueries().(Queries).Statements {
		calls[s.Text] += s.Total().Calls
	}
	if len(calls) != MostStatements+1 || calls["SELECT ?"] != half || calls[OtherStatements] != half-(MostStatements-1) {
		t.Errorf("%d statements, with %d calls of the first and %d of others", len(calls), calls["SELECT ?"], calls[OtherStatements])
	}
}

func TestQueriesOfManyRoutesAreAllCounted(t *testing.T) {
	countQueries(t)
	const routes, statements = 100, 300
	for route := range routes {
		r := &requestCounts{tallies: map[*site]*tally{}}
		for i := range statements {
			s, _ := statementOf(SQL, "sqlite", "SELECT a"+strconv.Itoa(i))
			r.add(siteOf(s, new(callStack)), Counts{Calls: 1}, time.Millisecond)
		}
		endQueries("/"+strconv.Itoa(route), r)
	}
	all, calls := reportQueries().(Queries).Statements, int64(0)
	for _, s := range all {
		calls += s.Total().Calls
	}
	if calls != routes*statements || len(all) > mostTallies+routes {
		t.Errorf("%d calls in %d rows", calls, len(all))
	}
}

func TestReadingRowsIsAPartOfTheQuery(t *testing.T) {
	countQueries(t)
	const reading = 2 * time.Millisecond
	ctx, c := BeginSQL(context.Background(), "pgx", "SELECT a FROM t WHERE b = 'alice'")
	sending := c.Step()
	if inner := BeginQuery(ctx, SQL, "pgx", "SELECT a FROM t"); inner != nil {
		t.Error("the driver counts the query again")
	}
	sending.Sent(nil)
	for _, got := range []bool{true, true, false} {
		next := c.Step()
		time.Sleep(reading)
		if !got {
			c.Step().RowsClosed() // as Next does after the last row
		}
		next.Row(&got)
	}
	c.Step().RowsClosed()
	s := reportQueries().(Queries).Statements[0]
	if total := s.Total(); total.Calls != 1 || total.Rows != 2 || total.Time < 3*reading || s.Quick < 2*reading || strings.Contains(s.Text, "alice") {
		t.Errorf("got %+v, with %+v", s, total)
	}
}

func TestQuickIgnoresStalls(t *testing.T) {
	var h histogram
	for i := range 100 {
		if i < 20 {
			h.count(100 * time.Microsecond)
		} else {
			h.count(time.Minute)
		}
	}
	if got := h.firstDecile(); got < 80*time.Microsecond || got > 120*time.Microsecond {
		t.Errorf("got %v", got)
	}
}

// BenchmarkCountQuery is what counting adds to a query that is twenty calls deep.
func BenchmarkCountQuery(b *testing.B) {
	countQueries(b)
	var descend func(depth int)
	descend = func(depth int) {
		if depth > 0 {
			descend(depth - 1)
			return
		}
		for b.Loop() {
			sendQuery("SELECT id, name FROM items WHERE parent = $1 ORDER BY name")
		}
	}
	descend(20)
}
