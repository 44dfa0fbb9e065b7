package system

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/sqltext"
	"whet.example/whet/internal/measure/requests/hook"
	"whet.example/whet/internal/rules/engine"
)

// SlowQuery is the rule for a statement that takes most of the time, and takes long even at its quickest.
var SlowQuery = &engine.Rule{
	Name:    "slow-query",
	Message: "one statement takes most of the time",
	Advice:  "run it under EXPLAIN, and add an index on the columns that it filters on",
	Manual: engine.Manual{
		Mechanism: "A database that has no index for a condition reads the whole table, so the statement gets slower as the table " +
			"grows. A profile shows only a driver that works or waits. whet times each statement, and reports one that takes " +
			"about a third of a route's time or the program's, and that is slow even in the quickest tenth of its calls, given the rows " +
			"that it returns. A quick query is not reported, however much of a light request it is. whet reads the statement's text, " +
			"and sends nothing to the database, so it does not know which indexes exist: check with EXPLAIN.",
		Before:        "// orders has no index but its primary key.\nrows, err := db.Query(\"SELECT id FROM orders WHERE customer_id = $1 ORDER BY day\", id)",
		After:         "// CREATE INDEX orders_by_customer ON orders (customer_id, day)\nrows, err := db.Query(\"SELECT id FROM orders WHERE customer_id = $1 ORDER BY day\", id)",
		RewrittenWhen: "never: an index changes the database, and slows its writes.",
		WithheldWhen:  []string{},
	},
}

// These are the times that a healthy statement stays under in its quickest calls.
const (
	quickInProcess = 300 * time.Microsecond
	quickOnServer  = 1500 * time.Microsecond
	// A write waits for the disk.
	quickWrite = 10 * time.Millisecond
	// No index can help a look-up by key, an INSERT or a COMMIT, and a distant server takes this long over them.
	quickByKey = 50 * time.Millisecond
	// perRow is the time that is allowed for each row that is sent or read.
	perRow = 10 * time.Microsecond
	// slowRoundTrips is how many round trips a statement must take, so that a distant server is not taken for a slow statement.
	slowRoundTrips = 4
	// manyRows is more than a reply to one request commonly shows.
	manyRows = 1000
)

// Slowness says what is wrong with a statement.
type Slowness struct {
	Message, Advice string
	Fact            string // the tables and columns, as a sentence, or ""
}

// WhySlow judges a statement that takes much of the time, and returns nil if it is as quick as such a statement can be
// expected to be. roundTrip is the time of a query that searches nothing, or 0 if there was none.
func WhySlow(s *hook.Statement, roundTrip time.Duration) *Slowness {
	access, total := sqltext.Describe(s.Text), s.Total()
	rows := total.PerCall(total.Rows)
	subject := "a " + strings.ToUpper(access.Verb)
	if strings.IndexAny(access.Verb, "aeiou") == 0 {
		subject = "an " + strings.ToUpper(access.Verb)
	}
	if len(access.Tables) > 0 {
		subject += " on " + unit.List(access.Tables)
	}
	each := unit.Seconds(total.Time.Seconds() / float64(total.Calls))
	allowed := allowedTime(s, access, roundTrip)
	if s.Quick < allowed {
		return nil
	}
	// A command may well be there to read a whole table, but a request seldom is.
	if rows >= manyRows && s.Route != "" && s.Quick < allowed+time.Duration(rows)*perRow {
		return &Slowness{
			Message: fmt.Sprintf("%s returns %s rows and takes %s a call", subject, unit.Count(rows), each),
			Advice:  "read fewer rows: filter, count or sum them in the statement, or add a LIMIT and read a page at a time",
			Fact:    describeColumns(access),
		}
	}
	if s.Quick < allowed+time.Duration(rows+total.PerCall(total.Items))*perRow {
		return nil
	}
	message := fmt.Sprintf("%s takes %s a call", subject, each)
	if filters := columnNames(access, sqltext.Equal, sqltext.Range, sqltext.Pattern); len(filters) > 0 {
		message += ", filtering on " + unit.List(filters)
	}
	return &Slowness{Message: message, Advice: adviseOn(access, s.Driver), Fact: describeColumns(access)}
}

func allowedTime(s *hook.Statement, access sqltext.Access, roundTrip time.Duration) time.Duration {
	allowed := quickOnServer
	switch {
	case !searches(access):
		return quickByKey
	case access.Writes():
		allowed = quickWrite
	case isSQLite(s.Driver):
		allowed = quickInProcess
	}
	return min(max(allowed, slowRoundTrips*roundTrip), quickByKey)
}

func isSQLite(driver string) bool { return strings.Contains(driver, "sqlite") }

// Searches reports whether a statement may have to look through a table. If not, its time is mostly the round trip.
func Searches(s *hook.Statement) bool { return searches(sqltext.Describe(s.Text)) }

func searches(access sqltext.Access) bool {
	if len(access.Tables) == 0 || access.Verb == "copy" || access.Verb == "insert" && len(access.Tables) == 1 {
		return false
	}
	byKey := slices.ContainsFunc(access.Columns, func(c sqltext.Column) bool { return c.Use == sqltext.Equal && isKey(c) })
	return !byKey || len(access.Tables) > 1 && len(suggestIndexes(access)) > 0
}

// isKey goes by the name that nearly all schemas give a primary key.
func isKey(c sqltext.Column) bool { return strings.EqualFold(c.Name, "id") && c.Function == "" }

func columnNames(access sqltext.Access, uses ...sqltext.Use) (names []string) {
	for _, c := range access.Columns {
		name := c.Name
		if c.Table != "" && len(access.Tables) > 1 {
			name = c.Table + "." + name
		}
		if slices.Contains(uses, c.Use) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func describeColumns(access sqltext.Access) string {
	var parts []string
	add := func(verb string, uses ...sqltext.Use) {
		if names := columnNames(access, uses...); len(names) > 0 {
			parts = append(parts, verb+" "+strings.Join(names, ", "))
		}
	}
	add("filters on", sqltext.Equal, sqltext.Range, sqltext.Pattern)
	add("joins on", sqltext.Join)
	add("groups by", sqltext.Group)
	add("sorts by", sqltext.Sort)
	if len(parts) == 0 {
		return ""
	}
	return "It " + strings.Join(parts, "; ") + "."
}

func adviseOn(access sqltext.Access, driver string) string {
	explain := "EXPLAIN"
	if isSQLite(driver) {
		explain = "EXPLAIN QUERY PLAN"
	}
	var advice []string
	if indexes := suggestIndexes(access); len(indexes) > 0 && searches(access) {
		advice = append(advice, fmt.Sprintf("if %s shows that it scans a table, add an index on %s", explain, strings.Join(indexes, ", or on ")))
	}
	if names := columnNames(access, sqltext.Pattern); len(names) > 0 {
		advice = append(advice, fmt.Sprintf("no ordinary index serves a pattern that starts with %%, so to search within %s use a full-text or trigram index", unit.List(names)))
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
	with := func(use sqltext.Use) (columns []string) {
		for _, c := range access.Columns {
			switch {
			case c.Table != table || c.Use != use:
			case c.Function != "":
				columns = append(columns, c.Function+"("+c.Name+")")
			default:
				columns = append(columns, c.Name)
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
	if len(columns) == 0 {
		columns = slices.DeleteFunc(with(sqltext.Join), isID)
	}
	last := with(sqltext.Range)
	last = last[:min(len(last), 1)]
	// What is sorted after grouping is often no column of a table.
	if len(last) == 0 && !access.Aggregates {
		last = with(sqltext.Sort)
	}
	for _, name := range last {
		if !slices.Contains(columns, name) && !isID(name) {
			columns = append(columns, name)
		}
	}
	return columns
}
