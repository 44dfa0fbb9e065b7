package guard

import (
	_ "embed"

	"whet.example/whet/internal/toolchain/patch"
)

//go:embed library/sql.go.txt
var sqlSource string

// These lead database/sql to inside/sqlreplay. Behind the engaged guard no method reaches the pool or the driver.
func init() {
	const (
		query   = `return whetQuery($1, $0, nil, $2, $3, func() (*Rows, error) { return $real($1, $2, $3...) })`
		exec    = `return whetExec($1, $0, nil, $2, $3, func() (Result, error) { return $real($1, $2, $3...) })`
		prepare = `if whetEngaged() { return whetPrepare($1, $0, $2) }`
		ping    = `if whetEngaged() { return whetCheck($1, $0, nil) }`
		begin   = `return whetBegin($1, $0, $2, $real)`
		closing = `if whetEngaged() { return whetClose($0) }`
		revive  = `$0.whetRevive()`
	)
	patches = append(patches, patch.Package{Path: "database/sql", Files: map[string]string{"whet.go": sqlSource}, Inserts: []patch.Insert{
		{Func: "DB.QueryContext", Code: query},
		{Func: "DB.ExecContext", Code: exec},
		{Func: "DB.PrepareContext", Code: prepare},
		{Func: "DB.PingContext", Code: ping},
		{Func: "DB.BeginTx", Code: begin},
		{Func: "DB.Conn", Code: `if whetEngaged() { return whetConn($1, $0) }`},
		{Func: "DB.Close", Code: closing},

		{Func: "Conn.QueryContext", Code: query},
		{Func: "Conn.ExecContext", Code: exec},
		{Func: "Conn.PrepareContext", Code: prepare},
		{Func: "Conn.PingContext", Code: ping},
		{Func: "Conn.BeginTx", Code: begin},
		{Func: "Conn.Raw", Code: `if whetEngaged() { return whetRaw() }`},
		{Func: "Conn.Close", Code: closing},

		{Func: "Tx.QueryContext", Code: query},
		{Func: "Tx.ExecContext", Code: exec},
		{Func: "Tx.PrepareContext", Code: prepare},
		{Func: "Tx.StmtContext", Code: `if whetEngaged() { return whetStmtIn($0, $2) }`},
		{Func: "Tx.Commit", Code: `return whetEnd($0, true, $real)`},
		{Func: "Tx.Rollback", Code: `if whetEngaged() { return whetEnd($0, false, nil) }`},
		// A goroutine also calls this, when the context of a real transaction ends.
		{Func: "Tx.rollback", Code: `if whetEngaged() { return ErrTxDone };
			return whetEnd($0, false, func() error { return $real($1) })`},

		{Func: "Stmt.QueryContext", Code: `return whetQuery($1, $0.whetOn(), $0, $0.query, $2,
			func() (*Rows, error) { return $real($1, $2...) })`},
		{Func: "Stmt.ExecContext", Code: `return whetExec($1, $0.whetOn(), $0, $0.query, $2,
			func() (Result, error) { return $real($1, $2...) })`},
		{Func: "Stmt.Close", Code: closing},

		{Func: "Rows.Next", Code: revive + `; defer $0.whetRead(&$r1)`},
		{Func: "Rows.NextResultSet", Code: revive + `; $0.whetFinished()`},
		{Func: "Rows.Columns", Code: revive},
		{Func: "Rows.ColumnTypes", Code: revive},
		{Func: "Rows.Scan", Code: revive + `; if done, err := $0.whetScan($1); done { return err }`},
		{Func: "Rows.Close", Code: `defer $0.whetFinished()`},
		{Func: "Rows.close", Code: `if _, ok := $0.rowsi.(whetRows); !ok && whetEngaged() { return nil }`},

		// The pool's own goroutines, and calls that were under way at Engage, get no further than these.
		{Func: "DB.conn", Code: `if whetEngaged() { return nil, whetCutOff }`},
		{Func: "DB.openNewConnection", Code: `if whetEngaged() { return }`},
		{Func: "driverConn.finalClose", Code: `if whetEngaged() { return nil }`},
		{Func: "driverStmt.Close", Code: `if whetEngaged() { return nil }`},
	}})
}
