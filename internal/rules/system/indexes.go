package system

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/sqltext"
)

// An ordinary index is sorted by its columns' values. It serves equality, a range and an order, and no other search.
// So this file suggests one only for those, and says what each other kind of condition needs.

func adviseOn(access sqltext.Access, driver string) string {
	explain := "EXPLAIN"
	if isSQLite(driver) {
		explain = "EXPLAIN QUERY PLAN"
	}
	var advice []string
	if searches(access) {
		advice = adviseOnSpecialSearches(access)
		if indexes := suggestIndexes(access); len(indexes) > 0 {
			advice = append(advice, fmt.Sprintf("if %s shows that it scans a table, add an index on %s", explain, strings.Join(indexes, ", or on ")))
		}
		if indexes := indexesForAlternatives(access); len(indexes) > 1 {
			advice = append(advice, "each side of an OR needs an index of its own, so see that there is one on each of "+unit.List(indexes))
		}
		if access.SortsByExpression && access.Limited && !access.Aggregates {
			advice = append(advice, "to sort by a computed value it reads every row that matches, in spite of its LIMIT, so narrow the rows or index that value")
		}
	}
	if access.Skips {
		advice = append(advice, "OFFSET reads every row that it skips, so ask for the rows after the last one of the previous page")
	}
	switch {
	case len(advice) > 0:
		return strings.Join(advice, "; ")
	case !searches(access):
		return "it has no search that an index would speed up, so look for a lock that it waits for, a trigger, a slow function or a distant server"
	case access.Aggregates:
		return "it goes through all the rows to count or sum them: keep the result for a while, or keep a total up to date as the rows change"
	}
	return fmt.Sprintf("see with %s which table it scans, and give it a condition that an index can serve", explain)
}

var (
	// Databases can index these as they do a column.
	caseChange = regexp.MustCompile(`(?i)^(lower|upper)\([^(),]*\)$`)
	// These depend on the time zone, so a database may refuse to index them.
	partOfDate = regexp.MustCompile(`(?i)^(date|date_trunc|date_part|date_format|extract|year|month|strftime|to_char)\(|::date$| as date\)$`)
)

// adviseOnSpecialSearches has advice for each condition that an index on its column does not serve.
func adviseOnSpecialSearches(access sqltext.Access) (advice []string) {
	for _, c := range access.Columns {
		text := ""
		isComputed := (c.Use == sqltext.Equal || c.Use == sqltext.Range) && !fitsIndex(c)
		switch {
		case c.Use == sqltext.FullText:
			text = "an ordinary index does not serve a full-text search, so see that there is a GIN index on " + indexOn(c)
		case c.Use == sqltext.Contains:
			text = "an ordinary index cannot look inside an array or a JSON value, so see that there is a GIN index on " + indexOn(c) +
				" (GiST for a range), which serves @> and not = ANY"
		case isComputed && partOfDate.MatchString(c.Expression):
			text = fmt.Sprintf("an index on %s does not serve %s, so compare %[1]s itself with the start and the end of the period, and index it", c.Name, c.Expression)
		case isComputed:
			text = fmt.Sprintf("an index on %s does not serve %s, so index that expression, or keep its value in an indexed column", c.Name, c.Expression)
		}
		if text != "" && !slices.Contains(advice, text) {
			advice = append(advice, text)
		}
	}
	if names := columnNames(access, sqltext.Pattern); len(names) > 0 {
		advice = append(advice, fmt.Sprintf("no ordinary index serves a pattern that starts with %%, so to search within %s use a full-text or trigram index", unit.List(names)))
	}
	return advice
}

// fitsIndex reports whether what is compared can be one of the columns of an ordinary index.
func fitsIndex(c sqltext.Column) bool {
	return c.Expression == "" || caseChange.MatchString(c.Expression)
}

// indexOn writes an index of one column, as in "orders (day)".
func indexOn(c sqltext.Column) string {
	if c.Table == "" {
		return cmp.Or(c.Expression, c.Name)
	}
	return fmt.Sprintf("%s (%s)", c.Table, cmp.Or(c.Expression, c.Name))
}

func indexesForAlternatives(access sqltext.Access) (indexes []string) {
	for _, c := range access.Columns {
		if c.InOr && (c.Use == sqltext.Equal || c.Use == sqltext.Range) && fitsIndex(c) && !slices.Contains(indexes, indexOn(c)) {
			indexes = append(indexes, indexOn(c))
		}
	}
	return indexes
}

// suggestIndexes returns an index for each table that is searched, as in "orders (customer_id, day)".
func suggestIndexes(access sqltext.Access) (indexes []string) {
	for _, table := range access.Tables {
		if columns := indexColumns(access, table); len(columns) > 0 {
			indexes = append(indexes, fmt.Sprintf("%s (%s)", table, strings.Join(columns, ", ")))
		}
	}
	if len(indexes) > 0 {
		return indexes
	}
	// The statement does not say which of its tables these belong to.
	if columns := indexColumns(access, ""); len(columns) > 0 {
		return []string{unit.List(columns)}
	}
	return nil
}

// indexColumns puts the columns in the order in which an index can use them: those that are fixed, and then one range, or else the order of the result.
func indexColumns(access sqltext.Access, table string) []string {
	// An OR on one column, as in "a = ? OR a IS NULL", needs only one index.
	hasAlternatives := len(indexesForAlternatives(access)) > 1
	with := func(use sqltext.Use) (columns []string) {
		for _, c := range access.Columns {
			name := cmp.Or(c.Expression, c.Name)
			if c.Table == table && c.Use == use && fitsIndex(c) && (!c.InOr || !hasAlternatives) && !slices.Contains(columns, name) {
				columns = append(columns, name)
			}
		}
		return columns
	}
	isID := func(name string) bool { return isKey(sqltext.Column{Name: name}) }
	columns := with(sqltext.Equal)
	if slices.ContainsFunc(columns, isID) {
		return nil
	}
	// Soft deletion adds this condition to every statement, and it holds for nearly all rows.
	columns = slices.DeleteFunc(columns, func(name string) bool { return name == "deleted_at" })
	joined := with(sqltext.Join)
	// When the search starts in the first table, a later one that is joined by its key is found by that key.
	isFoundByKey := len(joined) > 0 && isID(joined[0]) && startsInFirstTable(access)
	if len(columns) == 0 && !isFoundByKey {
		joined = slices.DeleteFunc(joined, isID)
		columns = joined[:min(len(joined), 1)]
	}
	last := with(sqltext.Range)
	last = last[:min(len(last), 1)]
	// What is sorted after grouping is often no column of a table.
	if len(last) == 0 && !access.Aggregates && !access.SortsByExpression {
		last = with(sqltext.Sort)
	}
	for _, name := range last {
		if !slices.Contains(columns, name) && !isID(name) {
			columns = append(columns, name)
		}
	}
	return columns
}

func startsInFirstTable(access sqltext.Access) bool {
	return len(access.Tables) > 0 && slices.ContainsFunc(access.Columns, func(c sqltext.Column) bool {
		return c.Table == access.Tables[0] && c.Use == sqltext.Equal && c.Name != "deleted_at"
	})
}
