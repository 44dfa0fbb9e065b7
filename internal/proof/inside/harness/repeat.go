package harness

import (
	"bytes"
	"cmp"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"time"

	"whet.example/whet/internal/proof/inside/system"
	"whet.example/whet/internal/proof/inside/wire"
)

// This file makes one call many times on one receiver, with inputs that it has never had, to see
// what stays in memory and how long the call takes.

// repeater makes the calls of one Repeat.
type repeater struct {
	*replay
	step wire.Step
	// leaves are the nodes of the step that vary, and originals what they were.
	leaves    []*wire.Node
	originals []wire.Node
	vary      variation

	deadline time.Duration // in CPU time, so that a busy machine makes as many calls
	calls    int
	// closable is set if a result has a way to release what it holds, which these calls do not use.
	closable bool
	kept     [][]reflect.Value
}

// playRepeats leaves the trace without a Repeated if the call could not be made.
func (r *replay) playRepeats(script wire.Script) {
	last := len(script.Steps) - 1
	for i, step := range script.Steps[:last] {
		if !r.doInTurn(i, step) {
			return
		}
	}
	r.step, r.trace.Aspects = last, nil
	p := &repeater{replay: r, step: script.Steps[last]}
	original, ok := r.prepare(p.step)
	if !ok {
		return
	}
	if r.Explain {
		r.trace.Lines = append(r.trace.Lines, r.lineOf(p.step, original))
	}
	p.findLeaves()
	if operations[p.step.Op].Method && original.fresh[0] {
		r.keepArguments(original)
		p.step.Args[0] = &wire.Node{Ref: p.step.ID + "a0"}
	}
	repeated := &wire.Repeated{}
	r.limited(func() { repeated.Valid = p.chooseVariation(p.call(original)) })
	p.deadline = spent() + r.Repeat.Time
	switch {
	case r.Repeat.Pad > 0:
		p.weighResults(repeated)
	case r.Repeat.Weigh:
		p.weigh(repeated)
	default:
		p.time(repeated)
	}
	repeated.Calls, r.trace.Repeated = p.calls, repeated
}

func (p *repeater) findLeaves() {
	number := 0
	for _, arg := range p.step.Args {
		arg.Walk(func(n *wire.Node) {
			if slices.Contains(p.Repeat.Leaves, number) {
				p.leaves, p.originals = append(p.leaves, n), append(p.originals, *n)
			}
			number++
		})
	}
}

// serial numbers the values that have been made up in this process, so that no two are equal.
var serial uint64

// next prepares a call with new values in its leaves.
func (p *repeater) next() (invocation, bool) {
	for i, leaf := range p.leaves {
		serial++
		switch original := &p.originals[i]; {
		case original.Whole:
			leaf.Text = p.vary(original.Text, serial)
			leaf.Text = append(leaf.Text, bytes.Repeat([]byte(" "), p.Repeat.Pad)...)
		case original.Kind == reflect.Float32 || original.Kind == reflect.Float64:
			leaf.Bits = math.Float64bits(math.Float64frombits(original.Bits) + float64(serial))
		default:
			leaf.Bits = original.Bits + serial
		}
	}
	// A call may use its real arguments up.
	p.copies, p.channels = nil, nil
	return p.prepare(p.step)
}

// call makes a call, and sums up how it ended: whether it panicked, and which results are empty.
func (p *repeater) call(c invocation) (shape uint64) {
	results, panicked := invoke(c.fn, c.args)
	if panicked != nil {
		return math.MaxUint64
	}
	for i, result := range results {
		if result.IsZero() || result.Kind() == reflect.Slice && result.Len() == 0 {
			shape |= 1 << i
		}
		p.closable = p.closable || isClosable(result.Type())
	}
	return shape
}

func isClosable(t reflect.Type) bool {
	return t.Kind() == reflect.Func || t.Kind() == reflect.Chan || slices.ContainsFunc([]string{"Close", "Stop", "Shutdown"}, func(name string) bool {
		_, has := t.MethodByName(name)
		return has
	})
}

// chooseVariation takes the first with which calls end as the original did, and reports whether there is one.
func (p *repeater) chooseVariation(shape uint64) bool {
	const tries = 4
	for _, p.vary = range variations {
		valid := true
		for i := 0; i < tries && valid; i++ {
			c, ok := p.next()
			valid = ok && p.call(c) == shape
		}
		if valid {
			return true
		}
	}
	p.vary = variations[0]
	return false
}

// A variation makes a text distinct by a number, in a way that may keep it valid.
type variation func(text []byte, n uint64) []byte

var variations = []variation{
	func(text []byte, n uint64) []byte { return extendRun(text, n, isDigit, len(text)) },
	func(text []byte, n uint64) []byte { return extendRun(text, n, isLetter, len(text)) },
	replaceDigits,
	func(text []byte, n uint64) []byte { return extendRun(text, n, isLetter, len(text)/2) },
	func(text []byte, n uint64) []byte { return extendRun(text, n, isDigit, len(text)/2) },
	func(text []byte, n uint64) []byte { return extendRun(text, n, isLetter, len(text)/4) },
}

func isDigit(b byte) bool  { return '0' <= b && b <= '9' }
func isLetter(b byte) bool { return 'a' <= b|0x20 && b|0x20 <= 'z' }

// extendRun writes a number after the last digit or letter before some place, in characters of the same kind.
func extendRun(text []byte, n uint64, isOfKind func(byte) bool, before int) []byte {
	at := before
	for at > 0 && !isOfKind(text[at-1]) {
		at--
	}
	if at == 0 {
		at = len(text)
	}
	var added []byte
	if at > 0 && isDigit(text[at-1]) {
		added = strconv.AppendUint(nil, n, 10)
	} else {
		first := byte('a')
		if at > 0 && 'A' <= text[at-1] && text[at-1] <= 'Z' {
			first = 'A'
		}
		for ; n > 0; n /= 26 {
			added = append(added, first+byte(n%26))
		}
	}
	return slices.Concat(text[:at], added, text[at:])
}

// replaceDigits keeps the length, which a telephone number or an id needs. With few digits the texts would repeat.
func replaceDigits(text []byte, n uint64) []byte {
	const fewest = 6
	changed, left, replaced := slices.Clone(text), n, 0
	for i := len(text) - 1; i >= 0 && replaced < fewest; i-- {
		if isDigit(text[i]) {
			changed[i], left, replaced = '0'+byte(left%10), left/10, replaced+1
		}
	}
	if replaced < fewest {
		return extendRun(text, n, isDigit, len(text))
	}
	return changed
}

const callsInBatch = 16

// batch makes some calls, and returns how many. It calls measure just before and after them.
func (p *repeater) batch(measure func()) (made int) {
	p.limited(func() {
		var calls []invocation
		for range cmp.Or(p.Repeat.Batch, callsInBatch) {
			if c, ok := p.next(); ok {
				calls = append(calls, c)
			}
		}
		measure()
		for _, c := range calls {
			if results, _ := invoke(c.fn, c.args); p.Repeat.Pad > 0 {
				p.kept = append(p.kept, results)
			}
		}
		measure()
		system.Take()
		made = len(calls)
	})
	p.calls += made
	return made
}

func (p *repeater) hasTime() bool { return spent() < p.deadline }

// time keeps the best of many short batches, since a busy machine only ever adds time.
func (p *repeater) time(repeated *wire.Repeated) {
	const fewestBatches = 3
	repeated.Nanoseconds, repeated.Allocations = math.Inf(1), math.Inf(1)
	var stats runtime.MemStats
	for i := 0; i < fewestBatches || p.calls < p.Repeat.Calls && p.hasTime(); i++ {
		runtime.ReadMemStats(&stats)
		var began, ended int64
		var allocations uint64
		made := p.batch(func() {
			ended = system.Now()
			before := stats.Mallocs
			runtime.ReadMemStats(&stats)
			if allocations = stats.Mallocs - before; began == 0 {
				began = system.Now()
			}
		})
		if made == 0 {
			repeated.Valid = false
			return
		}
		repeated.Nanoseconds = min(repeated.Nanoseconds, float64(ended-began)/float64(made))
		repeated.Allocations = min(repeated.Allocations, float64(allocations)/float64(made))
	}
}

// round makes about so many calls, or fewer if the time ends.
func (p *repeater) round(calls int) (made int) {
	for more := 1; more > 0 && made < calls && p.hasTime(); made += more {
		more = p.batch(func() {})
	}
	return made
}

// liveHeap collects twice, since a sync.Pool keeps its values through one collection.
func liveHeap() float64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// Growth is at least leastGrowth bytes for each call, and more than the heap varies by itself.
const (
	leastGrowth = 4
	heapNoise   = 4 << 10
	// mostGrowth ends the calls well before the bound on the heap would end the process.
	mostGrowth = mostHeap / 4
)

// weigh doubles the number of calls for as long as the live heap grows with it. A map or a slice
// grows in steps, and has one in each doubling.
func (p *repeater) weigh(repeated *wire.Repeated) {
	const firstRound, quickRound = 64, 1024
	began := system.Now()
	p.round(firstRound)
	if system.Now()-began < int64(2*time.Millisecond) {
		p.round(quickRound - p.calls)
	}
	goroutines := runtime.NumGoroutine()
	start, startCalls := liveHeap(), p.calls
	heap, growing := start, 0
	for p.calls < p.Repeat.Calls && heap-start < mostGrowth {
		rate := (heap - start) / float64(max(1, p.calls-startCalls))
		wanted := p.calls
		made := p.round(wanted)
		if p.closable || made == 0 {
			break
		}
		if runtime.NumGoroutine()-goroutines > made/2 && p.leavesGoroutines(repeated, goroutines, made) {
			return
		}
		before := heap
		heap = liveHeap()
		if made < wanted {
			break // part of a round may lack the step
		}
		if heap-before < float64(made)*max(leastGrowth, rate/8) {
			return
		}
		// A round may be too short to tell growth from noise, and then the next one tells.
		if heap-before >= heapNoise {
			growing++
		}
	}
	repeated.Rising = heap-start > float64(p.calls-startCalls)*leastGrowth
	const fewestRounds = 2
	if growing >= fewestRounds && !p.closable && !p.expires(heap, heap-start) {
		repeated.Bytes = (heap - start) / float64(p.calls-startCalls)
	}
}

// passTime moves the clock in steps, since a ticker fires once for each.
func (p *repeater) passTime() {
	for _, d := range []time.Duration{time.Minute, time.Hour, 25 * time.Hour, 32 * 24 * time.Hour, time.Hour} {
		p.limited(func() { system.Advance(d) })
	}
}

// leavesGoroutines reports whether those of some calls outlast the calls for a while. It notes those that stay for good.
func (p *repeater) leavesGoroutines(repeated *wire.Repeated, before, calls int) bool {
	if system.Settle(); runtime.NumGoroutine()-before <= calls/2 {
		return false
	}
	// A pool of workers stops growing.
	const calm = 4096
	before, p.deadline = runtime.NumGoroutine(), spent()+p.Repeat.Time
	made := p.round(calm)
	p.passTime()
	if busy := system.Settle(); !busy && made > 0 && runtime.NumGoroutine()-before > made/2 {
		repeated.Goroutines = float64(runtime.NumGoroutine()-before) / float64(made)
	}
	return true
}

// expires reports whether time frees what the calls left. A store may sweep only as it is used, so
// some more calls are made.
func (p *repeater) expires(heap, growth float64) bool {
	p.passTime()
	calls := p.calls
	p.deadline = spent() + p.Repeat.Time/4
	made := p.round(min(calls/4, 4096))
	p.calls = calls
	return liveHeap() < heap-min(growth/8, float64(made)*growth/float64(calls))-heapNoise
}

// weighResults notes how much the results of calls with long texts keep alive.
func (p *repeater) weighResults(repeated *wire.Repeated) {
	before := liveHeap()
	if made := p.round(p.Repeat.Calls); made > 0 {
		repeated.Bytes = (liveHeap() - before) / float64(made)
	}
	runtime.KeepAlive(p.kept)
}
