//go:build go1.21

package hook

import (
	"context"
	"runtime"
	"runtime/trace"
	"sync"
	"sync/atomic"
	"time"
)

// The commands of Do. The first four each start a window, in which requests are followed for one purpose.
const (
	// Count counts requests, their errors and latency, and what the extensions add.
	Count = "count"
	// Trace marks requests in the execution trace.
	Trace = "trace"
	// Allocations measures the allocation of each request that is served alone. It stops the world twice for each.
	Allocations = "allocations"
	// Tally only counts the requests that begin, which is cheap enough for a build that is being timed.
	Tally = "tally"
	// Off ends a window.
	Off = "off"
)

// window is a span of time in which requests are followed.
type window struct {
	kind        string
	firstSerial uint64

	// In the window of Allocations: the requests in flight, and all that have begun. Tally counts those too.
	active, begun atomic.Int64
}

var (
	current atomic.Pointer[window] // nil between windows

	mu     sync.Mutex // guards routes and all that they count
	routes table
)

// table holds the routes of all windows.
type table struct {
	list   []*Route
	byName map[string]*Route
	// bySerial has the number of each counted request's route, from the window's first serial on.
	bySerial []uint16
}

// mostSerials bounds bySerial to 8 MB. The CPU time of later requests belongs to no route.
const mostSerials = 4 << 20

// route returns the route of a name, which it adds if there is room.
func (t *table) route(name []byte) *Route {
	if route := t.byName[string(name)]; route != nil {
		return route
	}
	if len(t.list) >= MostRoutes && string(name) != OtherRoutes {
		return t.route([]byte(OtherRoutes))
	}
	if t.byName == nil {
		t.byName = map[string]*Route{}
	}
	route := &Route{Name: string(name), number: uint16(len(t.list) + 1)}
	t.list, t.byName[route.Name] = append(t.list, route), route
	return route
}

// place notes the route of a request, for the samples that have its label.
func (t *table) place(r *Request, route *Route) {
	at := r.serial - r.window.firstSerial
	if at >= mostSerials {
		return
	}
	for uint64(len(t.bySerial)) <= at {
		t.bySerial = append(t.bySerial, 0)
	}
	t.bySerial[at] = route.number
}

// Do obeys a command of the agent. After Off it returns the report so far, and otherwise nil.
func Do(command string) []byte {
	if command == Off {
		return report(current.Swap(nil))
	}
	if command == Count {
		for _, e := range extensions {
			e.Reset()
		}
	}
	current.Store(&window{kind: command, firstSerial: serials.Load() + 1})
	return nil
}

// add counts a request that has ended.
func (w *window) add(r *Request, took time.Duration) {
	var buffer [128]byte
	r.mu.Lock()
	name, site, isCarrier, states := r.appendRoute(buffer[:0]), r.panic, r.carrier, r.states
	r.ended = true
	r.mu.Unlock()
	if isCarrier {
		return
	}
	var used allocations
	alone := false
	if w.kind == Allocations {
		used, alone = w.endAlone(r.allocations)
	}
	mu.Lock()
	if current.Load() != w {
		mu.Unlock()
		return
	}
	route := routes.route(name)
	if w.kind == Count {
		route.count(took, r.failed.Load(), site)
		routes.place(r, route)
	} else if alone {
		route.Alone, route.Bytes, route.Objects = route.Alone+1, route.Bytes+used.bytes, route.Objects+used.objects
	}
	mu.Unlock()
	if w.marks() {
		trace.Log(context.Background(), EndLog, route.Name)
	}
	if w.kind == Count {
		for i, e := range extensions {
			e.Ended(route.Name, states[i])
		}
	}
}

// marks reports whether requests go in the execution trace. A command has only the window of Count, and is traced during it.
func (w *window) marks() bool { return w.kind == Trace || (w.kind == Count && trace.IsEnabled()) }

// allocations is a reading of the process's counters.
type allocations struct {
	bytes, objects uint64
	begun          int64 // the window's, or 0 if another request was in flight
}

// readAllocations is exact, which runtime/metrics is not: that leaves out what each core has cached.
func readAllocations() allocations {
	memory.Lock()
	defer memory.Unlock()
	runtime.ReadMemStats(&memory.MemStats)
	return allocations{bytes: memory.TotalAlloc, objects: memory.Mallocs}
}

// memory is too large for the stack of a handler.
var memory struct {
	sync.Mutex
	runtime.MemStats
}

func (w *window) beginAlone() allocations {
	begun := w.begun.Add(1)
	if w.active.Add(1) > 1 {
		return allocations{}
	}
	start := readAllocations()
	start.begun = begun
	return start
}

// endAlone returns what was allocated since a request began, and whether no other was in flight meanwhile.
func (w *window) endAlone(start allocations) (used allocations, alone bool) {
	defer w.active.Add(-1)
	if start.begun != w.begun.Load() {
		return used, false
	}
	end := readAllocations()
	return allocations{bytes: end.bytes - start.bytes, objects: end.objects - start.objects}, start.begun == w.begun.Load()
}
