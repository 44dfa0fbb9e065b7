package main

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

func serveNative(source string) {
	pool := must(pgxpool.New(context.Background(), source))
	handle("/pool", func(ctx context.Context) {
		all := must(pgx.CollectRows(must(pool.Query(ctx, "SELECT id FROM items WHERE id > 8")), pgx.RowTo[int]))
		for _, id := range all {
			check(pool.QueryRow(ctx, "SELECT name FROM items WHERE id = $1", id).Scan(new(string))) // want pgx io-per-item: the loop over all makes 7 queries per request
		}
	})
	handle("/batch", func(ctx context.Context) {
		var batch pgx.Batch
		for id := 1; id <= 10; id++ {
			batch.Queue("SELECT name FROM items WHERE id = $1", id).QueryRow(func(row pgx.Row) error { return row.Scan(new(string)) })
		}
		check(pool.SendBatch(ctx, &batch).Close())
	})
	handle("/transaction", func(ctx context.Context) {
		check(pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
			must(tx.Prepare(ctx, "rename", "UPDATE items SET name = $1 WHERE id = 99"))
			must(tx.Exec(ctx, "rename", "private"))
			_, err := tx.CopyFrom(ctx, pgx.Identifier{"notes"}, []string{"item", "text"}, pgx.CopyFromRows([][]any{{1, "private"}}))
			return err
		}))
	})
}
