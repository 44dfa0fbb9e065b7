package system

import (
	"strings"
	"testing"
	"time"

	"whet.example/whet/internal/formats/sqltext"
	"whet.example/whet/internal/measure/requests/hook"
)

func TestWhySlow(t *testing.T) {
	const (
		ms, us  = time.Millisecond, time.Microsecond
		byEmail = "SELECT id FROM users WHERE email = ?"
	)
	for _, c := range []struct {
		text, driver     string
		quick, roundTrip time.Duration
		rows             int64
		want             string // in the message or the advice; "" for a healthy statement
	}{
		{text: byEmail, driver: "sqlite", quick: 30 * us},
		{text: byEmail, driver: "pgx", quick: 800 * us},
		{text: byEmail, driver: "pgx", quick: 6 * ms, roundTrip: 5 * ms},
		{text: "SELECT name FROM users WHERE id = ?", driver: "pgx", quick: 20 * ms},
		{text: "SELECT a FROM p JOIN b ON b.id = p.b_id WHERE p.id = ?", driver: "pgx", quick: 20 * ms},
		{text: "SELECT * FROM posts WHERE author = ? LIMIT ?", driver: "sqlite", quick: ms, rows: 100},
		{text: "UPDATE users SET seen = ? WHERE email = ?", driver: "sqlite", quick: 5 * ms},
		{text: "INSERT INTO users VALUES (...)", driver: "pgx", quick: 20 * ms},
		{text: "COMMIT", driver: "pgx", quick: 20 * ms},

		{text: byEmail, driver: "sqlite", quick: ms, want: "filtering on email if EXPLAIN QUERY PLAN shows that it scans a table, add an index on users (email)"},
		{text: byEmail, driver: "pgx", quick: 5 * ms, roundTrip: 100 * us, want: "index on users (email)"},
		{text: "SELECT a FROM t WHERE day > ? AND lower(kind) = ? AND deleted_at IS NULL ORDER BY a", quick: 9 * ms, want: "index on t (lower(kind), day)"},
		{text: "SELECT a FROM p JOIN c ON c.p_id = p.id WHERE p.id = ?", quick: 9 * ms, want: "index on c (p_id)"},
		{text: "SELECT a FROM t ORDER BY score DESC LIMIT ?", quick: 9 * ms, want: "index on t (score)"},
		{text: "SELECT a FROM t WHERE title LIKE ?", quick: 9 * ms, want: "within title use a full-text"},
		{text: "SELECT a FROM t ORDER BY id LIMIT ? OFFSET ?", quick: 9 * ms, want: "OFFSET reads every row"},
		{text: "SELECT count(*) FROM t", quick: 9 * ms, want: "keep a total"},
		{text: "SELECT * FROM t", quick: 9 * ms, rows: 20000, want: "returns 20,000 rows"},
		{text: "UPDATE t SET a = ? WHERE id = ?", quick: 90 * ms, want: "look for a lock"},
	} {
		s := &hook.Statement{Kind: hook.SQL, Text: c.text, Route: "GET /", Driver: c.driver, Quick: c.quick}
		s.Paths = []hook.Path{{Counts: hook.Counts{Calls: 1, Rows: c.rows, Time: 10 * c.quick}}}
		got := ""
		if why := WhySlow(s, c.roundTrip); why != nil {
			got = why.Message + " " + why.Advice
		}
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s in %v: got %q, want %q", c.text, c.quick, got, c.want)
		}
	}
}

func TestAnIndexIsAdvisedOnlyWhereItServes(t *testing.T) {
	const feeds = "entries e JOIN feeds f ON f.id = e.feed_id JOIN kinds k ON k.id = f.kind_id LEFT JOIN icons i ON i.feed_id = f.id"
	for _, c := range []struct{ from, want, unwanted string }{
		{"t WHERE owner = ? AND words @@ to_tsquery(?)", "GIN index on t (words)", "(owner, words)"},
		{"t WHERE to_tsvector(?, t.body) @@ to_tsquery(?)", "GIN index on t (to_tsvector(?, body))", "add an index"},
		{"t WHERE tags @> ?", "GIN index on t (tags)", "add an index"},
		{"t WHERE tags && ARRAY[...]", "GIN index on t (tags)", "add an index"},
		{"t WHERE ? = ANY(tags)", "GIN index on t (tags)", "add an index"},
		{"t WHERE data ? ?", "GIN index on t (data)", "add an index"},
		{"t WHERE data -> ? @> ?", "GIN index on t (data -> ?)", "add an index"},
		{"t WHERE data ->> ? = ?", "does not serve data ->> ?, so index that expression", "add an index"},
		{"t WHERE (data ->> ?)::int > ?", "does not serve (data ->> ?)::int", "add an index"},
		{"t WHERE json_extract(data, ?) = ?", "does not serve json_extract(data, ?)", "add an index"},
		{"t WHERE day::date = ?", "compare day itself", "add an index"},
		{"t WHERE CAST(day AS date) = ?", "compare day itself", "on date"},
		{"t WHERE extract(year FROM day) = ?", "compare day itself", "on year"},
		{"t WHERE date_trunc(?, day) = ? AND owner = ?", "add an index on t (owner)", "(date_trunc"},
		{"t WHERE lower(title) LIKE ?", "trigram", "add an index"},
		{"t WHERE state <> ? AND kind NOT IN (...) AND day IS NOT NULL", "a condition that an index can serve", "add an index"},
		{"t WHERE sender = ? OR receiver = ?", "each of t (sender) and t (receiver)", "add an index"},
		{"t WHERE id = ? OR (slug = ? AND live = ?)", "each side of an OR", "look for a lock"},
		{"t WHERE owner = ? AND (day > ? OR day IS NULL)", "add an index on t (owner, day)", "each side"},
		{"t WHERE owner = ? ORDER BY rank(words) - age DESC LIMIT ?", "add an index on t (owner); to sort by a computed value", "age"},
		{"t ORDER BY random() LIMIT ?", "to sort by a computed value", "add an index"},
		{feeds + " WHERE e.owner = ?", "index on entries (owner), or on icons (feed_id)", "feeds ("},
		{feeds + " WHERE k.name = ?", "feeds (kind_id)", "GIN"},
	} {
		got := adviseOn(sqltext.Describe("SELECT a FROM "+c.from), "pgx")
		if !strings.Contains(got, c.want) || strings.Contains(got, c.unwanted) {
			t.Errorf("%s: got %q, want %q and not %q", c.from, got, c.want, c.unwanted)
		}
	}
}

func TestAdviceOnTheCPUTimeOfAQuery(t *testing.T) {
	const read, write = "SELECT a FROM t WHERE id = ?", "UPDATE t SET a = ? WHERE id = ?"
	for _, c := range []struct {
		text, driver string
		sender       Sender
		want         string
	}{
		{read, "pgx", Sender{Rows: 50, Queries: 1}, "returns 50 rows"},
		{read, "github.com/lib/pq", Sender{Queries: 1, Unprepared: true}, "prepare it once"},
		{read, "github.com/lib/pq", Sender{Queries: 1}, "keep recent results"},
		{write, "pgx", Sender{Function: "pay", Queries: 3, Unprepared: true}, "pay sends 3 queries"},
		{write, "pgx", Sender{Queries: 1}, ""},
		{read + " FOR UPDATE", "pgx", Sender{Queries: 1}, ""},
	} {
		c.sender.Statement = &hook.Statement{Text: c.text, Driver: c.driver}
		if got := c.sender.Advice(); (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestIsBatched(t *testing.T) {
	for _, c := range []struct {
		text        string
		rows, items int64
		want        bool
	}{
		{"SELECT a FROM t WHERE id IN (...)", 1, 1, false},
		{"SELECT a FROM t WHERE author = ? LIMIT ?", 50, 0, false},
		{"INSERT INTO t VALUES (...)", 0, 100, true},
		{"SELECT a FROM t WHERE id = ANY(?)", 3, 0, true},
		{"SELECT a FROM t WHERE id > ? ORDER BY id LIMIT ?", 50, 0, true},
		{"COPY t (a) FROM STDIN", 0, 0, true},
	} {
		if got := IsBatched(&hook.Statement{Kind: hook.SQL, Text: c.text}, hook.Counts{Calls: 1, Rows: c.rows, Items: c.items}); got != c.want {
			t.Errorf("%s: got %v", c.text, got)
		}
	}
}
