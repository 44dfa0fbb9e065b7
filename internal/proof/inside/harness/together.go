package harness

import (
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"whet.example/whet/internal/proof/inside/hook"
	"whet.example/whet/internal/proof/inside/system"
	"whet.example/whet/internal/proof/inside/wire"
)

// This file makes two calls from two goroutines. The harness decides when each runs, and hides
// its signals from the race detector, so that only the user's own locks order the calls.

// answer plays a script in the way that its options ask for.
func answer(script wire.Script, options wire.Options) *wire.Trace {
	if options.Together == nil && options.Repeat == nil {
		return play(script, options)
	}
	// The probes and the hooks that steer the search would add locks, memory and time.
	ints, texts := hook.CompareInts, hook.CompareTexts
	hook.CompareInts, hook.CompareTexts = nil, nil
	phase.Store(idle)
	defer func() {
		hook.CompareInts, hook.CompareTexts = ints, texts
		phase.Store(serving)
	}()

	options.Comparisons = noLimit
	r := newReplay(options)
	system.Reset("")
	if options.Together != nil {
		r.playTogether(script)
	} else {
		r.playRepeats(script)
	}
	return &r.trace
}

// doInTurn makes one step of those that are not under test, and reports whether the script can go on.
func (r *replay) doInTurn(number int, step wire.Step) (goOn bool) {
	r.step = number
	r.limited(func() {
		system.Advance(step.Wait)
		goOn = r.do(step)
	})
	return goOn
}

// playTogether leaves the trace without an Overlap if the two calls could not be made. Its aspects
// are the endings and results of those calls and of the ones after them.
func (r *replay) playTogether(script wire.Script) {
	first := slices.IndexFunc(script.Steps, func(s wire.Step) bool { return s.ID == r.Together.First })
	if first < 0 || first+1 == len(script.Steps) || script.Steps[first+1].ID != r.Together.Second {
		return
	}
	earlier, _ := newRaces()
	copies := map[bool]map[int][]reflect.Value{false: {}, true: {}}
	var callers []*caller
	for i, step := range script.Steps[:first+2] {
		r.copies = copies[slices.Contains(r.Together.Apart, step.ID)]
		if i < first {
			if !r.doInTurn(i, step) {
				return
			}
			continue
		}
		c := r.newCaller(i, step)
		if c == nil {
			return
		}
		callers = append(callers, c)
	}
	r.copies, r.trace.Aspects = copies[false], nil

	// A sync.Pool keeps a value for each processor. With one, the second call gets what the first has put back.
	if r.Together.Stop != wire.Nowhere {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	}
	var overlap wire.Overlap
	r.limited(func() { overlap = overlapCalls(callers, *r.Together) })
	overlap.Earlier = earlier
	overlap.Races, overlap.Unread = newRaces()
	r.trace.Overlap = &overlap

	// A call that has panicked may still hold a lock.
	goOn := !overlap.Stuck
	for _, c := range callers {
		if !overlap.Stuck {
			r.limited(func() { r.observeCaller(c) })
			goOn = goOn && c.panicked == nil
		}
	}
	if r.Explain {
		r.trace.Lines = append(r.trace.Lines, callers[0].line, callers[1].line)
	}
	for i := first + 2; i < len(script.Steps) && goOn; i++ {
		goOn = r.doInTurn(i, script.Steps[i])
	}
	effects := system.Take()
	r.trace.Outside = r.trace.Outside || len(effects.Files)+len(effects.Requests)+len(effects.Failable) > 0
	r.trace.Aspects = slices.DeleteFunc(r.trace.Aspects, func(a wire.Aspect) bool { return a.Name != wire.Ending && a.Name != wire.Results })
}

// caller is one of the two goroutines.
type caller struct {
	invocation
	line         wire.Line
	start, ended chan struct{}
	// What follows is set once ended is closed.
	results  []reflect.Value
	panicked any
}

// newCaller returns nil if the step has to be left out.
func (r *replay) newCaller(number int, s wire.Step) *caller {
	r.step = number
	prepared, ok := r.prepare(s)
	if !ok {
		return nil
	}
	c := &caller{invocation: prepared, line: r.lineOf(s, prepared), start: make(chan struct{}), ended: make(chan struct{})}
	r.keepArguments(prepared)
	for i := range c.fn.Type().NumOut() {
		c.line.Results = append(c.line.Results, variable(s.ID+"r"+strconv.Itoa(i)))
	}
	return c
}

func (r *replay) keepArguments(c invocation) {
	for i, name := range c.names {
		if c.fresh[i] {
			r.keep(strings.Trim(name, wire.VarMark), c.args[i])
		}
	}
}

func (c *caller) run(times int) {
	defer close(c.ended)
	awaitUnseen(c.start)
	for i := 0; i < max(1, times) && c.panicked == nil; i++ {
		c.results, c.panicked = invoke(c.fn, c.args)
	}
}

func (r *replay) observeCaller(c *caller) {
	r.step = c.line.Step
	r.observeEnding(c.panicked)
	// Of many calls, which one comes last is up to the scheduler.
	if r.Together.Times > 1 {
		return
	}
	r.look(wire.Results, func(o *observer) {
		for i, result := range c.results {
			o.walk(result, c.line.Results[i])
		}
	})
}

// stopper holds a call at one of its sites.
type stopper struct {
	wire.Together
	arrivals        []int // by site
	stops, site     int
	stopped, resume chan struct{}
}

// stopping is set while the call that begins runs alone. Its goroutines may arrive at sites at once,
// which can only move the stop.
var stopping *stopper

//go:norace
func setStopping(s *stopper) { stopping = s }

//go:norace
func (s *stopper) arrive(site int) {
	if s.arrivals[site]++; s.arrivals[site] > s.Arrivals {
		return
	}
	if s.stops++; s.stops != s.Stop {
		return
	}
	s.site, stopping = site, nil
	hook.HideSync()
	defer hook.ShowSync()
	select {
	case s.stopped <- struct{}{}:
		<-s.resume
	default:
	}
}

//go:norace
func (s *stopper) outcome() wire.Overlap { return wire.Overlap{Stops: s.stops, Site: s.site} }

func overlapCalls(callers []*caller, t wire.Together) wire.Overlap {
	leader, other := callers[0], callers[1]
	if t.Swap {
		leader, other = other, leader
	}
	s := &stopper{Together: t, arrivals: make([]int, setup.Sites), site: -1, stopped: make(chan struct{}, 1), resume: make(chan struct{})}
	if t.Stop != wire.Nowhere {
		setStopping(s)
	}
	go leader.run(t.Times)
	go other.run(t.Times)

	close(leader.start)
	if t.Stop != wire.Nowhere {
		await(func() bool { return len(s.stopped) > 0 || hasEnded(leader) }, true)
		setStopping(nil)
	}
	close(other.start)
	blocked := t.Stop != wire.Nowhere && !await(func() bool { return hasEnded(other) }, false)
	close(s.resume)
	ended := await(func() bool { return hasEnded(leader) && hasEnded(other) }, true)

	overlap := s.outcome()
	overlap.Blocked, overlap.Stuck = blocked, !ended
	if ended {
		<-leader.ended
		<-other.ended
	}
	return overlap
}

func awaitUnseen(signal chan struct{}) {
	hook.HideSync()
	defer hook.ShowSync()
	<-signal
}

func hasEnded(c *caller) bool {
	hook.HideSync()
	defer hook.ShowSync()
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

// await reports whether something comes to hold before no goroutine can run. If patient is set, it
// also waits for goroutines that run long, and gives the guard time to fire their timers.
func await(holds func() bool, patient bool) bool {
	const yields, timerTime = 50, 300 * time.Millisecond
	for range yields {
		if runtime.Gosched(); holds() {
			return true
		}
	}
	for began := system.Now(); ; system.Sleep(100 * time.Microsecond) {
		busy := system.Settle()
		if holds() {
			return true
		}
		if !patient || !busy && (!system.HasTimers() || system.Now()-began > int64(timerTime)) {
			return false
		}
	}
}
