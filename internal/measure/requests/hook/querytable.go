//go:build go1.21

package hook

import (
	"math"
	"sort"
	"sync"
	"time"
)

var queries = Register(&Extension{Name: QueriesName, Reset: resetQueries, Ended: endQueries, Report: reportQueries})

// tally is the counts of one site, with the times of its calls.
type tally struct {
	Counts
	times histogram
}

// histogram counts calls by their time, from 4 µs to 16 s, in buckets that are each 1.4 times wider than the last.
type histogram [45]uint32

const firstBucket = 4 * time.Microsecond

func (h *histogram) count(took time.Duration) {
	bucket := int(2 * math.Log2(float64(max(took, firstBucket))/float64(firstBucket)))
	h[min(bucket, len(h)-1)]++
}

func (h *histogram) add(other *histogram) {
	for i, n := range other {
		h[i] += n
	}
}

// firstDecile returns the middle of the bucket that has the call at a tenth of the way from the quickest.
func (h *histogram) firstDecile() time.Duration {
	var all, seen uint64
	for _, n := range h {
		all += uint64(n)
	}
	for i, n := range h {
		if seen += uint64(n); n > 0 && 10*seen >= all {
			return time.Duration(float64(firstBucket) * math.Exp2((float64(i)+0.5)/2))
		}
	}
	return 0
}

// requestCounts holds a request's queries until its route is known.
type requestCounts struct {
	sync.Mutex
	tallies  map[*site]*tally
	poolWait time.Duration
	// Once the request has ended, what its goroutines still send goes straight to its route.
	ended bool
	route string
}

// outsideRequests takes the queries of a command, and those of a service's background work.
var outsideRequests = &requestCounts{ended: true}

func countsOf(r *Request) *requestCounts {
	if counts, ok := queries.State(r, func() any { return &requestCounts{tallies: map[*site]*tally{}} }).(*requestCounts); ok {
		return counts
	}
	return outsideRequests
}

// add adds to the counts of a site. took is the time of a call that is now complete, or 0.
func (r *requestCounts) add(s *site, more Counts, took time.Duration) {
	r.Lock()
	defer r.Unlock()
	t := r.tallies[s]
	if r.ended {
		counted.Lock()
		defer counted.Unlock()
		t = &counted.tally(r.route, s).tally
	} else if t == nil {
		t = new(tally)
		r.tallies[s] = t
	}
	t.Add(more)
	if took > 0 {
		t.times.count(took)
	}
}

func (r *requestCounts) addPoolWait(took time.Duration) {
	r.Lock()
	defer r.Unlock()
	if !r.ended {
		r.poolWait += took
	}
}

// queryTable is the counts of all routes.
type queryTable struct {
	sync.Mutex
	statements map[routeStatement]*statementCounts
	tallies    int
	poolWait   map[string]time.Duration
}

type routeStatement struct {
	route     string
	statement *statement
}

type statementCounts struct {
	sites    map[*site]*siteTally
	requests int64
	last     *requestCounts // the last request that was counted in requests
}

type siteTally struct {
	tally
	requests int64
	of       *statementCounts
}

var counted queryTable

func resetQueries() {
	counted.Lock()
	defer counted.Unlock()
	counted.statements, counted.tallies, counted.poolWait = map[routeStatement]*statementCounts{}, 0, map[string]time.Duration{}
}

// These take the counts for which the table has no room. Queries are kept apart, so that their number stays right.
var (
	otherQueries  = &site{siteKey: siteKey{statement: &statement{kind: SQL, text: OtherStatements}}}
	otherRequests = &site{siteKey: siteKey{statement: &statement{kind: HTTP, text: OtherStatements}}}
)

// tally returns the counts of a site in a route. The caller holds the lock.
func (q *queryTable) tally(route string, s *site) *siteTally {
	key := routeStatement{route, s.statement}
	counts := q.statements[key]
	if counts != nil && counts.sites[s] != nil {
		return counts.sites[s]
	}
	if q.tallies >= mostTallies && s != otherQueries && s != otherRequests {
		if s.statement.kind == SQL || s.statement.kind == Batch {
			return q.tally(route, otherQueries)
		}
		return q.tally(route, otherRequests)
	}
	if counts == nil {
		counts = &statementCounts{sites: map[*site]*siteTally{}}
		q.statements[key] = counts
	}
	q.tallies++
	counts.sites[s] = &siteTally{of: counts}
	return counts.sites[s]
}

func endQueries(route string, state any) {
	r, ok := state.(*requestCounts)
	if !ok {
		return
	}
	r.Lock()
	defer r.Unlock()
	counted.Lock()
	defer counted.Unlock()
	for s, t := range r.tallies {
		total := counted.tally(route, s)
		total.Add(t.Counts)
		total.times.add(&t.times)
		total.requests++
		if total.of.last != r {
			total.of.requests, total.of.last = total.of.requests+1, r
		}
	}
	counted.poolWait[route] += r.poolWait
	r.tallies, r.ended, r.route = nil, true, route
}

func reportQueries() any {
	counted.Lock()
	defer counted.Unlock()
	report := Queries{PoolWait: map[string]time.Duration{}}
	for route, took := range counted.poolWait {
		report.PoolWait[route] = took
	}
	for key, counts := range counted.statements {
		s := &Statement{Kind: key.statement.kind, Text: key.statement.text, Driver: key.statement.driver, Route: key.route, Requests: counts.requests}
		var times histogram
		for site, t := range counts.sites {
			times.add(&t.times)
			stack := Frames(site.stack[:])
			if site.creator.File != "" {
				stack = append(stack, site.creator)
			}
			s.Paths = append(s.Paths, Path{Stack: stack, Requests: t.requests, Counts: t.Counts})
		}
		sort.Slice(s.Paths, func(i, j int) bool { return s.Paths[i].Time > s.Paths[j].Time })
		s.Quick = times.firstDecile()
		report.Statements = append(report.Statements, s)
	}
	sort.Slice(report.Statements, func(i, j int) bool {
		return report.Statements[i].Total().Time > report.Statements[j].Total().Time
	})
	return report
}
