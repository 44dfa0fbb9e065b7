// Package spin has the rule busy-wait.
//
// A loop spins if it has a turn that polls, does no work and does not wait (turns.go and idle.go), and if most of
// its measured cost is on the lines of such turns. A loop that works between its polls has its cost elsewhere.
package spin

import (
	"cmp"
	"fmt"
	"go/ast"
	"maps"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/diagnose/blocked"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/paths"
	"whet.example/whet/internal/rules/query"
)

// Rule is the rule for a loop that uses a core to wait.
var Rule = &engine.Rule{
	Name:    "busy-wait",
	Message: "this loop keeps a core busy while it waits",
	Advice:  "block on a channel or a sync.Cond until there is something to do",
	Manual: engine.Manual{
		Mechanism: "A goroutine that blocks costs nothing. One that polls keeps a core busy, and takes it from those that have work. whet " +
			"looks in each costly loop for a turn that does no work and does not wait: a select that takes its default, a receive from " +
			"a closed channel, a test of a flag, an atomic or TryLock, Gosched or a sleep of 1 ms or less, or a call that is tried again " +
			"as soon as it has failed. It reports the loop if most of its cost is on such turns. For Gosched and short sleeps, the share " +
			"includes the scheduler's time, which a profile puts under no line.",
		Before:        "for {\n\tselect {\n\tcase job := <-jobs:\n\t\trun(job)\n\tdefault:\n\t}\n}",
		After:         "for job := range jobs {\n\trun(job)\n}",
		RewrittenWhen: "never: only a person knows what the loop waits for, and how soon it has to see that.",
		WithheldWhen:  []string{},
	},
}

// A loop counts from this share of a workload's CPU time, and this many samples.
const (
	leastShare    = 0.1
	fewestSamples = 5
)

// Spin is one loop that spins.
type Spin struct {
	// At is the line that polls.
	At              stack.Frame
	Message, Advice string
	Likely          bool
	// Costs are the places, among the workload's costs, of those that the loop causes.
	Costs []int
	// Scheduler is the share of the scheduler's time that it causes too.
	Scheduler float64

	lines map[line]bool
}

// Covers reports whether a frame is on a line that the loop runs while it spins.
func (s *Spin) Covers(f stack.Frame) bool { return s.lines[line{f.File, f.Line}] }

// Finder looks for spins in one workload.
type Finder struct {
	*paths.Bodies
	Costs []evidence.Cost
	// Snapshots show where goroutines sleep or yield.
	Snapshots []*blocked.Snapshot
	// Yielding is the share of the CPU time that the scheduler has used for Gosched, and Switching the rest of its time.
	Yielding, Switching float64

	helpers map[*paths.Body]*verdict
}

// NeedsSnapshots reports whether the scheduler has enough of the time for a loop that pauses to be a finding.
func (f *Finder) NeedsSnapshots() bool { return max(f.Yielding, f.Switching) >= leastShare }

// candidate is a loop, and how many goroutines pause in it in each snapshot.
type candidate struct {
	body    *paths.Body
	loop    *ast.ForStmt
	pausing []int64
}

// chain returns the user's frames of a cost, innermost first.
func chain(c evidence.Cost) []stack.Frame {
	return slices.DeleteFunc(append([]stack.Frame{c.Site}, c.Above...), func(f stack.Frame) bool { return f.File == "" })
}

// Find returns the loops that spin.
func (f *Finder) Find() (spins []*Spin) {
	f.helpers = map[*paths.Body]*verdict{}
	taken := map[int]bool{}
	for _, c := range f.candidates() {
		s := f.judge(c)
		if s == nil || slices.ContainsFunc(s.Costs, func(i int) bool { return taken[i] }) {
			continue
		}
		for _, i := range s.Costs {
			taken[i] = true
		}
		spins = append(spins, s)
	}
	return append(spins, f.guess()...)
}

// candidates returns the loops of the costly functions, and of those in which goroutines pause, the inner ones first.
func (f *Finder) candidates() (all []*candidate) {
	add := func(frame stack.Frame) (around []*candidate) {
		b := f.At(frame)
		if b == nil {
			return nil
		}
		for _, loop := range slices.Backward(paths.Each[*ast.ForStmt](b.Block)) {
			if !b.File.Covers(loop, frame.Line) {
				continue
			}
			i := slices.IndexFunc(all, func(c *candidate) bool { return c.loop == loop })
			if i < 0 {
				i, all = len(all), append(all, &candidate{body: b, loop: loop, pausing: make([]int64, max(1, len(f.Snapshots)))})
			}
			around = append(around, all[i])
		}
		return around
	}
	const depth = 4
	shares := map[string]float64{}
	for _, c := range f.Costs {
		for _, frame := range chain(c) {
			shares[frame.Function] += c.Share
		}
	}
	for level := range depth {
		seen := map[stack.Frame]bool{}
		for _, c := range f.Costs {
			if frames := chain(c); c.Kind == evidence.CPU && level < len(frames) && shares[frames[level].Function]+f.Yielding >= leastShare/2 && !seen[frames[level]] {
				seen[frames[level]] = true
				add(frames[level])
			}
		}
	}
	for i, s := range f.Snapshots {
		for _, g := range s.Groups {
			if f.NeedsSnapshots() && (g.Through("time.Sleep", "runtime.Gosched") || g.State == "runnable" || g.Wait == blocked.Select) {
				for _, frame := range g.Own[:min(len(g.Own), 2)] {
					for _, c := range add(frame) {
						c.pausing[i] += g.Count
					}
				}
			}
		}
	}
	return all
}

// judge tries each way in which a loop can spin.
func (f *Finder) judge(c *candidate) *Spin {
	plain := turn{Finder: f, body: c.body, scope: c.loop}
	turns := []turn{plain}
	for _, clause := range paths.Each[*ast.CommClause](c.loop) {
		if f.mayBeClosed(c.body, clause) {
			t := plain
			t.closed = clause
			turns = append(turns, t)
		}
	}
	for _, call := range paths.Each[*ast.CallExpr](c.loop) {
		if t, ok := plain.retrying(call); ok {
			turns = append(turns, t)
		}
	}
	for _, t := range turns {
		if v := t.aroundLoop(c.loop); v.poll != none {
			if s := t.weigh(c, v); s != nil {
				return s
			}
		}
	}
	return nil
}

// weigh returns the spin, if the idle turns of a loop have most of its cost.
func (t *turn) weigh(c *candidate, v verdict) *Spin {
	s := &Spin{At: c.body.Frame(v.at), lines: map[line]bool{}}
	for _, l := range v.lines {
		s.lines[l] = true
	}
	var idle, working float64
	samples := 0
	for i, cost := range t.Costs {
		frames := chain(cost)
		at := slices.IndexFunc(frames, func(f stack.Frame) bool { return f.File == c.body.File.Path && c.body.File.Covers(c.loop, f.Line) })
		if at < 0 || (cost.Kind != evidence.CPU && cost.Kind != evidence.Alloc && cost.Kind != evidence.Lock) {
			continue
		}
		// All that a failing call does is in vain, and so is all that is done for a closed channel.
		if t.retried != nil || t.closed != nil {
			frames, at = frames[at:], 0
		}
		if slices.ContainsFunc(frames[:at+1], func(f stack.Frame) bool { return !s.Covers(f) }) {
			working += cost.Share
		} else {
			idle, samples, s.Costs = idle+cost.Share, samples+cost.Samples, append(s.Costs, i)
		}
	}
	// The scheduler's time is the loop's only if the loop calls on it often enough.
	const often, shortestSleep = 2000, 50 * time.Microsecond
	wakeUps := slices.Max(c.pausing) * int64(time.Second/max(v.nap, shortestSleep))
	scheduler := new(float64)
	if v.poll == yields {
		scheduler = &t.Yielding
	} else if v.poll == naps && wakeUps >= often {
		scheduler = &t.Switching
	}
	s.Scheduler = *scheduler
	if idle+s.Scheduler < leastShare || idle+s.Scheduler < 2*working || (samples < fewestSamples && s.Scheduler == 0) {
		return nil
	}
	if t.retried != nil && !t.fails(s, working/idle) {
		return nil
	}
	*scheduler = 0 // no other loop gets it too
	s.Message, s.Advice = t.describe(v)
	return s
}

func (t *turn) describe(v verdict) (message, advice string) {
	const signal = "block until there is something to do: on a channel that the other side closes or sends on, or on a sync.Cond"
	polled := "its condition"
	if e, ok := v.at.(ast.Expr); ok {
		polled = query.ShortExpr(e)
	}
	switch v.poll {
	case receivesClosed:
		return fmt.Sprintf("this loop spins once %s is closed, because a receive from it is then always ready", query.ShortExpr(channelOf(t.closed))),
			"return when it is closed, or set the variable to nil so that the case is never taken; a plain break leaves only the select"
	case retries:
		return fmt.Sprintf("this loop calls %s again as soon as it has failed, with no pause", query.ShortExpr(t.retried.Fun)),
			"wait between the attempts, for longer each time, and give up on an error that will not go away"
	case naps:
		return fmt.Sprintf("this loop polls every %s, and waking so often keeps the scheduler busy", v.nap), signal
	case yields:
		return "this loop polls and calls Gosched, which lets others run but keeps the core busy", signal
	case selectsDefault:
		if query.Is[*ast.SelectStmt](v.at) {
			return "this loop spins while no channel is ready, because its select has a default", "remove the default, so that the select blocks; for work that is due from time to time, add a ticker's case"
		}
		return fmt.Sprintf("this loop spins on %s, whose select has a default and so never blocks", polled), "wait in a select that has no default"
	case triesLock:
		return "this loop spins on " + polled, "call Lock, which waits without using a core"
	case readsClock:
		return "this loop spins on the clock, in " + polled, "sleep until the time has come"
	case readsFile:
		return "this loop spins on " + polled, "sleep between the checks"
	}
	return fmt.Sprintf("this loop spins on %s until another goroutine changes that", polled), signal
}

// signs are the functions beneath a line that show polling, where there is no source.
var signs = []string{"runtime.selectnbrecv", "runtime.selectnbsend", "runtime.Gosched", "sync.(*Mutex).TryLock", "sync.(*RWMutex).TryLock", "sync/atomic.(*Bool).Load", "sync/atomic.(*Int32).Load"}

// guess returns the functions without source that have much of the cost, and nearly all of it in polls.
func (f *Finder) guess() (spins []*Spin) {
	type tally struct {
		Spin
		all, polling float64
		samples      int
		sign         string
	}
	functions := map[string]*tally{}
	for i, c := range f.Costs {
		if place := f.Program.Locate(c.Site); c.Kind != evidence.CPU || (!place.NoSource && !place.Untyped) {
			continue
		}
		for j, frame := range chain(c) {
			t := cmp.Or(functions[frame.Function], &tally{Spin: Spin{Likely: true, lines: map[line]bool{}}})
			functions[frame.Function], t.all = t, t.all+c.Share
			if j > 0 {
				continue
			}
			t.Costs, t.lines[line{frame.File, frame.Line}] = append(t.Costs, i), true
			// A select of several cases that sends or parks nothing has taken its default, or a closed channel.
			isSelect := len(c.Beneath) > 0 && c.Beneath[0].Function == "runtime.selectgo"
			if len(c.Beneath) > 0 && (slices.Contains(signs, c.Beneath[0].Function) || isSelect) {
				t.At, t.sign, t.polling, t.samples = frame, c.Beneath[0].Function, t.polling+c.Share, t.samples+c.Samples
			}
		}
	}
	isTraffic := slices.ContainsFunc(f.Costs, func(c evidence.Cost) bool {
		return c.Share >= 0.01 && blocked.Through(c.Beneath, "runtime.chansend1", "runtime.send", "runtime.recv", "runtime.gopark")
	})
	for _, name := range slices.Sorted(maps.Keys(functions)) {
		if t := functions[name]; t.polling >= 3*leastShare && t.polling >= 0.6*t.all && t.samples >= 4*fewestSamples && !isTraffic {
			t.Message = fmt.Sprintf("most of this function's time is in %s, as it is in a loop that polls and never blocks", strings.TrimPrefix(t.sign, "runtime."))
			t.Advice = "if its select has a default, remove that; if a channel in it gets closed, stop receiving from it; otherwise " + Rule.Advice
			spins = append(spins, &t.Spin)
		}
	}
	return spins
}
