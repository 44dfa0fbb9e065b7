//go:build go1.21

package hook

import (
	"context"
	"sync/atomic"
	"time"
)

// Call is one query, batch of queries or request to another service, until its reply has been read.
// Its methods do nothing for nil, which is what a hook gets while requests are not followed.
type Call struct {
	counts *requestCounts // nil outside the window that counts
	parts  []part         // one for each distinct statement
	first  [1]part        // spares most calls an allocation
	size   int64          // how many statements it has
	// isBatch is set if it goes on after its rows are closed.
	isBatch bool
	isQuery bool

	// database/sql lets one goroutine close rows while another reads them.
	time, rows      atomic.Int64
	depth           atomic.Int32 // of the steps that are under way
	closed, settled atomic.Bool
	waiting         atomic.Bool // for a connection
}

// part is the statements of a call that have one text.
type part struct {
	site         *site
	calls, items int64
}

// callKey marks the context of a query that database/sql has counted.
type callKey struct{}

// BeginSQL starts a query of database/sql, and returns the context to give its driver.
func BeginSQL(ctx context.Context, driver, text string) (context.Context, *Call) {
	if ctx == nil {
		return ctx, nil
	}
	c := begin(SQL, driver, text)
	return context.WithValue(ctx, callKey{}, c), c
}

// BeginQuery starts a query of a driver, unless that only passes on one of database/sql's.
// kind is SQL for one text, and Batch for any number.
func BeginQuery(ctx context.Context, kind, driver string, texts ...string) *Call {
	if ctx == nil || ctx.Value(callKey{}) != nil {
		return nil
	}
	return begin(kind, driver, texts...)
}

// BeginHTTP starts a request to another service. Its address may hold values, so only its stack tells it from others.
func BeginHTTP(method string) *Call {
	if method == "" {
		method = "GET"
	}
	return begin(HTTP, "net/http", method)
}

// BeginGRPC starts a call of a remote method.
func BeginGRPC(method string) *Call { return begin(GRPC, "google.golang.org/grpc", method) }

// BeginConnect starts the opening of a connection to a database.
func BeginConnect(driver string) *Call { return begin(Connect, driver, Connect) }

func begin(kind, driver string, texts ...string) *Call {
	c := &Call{isBatch: kind == Batch, isQuery: kind == SQL || kind == Batch}
	if !Counting() {
		return c
	}
	var stack callStack
	stack.read()
	c.counts, c.parts = countsOf(Current()), c.first[:0]
	for _, text := range texts {
		statement, items := statementOf(kind, driver, text)
		if statement == nil {
			continue
		}
		if c.isBatch {
			items = len(texts)
		}
		c.add(siteOf(statement, &stack), int64(items))
	}
	return c
}

func (c *Call) add(s *site, items int64) {
	c.size++
	for i := len(c.parts) - 1; i >= 0; i-- {
		if p := &c.parts[i]; p.site == s {
			p.calls, p.items = p.calls+1, p.items+items
			return
		}
	}
	c.parts = append(c.parts, part{s, 1, items})
}

// Step is a stretch of time that a call spends in its driver. One of its methods must be deferred.
type Step struct {
	call    *Call
	start   time.Time // zero if the step is inside another
	endMark func()
}

// Step starts a step.
func (c *Call) Step() Step {
	if c == nil || c.depth.Add(1) > 1 {
		return Step{call: c}
	}
	s := Step{call: c}
	if c.isQuery {
		s.endMark = InQuery()
	}
	s.start = time.Now()
	return s
}

// Done ends the only step of a call that has no rows to read.
func (s Step) Done(err *error) {
	if s.call != nil {
		s.call.closed.Store(true)
		s.Sent(err)
	}
}

// Sent ends the first step of a call. The call counts from here on, even if its rows are never closed.
func (s Step) Sent(err *error) {
	c := s.call
	if c == nil {
		return
	}
	failed := err != nil && *err != nil
	if failed {
		c.closed.Store(true)
	}
	s.End()
	for _, p := range c.parts {
		more := Counts{Calls: p.calls, Items: p.items}
		if failed {
			more.Errors = p.calls
		}
		c.counts.add(p.site, more, 0)
	}
}

// Row ends a step that has read a row if *got is true.
func (s Step) Row(got *bool) {
	if s.call != nil && *got {
		s.call.rows.Add(1)
	}
	s.End()
}

// RowsClosed ends a step that closes rows.
func (s Step) RowsClosed() {
	if s.call != nil && !s.call.isBatch {
		s.call.closed.Store(true)
	}
	s.End()
}

// BatchClosed ends a step that closes the results of a batch.
func (s Step) BatchClosed() {
	if s.call != nil {
		s.call.closed.Store(true)
	}
	s.End()
}

// End ends any other step.
func (s Step) End() {
	c := s.call
	if c == nil {
		return
	}
	if !s.start.IsZero() {
		c.time.Add(int64(time.Since(s.start)))
	}
	if s.endMark != nil {
		s.endMark()
	}
	if c.depth.Add(-1) > 0 || !c.closed.Load() || c.settled.Swap(true) {
		return
	}
	// The statements of a batch cannot be timed apart, so they get equal parts.
	for _, p := range c.parts {
		each := time.Duration(max(c.time.Load(), 1) / c.size)
		c.counts.add(p.site, Counts{Time: each * time.Duration(p.calls), Rows: c.rows.Load() * p.calls / c.size}, max(each, 1))
	}
}

// PoolWait is a wait for a connection.
type PoolWait struct {
	call  *Call
	start time.Time
}

// WaitForPool starts a wait, whose End must be deferred. The wait is no part of the time of the context's query.
func WaitForPool(ctx context.Context) PoolWait {
	w := PoolWait{start: time.Now()}
	if ctx != nil {
		w.call, _ = ctx.Value(callKey{}).(*Call)
	}
	// database/sql may take its connections from another pool, and the wait counts once.
	if w.call != nil && w.call.waiting.Swap(true) {
		return PoolWait{}
	}
	return w
}

// End ends the wait.
func (w PoolWait) End() {
	if w.start.IsZero() {
		return
	}
	took := time.Since(w.start)
	if w.call == nil {
		if Counting() {
			countsOf(Current()).addPoolWait(took)
		}
		return
	}
	w.call.waiting.Store(false)
	w.call.time.Add(-int64(took))
	if w.call.counts != nil {
		w.call.counts.addPoolWait(took)
	}
}
