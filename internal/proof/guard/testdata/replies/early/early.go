// Package early opens a database in its initializer, which runs before that of sqlreplay.
package early

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
)

// Calls counts the calls that reached the driver.
var Calls atomic.Int64

var (
	DB      = Open()
	Stmt, _ = DB.Prepare("SELECT name, age FROM users WHERE tenant = ?")
)

// ErrTaken is the error of every statement with "taken" in it.
var ErrTaken = errors.New("the name is taken")

// Open returns a database in which every query finds two rows, named after its arguments.
func Open() *sql.DB { return sql.OpenDB(memory{}) }

type memory struct{ text string }

func count[T any](value T) T {
	Calls.Add(1)
	return value
}

func (m memory) Connect(context.Context) (driver.Conn, error) { return count(m), nil }
func (memory) Driver() driver.Driver                          { return nil }
func (memory) Prepare(text string) (driver.Stmt, error)       { return count(memory{text}), nil }
func (m memory) Begin() (driver.Tx, error)                    { return count(m), nil }
func (memory) Commit() error                                  { return count[error](nil) }
func (memory) Rollback() error                                { return count[error](nil) }
func (memory) Close() error                                   { return count[error](nil) }
func (memory) NumInput() int                                  { return -1 }

func (m memory) Exec([]driver.Value) (driver.Result, error) {
	if strings.Contains(m.text, "taken") {
		return nil, count(ErrTaken)
	}
	return count(driver.RowsAffected(42)), nil
}

func (memory) Query(args []driver.Value) (driver.Rows, error) {
	return count(&rows{name: fmt.Sprint(args)}), nil
}

type rows struct {
	name string
	read int64
}

func (*rows) Columns() []string                     { return count([]string{"name", "age"}) }
func (*rows) Close() error                          { return count[error](nil) }
func (*rows) ColumnTypeDatabaseTypeName(int) string { return "TEXT" }

func (r *rows) Next(row []driver.Value) error {
	if r.read++; r.read > 2 {
		return count(io.EOF)
	}
	row[0], row[1] = count([]byte(r.name)), r.read
	return nil
}
