package requests

import (
	"regexp"
	"slices"

	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/patch"
)

// This file has the hooks for what a program sends: queries, and requests to other services.

func init() {
	libraries = append(libraries,
		library{lost: "the queries of database/sql", queries: true, patch: databaseSQL},
		library{lost: "the queries of pgx", queries: true, patch: pgx("v5", "baseRows", "batchResults", "pipelineBatchResults")},
		library{lost: "the queries of pgx", queries: true, patch: pgx("v4", "connRows", "batchResults")},
		library{lost: "the waits for pgx's pool", patch: pgxPool("v5")},
		library{lost: "the waits for pgx's pool", patch: pgxPool("v4")},
		library{lost: "the requests to other services", patch: patch.Package{Path: "net/http", Inserts: []patch.Insert{
			{Func: "Client.do", Code: `if whethook.On() && $1 != nil { defer whethook.BeginHTTP($1.Method).Step().Done(&$err) }`},
		}}},
		library{lost: "the calls to other gRPC services", patch: patch.Package{Path: "google.golang.org/grpc", Inserts: []patch.Insert{
			{Func: "ClientConn.Invoke", Code: `if whethook.On() { defer whethook.BeginGRPC($2).Step().Done(&$err) }`},
		}}},
	)
}

var usesHTTP = regexp.MustCompile(`\bhttp\.(Get|Head|Post|PostForm|NewRequest|NewRequestWithContext|Serve|ServeTLS)\(|\bhttp\.ResponseWriter\b|\.ListenAndServe|\bgrpc\.NewServer\(`)

// Sends reports whether a command may send queries, has a router, or sends or serves requests from its own code.
// Only then is it worth a build with hooks.
func Sends(graph *gotool.Graph, w *run.Workload, v gotool.Variant) bool {
	main := graph.Package(w.Package)
	if main == nil {
		return false
	}
	for _, p := range linkedPackages(graph, main) {
		if slices.ContainsFunc(libraries, func(l library) bool { return (l.queries || (l.routes && !p.Standard)) && l.isFor(p) }) {
			return true
		}
		if isOwn := p == main || p.Module != nil && p.Module.Main; !isOwn || !slices.ContainsFunc(p.Imports, isProtocol) {
			continue
		}
		for _, path := range p.Files(p.GoFiles, p.CgoFiles) {
			if content, err := v.Files.Read(path); err == nil && usesHTTP.Match(content) {
				return true
			}
		}
	}
	return false
}

func isProtocol(importPath string) bool {
	return importPath == "net/http" || importPath == "google.golang.org/grpc" || importPath == "github.com/valyala/fasthttp"
}

const waitForPool = `if whethook.On() { defer whethook.WaitForPool($1).End() }`

// withCall gives a struct a field for the call that it belongs to.
func withCall(name string) patch.Rewrite {
	return patch.Rewrite{Pattern: regexp.MustCompile(`(?m)^type ` + name + ` struct \{`), With: "$0 whetCall *whetCall;"}
}

// readsRows returns the inserts that add the reading of rows to the time of their query.
func readsRows(rows string) []patch.Insert {
	return []patch.Insert{
		{Func: rows + ".Next", Code: `if $0.whetCall != nil { defer $0.whetCall.Step().Row(&$r1) }`},
		{Func: rows + ".Close", Code: `if $0.whetCall != nil { defer $0.whetCall.Step().RowsClosed() }`},
	}
}

// databaseSQL hooks the methods that take a context, which all others call. They are above the retries, so a query counts once.
var databaseSQL = patch.Package{
	Path:     "database/sql",
	Rewrites: []patch.Rewrite{withCall("Rows"), {Pattern: regexp.MustCompile(`db\.connector\.Connect\(ctx\)`), With: "whetConnect(ctx, db)"}},
	Inserts: append(readsRows("Rows"),
		sqlQuery("DB", "$0", "$2"), sqlQuery("Conn", "$0.db", "$2"), sqlQuery("Tx", "$0.db", "$2"), sqlQuery("Stmt", "$0.db", "$0.query"),
		sqlExec("DB.ExecContext", "$0", "$2"), sqlExec("Conn.ExecContext", "$0.db", "$2"),
		sqlExec("Tx.ExecContext", "$0.db", "$2"), sqlExec("Stmt.ExecContext", "$0.db", "$0.query"),
		sqlExec("DB.BeginTx", "$0", `"BEGIN"`), sqlExec("Conn.BeginTx", "$0.db", `"BEGIN"`),
		sqlEnd("Tx.Commit", `"COMMIT"`), sqlEnd("Tx.Rollback", `"ROLLBACK"`),
		patch.Insert{Func: "DB.conn", Code: waitForPool},
	),
	Files: map[string]string{"whetqueries.go": `
import (
	"context"
	"database/sql/driver"
	"reflect"
)

type whetCall = whethook.Call

func whetConnect(ctx context.Context, db *DB) (conn driver.Conn, err error) {
	if whethook.On() {
		defer whethook.BeginConnect(whetDriver(db)).Step().Done(&err)
	}
	return db.connector.Connect(ctx)
}

func whetDriver(db *DB) string {
	t := reflect.TypeOf(db.Driver())
	if t == nil {
		return ""
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.PkgPath()
}

func whetAttach(rows **Rows, c *whetCall) {
	if *rows != nil {
		(*rows).whetCall = c
	}
}
`},
}

func sqlQuery(receiver, db, text string) patch.Insert {
	return patch.Insert{Func: receiver + ".QueryContext", Code: `if whethook.On() { var whetQuery *whetCall;
		$1, whetQuery = whethook.BeginSQL($1, whetDriver(` + db + `), ` + text + `); defer whetAttach(&$r1, whetQuery); defer whetQuery.Step().Sent(&$err) }`}
}

func sqlExec(method, db, text string) patch.Insert {
	return patch.Insert{Func: method, Code: `if whethook.On() { var whetQuery *whetCall;
		$1, whetQuery = whethook.BeginSQL($1, whetDriver(` + db + `), ` + text + `); defer whetQuery.Step().Done(&$err) }`}
}

// sqlEnd leaves out the deferred Rollback of a transaction that has been committed, which sends nothing.
func sqlEnd(method, text string) patch.Insert {
	return patch.Insert{Func: method, Code: `if whethook.On() && !$0.isDone() {
		_, whetQuery := whethook.BeginSQL($0.ctx, whetDriver($0.db), ` + text + `); defer whetQuery.Step().Done(&$err) }`}
}

// pgx hooks a connection, through which pools and transactions send all that they get.
func pgx(major, rows string, batchResults ...string) patch.Package {
	path := "github.com/jackc/pgx/" + major
	inserts := append(readsRows(rows),
		patch.Insert{Func: "Conn.Exec", Code: `if whethook.On() {
			defer whethook.BeginQuery($1, whethook.SQL, whetDriver, whetText($0, $2)).Step().Done(&$err) }`},
		patch.Insert{Func: "Conn.Query", Code: `if whethook.On() { whetQuery := whethook.BeginQuery($1, whethook.SQL, whetDriver, whetText($0, $2));
			defer whetAttach(&$r1, whetQuery); defer whetQuery.Step().Sent(&$err) }`},
		patch.Insert{Func: "Conn.CopyFrom", Code: `if whethook.On() {
			defer whethook.BeginQuery($1, whethook.SQL, whetDriver, "COPY " + $2.Sanitize() + " FROM STDIN").Step().Done(&$err) }`},
		// A connection has one batch at a time, and its results know only the connection.
		patch.Insert{Func: "Conn.SendBatch", Code: `$0.whetCall = nil; if whethook.On() {
			$0.whetCall = whethook.BeginQuery($1, whethook.Batch, whetDriver, whetTexts($0, $2)...); defer $0.whetCall.Step().Sent(nil) }`},
	)
	for _, results := range batchResults {
		inserts = append(inserts,
			patch.Insert{Func: results + ".Exec", Code: `defer whetBatch($0.conn, $0.closed).Step().End()`},
			patch.Insert{Func: results + ".Query", Code: `whetQuery := whetBatch($0.conn, $0.closed); defer whetAttach(&$r1, whetQuery); defer whetQuery.Step().End()`},
			patch.Insert{Func: results + ".Close", Code: `defer whetBatch($0.conn, $0.closed).Step().BatchClosed()`},
		)
	}
	return patch.Package{Path: path, Rewrites: []patch.Rewrite{withCall(rows), withCall("Conn")}, Inserts: inserts, Files: map[string]string{"whetqueries.go": `
import "reflect"

type whetCall = whethook.Call

const whetDriver = "` + path + `"

func whetAttach(rows *Rows, c *whetCall) {
	if r, ok := (*rows).(*` + rows + `); ok && r != nil {
		r.whetCall = c
	}
}

// whetBatch returns nil for results that are closed, since their connection may by now serve another goroutine.
func whetBatch(c *Conn, closed bool) *whetCall {
	if c == nil || closed {
		return nil
	}
	return c.whetCall
}

// whetText returns the statement that a text is, or is the name of.
func whetText(c *Conn, text string) string {
	if prepared := c.preparedStatements[text]; prepared != nil {
		return prepared.SQL
	}
	return text
}

// whetTexts reads a batch by its form, since the names differ between releases: first a list of pointers, and in each first the text.
func whetTexts(c *Conn, b *Batch) []string {
	if b == nil {
		return nil
	}
	list := reflect.ValueOf(b).Elem().Field(0)
	var texts []string
	for i := 0; list.Kind() == reflect.Slice && i < list.Len(); i++ {
		if item := reflect.Indirect(list.Index(i)); item.Kind() == reflect.Struct && item.Field(0).Kind() == reflect.String {
			texts = append(texts, whetText(c, item.Field(0).String()))
		}
	}
	return texts
}
`}}
}

func pgxPool(major string) patch.Package {
	return patch.Package{Path: "github.com/jackc/pgx/" + major + "/pgxpool", Inserts: []patch.Insert{{Func: "Pool.Acquire", Code: waitForPool}}}
}
