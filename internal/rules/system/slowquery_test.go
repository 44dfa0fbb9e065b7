package system

import (
	"strings"
	"testing"
	"time"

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
