//go:build go1.21

package hook

import (
	"encoding/json"
	"math/bits"
	"time"
)

// Report is what the hooks have counted.
type Report struct {
	Routes []*Route `json:"routes"`
	// Tallied is the requests of a window of Tally, in the report that ends it.
	Tallied int64 `json:"tallied,omitempty"`
	// Extensions has the report of each Extension, by its name.
	Extensions map[string]json.RawMessage `json:"extensions,omitempty"`
	// BySerial has two bytes for each request from FirstSerial on, the low one first: its place in Routes plus one, or 0.
	// Only the report that ends the window of Count has it.
	BySerial    []byte `json:"by_serial,omitempty"`
	FirstSerial uint64 `json:"first_serial,omitempty"`
	// CPU is the whole process's time while requests were counted, or 0. whet adds it, since the samples of a profile can add up to less.
	CPU time.Duration `json:"cpu_ns,omitempty"`
}

// Route is the counts of one route.
type Route struct {
	Name     string `json:"name"`
	Requests int64  `json:"requests"`
	Errors   int64  `json:"errors"`
	// Unfinished is the requests that were still in flight when the window ended.
	Unfinished int64         `json:"unfinished,omitempty"`
	Time       time.Duration `json:"time_ns"`
	Longest    time.Duration `json:"longest_ns"`
	// Latencies counts requests by the start of their bucket. A bucket is at most a thirty-second of its start wide.
	Latencies map[time.Duration]int64 `json:"latencies_ns,omitempty"`
	Panics    []*Panic                `json:"panics,omitempty"`
	// Alone is the requests that were served alone, and Bytes and Objects are what those allocated.
	Alone   int64  `json:"alone,omitempty"`
	Bytes   uint64 `json:"bytes,omitempty"`
	Objects uint64 `json:"objects,omitempty"`

	number uint16
}

// Panic is the panics that had one stack.
type Panic struct {
	Count int64   `json:"count"`
	Stack []Frame `json:"stack"` // innermost first

	site panicSite
}

// mostPanics is how many different stacks a route keeps. Further panics count only as errors.
const mostPanics = 16

// bucketBits is how many of a latency's leading bits tell its bucket.
const bucketBits = 6

// BucketWidth returns the width of the bucket that holds a latency.
func BucketWidth(d time.Duration) time.Duration {
	return 1 << max(0, bits.Len64(uint64(d))-bucketBits)
}

func (r *Route) count(took time.Duration, failed bool, site *panicSite) {
	r.Requests, r.Time, r.Longest = r.Requests+1, r.Time+took, max(r.Longest, took)
	if r.Latencies == nil {
		r.Latencies = map[time.Duration]int64{}
	}
	r.Latencies[took&^(BucketWidth(took)-1)]++
	if failed {
		r.Errors++
	}
	if site == nil {
		return
	}
	for _, p := range r.Panics {
		if p.site == *site {
			p.Count++
			return
		}
	}
	if len(r.Panics) < mostPanics {
		r.Panics = append(r.Panics, &Panic{Count: 1, Stack: Frames(site[:]), site: *site})
	}
}

// extensionReports are those of the last window of Count.
var extensionReports = map[string]json.RawMessage{}

// report returns the Report as JSON, once a window has ended. It returns nil if none was open.
func report(ended *window) []byte {
	if ended == nil {
		return nil
	}
	all := Report{Extensions: extensionReports}
	if ended.kind == Tally {
		all.Tallied = ended.begun.Load()
	}
	if ended.kind == Count {
		for _, e := range extensions {
			if content, err := json.Marshal(e.Report()); err == nil {
				extensionReports[e.Name] = content
			}
		}
	}
	mu.Lock()
	defer mu.Unlock()
	if ended.kind == Count {
		placeUnfinished(ended)
		all.FirstSerial, all.BySerial = ended.firstSerial, make([]byte, 0, 2*len(routes.bySerial))
		for _, number := range routes.bySerial {
			all.BySerial = append(all.BySerial, byte(number), byte(number>>8))
		}
		routes.bySerial = nil
	}
	all.Routes = routes.list
	content, _ := json.Marshal(all) // it is plain data
	return content
}

// placeUnfinished gives a route to the requests that outlast a window, such as streams, so that their CPU time has one.
func placeUnfinished(w *window) {
	for i := range inFlight {
		shard := &inFlight[i]
		shard.Lock()
		for _, r := range shard.requests {
			r.mu.Lock()
			if r.window == w && !r.carrier {
				route := routes.route(r.appendRoute(nil))
				route.Unfinished++
				routes.place(r, route)
			}
			r.mu.Unlock()
		}
		shard.Unlock()
	}
}
