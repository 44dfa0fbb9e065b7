package result

import "time"

// ServedRoute is the requests that one handler of a service served, as measured inside the service.
// From a profile's labels alone, only Route and the shares are known.
type ServedRoute struct {
	// Route is a method and a pattern, such as "GET /users/{id}", or a gRPC method, such as "/shop.Cart/Add".
	Route    string `json:"route"`
	Requests int64  `json:"requests"`
	// Errors is the requests that had a status of 400 or more, a gRPC status other than OK, or a panic.
	Errors int64 `json:"errors"`
	// Latency is the time from the call of the service's handler to its return.
	Latency *Latency `json:"latency_ns,omitempty"`
	// CPUShare is a part of the whole process's CPU time. The rest is the server's, the collector's and background work.
	CPUShare      float64       `json:"cpu_share"`
	CPUPerRequest time.Duration `json:"cpu_ns_per_request,omitempty"`
	// AllocShare is a part of the bytes that all routes allocate.
	AllocShare       float64 `json:"alloc_share,omitempty"`
	BytesPerRequest  float64 `json:"bytes_per_request,omitempty"`
	AllocsPerRequest float64 `json:"allocs_per_request,omitempty"`

	QueriesPerRequest float64 `json:"queries_per_request"`
	Queries           []Query `json:"queries,omitempty"` // most time first

	// Typical is the mean of the traced requests around the median, and Slowest is the slowest of them.
	Typical *WallTime `json:"typical,omitempty"`
	Slowest *WallTime `json:"slowest,omitempty"`
	Traced  int       `json:"traced,omitempty"` // how many requests were traced
	Panics  []Panic   `json:"panics,omitempty"` // commonest first
}

// RouteShare is the part of a finding's cost that one route brings.
type RouteShare struct {
	Route string  `json:"route"`
	Share float64 `json:"share"`
}

// WallTime divides the time of one request. Its parts add up to Total.
type WallTime struct {
	Total time.Duration `json:"total_ns"`
	Parts []WallPart    `json:"parts"` // longest first
}

// WallPart is the time that a request spent in one way. The call is the user's line that waited longest, if one is known.
type WallPart struct {
	Kind     string        `json:"kind"`
	Time     time.Duration `json:"time_ns"`
	Function string        `json:"function,omitempty"`
	File     string        `json:"file,omitempty"`
	Line     int           `json:"line,omitempty"`
}

// The kinds of WallPart.
const (
	WallRunning = "running"
	WallCore    = "core"    // ready to run, and waiting for a core
	WallLock    = "lock"    // a mutex
	WallPool    = "pool"    // waiting for a connection to the database, from the pool or a new one
	WallQuery   = "query"   // in the database or its driver
	WallService = "service" // waiting for another service
	WallClient  = "client"  // reading the request or writing the reply
	WallChannel = "channel" // a channel, wait group or condition, for work that is not the request's own
	WallSleep   = "sleep"
	WallSyscall = "syscall" // files, and calls into C
	WallGC      = "gc"      // helping the collector, or stopped by it
)

// WallKinds lists the kinds in the order in which to draw them.
var WallKinds = []string{WallRunning, WallCore, WallGC, WallLock, WallPool, WallQuery, WallService, WallClient, WallChannel, WallSleep, WallSyscall}

// WallWords says what a kind of WallPart is, in words that can follow an amount of time.
func WallWords(kind string) string {
	switch kind {
	case WallCore:
		return "waiting for a core"
	case WallGC:
		return "in garbage collection"
	case WallLock:
		return "waiting for a lock"
	case WallPool:
		return "waiting for a connection"
	case WallQuery:
		return "in queries"
	case WallService:
		return "waiting for another service"
	case WallClient:
		return "waiting for the client"
	case WallChannel:
		return "waiting for another goroutine"
	case WallSleep:
		return "sleeping"
	case WallSyscall:
		return "in system calls"
	}
	return kind
}

// Panic is a line at which a route's handler panicked. The panic's value is not kept.
type Panic struct {
	Count    int64  `json:"count"`
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`
}
