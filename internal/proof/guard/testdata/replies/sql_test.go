package replies

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"example.com/replies/early"

	"whetproof/sqlreplay"
	"whetproof/system"
)

const (
	byTenant = "SELECT name, age FROM users WHERE tenant = ?"
	update   = "UPDATE users SET age = ?"
	asked    = `query "` + byTenant + `" with `
	updated  = `exec "` + update + `" with `
)

var (
	ctx = context.Background()

	closedDB           *sql.DB
	closedStmt         *sql.Stmt
	openConn           *sql.Conn
	openTx, finishedTx *sql.Tx
	openRows           *sql.Rows
	realCalls          int64
)

func realSQL() {
	closedDB = early.Open()
	closedDB.SetMaxOpenConns(1)
	closedStmt = must(closedDB.Prepare(byTenant))
	must(users(closedStmt.Query("acme")))
	finishedTx = must(closedDB.Begin())
	must(finishedTx.Exec(update, 7))
	check(finishedTx.Commit())
	closedDB.Exec("INSERT INTO taken VALUES (1)")
	check(errors.Join(closedStmt.Close(), closedDB.Close()))

	openConn = must(early.DB.Conn(ctx))
	openTx = must(early.DB.Begin())
	openRows = must(early.DB.Query("SELECT 1"))
	realCalls = early.Calls.Load()
}

func users(rows *sql.Rows, err error) (list []string, _ error) {
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var name string
		var age int
		check(rows.Scan(&name, &age))
		list = append(list, fmt.Sprint(name, " ", age))
	}
	return list, rows.Err()
}

func TestRealStatementsAreNoted(t *testing.T) {
	wantList(t, recorded["sql"], asked+`"acme"`, "begin!", updated+"7!", "commit!",
		`exec "INSERT INTO taken VALUES (1)"!`, `query "SELECT 1"`)
}

func TestEveryHandleReplaysAndNoneReachesTheDriver(t *testing.T) {
	type handle interface {
		QueryContext(context.Context, string, ...any) (*sql.Rows, error)
		ExecContext(context.Context, string, ...any) (sql.Result, error)
		PrepareContext(context.Context, string) (*sql.Stmt, error)
	}
	for _, h := range []handle{early.DB, closedDB, early.Open(), sqlreplay.Open(), openConn, openTx, finishedTx} {
		system.Reset("")
		wantList(t, must(users(h.QueryContext(ctx, "SELECT name,age\n\tFROM users WHERE tenant=?", "acme"))), "[acme] 1", "[acme] 2")
		wantList(t, must(users(must(h.PrepareContext(ctx, byTenant)).Query("acme"))), "[acme] 1", "[acme] 2")
		wantRequests(t, asked+`"acme"`, asked+`"acme"`)
		want(t, must(must(h.ExecContext(ctx, update, int8(7))).RowsAffected()), 42)
	}
	system.Reset("")
	for _, stmt := range []*sql.Stmt{early.Stmt, closedStmt, openTx.Stmt(closedStmt)} {
		rows := must(stmt.Query("acme"))
		want(t, must(rows.ColumnTypes())[0].DatabaseTypeName(), "TEXT")
		wantList(t, must(users(rows, nil)), "[acme] 1", "[acme] 2")
	}
	if _, err := closedDB.Exec("INSERT INTO taken VALUES (1)"); err != early.ErrTaken {
		t.Errorf("got %v, want the recorded error", err)
	}
	want(t, len(must(users(openRows, nil))), 2)
	if openConn.Raw(func(any) error { return nil }) == nil || len(system.Take().Unsupported) != 1 {
		t.Error("Raw was not refused")
	}
	early.DB.SetMaxIdleConns(0)
	check(errors.Join(early.DB.Ping(), openTx.Commit(), openConn.Close(), early.Stmt.Close(), early.DB.Close()))
	want(t, early.Calls.Load(), realCalls)
}

func TestWhatAScriptClosesStaysClosedUntilReset(t *testing.T) {
	for range 2 {
		system.Reset("")
		check(errors.Join(closedDB.Ping(), closedStmt.QueryRow("acme").Err(), finishedTx.Rollback()))
		want(t, finishedTx.Commit(), sql.ErrTxDone)
		check(closedStmt.Close())
		want(t, closedStmt.QueryRow("acme").Err(), "sql: statement is closed")
		check(closedDB.Close())
		want(t, closedDB.Ping(), "sql: database is closed")
	}
}

func TestInventedRows(t *testing.T) {
	for _, text := range []string{byTenant, "SELECT title, count FROM unrecorded WHERE tenant = ?", "SELECT * FROM t WHERE a = ?"} {
		counts := map[int]bool{}
		dependsOnRequestAndEpoch(t, func(i int) string {
			list := must(users(closedDB.Query(text, i)))
			counts[min(len(list), 2)] = true
			return fmt.Sprint(list)
		}, func() { must(closedDB.Exec(update, 1)) })
		want(t, len(counts), 3)
	}
	system.Reset("")
	must(closedDB.Exec(update, 1))
	must(users(closedDB.Query(byTenant, "acme")))
	wantRequests(t, updated+"1!?", asked+`"acme"?`)
}

func TestInventedRowsMeetTheStatement(t *testing.T) {
	system.Reset("")
	for i := range 30 {
		rows := must(closedDB.Query("SELECT u.tenant, score FROM u WHERE u.tenant = $2 ORDER BY score DESC LIMIT $1", 2, i))
		var scores []int
		for rows.Next() {
			var tenant, score int
			check(rows.Scan(&tenant, &score))
			want(t, tenant, i)
			scores = append(scores, -score)
		}
		if len(scores) > 2 || !slices.IsSorted(scores) {
			t.Errorf("got %v", scores)
		}
		var count int
		check(closedDB.QueryRow("SELECT count(*) FROM u WHERE a = ?", i).Scan(&count))
	}
}

type document map[string]any

func (d *document) Scan(value any) error {
	data, _ := value.([]byte)
	return json.Unmarshal(data, d)
}

func TestMadeUpValuesFitTheirDestinations(t *testing.T) {
	system.Reset("")
	type role string
	for _, dest := range []any{
		new(int8), new(uint64), new(float32), new(string), new(role), new([]byte), new(bool), new(time.Time), new(any),
		new(*int), new(sql.NullTime), new(sql.NullBool), new(sql.Null[int]), new(json.RawMessage), new(document),
	} {
		for i := range 20 {
			if err := closedDB.QueryRow("SELECT max(a) AS best FROM t WHERE b = ?", i).Scan(dest); err != nil {
				t.Errorf("%T: %v", dest, err)
			}
		}
	}
	want(t, closedDB.QueryRow("SELECT count(*) FROM t").Scan(new(int), new(int)), "sql: expected 1 destination arguments in Scan, not 2")
}

func TestOnlyTransactionsThatChangeAreNoted(t *testing.T) {
	system.Reset("")
	tx := must(closedDB.Begin())
	must(users(tx.Query(byTenant, "acme")))
	check(tx.Commit())
	wantRequests(t, asked+`"acme"`)

	canceled, cancel := context.WithCancel(ctx)
	tx = must(closedDB.BeginTx(canceled, &sql.TxOptions{Isolation: sql.LevelSerializable}))
	must(tx.Exec(update, 7))
	cancel()
	want(t, tx.Commit(), sql.ErrTxDone)
	wantRequests(t, "begin, Serializable!", updated+"7!", "rollback!")
}

func TestOpenRowsShowAndDoNotExhaustThePool(t *testing.T) {
	system.Reset("")
	for range 3 {
		must(closedDB.Query(byTenant, "acme"))
		must(closedDB.Begin())
		wantRequests(t, asked+`"acme"`, `leaves the rows of "`+byTenant+`" open~`, "leaves a transaction open~")
	}
}

func TestStatementsFail(t *testing.T) {
	eachFailureShows(t, 5, func() error {
		tx, err := closedDB.Begin()
		if err != nil {
			return err
		}
		_, queryErr := users(tx.Query(byTenant, "acme"))
		_, execErr := tx.Exec(update, 7)
		return errors.Join(queryErr, execErr, tx.Commit())
	})
}
