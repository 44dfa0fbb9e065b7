package sqlreplay

import (
	"bytes"
	"context"
	"database/sql/driver"
	"fmt"
	"io"
	"reflect"
	"sync/atomic"

	"whet.example/whet/internal/proof/inside/replay"
	"whet.example/whet/internal/proof/inside/system"
)

// rows gives a reply to database/sql, as a driver would.
type rows struct {
	*reply
	request     *request
	ctx         context.Context
	transaction *transaction // may be nil
	script      int
	fails       bool // the first row, if any, is followed by an error
	read        int
	current     []cell
	closed      atomic.Bool
}

// Revive returns made-up rows, at their first row, to replace rows that are older than this script. So a function
// that was given rows by a real call has something to scan. It returns nil for rows that can stay.
func (*database) Revive(old driver.Rows) driver.Rows {
	if r, ok := old.(*rows); ok && r.script == system.Script() {
		return nil
	}
	answer := &reply{anyColumns: true, columns: []string{""}}
	for i := range 2 {
		answer.rows = append(answer.rows, []cell{madeUp("", replay.Mix(0, i))})
	}
	return &rows{reply: answer, ctx: context.Background(), script: system.Script(), current: answer.rows[0]}
}

func (r *rows) Columns() []string { return append([]string(nil), r.columns...) }

func (r *rows) Close() error {
	r.closed.Store(true)
	return nil
}

// interrupted returns the error with which database/sql would have closed the rows by now.
func (r *rows) interrupted() error {
	if t := r.transaction; t != nil && (t.ended.Load() || t.ctx.Err() != nil) {
		return context.Canceled
	}
	return r.ctx.Err()
}

func (r *rows) Next(values []driver.Value) error {
	r.current = nil
	if err := r.interrupted(); err != nil {
		return err
	}
	if r.fails && r.read == min(1, len(r.rows)) {
		return errInjected
	}
	if r.read == len(r.rows) {
		if r.rowsErr != nil {
			return r.rowsErr
		}
		return io.EOF
	}
	r.current = r.rows[r.read]
	r.read++
	for i, c := range r.current {
		values[i] = private(c.value)
	}
	return nil
}

// private copies bytes, since a Scanner may write to them.
func private(value driver.Value) driver.Value {
	if b, ok := value.([]byte); ok {
		return bytes.Clone(b)
	}
	return value
}

// ScanRow stores the current row with assign, which converts as database/sql does. If it returns false, the call is
// wrong, and database/sql has the error for it.
func (r *rows) ScanRow(dest []any, assign func(dest, src any) error) (bool, error) {
	if r.closed.Load() || r.current == nil || !r.anyColumns && len(dest) != len(r.current) {
		return false, nil
	}
	for i, d := range dest {
		var c cell
		name := ""
		if r.anyColumns {
			c = madeUp("", replay.Mix(r.current[0].seed, i))
		} else {
			c, name = r.current[i], r.columns[i]
		}
		if err := c.store(d, assign); err != nil {
			return true, fmt.Errorf("sql: Scan error on column index %d, name %q: %w", i, name, err)
		}
	}
	return true, nil
}

func (r *rows) ColumnTypeScanType(i int) reflect.Type {
	if r.types == nil {
		return reflect.TypeFor[any]()
	}
	return r.types[i].ScanType()
}

func (r *rows) ColumnTypeDatabaseTypeName(i int) string {
	if r.types == nil {
		return ""
	}
	return r.types[i].DatabaseTypeName()
}

func (r *rows) ColumnTypeLength(i int) (length int64, ok bool) {
	if r.types == nil {
		return 0, false
	}
	return r.types[i].Length()
}

func (r *rows) ColumnTypeNullable(i int) (nullable, ok bool) {
	if r.types == nil {
		return false, false
	}
	return r.types[i].Nullable()
}

func (r *rows) ColumnTypePrecisionScale(i int) (precision, scale int64, ok bool) {
	if r.types == nil {
		return 0, 0, false
	}
	return r.types[i].DecimalSize()
}
