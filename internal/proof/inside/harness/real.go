package harness

import (
	"bufio"
	"encoding/gob"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"whet.example/whet/internal/proof/inside/hook"
	"whet.example/whet/internal/proof/inside/system"
	"whet.example/whet/internal/proof/inside/wire"
)

// This file follows the real calls of a test or a program. It sees each outermost call of an op,
// and the first few calls of each changed function inside those.

// Bounds on recording. The budgets count the values that are looked at.
const (
	mostNested    = 8 // of one function in one test
	testBudget    = 300_000
	processBudget = 20_000_000
	mostOfReal    = 5_000
	// An outermost call that has run this long, such as one that starts a server, no longer hides the calls after it.
	longCall = 300 * time.Millisecond
)

type recorder struct {
	mu     sync.Mutex
	test   string
	counts map[wire.CallID]int // of the outermost calls so far, by a CallID without N
	nested []atomic.Int32      // by op, in the current test
	// The current period began at this time and with this number.
	began  int64
	number uint32

	open    atomic.Pointer[RealCall] // the outermost call in progress
	looking atomic.Int32             // the harness is looking at values, and calls of their methods are not real

	file              *bufio.Writer
	encoder           *gob.Encoder
	testLeft, allLeft int
	known             []bool // by site: some record has it
	origins           map[unsafe.Pointer]wire.Origin
	wanted            map[wire.CallID][]wire.Capture // by a CallID without N
	copies            []*copied
}

var real recorder

func startObserving() {
	r := &real
	r.counts, r.nested = map[wire.CallID]int{}, make([]atomic.Int32, len(setup.Ops))
	r.began, r.number = system.Now(), sequence
	r.testLeft, r.allLeft, r.known = testBudget, processBudget, make([]bool, setup.Sites)
	r.origins, r.wanted = map[unsafe.Pointer]wire.Origin{}, map[wire.CallID][]wire.Capture{}
	given.calls = make([]int, len(setup.Ops))
	for _, c := range setup.Capture {
		id := wire.CallID{Test: c.Call.Test, Op: c.Call.Op}
		r.wanted[id] = append(r.wanted[id], c)
	}
	if setup.Records != "" {
		file, err := system.OpenOwn(setup.Records, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
		must(err)
		r.file = bufio.NewWriterSize(file, 1<<16)
		r.encoder = gob.NewEncoder(r.file)
	}
	hook.Test = r.beginTest
	system.Record()
	phase.Store(observing)
	go r.tend()
	if setup.Signal != "" {
		go awaitSignal()
	}
}

// tend keeps the file whole in a process that will be killed, and lets go of a call that does not end.
func (r *recorder) tend() {
	for phase.Load() == observing {
		system.Sleep(50 * time.Millisecond)
		if c := r.open.Load(); c != nil && system.Now()-c.began > int64(longCall) {
			r.letGo(c)
		}
		r.flush()
	}
}

// letGo notes a call that has not ended, and may never.
func (r *recorder) letGo(c *RealCall) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open.CompareAndSwap(c, nil) && r.encoder != nil {
		r.write(&wire.RealCall{ID: c.record.ID, Lasting: true})
	}
}

func (r *recorder) flush() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.file != nil {
		r.endPeriod()
		must(r.file.Flush())
	}
}

func (r *recorder) beginTest(name string) {
	if phase.Load() != observing {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.endPeriod()
	r.test, r.testLeft = name, testBudget
	r.open.Store(nil)
	for op := range r.nested {
		r.nested[op].Store(0)
	}
}

// endPeriod notes what ran since the last period ended. The sites that run at this moment are in both.
func (r *recorder) endPeriod() {
	if r.encoder == nil {
		return
	}
	now, number := system.Now(), nextNumber()
	r.write(&wire.RealCall{ID: wire.CallID{Test: r.test, Op: wire.Period}, Took: time.Duration(now - r.began), Reached: reachedSince(r.number)})
	r.began, r.number = now, number
}

func (r *recorder) write(c *wire.RealCall) { must(r.encoder.Encode(c)) }

// Watched reports whether the harness wants to see this call of an op.
func Watched(op int) bool {
	switch phase.Load() {
	case serving:
		return setup.Ops[op].Changed && !setup.Ops[op].Public && given.wants(op)
	case observing:
		if real.looking.Load() > 0 {
			return false
		}
		return real.open.Load() == nil || setup.Ops[op].Changed && real.nested[op].Load() < mostNested
	}
	return false
}

// RealCall is a call that is in progress. Its methods do nothing if it is nil.
type RealCall struct {
	record  wire.RealCall
	args    []any
	number  uint32
	began   int64
	explain bool
}

// Enter is called at the start of a call that is Watched, with its receiver and arguments.
func Enter(op int, args ...any) *RealCall {
	if phase.Load() == serving {
		return given.add(op, args)
	}
	r := &real
	c := &RealCall{args: args, began: system.Now()}
	outermost := r.open.CompareAndSwap(nil, c)

	r.mu.Lock()
	id := wire.CallID{Test: r.test, Op: op}
	if outermost {
		n := r.counts[id]
		r.counts[id]++
		id.N = n
	} else {
		id.N = -int(r.nested[op].Add(1))
	}
	c.record = wire.RealCall{ID: id, Seen: r.encoder != nil && r.testLeft > 0 && r.allLeft > 0}
	c.explain = setup.Explain && r.test == setup.Explained
	wanted := len(r.wanted[wire.CallID{Test: id.Test, Op: op}]) > 0
	for i, arg := range args {
		if origin, ok := r.origins[addressOf(arg)]; ok && outermost {
			origin.Arg = i
			c.record.Origins = append(c.record.Origins, origin)
		}
	}
	r.mu.Unlock()

	r.look(func() {
		if wanted {
			r.copyIfWanted(c)
		}
		if c.record.Seen {
			c.lookAtArguments()
		}
	})
	if outermost {
		system.Take() // what came before is not this call's
	}
	c.number = nextNumber()
	return c
}

// look runs the harness's own work on live values. Another goroutine may be changing those.
func (r *recorder) look(work func()) {
	r.looking.Add(1)
	defer r.looking.Add(-1)
	defer func() { _ = recover() }()
	work()
}

// addressOf returns the address of the struct that a value points to, or nil.
func addressOf(value any) unsafe.Pointer {
	v := reflect.ValueOf(value)
	if v.Kind() != reflect.Pointer || v.Type().Elem().Kind() != reflect.Struct || v.Type().Elem().Size() == 0 {
		return nil
	}
	return v.UnsafePointer()
}

// observe looks at some of a call's values. letter starts their names in an explanation.
func (c *RealCall) observe(values []any, letter string, state bool) *observer {
	o := &observer{live: true, state: state, results: letter == "result", given: letter == "given", keep: c.explain && !state}
	for i := range values {
		most := mostOfReal
		if state {
			most = mostOfState
		} else if o.results {
			most = mostOfArgument
		}
		o.left = most
		o.walk(c.typed(values, i, o.results), o.in(letter, strconv.Itoa(i+1)))
		c.record.Size += most - o.left
	}
	return o
}

// typed returns a value as its declaration has it, if that is an interface: a patch may change what one holds.
func (c *RealCall) typed(values []any, i int, isResult bool) reflect.Value {
	v := reflect.ValueOf(values[i])
	signature := signatureOf(c.record.ID.Op)
	if signature == nil || !v.IsValid() {
		return reflect.ValueOf(&values[i]).Elem()
	}
	declared := signature.In
	if isResult {
		declared = signature.Out
	}
	// Each instantiation of a generic function has the same probe.
	if !v.Type().AssignableTo(declared(i)) {
		return v
	}
	typed := reflect.New(declared(i)).Elem()
	typed.Set(v)
	return typed
}

var signatures sync.Map // from an op's ID to its type

// signatureOf returns nil until the op's package has registered it.
func signatureOf(id int) reflect.Type {
	if t, ok := signatures.Load(id); ok {
		return t.(reflect.Type)
	}
	return nil
}

func (c *RealCall) lookAtArguments() {
	c.record.Given = c.observe(c.args, "argument", false).sum
	c.record.GivenState = c.observe(c.args, "given", true).sum
	if kind := setup.Ops[c.record.ID.Op]; kind.Changed && !kind.Public {
		for _, arg := range c.args {
			c.record.Classes = append(c.record.Classes, argumentClasses(arg))
		}
	}
}

// Exit is called as the call ends, with its results.
func (c *RealCall) Exit(results ...any) {
	if c == nil {
		return
	}
	if phase.Load() == serving && c.number == 0 {
		given.addOutcome(c, results)
		return
	}
	r, record := &real, &c.record
	defer r.open.CompareAndSwap(c, nil)
	if r.encoder == nil || phase.Load() != observing {
		return
	}
	record.Took, record.Reached = time.Duration(system.Now()-c.began), reachedSince(c.number)
	size := record.Size
	if record.Seen {
		record.Seen = false
		r.look(func() { c.lookAtOutcome(results) })
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	const costOfRecord, mostOrigins = 30, 20_000
	r.testLeft, r.allLeft = r.testLeft-record.Size-costOfRecord, r.allLeft-record.Size-costOfRecord
	record.Size = size
	// Beyond the budget, a call is of use only as a seed for a site that no other reaches.
	if !record.Seen && !slices.ContainsFunc(record.Reached, func(site int) bool { return !r.known[site] }) {
		return
	}
	for _, site := range record.Reached {
		r.known[site] = true
	}
	for i, result := range results {
		address := addressOf(result)
		if _, known := r.origins[address]; address != nil && !known && record.Outermost() && len(r.origins) < mostOrigins {
			r.origins[address] = wire.Origin{Result: i, Call: record.ID}
		}
	}
	r.write(record)
}

func (c *RealCall) lookAtOutcome(results []any) {
	record := &c.record
	add := func(name string, o *observer) {
		if a, seen := o.aspect(0, name); seen {
			record.Aspects = append(record.Aspects, a)
		}
	}
	ending := &observer{keep: c.explain}
	ending.truth("<it panics>", isPanicking())
	add(wire.Ending, ending)
	add(wire.Results, c.observe(results, "result", false))
	add(wire.Arguments, c.observe(c.args, "argument", false))
	state := c.observe(c.args, "argument", true)
	state.add(c.observe(results, "result", true).sum)
	add(wire.State, state)
	if record.Outermost() {
		effects := system.Take()
		effects.Output = logTime.ReplaceAllString(effects.Output, "")
		record.Aspects = append(record.Aspects, outsideAspects(effects, 0, c.explain)...)
	}
	record.Seen = true
}

// isPanicking reports whether the probe's deferred call is run by a panic. Recovering would stop it.
func isPanicking() bool {
	var stack [12]uintptr
	frames := runtime.CallersFrames(stack[:runtime.Callers(2, stack[:])])
	for sinceExit := -1; sinceExit < 3; {
		frame, more := frames.Next()
		if sinceExit >= 0 && frame.Function == "runtime.gopanic" {
			return true
		}
		if sinceExit >= 0 || frame.Function == exitName {
			sinceExit++
		}
		if !more {
			break
		}
	}
	return false
}

var exitName = reflect.TypeFor[RealCall]().PkgPath() + ".(*RealCall).Exit"
