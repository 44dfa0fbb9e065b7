package system

import (
	"fmt"
	"regexp"
	"strings"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/sqltext"
	"whet.example/whet/internal/measure/requests/hook"
)

// Sender is a line that spends the program's own CPU time on queries, none of which is slow or sent for each item.
type Sender struct {
	Statement *hook.Statement // the one that takes most time
	Rows      float64         // for each call of it
	Function  string          // around the line
	// Queries is how many that function sends in each request, or 0 outside requests.
	Queries float64
	// Unprepared is set if the line gives database/sql the statement's text, and not a Stmt.
	Unprepared bool
}

var locksRows = regexp.MustCompile(`(?i) for (update|share|no key|key share)`)

// Advice says how the line could cost less, or is empty.
func (s Sender) Advice() string {
	// From about this many rows, decoding them costs more than the round trip does.
	const costlyRows = 10
	access, driver := sqltext.Describe(s.Statement.Text), s.Statement.Driver
	// These drivers prepare a statement that has arguments anew for each call. pgx keeps what it has prepared.
	preparesEachTime := isSQLite(driver) || strings.HasSuffix(driver, "lib/pq") || strings.HasSuffix(driver, "go-sql-driver/mysql")
	switch {
	case s.Rows >= costlyRows:
		return fmt.Sprintf("the %s returns %s rows a call, and the program decodes each: ask for only the rows and columns that it uses", nameOf(access), unit.Count(s.Rows))
	case s.Unprepared && preparesEachTime && strings.Contains(s.Statement.Text, "?"):
		return fmt.Sprintf("the driver prepares the %s again for each call: prepare it once at start-up, and keep the sql.Stmt", nameOf(access))
	case s.Queries >= 2:
		return fmt.Sprintf("%s sends %s queries per request, and each is a round trip: combine them in one statement or one batch", s.Function, unit.Count(s.Queries))
	case access.Verb == "select" && s.Queries > 0 && !locksRows.MatchString(s.Statement.Text):
		return fmt.Sprintf("the cost is that of sending the %s at all: if its result may be a little out of date, keep recent results in memory", nameOf(access))
	}
	return ""
}
