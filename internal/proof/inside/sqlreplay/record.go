package sqlreplay

import (
	"bytes"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"

	"whet.example/whet/internal/proof/inside/replay"
)

// reply is the answer to one statement.
type reply struct {
	err     error
	result  result
	columns []string
	types   []*sql.ColumnType // nil unless they were recorded
	rows    [][]cell
	rowsErr error // what ends the rows, if not their end
	// anyColumns is set if the columns are not known, so that Scan takes any number of destinations.
	anyColumns bool
}

type result struct {
	id, affected       int64
	idErr, affectedErr error
}

func (r result) LastInsertId() (int64, error) { return r.id, r.idErr }
func (r result) RowsAffected() (int64, error) { return r.affected, r.affectedErr }

// recording is a reply whose rows are being read.
type recording struct {
	reply
	request *request
	size    int
	cut     bool // some rows were left out
}

// maxRecordings bounds what is held for rows that are never closed.
const maxRecordings = 256

// cellSize is about what a value costs beside its text.
const cellSize = 64

// Executed is told of the outcome of a real Exec.
func (d *database) Executed(on any, text string, args []any, outcome sql.Result, err error) {
	r := d.sent(on, "exec", text, args, err)
	if r == nil || !replay.Wants(r.exactKey()) {
		return
	}
	answer := &reply{err: err}
	if err == nil {
		answer.result = readResult(outcome)
	}
	answer.keep(r.exactKey())
}

func readResult(outcome sql.Result) (r result) {
	// A test's driver may return a nil result, which the code under test never looks at.
	defer func() { _ = recover() }()
	r.affected, r.affectedErr = outcome.RowsAffected()
	r.id, r.idErr = outcome.LastInsertId()
	return r
}

// Queried is told of the outcome of a real query.
func (d *database) Queried(on any, text string, args []any, rows *sql.Rows, err error) {
	r := d.sent(on, "query", text, args, err)
	if r == nil || !replay.Wants(r.exactKey()) && !replay.Wants(r.sampleKey()) {
		return
	}
	if err != nil {
		(&reply{err: err}).keep(r.exactKey())
		return
	}
	types, err := rows.ColumnTypes()
	if err != nil {
		return
	}
	rec := &recording{request: r, reply: reply{types: types}}
	for _, column := range types {
		rec.columns = append(rec.columns, column.Name())
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.recordings) < maxRecordings {
		d.recordings[rows] = rec
	}
}

// sent notes a real statement. It returns nil if the error is the caller's doing and no reply.
func (d *database) sent(on any, verb, text string, args []any, err error) *request {
	if isCallersError(err) {
		return nil
	}
	r, err := newRequest(verb, text, args)
	if err != nil {
		return nil
	}
	d.join(on, r)
	r.note(false)
	return r
}

func isCallersError(err error) bool {
	for _, known := range []error{context.Canceled, context.DeadlineExceeded, sql.ErrTxDone, sql.ErrConnDone} {
		if errors.Is(err, known) {
			return true
		}
	}
	// database/sql does not export these two.
	return err != nil && (err.Error() == errDBClosed.Error() || err.Error() == errStmtClosed.Error())
}

// Read is told of each real row. It gets no values from a driver that scans its rows itself.
func (d *database) Read(rows *sql.Rows, values []driver.Value) {
	d.mu.Lock()
	defer d.mu.Unlock()
	rec := d.recordings[rows]
	if rec == nil || rec.cut {
		return
	}
	row := make([]cell, len(values))
	for i, value := range values {
		rec.size += cellSize
		switch v := value.(type) {
		case []byte:
			value = bytes.Clone(v)
			rec.size += len(v)
		case string:
			rec.size += len(v)
		case driver.Rows: // A cursor would lead back to the driver.
			rec.cut = true
		}
		row[i].value = value
	}
	rec.cut = rec.cut || len(values) != len(rec.columns) || rec.size > replay.MaxSize/2
	if !rec.cut {
		rec.rows = append(rec.rows, row)
	}
}

// Finished is told that no more of the real rows will be read.
func (d *database) Finished(rows *sql.Rows) {
	d.mu.Lock()
	rec := d.recordings[rows]
	delete(d.recordings, rows)
	d.mu.Unlock()
	if rec == nil {
		return
	}
	rec.rowsErr = rows.Err()
	if !rec.cut && !isCallersError(rec.rowsErr) {
		rec.keep(rec.request.exactKey())
	}
	if len(rec.rows) > 0 {
		sample := &reply{columns: rec.columns, types: rec.types, rows: rec.rows[:min(len(rec.rows), maxInventedRows)]}
		sample.keep(rec.request.sampleKey())
	}
	(&reply{columns: rec.columns, types: rec.types}).keep(rec.request.shapeKey())
}

func (r *reply) keep(key replay.Key) {
	if !replay.Wants(key) {
		return
	}
	var content strings.Builder
	fmt.Fprintln(&content, r.err, r.rowsErr, r.result.id, r.result.affected, r.columns)
	for _, row := range r.rows {
		for _, c := range row {
			fmt.Fprintln(&content, format(c.value, 0))
		}
	}
	replay.Keep(key, r, replay.Hash(content.String()), content.Len()+cellSize*len(r.rows)*len(r.columns))
}
