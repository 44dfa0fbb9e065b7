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
	subject := "a " + nameOf(access)
	if strings.IndexAny(access.Verb, "aeiou") == 0 {
		subject = "an " + nameOf(access)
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
	if filters := columnNames(access, filterUses...); len(filters) > 0 {
		message += ", filtering on " + unit.List(filters)
	}
	return &Slowness{Message: message, Advice: adviseOn(access, s.Driver), Fact: describeColumns(access)}
}

// nameOf names a statement for a sentence, as in "SELECT on orders".
func nameOf(access sqltext.Access) string {
	if len(access.Tables) == 0 {
		return strings.ToUpper(access.Verb)
	}
	return strings.ToUpper(access.Verb) + " on " + unit.List(access.Tables)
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
	byKey := slices.ContainsFunc(access.Columns, func(c sqltext.Column) bool { return c.Use == sqltext.Equal && isKey(c) && !c.InOr })
	return !byKey || len(access.Tables) > 1 && len(suggestIndexes(access)) > 0
}

// isKey goes by the name that nearly all schemas give a primary key.
func isKey(c sqltext.Column) bool { return strings.EqualFold(c.Name, "id") && c.Expression == "" }

var filterUses = []sqltext.Use{sqltext.Equal, sqltext.Range, sqltext.Pattern, sqltext.FullText, sqltext.Contains, sqltext.Negated}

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
	add("filters on", filterUses...)
	add("joins on", sqltext.Join)
	add("groups by", sqltext.Group)
	add("sorts by", sqltext.Sort)
	if len(parts) == 0 {
		return ""
	}
	return "It " + strings.Join(parts, "; ") + "."
}
