package load

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
)

// Result is what a run measured. Its JSON is a contract.
type Result struct {
	Requests int64 `json:"requests"`
	// Errors counts the requests with no whole reply, and the replies with a status of 400 or more.
	Errors      int64             `json:"errors"`
	Rate        float64           `json:"rate"`
	Statuses    map[string]int64  `json:"statuses"`
	Latency     Latency           `json:"latency_ns"`
	ErrorKinds  map[string]int64  `json:"error_kinds"`
	Examples    map[string]string `json:"error_examples"`
	ErrorRoutes []RouteErrors     `json:"error_routes,omitempty"` // the most errors first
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

	Job *Job `json:"job,omitempty"` // if this is merged from shards
	// Record is a shard's result as lines of text, which a Reader finds in any log.
	Record []string `json:"-"`
}

// RouteErrors counts the requests whose method is the same, and whose paths differ only in ids.
type RouteErrors struct {
	Route    string `json:"route"`
	Requests int64  `json:"requests"`
	Errors   int64  `json:"errors"`
}

func mostErrorsFirst(a, b RouteErrors) int {
	return cmp.Or(cmp.Compare(b.Errors, a.Errors), cmp.Compare(b.Requests, a.Requests), cmp.Compare(a.Route, b.Route))
}

func failing(routes []RouteErrors) (some []RouteErrors) {
	for _, route := range routes {
		if route.Errors > 0 {
			some = append(some, route)
		}
	}
	return some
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

// Commonest returns the keys of some counts, the largest count first.
func Commonest(counts map[string]int64) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
}

// MostlyErrors says so if most requests failed, and is otherwise empty.
func (r *Result) MostlyErrors() string {
	if r.Errors*2 <= r.Requests {
		return ""
	}
	return r.describeErrors(", so these figures describe failure, not the real work")
}

// ManyErrors says so if one request in a hundred failed, or most of those of one route. It is otherwise empty.
func (r *Result) ManyErrors() string {
	if text := r.MostlyErrors(); text != "" || r.Errors == 0 {
		return text
	}
	if r.Errors*100 < r.Requests && !slices.ContainsFunc(r.ErrorRoutes, func(route RouteErrors) bool { return route.Errors*2 > route.Requests }) {
		return ""
	}
	return r.describeErrors("")
}

func (r *Result) describeErrors(consequence string) string {
	const mostRoutes = 5
	what := Commonest(r.ErrorKinds)[0]
	if r.Examples[what] == "" {
		what = "status " + slices.DeleteFunc(Commonest(r.Statuses), func(status string) bool { return status[0] != what[0] })[0]
	}
	text := fmt.Sprintf("%s of the requests ended in errors (mostly %s)%s", unit.Percent(r.part(r.Errors)), what, consequence)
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
func (r *Result) OnlyErrors() bool { return r.Requests > 0 && r.Errors == r.Requests }

// Err is set if the server could not be reached at all.
func (r *Result) Err() error {
	if !r.Unreachable {
		return nil
	}
	kind := Commonest(r.ErrorKinds)[0]
	remedy := "check the address, and that the server is running"
	if kind == TLS {
		remedy = "check http against https; for a private certificate use --cacert FILE, or --insecure"
	} else if kind == Limit {
		remedy = "whet ran out of descriptors or ports; lower -c, or raise `ulimit -n`"
	}
	return fault.New("no request reached the server: %s", r.Examples[kind]).Try("%s", remedy)
}

func (r *Result) part(n int64) float64 { return float64(n) / float64(max(r.Requests, 1)) }

// limit says so if the generator could not do what was asked, and is otherwise empty.
func (r *Result) limit(pace pacing, cores int) string {
	switch busy := r.ClientCPU / r.Duration.Seconds() / float64(cores); {
	case r.Unreachable:
	case r.part(pace.late) > 0.05:
		return fmt.Sprintf("the generator is the limit: %s of the requests left over %v late, which counts in their latency; lower --rate, or give whet more CPU",
			unit.Percent(r.part(pace.late)), tolerance)
	case busy > 0.8 && r.Duration > 100*time.Millisecond:
		return fmt.Sprintf("the generator is the limit: it used %s of its %s, so the server may be able to do more", unit.Percent(busy), unit.Plural(cores, "core"))
	case r.ErrorKinds[Limit] > 0:
		return "the generator is the limit: it ran out of descriptors or ports; lower -c, or keep connections alive"
	}
	return ""
}

func (r *Result) warn(pace pacing, limit string) {
	add := func(format string, args ...any) { r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...)) }
	for _, text := range []string{r.ManyErrors(), r.EndedEarly, limit} {
		if text != "" {
			add("%s", text)
		}
	}
	if r.part(pace.queued) > 0.01 {
		add("%s of the requests waited for one of the %s, which counts in their latency: the server stalled or cannot keep up with this rate, or -c is too low",
			unit.Percent(r.part(pace.queued)), unit.Plural(r.Connections, "connection"))
	}
	if r.part(r.Statuses["301"]+r.Statuses["302"]+r.Statuses["303"]+r.Statuses["307"]+r.Statuses["308"]) > 0.5 {
		add("most replies are redirects: give the final URL, or follow them with --redirects N")
	}
}
