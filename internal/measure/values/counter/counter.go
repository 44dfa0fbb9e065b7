//go:build go1.21

// Package counter is compiled into the workload whose values are counted. It imports only the
// standard library, starts no goroutine, and calls none of the program's methods.
//
// Every call is counted. The values of a site's first calls are all looked at, and those of later
// calls ever more rarely, each with a weight that stands for the calls between. So the work grows
// only with the logarithm of the number of calls.
package counter

import (
	"encoding/json"
	"math/bits"
	"os"
	"sync"
	"sync/atomic"
)

const (
	// MostSites is how many functions, calls and loops one build can count.
	MostSites = 4096
	// MostEvents is the number of calls or turns at which a site stops counting, and then costs next to nothing.
	MostEvents = 1 << 22
	// exactCalls is how many of a site's calls are all looked at.
	exactCalls = 2048
	// mostTracked is how many distinct values are told apart, for each parameter and for their tuple.
	mostTracked = 1024
	// mostScanned is how many bytes of text a site reads before it stops looking at values.
	mostScanned = 4 << 20
)

// Report is all that leaves the process.
type Report struct {
	Ops   int64 // how often a benchmark's loop called Op
	Sites map[int]*Tally
}

// Tally is the counts of one site.
type Tally struct {
	Events, Turns int64 // calls or entries; the turns of a loop
	// Reached says how many entries of a loop came to the first turn of each Bucket.
	Reached map[int]int64

	Args, Results []*Value
	Tuples        Distinct
	// Repeated of the first Exact calls had a tuple that their operation had seen before.
	Exact, Repeated int64
	// Returned is the weight of the calls whose results were looked at, and Unchanged a part of that.
	Returned, Unchanged int64

	scanned int
}

// Distinct counts different values by their hashes.
type Distinct struct {
	Count int
	Many  bool

	lastOp map[uint64]int64
}

// add notes a hash, and reports whether the same operation has had it before.
func (d *Distinct) add(hash uint64, op int64) (repeated bool) {
	last, known := d.lastOp[hash]
	if !known && d.Count == mostTracked {
		d.Many = true
		return false
	}
	if d.lastOp == nil {
		d.lastOp = map[uint64]int64{}
	}
	d.lastOp[hash] = op
	d.Count = len(d.lastOp)
	return known && last == op
}

type site struct {
	events, turns atomic.Int64
	reached       atomic.Pointer[[buckets]atomic.Int64]

	mu    sync.Mutex
	tally *Tally
}

var (
	sites  [MostSites]site
	ops    atomic.Int64
	paused atomic.Bool
)

// Op marks the start of a benchmark's operation. The first drops what the set-up has counted. The second
// drops the first's counts, since that one also fills the caches.
func Op() {
	if ops.Add(1) <= 2 {
		for i := range sites {
			s := &sites[i]
			s.mu.Lock()
			s.tally = nil
			s.events.Store(0)
			s.turns.Store(0)
			s.reached.Store(nil)
			s.mu.Unlock()
		}
	}
	paused.Store(false)
}

// Pause stops counting until the next operation.
func Pause() { paused.Store(true) }

// Sample is one call whose values are looked at.
type Sample struct {
	site   *site
	weight int64
	text   look // the first text argument
}

// Call counts a call. Only if the sample is Wanted does it take the arguments, and later the results.
func Call(id int) *Sample {
	s := &sites[id]
	if paused.Load() || s.events.Load() >= MostEvents {
		return nil
	}
	n := s.events.Add(1)
	stride := (n-1)/exactCalls + 1
	// The choice is scrambled, since a fixed stride can fall in step with the program's own cycle.
	if stride > 1 && mix(0, uint64(n))%uint64(stride) != 0 {
		return nil
	}
	return &Sample{site: s, weight: stride}
}

// Wanted reports whether this call's values are to be looked at.
func (c *Sample) Wanted() bool { return c != nil }

// Skip stands for a value that cannot be looked at.
type Skip struct{}

// Args takes the receiver, or Skip{}, and then the arguments.
func (c *Sample) Args(values ...any) {
	t := c.site.lock()
	defer c.site.mu.Unlock()
	if t.scanned > mostScanned {
		c.weight = 0
		return
	}
	var tuple uint64
	for i, l := range t.add(&t.Args, values, c.weight) {
		tuple = mix(tuple, l.hash)
		if i > 0 && l.isText && !c.text.isText {
			c.text = l
		}
	}
	repeated := t.Tuples.add(tuple, ops.Load())
	if c.weight == 1 {
		t.Exact++
		if repeated {
			t.Repeated++
		}
	}
}

// Results takes the results.
func (c *Sample) Results(values ...any) {
	if c.weight == 0 {
		return
	}
	t := c.site.lock()
	defer c.site.mu.Unlock()
	first := t.add(&t.Results, values, c.weight)[0]
	t.Returned += c.weight
	if first.isText && c.text.isText && first.hash == c.text.hash {
		t.Unchanged += c.weight
	}
}

func (s *site) lock() *Tally {
	s.mu.Lock()
	if s.tally == nil {
		s.tally = new(Tally)
	}
	return s.tally
}

// add looks at some values, and adds each to its place in a list.
func (t *Tally) add(list *[]*Value, values []any, weight int64) []look {
	if *list == nil {
		*list = make([]*Value, len(values))
	}
	looks := make([]look, len(values))
	for i, x := range values {
		if _, skip := x.(Skip); skip {
			continue
		}
		if (*list)[i] == nil {
			(*list)[i] = new(Value)
		}
		looks[i] = lookAt(x)
		(*list)[i].add(&looks[i], weight)
		t.scanned += looks[i].scanned
	}
	return looks
}

// Turns is one entry of a loop.
type Turns struct {
	site *site
	n    int
}

// Loop counts the entry of a loop.
func Loop(id int) Turns {
	s := &sites[id]
	if paused.Load() || s.events.Load() >= MostEvents || s.turns.Load() >= MostEvents {
		return Turns{}
	}
	s.events.Add(1)
	return Turns{site: s}
}

// Turn counts the start of a turn. A loop has many ways out, so nothing is left for its end to do.
func (l *Turns) Turn() {
	if l.site != nil {
		l.turn()
	}
}

func (l *Turns) turn() {
	s := l.site
	l.n++
	if bucket := Bucket(l.n); bucket != Bucket(l.n-1) {
		reached := s.reached.Load()
		for reached == nil {
			s.reached.CompareAndSwap(nil, new([buckets]atomic.Int64))
			reached = s.reached.Load()
		}
		reached[bucket].Add(1)
	}
	if s.turns.Add(1) >= MostEvents {
		l.site = nil
	}
}

const (
	exactBuckets = 16
	buckets      = 4 * 64
)

// Bucket returns the place of a length in a histogram. Above 16, each doubling has four buckets.
func Bucket(n int) int {
	if n <= exactBuckets {
		return n
	}
	shift := bits.Len(uint(n-1)) - 3
	return exactBuckets + 1 + 4*(shift-2) + (n-1)>>shift&3
}

// Largest returns the largest length in a bucket.
func Largest(bucket int) int {
	if bucket <= exactBuckets {
		return bucket
	}
	bucket -= exactBuckets + 1
	return (5 + bucket%4) << (2 + bucket/4)
}

// Save writes the report. whet makes a gap of a file that is missing or cut short.
func Save(path string) {
	report := Report{Ops: ops.Load(), Sites: map[int]*Tally{}}
	for id := range sites {
		s := &sites[id]
		if s.events.Load() == 0 {
			continue
		}
		t := s.lock()
		defer s.mu.Unlock()
		t.Events, t.Turns, t.Reached = s.events.Load(), s.turns.Load(), map[int]int64{}
		if reached := s.reached.Load(); reached != nil {
			for bucket := range reached {
				if n := reached[bucket].Load(); n > 0 {
					t.Reached[bucket] = n
				}
			}
		}
		report.Sites[id] = t
	}
	if data, err := json.Marshal(report); err == nil {
		_ = os.WriteFile(path, data, 0o600)
	}
}
