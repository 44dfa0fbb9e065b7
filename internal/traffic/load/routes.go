package load

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/traffic"
)

// routeBits tells a route's latencies apart to within 1%, which takes at most some 3,700 bars.
const routeBits = secondBits

// routeTable counts requests by route. There is one for all stripes, so its size does not grow with the cores.
type routeTable struct {
	mu     sync.Mutex
	routes []*route
	index  map[string]*route // when shards are merged
}

type route struct {
	routeCounts
	bars map[uint64]int64
}

// routeCounts is all that was counted of one route, in the form in which a shard passes it on.
type routeCounts struct {
	result.RouteErrors
	Latencies packed        `json:"latencies"`
	Total     float64       `json:"total_ns"` // of the latencies
	Slowest   time.Duration `json:"slowest_ns"`
}

func (t *routeTable) addRoute(name string) *route {
	r := &route{routeCounts: routeCounts{RouteErrors: result.RouteErrors{Route: name}}, bars: map[uint64]int64{}}
	t.routes = append(t.routes, r)
	return r
}

// routed is one request, on its way to the table.
type routed struct {
	route   int
	failed  bool
	latency time.Duration
}

// noLatency marks a request that failed with no reply.
const noLatency = math.MinInt64

// routeQueue holds a stripe's latest requests, so that the table's lock is seldom taken.
type routeQueue struct {
	table   *routeTable // nil if routes are not counted
	waiting []routed
}

func (q *routeQueue) add(r routed) {
	const batch = 256
	if q.table == nil {
		return
	}
	if q.waiting = append(q.waiting, r); len(q.waiting) == batch {
		q.flush()
	}
}

func (q *routeQueue) flush() {
	q.table.mu.Lock()
	defer q.table.mu.Unlock()
	for _, request := range q.waiting {
		r := q.table.routes[request.route]
		r.Requests++
		if request.failed {
			r.Errors++
		}
		if request.latency != noLatency {
			latency := max(request.latency, 0)
			r.bars[barOf(int64(min(latency, longest)), routeBits)]++
			r.Total, r.Slowest = r.Total+float64(latency), max(r.Slowest, latency)
		}
	}
	q.waiting = q.waiting[:0]
}

func (r *recorder) countRoutes(names []string) {
	r.routes = &routeTable{}
	for _, name := range names {
		r.routes.addRoute(redact.Text(name))
	}
	for _, s := range r.stripes {
		s.routes.table = r.routes
	}
}

// routeCounts lists the routes that had requests, once the last has been added.
func (r *recorder) routeCounts() []routeCounts {
	if r.routes == nil {
		return nil
	}
	for _, s := range r.stripes {
		s.routes.flush()
	}
	return r.routes.counts()
}

func (t *routeTable) counts() (all []routeCounts) {
	for _, r := range t.routes {
		if r.Requests == 0 {
			continue
		}
		r.Latencies = packBars(func(yield func(int64, int64) bool) {
			for _, bar := range slices.Sorted(maps.Keys(r.bars)) {
				if !yield(topOf(bar, routeBits), r.bars[bar]) {
					return
				}
			}
		}, routeBits)
		all = append(all, r.routeCounts)
	}
	return all
}

// merge adds the routes of one shard. Shards that were given different requests may bring more than are kept apart.
func (t *routeTable) merge(counts []routeCounts) {
	if t.index == nil {
		t.index = map[string]*route{}
	}
	for _, c := range counts {
		if t.index[c.Route] == nil && len(t.routes) > traffic.MostRoutes {
			c.Route = traffic.OtherRoutes
		}
		if t.index[c.Route] == nil {
			t.index[c.Route] = t.addRoute(c.Route)
		}
		r := t.index[c.Route]
		r.Requests, r.Errors, r.Total, r.Slowest = r.Requests+c.Requests, r.Errors+c.Errors, r.Total+c.Total, max(r.Slowest, c.Slowest)
		for latency, count := range c.Latencies.all {
			r.bars[barOf(latency, routeBits)] += count
		}
	}
}

// isDamaged reports whether counts that were read from a log cannot be merged.
func (c routeCounts) isDamaged() bool {
	return c.Errors < 0 || c.Errors > c.Requests || c.Requests > mostCounted || !c.Latencies.holdsAtMost(c.Requests) ||
		c.Slowest < 0 || c.Total < 0 || c.Total > 2*float64(c.Requests)*float64(c.Slowest)
}

func (c routeCounts) latency() result.Latency {
	var timed int64
	for _, count := range c.Latencies.all {
		timed += count
	}
	at := func(percent float64) time.Duration {
		// The rank is rounded as the library rounds that of the whole load.
		left := max(1, int64(percent/100*float64(timed)+0.5))
		for latency, count := range c.Latencies.all {
			if left -= count; left <= 0 {
				return min(time.Duration(latency), c.Slowest)
			}
		}
		return 0
	}
	return result.Latency{Mean: time.Duration(c.Total / float64(max(timed, 1))), P50: at(50), P90: at(90), P99: at(99), P999: at(99.9), Max: c.Slowest}
}

// errorsByRoute lists the routes, those with the most errors first.
func errorsByRoute(counts []routeCounts) []result.RouteErrors {
	var routes []result.RouteErrors
	for _, c := range counts {
		routes = append(routes, c.RouteErrors)
	}
	slices.SortFunc(routes, mostErrorsFirst)
	return routes
}

// setRoutes gives a load its figures by route.
func setRoutes(load *result.Load, counts []routeCounts) {
	load.ErrorRoutes = failing(errorsByRoute(counts))
	slices.SortFunc(counts, func(a, b routeCounts) int {
		return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(a.Route, b.Route))
	})
	for _, c := range counts {
		load.Routes = append(load.Routes, result.LoadRoute{Route: c.Route, Requests: c.Requests, Errors: c.Errors, Latency: c.latency()})
	}
	if len(counts) == 1 {
		load.Routes[0].Latency = load.Latency // which is more precise
	}
}
