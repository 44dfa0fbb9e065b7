package sqlreplay

import (
	"cmp"
	"database/sql/driver"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/proof/inside/replay"
)

const maxInventedRows = 5

// rowCounts are equally likely.
var rowCounts = []int{0, 1, 1, 1, 2, 3, 3, maxInventedRows}

func inventResult(r *request, seed uint64) *reply {
	affected := int64(r.countRows(seed))
	if r.Inserts {
		affected = 1
	}
	return &reply{result: result{id: replay.Number(replay.Mix(seed, 0)), affected: affected}}
}

// inventRows makes rows that a database could return, as far as the statement is understood: they meet its conditions
// of equality, its order and its limit. Otherwise code that rightly relies on those would seem to differ.
func inventRows(r *request, seed uint64) *reply {
	sample, ok := replay.Find[*reply](r.sampleKey())
	if !ok {
		sample, ok = replay.Find[*reply](r.shapeKey())
	}
	if !ok {
		sample = &reply{columns: r.Columns}
	}
	answer := &reply{columns: sample.columns, types: sample.types}
	if !ok && r.Columns == nil {
		answer.columns, answer.anyColumns = []string{"id"}, true
	}
	ids := map[string]bool{}
	for i := range r.countRows(seed) {
		row := make([]cell, len(answer.columns))
		repeated := false
		for j, column := range answer.columns {
			cellSeed := replay.Mix(replay.Mix(seed, i), j)
			if len(sample.rows) > 0 {
				row[j] = vary(sample.rows[i%len(sample.rows)][j].value, cellSeed)
			} else {
				row[j] = madeUp(column, cellSeed)
			}
			if allowed := r.allowed(column); len(allowed) > 0 {
				row[j].fix(allowed[cellSeed%uint64(len(allowed))])
			}
			if strings.EqualFold(column, "id") {
				id := format(row[j].value, 0)
				repeated = repeated || ids[id]
				ids[id] = true
			}
		}
		if !repeated || i == 0 {
			answer.rows = append(answer.rows, row)
		}
	}
	r.sort(answer)
	return answer
}

func (r *request) countRows(seed uint64) int {
	if r.OneRow {
		return 1
	}
	n := rowCounts[seed%uint64(len(rowCounts))]
	if ids := r.allowed("id"); len(ids) > 0 {
		n = min(n, len(ids))
	}
	for _, value := range r.values(r.Limit) {
		if limit, ok := value.(int64); ok && 0 <= limit && limit < int64(n) {
			n = int(limit)
		}
	}
	return n
}

// allowed returns the values that the statement's conditions leave for a column, or nil if they leave any.
func (r *request) allowed(column string) []driver.Value {
	var values []driver.Value
	for _, operand := range r.Equal[strings.ToLower(column)] {
		values = append(values, r.values(operand)...)
	}
	return values
}

// fix sets a cell to a value that the statement asked for.
func (c *cell) fix(value driver.Value) {
	c.value, c.nullable = value, false
}

func (r *request) sort(answer *reply) {
	column := slices.IndexFunc(answer.columns, func(name string) bool { return strings.EqualFold(name, r.OrderBy) })
	if column < 0 || r.OrderBy == "" {
		return
	}
	for _, row := range answer.rows {
		row[column].nullable = false
	}
	slices.SortStableFunc(answer.rows, func(a, b []cell) int { return compare(a[column].value, b[column].value) })
	if r.Descending {
		slices.Reverse(answer.rows)
	}
}

func compare(a, b driver.Value) int {
	switch a := a.(type) {
	case int64:
		if b, ok := b.(int64); ok {
			return cmp.Compare(a, b)
		}
	case float64:
		if b, ok := b.(float64); ok {
			return cmp.Compare(a, b)
		}
	case time.Time:
		if b, ok := b.(time.Time); ok {
			return a.Compare(b)
		}
	}
	return strings.Compare(format(a, 0), format(b, 0))
}
