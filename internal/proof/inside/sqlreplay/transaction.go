package sqlreplay

import (
	"context"
	"database/sql"
	"sync/atomic"

	"whet.example/whet/internal/proof/inside/system"
)

// A transaction is noted only from its first change on, so that one which only reads can be added or dropped.
type transaction struct {
	ctx     context.Context
	options sql.TxOptions
	first   string // the first statement that changed something
	ended   atomic.Bool
}

// transaction returns the state of tx. One that was begun before this script starts afresh. d.mu must be held.
func (d *database) transaction(tx *sql.Tx) *transaction {
	if d.transactions[tx] == nil {
		d.transactions[tx] = &transaction{ctx: context.Background()}
	}
	return d.transactions[tx]
}

// Begin starts tx in place of the driver.
func (d *database) Begin(ctx context.Context, tx *sql.Tx, options *sql.TxOptions) error {
	if system.Failing() == "begin" {
		return errInjected
	}
	d.Began(tx, options)
	d.mu.Lock()
	defer d.mu.Unlock()
	t := d.transaction(tx)
	t.ctx = ctx
	d.begun = append(d.begun, t)
	return nil
}

// Began is told of a transaction that has started.
func (d *database) Began(tx *sql.Tx, options *sql.TxOptions) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if options != nil {
		d.transaction(tx).options = *options
	}
}

// join is told of each statement before it is noted.
func (d *database) join(on any, r *request) {
	tx, ok := on.(*sql.Tx)
	if !ok || !r.changes() {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	t := d.transaction(tx)
	if t.first != "" {
		return
	}
	t.first = r.quoted()
	text := "begin"
	if t.options.Isolation != sql.LevelDefault {
		text += ", " + t.options.Isolation.String()
	}
	if t.options.ReadOnly {
		text += ", read only"
	}
	system.Note(system.Request{Text: text, Changes: true})
	system.Fails("begin") // This only offers the name: Begin has already asked whether it fails.
}

// End commits tx or rolls it back, in place of the driver.
func (d *database) End(tx *sql.Tx, commit bool) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	t := d.transaction(tx)
	t.endIfCanceled()
	if t.ended.Load() {
		return sql.ErrTxDone
	}
	t.end(commit)
	if commit && t.first != "" && system.Fails("commit of "+t.first) {
		return errInjected
	}
	return nil
}

// Ended is told of a real transaction's end.
func (d *database) Ended(tx *sql.Tx, commit bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.transaction(tx).end(commit)
	delete(d.transactions, tx)
}

// endIfCanceled does what database/sql does in a goroutine, but at a moment that is the same in every run.
func (t *transaction) endIfCanceled() {
	if !t.ended.Load() && t.ctx.Err() != nil {
		t.end(false)
	}
}

func (t *transaction) end(commit bool) {
	t.ended.Store(true)
	if t.first == "" {
		return
	}
	text := "rollback"
	if commit {
		text = "commit"
	}
	system.Note(system.Request{Text: text, Changes: true})
}
