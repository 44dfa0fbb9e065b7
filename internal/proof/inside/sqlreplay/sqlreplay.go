// Package sqlreplay stands in for every database that is used through database/sql.
//
// While real calls are recorded, it keeps the replies to their statements. Once the guard is engaged, the methods of
// DB, Conn, Tx and Stmt call it in place of the pool and the driver. Those values are then only handles: whether one
// is closed is known here, and is forgotten at the start of each script.
//
// A reply depends only on the statement, its arguments and system.Epoch, and so is the same for both versions however
// often each asks.
package sqlreplay

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"sync"

	"whet.example/whet/internal/proof/inside/hook"
	"whet.example/whet/internal/proof/inside/replay"
	"whet.example/whet/internal/proof/inside/system"
)

var (
	errInjected   = errors.New("the connection to the database was lost")
	errNoDriver   = errors.New("the database driver is not available behind whet's guard")
	errDBClosed   = errors.New("sql: database is closed")
	errStmtClosed = errors.New("sql: statement is closed")
)

// database has the methods that the guard's file in database/sql calls.
type database struct {
	mu           sync.Mutex
	closed       map[any]bool // the handles that this script has closed
	transactions map[*sql.Tx]*transaction
	begun        []*transaction // since the last Take
	opened       []*rows        // since the last Take
	recordings   map[*sql.Rows]*recording
}

func init() {
	d := &database{recordings: map[*sql.Rows]*recording{}}
	d.reset()
	hook.SQL = d
	system.OnReset(d.reset)
	system.OnTake(d.noteLeaks)
	system.OpenDB = func() any { return Open() }
}

// Open returns a database for a receiver that whet makes up. It works only behind the engaged guard.
func Open() *sql.DB { return shared() }

// One handle serves all, since each DB costs a goroutine.
var shared = sync.OnceValue(func() *sql.DB { return sql.OpenDB(noDriver{}) })

type noDriver struct{}

func (noDriver) Connect(context.Context) (driver.Conn, error) { return nil, errNoDriver }
func (noDriver) Open(string) (driver.Conn, error)             { return nil, errNoDriver }
func (noDriver) Driver() driver.Driver                        { return noDriver{} }

func (d *database) reset() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = map[any]bool{}
	d.transactions = map[*sql.Tx]*transaction{}
	d.begun, d.opened = nil, nil
}

// noteLeaks notes the rows and transactions that still hold a connection, each once.
func (d *database) noteLeaks() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, r := range d.opened {
		if !r.closed.Load() && r.interrupted() == nil {
			system.Note(system.Request{Text: "leaves the rows of " + r.request.quoted() + " open", Leak: true})
		}
	}
	for _, t := range d.begun {
		t.endIfCanceled()
		if !t.ended.Load() {
			system.Note(system.Request{Text: "leaves a transaction open", Leak: true})
		}
	}
	d.begun, d.opened = nil, nil
}

// Check returns the error that database/sql gives for a use of a DB, Conn or Tx. stmt may be nil.
func (d *database) Check(ctx context.Context, on any, stmt *sql.Stmt) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed[stmt] {
		return errStmtClosed
	}
	switch on := on.(type) {
	case *sql.DB:
		if d.closed[on] {
			return errDBClosed
		}
	case *sql.Conn:
		if d.closed[on] {
			return sql.ErrConnDone
		}
	case *sql.Tx:
		t := d.transaction(on)
		t.endIfCanceled()
		if t.ended.Load() && ctx.Err() == nil {
			return sql.ErrTxDone
		}
	}
	if ctx.Err() == nil && system.TimesOut(ctx, "a database") {
		return context.DeadlineExceeded
	}
	return ctx.Err()
}

// Close closes a DB, Conn or Stmt for the rest of the script.
func (d *database) Close(handle any) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, isConn := handle.(*sql.Conn); isConn && d.closed[handle] {
		return sql.ErrConnDone
	}
	d.closed[handle] = true
	return nil
}

// Raw refuses to hand out the driver's connection.
func (*database) Raw() error {
	system.NoteUnsupported("the driver's own connection, through sql.Conn.Raw")
	return errNoDriver
}

// Query answers a query.
func (d *database) Query(ctx context.Context, on any, text string, args []any) (driver.Rows, error) {
	r, err := newRequest("query", text, args)
	if err != nil {
		return nil, err
	}
	answer, err := d.answer(on, r, inventRows)
	if err != nil {
		return nil, err
	}
	result := &rows{reply: answer, request: r, ctx: ctx, script: system.Script()}
	result.fails = system.Fails("rows of " + r.quoted())
	d.mu.Lock()
	defer d.mu.Unlock()
	if tx, ok := on.(*sql.Tx); ok {
		result.transaction = d.transaction(tx)
	}
	d.opened = append(d.opened, result)
	return result, nil
}

// Exec answers a statement that returns no rows.
func (d *database) Exec(on any, text string, args []any) (sql.Result, error) {
	r, err := newRequest("exec", text, args)
	if err != nil {
		return nil, err
	}
	answer, err := d.answer(on, r, inventResult)
	if err != nil {
		return nil, err
	}
	return answer.result, nil
}

func (d *database) answer(on any, r *request, invent func(*request, uint64) *reply) (*reply, error) {
	epoch := system.Epoch()
	answer, recorded := replay.Find[*reply](r.exactKey())
	if !recorded || epoch > 0 {
		answer, recorded = invent(r, replay.Mix(replay.Hash(r.Text, r.argsText), epoch)), false
	}
	d.join(on, r)
	r.note(!recorded)
	if system.RequestFails(r.name(), r.argsText) {
		return nil, errInjected
	}
	if r.changes() {
		system.NextEpoch()
	}
	return answer, answer.err
}
