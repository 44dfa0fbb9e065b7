package sqltext

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

func TestNormalize(t *testing.T) {
	for _, c := range []struct {
		text, want string
		items      int
		dialect    Dialect
	}{
		{text: "-- name: Get\nSELECT u.a,count(*)\n\tFROM u /* user=alice */ WHERE b>=$1 AND c='x  ''y';", want: "SELECT u.a, count(*) FROM u WHERE b >= ? AND c = ?"},
		{text: "select -1, +2.5e-3, .5, 0xFF, a - 3, x'ab', E'c', _utf8'd', true, NULL from t1 where b is not null", want: "select ?, ?, ?, ?, a - ?, ?, ?, ?, ?, ? from t1 where b is not null"},
		{text: "SELECT a FROM t WHERE b = :b AND c = @p1 AND d = ?2 AND e = $e::text", want: "SELECT a FROM t WHERE b = ? AND c = ? AND d = ? AND e = ?::text"},
		{text: "SELECT $$it's$$, $tag$ $$ a $tag$, $1", want: "SELECT ?, ?, ?"},
		{text: "SELECT a FROM t WHERE id IN (1)", want: "SELECT a FROM t WHERE id IN (...)", items: 1},
		{text: "SELECT a FROM t WHERE id IN (?,?, 'a)')", want: "SELECT a FROM t WHERE id IN (...)", items: 3},
		{text: "SELECT a FROM t WHERE (b, c) IN ((1, 2), (3, 4))", want: "SELECT a FROM t WHERE (b, c) IN (...)", items: 2},
		{text: "SELECT a FROM t WHERE id IN (SELECT b FROM u WHERE c = 1)", want: "SELECT a FROM t WHERE id IN (SELECT b FROM u WHERE c = ?)"},
		{text: "SELECT a FROM t WHERE id = ANY(ARRAY[1, 2])", want: "SELECT a FROM t WHERE id = ANY(ARRAY[...])", items: 2},
		{text: "INSERT INTO s.t(a,b) VALUES (1, now())", want: "INSERT INTO s.t (a, b) VALUES (...)", items: 1},
		{text: "INSERT INTO t (a) VALUES ($1),($2),($3) RETURNING id", want: "INSERT INTO t (a) VALUES (...) RETURNING id", items: 3},
		{text: "SELECT * FROM `likes` WHERE `likes`.`id` = 1 # for alice", want: "SELECT * FROM `likes` WHERE `likes`.`id` = ?"},
		{text: `SELECT "u"."a" FROM "users" AS "u" WHERE "name" = "alice" AND "id" = 3 AND f("bob")`, want: `SELECT "u"."a" FROM "users" AS "u" WHERE ? = ? AND "id" = ? AND f(?)`},
		{text: `SELECT "a" FROM t WHERE lower("b") = "c" AND d #> '{e}' @> $1`, want: `SELECT "a" FROM t WHERE lower("b") = "c" AND d #> ? @> ?`, dialect: Postgres},
		{text: `SELECT a FROM t WHERE b = 'it\'s alice' AND c = 1`, want: "SELECT a FROM t WHERE b = ..."},
		{text: `SELECT a /* b /* c */ alice */ FROM t`, want: "SELECT a ..."},
		{text: `SELECT q'[it's alice]'`, want: "SELECT ..."},
		{text: "UPDATE t SET a = 1; SET role alice; SELECT 1", want: "UPDATE t SET a = ?; SET role ..."},
		{text: "CREATE USER alice PASSWORD hunter2", want: "CREATE USER ..."},
		{text: "SAVEPOINT sp_17", want: "SAVEPOINT ..."},
		{text: "commit;", want: "commit"},
		{text: `{"find": "alice"}`, want: "..."},
		{text: "-- ping"},
	} {
		if got, items := Normalize(c.text, c.dialect); got != c.want || items != c.items {
			t.Errorf("%s\ngot  %s (%d)\nwant %s (%d)", c.text, got, items, c.want, c.items)
		}
	}
}

func TestALongStatementIsCut(t *testing.T) {
	got, _ := Normalize("SELECT a FROM t WHERE b = 0"+strings.Repeat(" OR b = 1", 100_000), AnyDialect)
	if len(got) > LongestText+len(" ...") || !strings.HasSuffix(got, "...") {
		t.Errorf("got %d bytes that end in %q", len(got), got[len(got)-20:])
	}
}

// However a value is quoted, and whatever it holds, no part of it is left.
func TestNoValueIsLeft(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"alice", "'", `"`, `\`, "--", "/*", "*/", "$$", "#", ")", "(", ",", ";", " ", "\n", "`", "?"}
	doubled := func(quote string) func(string) string {
		return func(v string) string { return quote + strings.ReplaceAll(v, quote, quote+quote) + quote }
	}
	escaped := strings.NewReplacer(`\`, `\\`, "'", `\'`, `"`, `\"`).Replace
	quotings := map[Dialect][]func(string) string{
		Postgres:   {doubled("'"), func(v string) string { return "E'" + escaped(v) + "'" }, func(v string) string { return "$v$" + v + "$v$" }},
		AnyDialect: {doubled("'"), doubled(`"`), func(v string) string { return "'" + escaped(v) + "'" }, func(v string) string { return `"` + escaped(v) + `"` }},
	}
	forms := []string{"SELECT a FROM t WHERE b = %s AND c LIKE %s", "INSERT INTO t VALUES (%s, 1), (%s, 2)", "UPDATE t SET a = f(%s) WHERE b IN (%s)"}
	for range 3000 {
		dialect := Dialect(random.IntN(2))
		quote := quotings[dialect][random.IntN(len(quotings[dialect]))]
		value := func() string {
			v := ""
			for range random.IntN(6) {
				v += pieces[random.IntN(len(pieces))]
			}
			return quote(v)
		}
		text := fmt.Sprintf(forms[random.IntN(len(forms))], value(), value())
		if got, _ := Normalize(text, dialect); strings.Contains(got, "alice") {
			t.Fatalf("%s\nbecomes %s", text, got)
		}
	}
}

func TestDescribe(t *testing.T) {
	for text, want := range map[string]Access{
		"SELECT id FROM orders WHERE customer_id = ? AND day >= ? ORDER BY day DESC LIMIT ? OFFSET ?": {
			Verb: "select", Tables: []string{"orders"}, Limited: true, Skips: true,
			Columns: []Column{{"orders", "customer_id", Equal, "", false}, {"orders", "day", Range, "", false}, {"orders", "day", Sort, "", false}},
		},
		`SELECT count(*) FROM public."users" AS u LEFT JOIN teams t ON t.id = u.team_id WHERE lower(u.email) NOT LIKE ? GROUP BY t.name`: {
			Verb: "select", Tables: []string{"users", "teams"}, Aggregates: true,
			Columns: []Column{{"teams", "id", Join, "", false}, {"users", "team_id", Join, "", false}, {"users", "email", Negated, "lower(email)", false}, {"teams", "name", Group, "", false}},
		},
		"SELECT extract(year FROM day) FROM a WHERE b IN (SELECT c FROM d WHERE e = ANY(?)) AND (? < f OR g IS NULL)": {
			Verb: "select", Tables: []string{"a", "d"}, TakesArray: true,
			Columns: []Column{{"a", "b", Equal, "", false}, {"d", "e", Equal, "", false}, {"a", "f", Range, "", true}, {"a", "g", Equal, "", true}},
		},
		"UPDATE `t` SET a = ? WHERE `t`.`b` = ?":                                         {Verb: "update", Tables: []string{"t"}, Columns: []Column{{"t", "b", Equal, "", false}}},
		"INSERT INTO t (a, b) VALUES (...) ON CONFLICT (a) DO UPDATE SET b = excluded.b": {Verb: "insert", Tables: []string{"t"}},
		"SELECT a FROM t FOR UPDATE SKIP LOCKED":                                         {Verb: "select", Tables: []string{"t"}},
		"COMMIT":                                                                         {Verb: "commit"},
	} {
		if got := Describe(text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s\ngot  %+v\nwant %+v", text, got, want)
		}
	}
}

func FuzzNormalize(f *testing.F) {
	for _, text := range []string{"select 'a", "insert into t values (", "select $a$", "select a. from t where f(", "select - ", `select "`, "select a from t where )f(a", "select a from t where f((a::b) ->"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		normal, _ := Normalize(text, AnyDialect)
		if len(normal) > 2*LongestText {
			t.Errorf("%q becomes %d bytes", text, len(normal))
		}
		Describe(normal)
	})
}
