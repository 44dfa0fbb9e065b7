//go:build go1.21

// Package harness runs inside the user's test binaries during a proof. whet lays a copy of it
// over the user's module, so it imports only the standard library and keeps to Go 1.21.
//
// Instrumented code calls Reach, Record and Tick. Main calls one function on generated inputs
// and writes down each outcome; whet compares the outcomes of the old build and the new. Play
// does so for scripts of calls, and notes only what a caller could see.
package harness

import (
	"encoding/json"
	"os"
	"reflect"
	"sync"
	"sync/atomic"
)

// The environment variables through which whet steers the harness.
const (
	EnvEvents = "WHET_PROOF_EVENTS" // the file to which Reach and Record append
	EnvRecord = "WHET_PROOF_RECORD" // set if Record is wanted
	EnvJob    = "WHET_PROOF_JOB"    // a Job or a Session, as JSON
)

// Event is one line of the events file: a statement that ran, or one call's arguments.
type Event struct {
	Statement int
	Function  int
	Arguments []*Node // nil for a statement
}

var (
	eventsPath = os.Getenv(EnvEvents)
	recording  = os.Getenv(EnvRecord) != ""
	eventsMu   sync.Mutex
	reached    [1 << 16]atomic.Bool // by statement
	calls      sync.Map             // from function to *atomic.Int64
	touched    atomic.Bool          // the current generated call has run a changed statement
)

func emit(e Event) {
	if eventsPath == "" {
		return
	}
	line, err := json.Marshal(e)
	if err != nil {
		return
	}
	eventsMu.Lock()
	defer eventsMu.Unlock()
	// A lost event makes the proof show less, never more, so errors need no report.
	if f, err := os.OpenFile(eventsPath, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		_, _ = f.Write(append(line, '\n'))
		_ = f.Close()
	}
}

// Reach notes that a changed statement is about to run.
func Reach(statement int) {
	// It sits in hot loops, so the usual call only reads.
	if !touched.Load() {
		touched.Store(true)
	}
	if seen := &reached[statement%len(reached)]; !seen.Load() && !seen.Swap(true) {
		emit(Event{Statement: statement})
	}
}

// Record saves the arguments of a function's first calls, and of ever fewer after them.
// Each is given by pointer, or is nil if it has no name.
func Record(function int, pointers ...any) {
	const first, mostNodes = 24, 4000
	if !recording {
		return
	}
	counter, _ := calls.LoadOrStore(function, new(atomic.Int64))
	if n := counter.(*atomic.Int64).Add(1); n > first && n&(n-1) != 0 {
		return
	}
	defer func() { _ = recover() }() // another goroutine may be changing the values
	d := newDescriber(mostNodes)
	e := Event{Function: function, Arguments: []*Node{}}
	for _, p := range pointers {
		node := &Node{}
		if p != nil {
			node = d.describe(reflect.ValueOf(p).Elem())
		}
		e.Arguments = append(e.Arguments, node)
	}
	emit(e)
}

// overtime is set while a generated call has run for too long.
var overtime atomic.Bool

// Tick is called at each step of a changed function's loops. It ends a generated call that
// would not end by itself, which spares the process.
func Tick() {
	if overtime.Load() {
		panic("whet: this call takes too long")
	}
}
