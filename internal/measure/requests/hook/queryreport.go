//go:build go1.21

package hook

import "time"

// QueriesName is the key of Queries in Report.Extensions.
const QueriesName = "queries"

// Queries is the counts of the queries and requests that a program sent. It has no value from any of them.
type Queries struct {
	Statements []*Statement `json:"statements"`
	// PoolWait is the time that each route waited for connections.
	PoolWait map[string]time.Duration `json:"pool_wait_ns"`
}

// The kinds of statement.
const (
	SQL   = "sql"
	Batch = "batch" // an SQL statement that pgx sent in a batch
	HTTP  = "http"  // a request to another service, whose text is its method
	GRPC  = "grpc"  // the same, with the name of the remote method
	// Connect is the opening of a connection by database/sql.
	Connect = "connect"
)

// OtherStatements is the text under which statements are counted once a table is full.
const OtherStatements = "(other statements)"

// Statement is what one route did with one statement.
type Statement struct {
	Kind   string `json:"kind"`
	Text   string `json:"text"`
	Route  string `json:"route"`  // "" outside any request
	Driver string `json:"driver"` // its import path
	// Requests is how many of the route's requests ran it.
	Requests int64 `json:"requests"`
	// Quick is a time that nine calls in ten took at least. A busy machine changes it far less than it does the mean.
	Quick time.Duration `json:"quick_ns"`
	Paths []Path        `json:"paths"`
}

// IsQuery reports whether the statement went to a database.
func (s *Statement) IsQuery() bool { return s.Kind == SQL || s.Kind == Batch }

// Total adds up the statement's paths.
func (s *Statement) Total() (total Counts) {
	for _, p := range s.Paths {
		total.Add(p.Counts)
	}
	return total
}

// Path is the calls of a statement that had one stack.
type Path struct {
	// Stack has the innermost call first, and ends in the go statement that started the goroutine, if that is known.
	// It is empty for the calls that came once the table of stacks was full.
	Stack []Frame `json:"stack"`
	// Requests is how many of the route's requests took this path.
	Requests int64 `json:"requests"`
	Counts
}

// Counts are sums over calls.
type Counts struct {
	Calls  int64 `json:"calls"`
	Errors int64 `json:"errors"`
	Rows   int64 `json:"rows"`  // that were read
	Items  int64 `json:"items"` // in its longest list, or in its batch
	// Time runs from having a connection to the end of the reply. It leaves out what the caller does between two rows.
	Time time.Duration `json:"time_ns"`
}

// Add adds more to c.
func (c *Counts) Add(more Counts) {
	c.Calls += more.Calls
	c.Errors += more.Errors
	c.Rows += more.Rows
	c.Items += more.Items
	c.Time += more.Time
}

// PerCall divides one of the counts by the calls.
func (c Counts) PerCall(n int64) float64 { return float64(n) / float64(max(c.Calls, 1)) }
