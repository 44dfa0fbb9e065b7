// Databases sends queries in all the ways that whet must count, as a service or as a batch job.
// A comment that starts with "want" marks each line that must have a finding about queries, and no other line may have one.
// The word "private" is in every value, and must not reach a run.
package main

import (
	"database/sql"
	"flag"
	"fmt"
	"log"
	"net/http"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/mattn/go-sqlite3"
)

var db *sql.DB

func main() {
	driver := flag.String("driver", "sqlite", "sqlite or pgx")
	source := flag.String("source", "", "the database")
	address := flag.String("addr", "", "where to serve; without it, the batch job runs")
	flag.Parse()
	sql.Register("sqlite", &sqlite3.SQLiteDriver{ConnectHook: func(c *sqlite3.SQLiteConn) error {
		return c.RegisterFunc("pg_sleep", func(seconds float64) bool {
			time.Sleep(time.Duration(seconds * float64(time.Second)))
			return true
		}, false)
	}})
	db = must(sql.Open(*driver, *source))
	must(db.Exec("CREATE TABLE items (id integer PRIMARY KEY, parent integer, name text)"))
	must(db.Exec("CREATE TABLE notes (item integer, text text)"))
	if *address == "" {
		job()
		return
	}
	for id := 1; id <= 15; id++ {
		must(db.Exec("INSERT INTO items VALUES ($1, $2, $3)", id, id/2, fmt.Sprint("private", id)))
	}
	serveForms(*address)
	if *driver == "pgx" {
		serveNative(*source)
	}
	log.Fatal(http.ListenAndServe(*address, nil))
}

func job() {
	for i := 0; i < 25; i++ {
		must(db.Exec(fmt.Sprintf("INSERT INTO notes SELECT %d, 'private%d' WHERE pg_sleep(0.02) IS NOT NULL", i, i))) // want job io-per-item: a loop makes 25 queries
	}
	for range 25 {
		must(db.Exec("DELETE FROM notes WHERE item = 99"))
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
