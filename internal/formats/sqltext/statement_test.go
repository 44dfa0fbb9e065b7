package sqltext

import (
	"reflect"
	"testing"
)

func TestSpacingAndCommentsDoNotShow(t *testing.T) {
	got := Parse("-- name: Get\nSELECT u.a,count(*)\n\tFROM u /* hot */ WHERE b>=$1 AND c='x  ''y';").Text
	if want := "SELECT u.a, count (*) FROM u WHERE b >= $1 AND c = 'x  ''y'"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyAPlainReadChangesNothing(t *testing.T) {
	for text, want := range map[string]bool{
		"select 1": false,
		"(SELECT a FROM t) UNION (SELECT a FROM u);":            false,
		`SELECT "update", lower(a) FROM t WHERE b = 'delete'`:   false,
		"WITH x AS (SELECT 1) SELECT * FROM x":                  false,
		"WITH x AS (DELETE FROM t RETURNING a) SELECT * FROM x": true,
		"SELECT a FROM t FOR UPDATE":                            true,
		"SELECT a INTO u FROM t":                                true,
		"SELECT nextval('s') FROM t":                            true,
		"SELECT pg_try_advisory_lock(id) FROM t":                true,
		"SELECT close_account($1)":                              true,
		"SELECT 1; DROP TABLE t":                                true,
		"INSERT INTO t VALUES (1) RETURNING id":                 true,
		"CALL report()":                                         true,
		"":                                                      true,
	} {
		if got := Parse(text).Changes; got != want {
			t.Errorf("%q: Changes is %v", text, got)
		}
	}
}

func TestFormOfTheResult(t *testing.T) {
	type equal = map[string][]Operand
	for text, want := range map[string]Statement{
		`SELECT DISTINCT u.ID, f(a, b) AS "Sum", max(c) FROM u WHERE k = ? AND id IN (?, 7) ORDER BY u.id DESC LIMIT 5, ?`: {
			Columns: []string{"id", "sum", "max"},
			Equal:   equal{"k": {{Position: 1}}, "id": {{Position: 2}, {Literal: int64(7)}}},
			OrderBy: "id", Descending: true, Limit: Operand{Position: 3},
		},
		"SELECT a, t.* FROM t WHERE id = ANY($2) AND b = :b":  {Equal: equal{"id": {{Position: 2}}, "b": {{Name: "b"}}}},
		"SELECT a FROM t WHERE b = 1 OR c = 2":                {Columns: []string{"a"}, Equal: equal{}},
		"SELECT count(*) FROM t":                              {Columns: []string{"count"}, OneRow: true, Equal: equal{}},
		"SELECT count(*) FROM t GROUP BY a":                   {Columns: []string{"count"}, Equal: equal{}},
		"INSERT INTO t (a) VALUES (?) RETURNING id, added_at": {Columns: []string{"id", "added_at"}, OneRow: true, Inserts: true, Equal: equal{}},
	} {
		got := *Parse(text)
		got.Text, got.Changes = "", false
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s\ngot  %+v\nwant %+v", text, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range []string{"select", "select a, from t order by", "select '", "select ) where a in (", "limit $", "/*"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got, want := Parse("\n "+text), Parse(text); !reflect.DeepEqual(got, want) {
			t.Errorf("leading space turns %+v into %+v", want, got)
		}
	})
}
