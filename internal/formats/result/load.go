package result

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
)

// Load is what a load measured.
type Load struct {
	Requests int64 `json:"requests"`
	// Errors counts the requests with no whole reply, and the replies with a status of 400 or more, or a gRPC status other than OK.
	Errors      int64             `json:"errors"`
	Rate        float64           `json:"rate"`
	Statuses    map[string]int64  `json:"statuses"`
	Latency     Latency           `json:"latency_ns"`
	ErrorKinds  map[string]int64  `json:"error_kinds"`
	Examples    map[string]string `json:"error_examples"`
	ErrorRoutes []RouteErrors     `json:"error_routes,omitempty"` // the most errors first
	Routes      []LoadRoute       `json:"routes,omitempty"`       // the most time in all first
	EndedEarly  string            `json:"ended_early,omitempty"`  // how far it came, and why
	Histogram   []Bucket          `json:"histogram"`
	Buckets     []Bucket          `json:"buckets,omitempty"` // the user's own
	Warnings    []string          `json:"warnings"`
	Percentiles []Percentile      `json:"percentiles,omitempty"`
	Series      []Second          `json:"series,omitempty"` // the whole seconds

	Duration      time.Duration `json:"duration_ns"`
	Connections   int           `json:"connections"`
	TargetRate    float64       `json:"target_rate,omitempty"`
	BytesSent     int64         `json:"bytes_sent"`
	BytesReceived int64         `json:"bytes_received"`
	ClientCPU     float64       `json:"client_cpu_seconds"`
	Unreachable   bool          `json:"-"` // no request could connect
	HTTP2Only     bool          `json:"-"` // the requests were HTTP/1, which the server does not speak
	// Messages has one server's message for each gRPC status. They may quote a request, so they are not stored.
	Messages map[string]string `json:"-"`

	// Driver is set if a command of the user's sent the load. Requests then counts the runs of that command.
	Driver *Driver `json:"driver,omitempty"`

	Job *LoadJob `json:"job,omitempty"` // if this is merged from shards
	// Record is a shard's result as lines of text, which load.Reader finds in any log.
	Record []string `json:"-"`
}

// Driver is how the runs of a command that loads a service ended.
type Driver struct {
	Failure string `json:"failure,omitempty"` // as in "exited with status 1"
	Output  string `json:"output,omitempty"`  // the end of what the failed run wrote
	Remedy  string `json:"remedy,omitempty"`
}

// LoadRoute is the part of a load that went to one route, as the client saw it.
type LoadRoute struct {
	Route    string  `json:"route"`
	Requests int64   `json:"requests"`
	Errors   int64   `json:"errors"`
	Latency  Latency `json:"latency_ns"`
}

// RouteErrors counts the requests whose method is the same, and whose paths differ only in ids.
type RouteErrors struct {
	Route    string `json:"route"`
	Requests int64  `json:"requests"`
	Errors   int64  `json:"errors"`
}

// Latency is that of replies and timeouts.
type Latency struct {
	Mean time.Duration `json:"mean"`
	P50  time.Duration `json:"p50"`
	P90  time.Duration `json:"p90"`
	P99  time.Duration `json:"p99"`
	P999 time.Duration `json:"p999"`
	Max  time.Duration `json:"max"`
}

// Bucket counts the latencies above the bucket before it. The last of the user's own has no bound.
type Bucket struct {
	UpTo  time.Duration `json:"up_to_ns,omitempty"`
	Count int64         `json:"count"`
}

// Second is one second of a run.
type Second struct {
	Number   int           `json:"second"` // from 1
	Requests int64         `json:"requests"`
	Errors   int64         `json:"errors"`
	P50      time.Duration `json:"p50_ns"`
	P99      time.Duration `json:"p99_ns"`
}

// Percentile is a point on the curve of latency.
type Percentile struct {
	Percent float64       `json:"percent"`
	Latency time.Duration `json:"latency_ns"`
}

// LoadJob is a load from many machines.
type LoadJob struct {
	Name    string    `json:"name,omitempty"`
	Subject string    `json:"subject"`
	Start   time.Time `json:"start"`  // as planned, or else the first shard's
	Merged  int       `json:"merged"` // how many of the shards have a result
	Shards  []Shard   `json:"shards"`
}

// Title names a job for a person.
func (j *LoadJob) Title() string {
	return cmp.Or(j.Name, "the load on "+j.Subject) + " at " + j.Start.UTC().Format("2006-01-02 15:04:05 UTC")
}

// Shard is what one shard did.
type Shard struct {
	Index    int           `json:"index"`
	Status   string        `json:"status"`
	Host     string        `json:"host,omitempty"`
	Late     time.Duration `json:"late_ns"`
	Requests int64         `json:"requests"`
	Errors   int64         `json:"errors"`
	P50      time.Duration `json:"p50_ns"`
	P99      time.Duration `json:"p99_ns"`
}

// The kinds of error. A reply with a status of 400 or more is an error too, as "4xx" or "5xx",
// and so is a gRPC status other than OK, by its name.
const (
	ErrorTimeout   = "timeout"
	ErrorRefused   = "refused"
	ErrorReset     = "reset"
	ErrorClosed    = "closed" // before the reply was whole
	ErrorDNS       = "dns"
	ErrorTLS       = "tls"
	ErrorLimit     = "client-limit" // out of descriptors or ports
	ErrorRedirects = "redirects"
	ErrorOther     = "other" // mostly a reply that is not HTTP
)

// Commonest returns the keys of some counts, the largest count first.
func Commonest(counts map[string]int64) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
}

// DriverFailed reports whether a driver sent the load, and one of its runs failed.
func (r *Load) DriverFailed() bool { return r.Driver != nil && r.Driver.Failure != "" }

// Remedy says what to do about MostlyErrors.
func (r *Load) Remedy() string {
	if r.DriverFailed() {
		return r.Driver.Remedy
	}
	return "check the URL, the method and the headers"
}

// MostlyErrors says so if most requests failed, or the driver did. It is otherwise empty.
func (r *Load) MostlyErrors() string {
	if r.DriverFailed() {
		return "the driver " + r.Driver.Failure
	}
	if r.Errors*2 <= r.Requests {
		return ""
	}
	return r.describeErrors(", so these figures describe failure, not the real work")
}

// ManyErrors says so if one request in a hundred failed, or most of those of one route. It is otherwise empty.
func (r *Load) ManyErrors() string {
	if text := r.MostlyErrors(); text != "" || r.Errors == 0 {
		return text
	}
	if r.Errors*100 < r.Requests && !slices.ContainsFunc(r.ErrorRoutes, func(route RouteErrors) bool { return route.Errors*2 > route.Requests }) {
		return ""
	}
	return r.describeErrors("")
}

func (r *Load) describeErrors(consequence string) string {
	const mostRoutes = 5
	what := Commonest(r.ErrorKinds)[0]
	if r.Statuses[what] > 0 {
		what = "status " + what
	} else if r.Examples[what] == "" {
		what = "status " + slices.DeleteFunc(Commonest(r.Statuses), func(status string) bool { return status[0] != what[0] })[0]
	}
	text := fmt.Sprintf("%s of the requests ended in errors (mostly %s)%s", unit.Percent(r.Share(r.Errors)), what, consequence)
	var routes []string
	for _, route := range r.ErrorRoutes[:min(len(r.ErrorRoutes), mostRoutes)] {
		routes = append(routes, fmt.Sprintf("%s of %s on %s", unit.Count(float64(route.Errors)), unit.Count(float64(route.Requests)), route.Route))
	}
	if more := len(r.ErrorRoutes) - mostRoutes; more > 0 {
		routes = append(routes, "some on "+unit.Plural(more, "more route"))
	}
	if len(routes) > 0 {
		text += ": " + unit.List(routes)
	}
	return text
}

// OnlyErrors reports whether requests were sent, and none of them succeeded.
func (r *Load) OnlyErrors() bool { return r.Requests > 0 && r.Errors == r.Requests }

// Err is set if the server could not be reached at all.
func (r *Load) Err() error {
	if r.HTTP2Only {
		return fault.New("the server speaks only HTTP/2, and the requests were HTTP/1").
			Try("for gRPC, write the URL as grpc://HOST:PORT/package.Service/Method, or grpcs:// with TLS; for any other server add --http2")
	}
	if !r.Unreachable {
		return nil
	}
	kind := Commonest(r.ErrorKinds)[0]
	remedy := "check the address, and that the server is running"
	switch kind {
	case ErrorTLS:
		remedy = "check http against https; for a private certificate use --cacert FILE, or --insecure"
	case ErrorLimit:
		remedy = "whet ran out of descriptors or ports; lower -c, or raise `ulimit -n`"
	}
	return fault.New("no request reached the server: %s", r.Examples[kind]).Try("%s", remedy)
}

// Share is the part of all requests that n of them are.
func (r *Load) Share(n int64) float64 { return float64(n) / float64(max(r.Requests, 1)) }
