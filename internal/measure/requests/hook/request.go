//go:build go1.21

// Package hook counts a service's requests from the inside. It is compiled into the service as part of
// its standard library, so it keeps to Go 1.23 and must not import a package that is patched to call it.
//
// A request is a pprof label whose value is the request's serial number. Goroutines inherit labels, so the
// label finds the request from any goroutine that its handler started, and it marks the samples of the CPU profile.
// The route cannot be the label, because a router knows it only after the middleware has run.
//
// No function here calls the service's code, so a stack that has one of them is whet's own cost.
package hook

import (
	"context"
	"runtime/pprof"
	"runtime/trace"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// These name a request's label, and its marks in an execution trace.
const (
	Label = "whet.request"
	// LabelBase is the base in which the label spells its number.
	LabelBase = 36
	// BeginLog and EndLog are categories. The message of EndLog is the route.
	BeginLog    = "whet.begin"
	EndLog      = "whet.end"
	QueryRegion = "whet.query"
)

// Labels reads and sets the labels of the calling goroutine. A file that whet adds to the build fills it in.
var Labels struct {
	Get func() context.Context
	Set func(context.Context)
}

// Request is a request that is being served. Its methods do nothing for nil.
type Request struct {
	serial uint64
	label  string
	window *window
	start  time.Time
	outer  context.Context // the goroutine's labels before the request
	method string          // empty for gRPC
	path   string          // never stored

	failed atomic.Bool

	mu      sync.Mutex
	pattern string // as a router gave it
	matched string // the end of path that the pattern is for
	panic   *panicSite
	carrier bool // another request began inside it
	ended   bool

	allocations allocations // at its start
	states      [mostExtensions]any
}

var (
	serials  atomic.Uint64
	inFlight [64]struct {
		sync.Mutex
		requests map[uint64]*Request
		_        [48]byte // fills the cache line
	}
)

// On reports whether requests are being followed. While they are not, a hook must cost no more than this call.
func On() bool { return current.Load() != nil }

// Begin starts a request on the calling goroutine, which must defer End. It returns nil while requests are not followed.
func Begin(method, path string) *Request {
	w := current.Load()
	if w == nil {
		return nil
	}
	if w.kind == Tally {
		w.begun.Add(1)
		return nil
	}
	r := &Request{serial: serials.Add(1), window: w, outer: Labels.Get(), method: method, path: path}
	// An HTTP request that carries HTTP/2 or gRPC is not counted beside the requests in it.
	if carrier := find(r.outer); carrier != nil {
		carrier.carry()
	}
	r.label = strconv.FormatUint(r.serial, LabelBase)
	shard := &inFlight[r.serial%uint64(len(inFlight))]
	shard.Lock()
	if shard.requests == nil {
		shard.requests = map[uint64]*Request{}
	}
	shard.requests[r.serial] = r
	shard.Unlock()
	Labels.Set(pprof.WithLabels(r.outer, pprof.Labels(Label, r.label)))
	if w.kind == Allocations {
		r.allocations = w.beginAlone()
	}
	if w.marks() {
		trace.Log(context.Background(), BeginLog, "")
	}
	r.start = time.Now()
	return r
}

// carry notes that another request has begun inside this one.
func (r *Request) carry() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.carrier && !r.ended && r.window.kind == Allocations {
		r.window.active.Add(-1) // the requests in it are still served alone
	}
	r.carrier = r.carrier || !r.ended
}

// BeginBytes is Begin for a server that reuses the memory of its requests.
func BeginBytes(method, path []byte) *Request { return Begin(string(method), string(path)) }

// End ends the request. It must be deferred directly. returned is false if the handler may have panicked.
func (r *Request) End(returned *bool) {
	if r == nil {
		return
	}
	took := time.Since(r.start)
	if !*returned {
		r.notePanic()
	}
	r.window.add(r, took)
	shard := &inFlight[r.serial%uint64(len(inFlight))]
	shard.Lock()
	delete(shard.requests, r.serial)
	shard.Unlock()
	Labels.Set(r.outer)
}

// Current returns the request for which the calling goroutine works, or nil.
func Current() *Request {
	if !On() {
		return nil
	}
	return find(Labels.Get())
}

func find(labels context.Context) *Request {
	label, ok := pprof.Label(labels, Label)
	if !ok {
		return nil
	}
	serial, _ := strconv.ParseUint(label, LabelBase, 64) // no request has the number 0
	shard := &inFlight[serial%uint64(len(inFlight))]
	shard.Lock()
	defer shard.Unlock()
	return shard.requests[serial]
}

// KeepLabel returns the labels that the program is about to give its goroutine, with that of the goroutine's request.
func KeepLabel(labels context.Context) context.Context {
	if r := Current(); r != nil {
		return pprof.WithLabels(labels, pprof.Labels(Label, r.label))
	}
	return labels
}

// Name gives the request the pattern that a router matched against a path, which is the request's own or the end of it.
// The last call counts.
func (r *Request) Name(pattern, path string) {
	if r == nil || pattern == "" {
		return
	}
	r.mu.Lock()
	r.pattern, r.matched = pattern, path
	r.mu.Unlock()
}

// NameMounted is Name for the patterns of routers that are mounted in each other. All but the last end in "/*".
func (r *Request) NameMounted(patterns []string, path string) {
	pattern := ""
	for _, next := range patterns {
		pattern = strings.TrimSuffix(strings.TrimSuffix(pattern, "*"), "/") + next
	}
	if len(pattern) > 1 {
		pattern = strings.TrimSuffix(pattern, "/")
	}
	r.Name(pattern, path)
}

// Status notes the HTTP status of the current request's reply.
func Status(code int) {
	const firstError = 400
	if code >= firstError {
		Current().Fail()
	}
}

// Fail counts the request as an error.
func (r *Request) Fail() {
	if r != nil {
		r.failed.Store(true)
	}
}

// InQuery marks the start of a call to a database in the execution trace, and returns what marks its end.
// Both must be called on the same goroutine.
func InQuery() (end func()) {
	if w := current.Load(); w == nil || !w.marks() {
		return func() {}
	}
	return trace.StartRegion(context.Background(), QueryRegion).End
}
