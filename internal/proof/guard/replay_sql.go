package guard

import _ "embed"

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
	patches = append(patches, patch{pkg: "database/sql", files: map[string]string{"whet.go": sqlSource}, inserts: []insert{
		{fn: "DB.QueryContext", code: query},
		{fn: "DB.ExecContext", code: exec},
		{fn: "DB.PrepareContext", code: prepare},
		{fn: "DB.PingContext", code: ping},
		{fn: "DB.BeginTx", code: begin},
		{fn: "DB.Conn", code: `if whetEngaged() { return whetConn($1, $0) }`},
		{fn: "DB.Close", code: closing},

		{fn: "Conn.QueryContext", code: query},
		{fn: "Conn.ExecContext", code: exec},
		{fn: "Conn.PrepareContext", code: prepare},
		{fn: "Conn.PingContext", code: ping},
		{fn: "Conn.BeginTx", code: begin},
		{fn: "Conn.Raw", code: `if whetEngaged() { return whetRaw() }`},
		{fn: "Conn.Close", code: closing},

		{fn: "Tx.QueryContext", code: query},
		{fn: "Tx.ExecContext", code: exec},
		{fn: "Tx.PrepareContext", code: prepare},
		{fn: "Tx.StmtContext", code: `if whetEngaged() { return whetStmtIn($0, $2) }`},
		{fn: "Tx.Commit", code: `return whetEnd($0, true, $real)`},
		{fn: "Tx.Rollback", code: `if whetEngaged() { return whetEnd($0, false, nil) }`},
		// A goroutine also calls this, when the context of a real transaction ends.
		{fn: "Tx.rollback", code: `if whetEngaged() { return ErrTxDone };
			return whetEnd($0, false, func() error { return $real($1) })`},

		{fn: "Stmt.QueryContext", code: `return whetQuery($1, $0.whetOn(), $0, $0.query, $2,
			func() (*Rows, error) { return $real($1, $2...) })`},
		{fn: "Stmt.ExecContext", code: `return whetExec($1, $0.whetOn(), $0, $0.query, $2,
			func() (Result, error) { return $real($1, $2...) })`},
		{fn: "Stmt.Close", code: closing},

		{fn: "Rows.Next", code: revive + `; defer $0.whetRead(&$r1)`},
		{fn: "Rows.NextResultSet", code: revive + `; $0.whetFinished()`},
		{fn: "Rows.Columns", code: revive},
		{fn: "Rows.ColumnTypes", code: revive},
		{fn: "Rows.Scan", code: revive + `; if done, err := $0.whetScan($1); done { return err }`},
		{fn: "Rows.Close", code: `defer $0.whetFinished()`},
		{fn: "Rows.close", code: `if _, ok := $0.rowsi.(whetRows); !ok && whetEngaged() { return nil }`},

		// The pool's own goroutines, and calls that were under way at Engage, get no further than these.
		{fn: "DB.conn", code: `if whetEngaged() { return nil, whetCutOff }`},
		{fn: "DB.openNewConnection", code: `if whetEngaged() { return }`},
		{fn: "driverConn.finalClose", code: `if whetEngaged() { return nil }`},
		{fn: "driverStmt.Close", code: `if whetEngaged() { return nil }`},
	}})
}
