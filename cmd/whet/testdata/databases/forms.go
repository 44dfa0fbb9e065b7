package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"text/template"
)

var ids = []int{1, 2, 3, 4, 5, 6}

func handle(path string, serve func(context.Context)) {
	http.HandleFunc("GET "+path, func(_ http.ResponseWriter, r *http.Request) { serve(r.Context()) })
}

type repository interface{ Name(id int) string }

type table struct{}

func (table) Name(id int) string { return text("SELECT name FROM items WHERE id = $1", id) }

// text is a helper whose own line says nothing.
func text(query string, args ...any) (s string) {
	check(db.QueryRow(query, args...).Scan(&s))
	return s
}

var items repository = table{}

func withRetries(try func() error) {
	for attempt := 0; attempt < 3; attempt++ {
		check(try())
		attempt = 3
	}
}

type item int

func (i item) Parent() string {
	return text("SELECT parent FROM items WHERE id = $1", int(i)) // want sql io-per-item: Parent is called for each item, and makes 5 queries per request
}

func descend(id int) {
	rows := must(db.Query("SELECT id FROM items WHERE parent = $1", id))
	var children []int
	for rows.Next() {
		check(rows.Scan(&id))
		children = append(children, id)
	}
	check(rows.Err())
	for _, child := range children {
		descend(child) // want sql io-per-item: descend calls itself, and makes 15 queries per request
	}
}

func load(done *sync.WaitGroup, id int) {
	defer done.Done()
	items.Name(id)
}

func serveForms(address string) {
	handle("/interface", func(context.Context) {
		for _, id := range ids {
			withRetries(func() error { items.Name(id); return nil }) // want sql io-per-item: the loop over ids makes 6 queries per request .*table.Name .*all of ids, with id IN
		}
	})
	handle("/inserts", func(ctx context.Context) {
		tx := must(db.BeginTx(ctx, nil))
		defer tx.Rollback()
		insert := must(tx.Prepare("INSERT INTO notes VALUES ($1, 'private')"))
		for i := 0; i < len(ids); i++ {
			must(insert.Exec(ids[i])) // want sql io-per-item: the loop over ids makes 6 queries .*an INSERT of many rows
		}
		check(tx.Commit())
	})
	handle("/goroutines", func(context.Context) {
		var done sync.WaitGroup
		for _, id := range ids {
			done.Add(1)
			go load(&done, id) // want sql io-per-item: the loop over ids makes 6 queries
		}
		done.Wait()
	})
	handle("/recursion", func(context.Context) { descend(1) })
	page := template.Must(template.New("").Parse("{{range .}}{{.Parent}}{{end}}"))
	handle("/template", func(context.Context) { check(page.Execute(io.Discard, []item{1, 2, 3, 4, 5})) })
	handle("/requests", func(context.Context) {
		for _, id := range ids {
			check(must(http.Get(fmt.Sprint("http://", address, "/other?key=private", id))).Body.Close()) // want sql io-per-item: the loop over ids makes 6 calls to another service
		}
	})
	handle("/other", func(context.Context) {})
	handle("/slow", func(context.Context) {
		text("SELECT id FROM items WHERE name = 'private7' AND pg_sleep(0.12) IS NOT NULL ORDER BY parent") // want sql slow-query: a SELECT on items .*filtering on name .*index on items \(name, parent\)
	})

	handle("/thrice", func(ctx context.Context) {
		conn := must(db.Conn(ctx))
		defer conn.Close()
		for _, id := range ids[:3] {
			check(conn.QueryRowContext(ctx, "SELECT name FROM items WHERE id = $1", id).Scan(new(string)))
		}
	})
	handle("/lines", func(context.Context) {
		items.Name(1)
		items.Name(2)
		items.Name(3)
		items.Name(4)
		items.Name(5)
	})
	handle("/chunks", func(context.Context) {
		for _, id := range ids {
			text(fmt.Sprintf("SELECT count(*) FROM items WHERE id IN (%d, 2, 3, 4, 5, 6, 7, 8) /* private */", id))
		}
	})
}
