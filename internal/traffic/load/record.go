package load

import (
	"errors"
	"math"
	"net/url"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/formats/result"
)

// recorder counts replies in a fixed amount of memory. Workers are spread over its stripes.
type recorder struct {
	stripes       []*stripe
	total, second *hdrhistogram.Histogram
	flushed       result.Second // the counts at the last flush
	series        []result.Second
	routes        *routeTable // nil if they are not counted
	// A shard keeps each second's latencies too, since percentiles cannot be merged.
	keepSeconds bool
	seconds     []secondCounts
}

// longest is the highest latency that can be told apart.
const longest = time.Hour

// longestExample is how many bytes of an error's text are kept.
const longestExample = 200

// enoughFailures is after how many requests, with no success, a load may give up.
const enoughFailures = 20

func newHistogram() *hdrhistogram.Histogram { return hdrhistogram.New(64, int64(longest), 3) }

type stripe struct {
	mu sync.Mutex
	tally
	recent *hdrhistogram.Histogram // since the last flush
	bounds []time.Duration
	routes routeQueue
}

type tally struct {
	requests, errors, unreached int64
	sent, received              int64
	statuses                    [statusCount]int64
	kinds                       map[string]int64
	examples                    map[string]string
	messages                    map[int]string // by gRPC status
	buckets                     []int64
	slowest                     time.Duration
}

func newRecorder(bounds []time.Duration) *recorder {
	r := &recorder{total: newHistogram(), second: newHistogram()}
	for range runtime.GOMAXPROCS(0) {
		r.stripes = append(r.stripes, &stripe{recent: newHistogram(), bounds: bounds, tally: tally{
			kinds: map[string]int64{}, examples: map[string]string{}, messages: map[int]string{}, buckets: make([]int64, len(bounds)+1),
		}})
	}
	return r
}

func (s *stripe) add(r reply, latency time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests, s.sent, s.received = s.requests+1, s.sent+r.sent, s.received+r.received
	counted := routed{route: r.route, failed: r.err != nil || IsError(r.status), latency: latency}
	if r.message != "" && IsError(r.status) && s.messages[r.status] == "" {
		s.messages[r.status] = redact.Shorten(r.message, longestExample)
	}
	if r.err != nil {
		// A timeout has a latency, and a long one. A quick failure would only flatter the rest.
		if s.addFailure(r.err) != result.ErrorTimeout {
			counted.latency = noLatency
			s.routes.add(counted)
			return
		}
	} else if s.statuses[r.status]++; IsError(r.status) {
		s.errors++
	}
	s.routes.add(counted)
	_ = s.recent.RecordValue(int64(min(latency, longest))) // it is in range
	bucket, _ := slices.BinarySearch(s.bounds, latency)
	s.buckets[bucket]++
	s.slowest = max(s.slowest, latency)
}

func (s *stripe) addFailure(err error) (kind string) {
	kind = kindOf(err)
	s.errors++
	if _, ok := errors.AsType[*connectError](err); ok && kind != result.ErrorReset && kind != result.ErrorClosed {
		s.unreached++
	}
	s.kinds[kind]++
	if s.examples[kind] == "" {
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err // the URL may hold a secret
		}
		s.examples[kind] = redact.Shorten(err.Error(), longestExample)
	}
	return kind
}

// unreachable reports whether many requests were tried, and none could even connect.
func (r *recorder) unreachable() bool {
	var requests, unreached int64
	for _, s := range r.stripes {
		s.mu.Lock()
		requests, unreached = requests+s.requests, unreached+s.unreached
		s.mu.Unlock()
	}
	return requests >= enoughFailures && unreached == requests
}

// onlyHungUp reports whether at least so many requests were tried, and the server ended each of them
// without a reply in HTTP/1.
func (r *recorder) onlyHungUp(least int64) bool {
	var requests, hungUp int64
	for _, s := range r.stripes {
		s.mu.Lock()
		requests += s.requests
		hungUp += s.kinds[result.ErrorClosed] + s.kinds[result.ErrorReset] + s.kinds[result.ErrorTLS] + s.kinds[result.ErrorOther]
		s.mu.Unlock()
	}
	return requests >= least && hungUp == requests
}

// flush moves the recent latencies into the total, and describes them.
func (r *recorder) flush(number int) result.Second {
	now := result.Second{Number: number}
	r.second.Reset()
	for _, s := range r.stripes {
		s.mu.Lock()
		now.Requests, now.Errors = now.Requests+s.requests, now.Errors+s.errors
		r.second.Merge(s.recent)
		s.recent.Reset()
		s.mu.Unlock()
	}
	r.total.Merge(r.second)
	before := r.flushed
	r.flushed = now
	now.Requests, now.Errors = now.Requests-before.Requests, now.Errors-before.Errors
	now.P50, now.P99 = time.Duration(r.second.ValueAtQuantile(50)), time.Duration(r.second.ValueAtQuantile(99))
	if number > 0 {
		r.series = append(r.series, now)
	}
	// The part of a second in which one shard ends can be a whole second of the load.
	if r.keepSeconds && (number > 0 || now.Requests > 0) {
		r.seconds = append(r.seconds, secondCounts{now.Requests, now.Errors, pack(r.second).coarser(secondBits)})
	}
	return now
}

// onTheSecond is how near to the end of a second a run may end, for that second to count as whole.
const onTheSecond = 50 * time.Millisecond

func (r *recorder) result(elapsed time.Duration) *result.Load {
	// A run that ends on the second may end before it is noted.
	if next := len(r.series) + 1; (elapsed - time.Duration(next)*time.Second).Abs() < onTheSecond {
		r.flush(next)
	}
	r.flush(0)
	out := &result.Load{Duration: elapsed, Statuses: map[string]int64{}, ErrorKinds: map[string]int64{}, Examples: map[string]string{}, Warnings: []string{}}
	bounds := r.stripes[0].bounds
	counts := make([]int64, len(bounds)+1)
	var unreached int64
	for _, s := range r.stripes {
		out.Requests, out.Errors, unreached = out.Requests+s.requests, out.Errors+s.errors, unreached+s.unreached
		out.BytesSent, out.BytesReceived, out.Latency.Max = out.BytesSent+s.sent, out.BytesReceived+s.received, max(out.Latency.Max, s.slowest)
		for status, n := range s.statuses {
			if n > 0 {
				out.Statuses[StatusName(status)] += n
			}
			if n > 0 && IsError(status) {
				out.ErrorKinds[errorKindOf(status)] += n
			}
		}
		for status, message := range s.messages {
			if out.Messages == nil {
				out.Messages = map[string]string{}
			}
			out.Messages[StatusName(status)] = message
		}
		for kind, n := range s.kinds {
			out.ErrorKinds[kind], out.Examples[kind] = out.ErrorKinds[kind]+n, s.examples[kind]
		}
		for i, n := range s.buckets {
			counts[i] += n
		}
	}
	out.Rate, out.Unreachable = float64(out.Requests)/elapsed.Seconds(), unreached > 0 && unreached == out.Requests
	at := func(percent float64) time.Duration {
		return min(time.Duration(r.total.ValueAtQuantile(percent)), out.Latency.Max)
	}
	out.Latency.Mean, out.Latency.P50, out.Latency.P90, out.Latency.P99, out.Latency.P999 = time.Duration(r.total.Mean()), at(50), at(90), at(99), at(99.9)
	out.Histogram, out.Series = r.histogram(), r.series
	setRoutes(out, r.routeCounts())
	// Four points for each further nine, for as long as there are requests to tell them apart.
	for i := 0.0; math.Pow(10, i/4) <= float64(r.total.TotalCount()); i++ {
		percent := math.Round((100-100/math.Pow(10, i/4))*1e9) / 1e9
		out.Percentiles = append(out.Percentiles, result.Percentile{Percent: percent, Latency: at(max(percent, 100/float64(r.total.TotalCount())))})
	}
	for i, n := range counts[:len(counts)*min(1, len(bounds))] {
		out.Buckets = append(out.Buckets, result.Bucket{Count: n})
		if i < len(bounds) {
			out.Buckets[i].UpTo = bounds[i]
		}
	}
	return out
}

// histogram counts the latencies up to 1, 2, 5, 10, 20... from the first such step that has any.
func (r *recorder) histogram() []result.Bucket {
	buckets := []result.Bucket{}
	bound, step := time.Microsecond, 0
	for _, bar := range r.total.Distribution() {
		if bar.Count == 0 {
			continue
		}
		for len(buckets) == 0 || time.Duration(bar.From) > buckets[len(buckets)-1].UpTo {
			if len(buckets) > 0 || time.Duration(bar.From) <= bound {
				buckets = append(buckets, result.Bucket{UpTo: bound})
			}
			bound, step = time.Duration(float64(bound)*[]float64{2, 2.5, 2}[step%3]), step+1
		}
		buckets[len(buckets)-1].Count += bar.Count
	}
	return buckets
}
