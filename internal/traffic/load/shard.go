package load

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"whet.example/whet/internal/formats/result"
)

// MostShards is the most machines that one load can have.
const MostShards = 1000

// Late is how long after its time a load may start, and still be on time.
const Late = 500 * time.Millisecond

// Plan is a whole load, as all its shards were told it. Results merge only if they have one plan.
type Plan struct {
	Name        string          `json:"name,omitempty"`
	Subject     string          `json:"subject"` // what it is sent to, with no secret
	Shards      int             `json:"shards"`
	Start       time.Time       `json:"start,omitzero"`
	Requests    int64           `json:"requests"`
	Duration    time.Duration   `json:"duration_ns"`
	Connections int             `json:"connections"`
	Rate        float64         `json:"rate"`
	Ramp        time.Duration   `json:"ramp_ns"`
	Timeout     time.Duration   `json:"timeout_ns"`
	Buckets     []time.Duration `json:"buckets_ns"`
}

// terms spell a plan, one for each way in which another can differ.
type terms [11]string

func (p Plan) terms() terms {
	name, start, subject, rate := "no --job", "no --start-at", p.Subject, "no --rate"
	if p.Rate > 0 {
		rate = "--rate " + strconv.FormatFloat(p.Rate, 'f', -1, 64)
	}
	if !p.Start.IsZero() {
		start = "--start-at " + p.Start.UTC().Format(time.RFC3339Nano)
	}
	if p.Name != "" {
		name, subject = "--job "+p.Name, "" // each machine may have its own address for the service
	}
	return terms{
		name, subject, fmt.Sprint(p.Shards, " shards"), start, fmt.Sprint("-n ", p.Requests), fmt.Sprint("-d ", p.Duration),
		fmt.Sprint("-c ", p.Connections), rate, fmt.Sprint("--ramp ", p.Ramp), fmt.Sprint("--timeout ", p.Timeout), fmt.Sprint("--buckets ", p.Buckets),
	}
}

// Shard is one machine's part of a load: of N, every Nth request. Together the shards send what one
// machine would have, at the same times.
type Shard struct {
	Plan  Plan `json:"plan"`
	Index int  `json:"index"` // from 0
}

// Split makes the options one shard's. Of the plan, it needs only what the options do not say.
func (o *Options) Split(index int, p Plan) {
	p.Requests, p.Duration, p.Connections, p.Rate, p.Ramp, p.Timeout, p.Buckets = o.Requests, o.Duration, o.Connections, o.Rate, o.Ramp, o.Timeout, o.Buckets
	o.Shard, o.Connections = &Shard{p, index}, max(1, (o.Connections+p.Shards-1-index)/p.Shards)
}

// Announcement is what a shard says as it begins, by which a Reader knows the log of one that has not ended.
func (s Shard) Announcement() string {
	return fmt.Sprintf("%s %d/%d", announcement, s.Index, s.Plan.Shards)
}

const announcement = "whet load: this is shard"

// WaitUntil goes by the wall clock, which is what machines share, and which may be set meanwhile.
func WaitUntil(ctx context.Context, start time.Time) error {
	for start = start.Round(0); time.Until(start) > 0 && ctx.Err() == nil; {
		time.Sleep(min(time.Until(start), 50*time.Millisecond))
	}
	return context.Cause(ctx)
}

// outcome is all that one shard counted. Nothing in it is an average or a percentile.
type outcome struct {
	Shard
	Host        string        `json:"host"`
	Started     time.Time     `json:"started"`
	Elapsed     time.Duration `json:"elapsed_ns"`
	Interrupted bool          `json:"interrupted"`

	Statuses  map[int]int64        `json:"statuses"`
	Failures  map[string]int64     `json:"failures"` // requests with no whole reply, by kind
	Examples  map[string]string    `json:"examples"`
	Routes    []result.RouteErrors `json:"routes,omitempty"`     // up to shardRoutes of them
	AllRoutes int                  `json:"all_routes,omitempty"` // how many its own section has
	Unreached int64                `json:"unreached"`
	Latencies packed               `json:"latencies"`
	Slowest   time.Duration        `json:"slowest_ns"`
	Buckets   []int64              `json:"buckets"`

	Sent        int64   `json:"sent"`
	Received    int64   `json:"received"`
	Connections int     `json:"connections"`
	CPU         float64 `json:"cpu_seconds"`
	Queued      int64   `json:"queued"`
	Limit       string  `json:"limit"` // the warning, if the generator was the limit

	seconds []secondCounts // they travel apart from the rest, and are nil if they were lost
	routes  []routeCounts  // likewise
}

// shardRoutes keeps a shard's totals within the few lines at the end of its log.
const shardRoutes = 20

// secondCounts is one second of one shard.
type secondCounts struct {
	Requests  int64  `json:"n"`
	Errors    int64  `json:"e"`
	Latencies packed `json:"l"`
}

func (g *generator) outcome(r *result.Load, pace pacing, limit string) *outcome {
	host, _ := os.Hostname() // it is only a label
	o := &outcome{
		Shard: *g.Shard, Host: host, Started: g.start.UTC(), Elapsed: r.Duration, Interrupted: g.abandoned.Load(),
		Statuses: map[int]int64{}, Failures: map[string]int64{}, Examples: r.Examples,
		Latencies: pack(g.recorder.total), Slowest: r.Latency.Max, Buckets: make([]int64, len(g.Buckets)+1),
		Sent: r.BytesSent, Received: r.BytesReceived, Connections: r.Connections, CPU: r.ClientCPU, Queued: pace.queued, Limit: limit,
	}
	o.routes = g.recorder.routeCounts()
	o.Routes, o.AllRoutes = errorsByRoute(o.routes)[:min(len(o.routes), shardRoutes)], len(o.routes)
	for _, s := range g.recorder.stripes {
		for status, n := range s.statuses {
			if n > 0 {
				o.Statuses[status] += n
			}
		}
		for kind, n := range s.kinds {
			o.Failures[kind] += n
		}
		for i, n := range s.buckets {
			o.Buckets[i] += n
		}
		o.Unreached += s.unreached
	}
	return o
}

func (o *outcome) counts() (requests, errors int64) {
	for status, n := range o.Statuses {
		requests += n
		if IsError(status) {
			errors += n
		}
	}
	for _, n := range o.Failures {
		requests, errors = requests+n, errors+n
	}
	return requests, errors
}

// mostCounted is above any real count, and keeps the sums of a log's from overflowing.
const mostCounted = 1 << 42

// isValid reports whether an outcome that was read can be merged.
func (o *outcome) isValid() bool {
	counts := append([]int64{o.Unreached, o.Queued, int64(o.Connections), o.Sent >> 10, o.Received >> 10}, o.Buckets...)
	for status, n := range o.Statuses {
		counts = append(counts, n)
		if status < 0 || status >= len(tally{}.statuses) {
			return false
		}
	}
	for kind, n := range o.Failures {
		counts = append(counts, n)
		if !slices.Contains(kinds, kind) || o.Examples[kind] == "" {
			return false
		}
	}
	for _, route := range o.Routes {
		counts = append(counts, route.Requests, route.Errors)
	}
	requests, _ := o.counts()
	return slices.Min(counts) >= 0 && slices.Max(counts) <= mostCounted && o.Latencies.holdsAtMost(requests) &&
		o.Index >= 0 && o.Index < o.Plan.Shards && o.Plan.Shards <= MostShards && len(o.Buckets) == len(o.Plan.Buckets)+1 &&
		o.Elapsed > 0 && o.Plan.Rate >= 0 && o.Plan.Ramp >= 0 && o.CPU >= 0 && o.CPU <= mostCounted
}

// addTo counts a shard as if the recorder had seen its requests.
func (o *outcome) addTo(r *recorder) {
	s := r.stripes[0]
	requests, errors := o.counts()
	s.requests, s.errors, s.unreached = s.requests+requests, s.errors+errors, s.unreached+o.Unreached
	s.sent, s.received, s.slowest = s.sent+o.Sent, s.received+o.Received, max(s.slowest, o.Slowest)
	for status, n := range o.Statuses {
		s.statuses[status] += n
	}
	for kind, n := range o.Failures {
		s.kinds[kind], s.examples[kind] = s.kinds[kind]+n, cmp.Or(s.examples[kind], o.Examples[kind])
	}
	for i, n := range o.Buckets {
		s.buckets[i] += n
	}
	o.Latencies.addTo(r.total)
}
