package result

import "time"

// Query is one statement, with its values removed, as one line sends it.
type Query struct {
	Statement  string  `json:"statement"`
	Count      int64   `json:"count"`
	PerRequest float64 `json:"per_request"` // 0 outside a route
	// Time is that of all the calls, with the reading of their rows, and without the wait for a connection.
	Time   time.Duration `json:"time_ns"`
	Rows   int64         `json:"rows"`
	Errors int64         `json:"errors"`
	// Function, File and Line are the user's call.
	Function string `json:"function,omitempty"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
}
