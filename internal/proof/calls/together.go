package calls

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/proof/generate"
	"whet.example/whet/internal/proof/inside/wire"
)

// This file makes the scripts in which two goroutines each make a call.

// callPair is such a script. Its first call is a sample's.
type callPair struct {
	sample
	wire.Script
	wire.Together
	kind pairKind
	// prepared is how much of the sample's script comes before the calls.
	prepared int
}

// pairKind is the two ops, and whether they have one receiver.
type pairKind struct {
	first, second int
	shared        bool
}

// How much comes before the two calls: only what makes their arguments, the steps that came before
// both in the sample's script, or those and the two calls themselves.
const (
	cold = iota
	asSampled
	warm
)

func (p callPair) first() int {
	return slices.IndexFunc(p.Steps, func(step wire.Step) bool { return step.ID == p.First })
}

// pairs sets each sample against itself, and against the other calls of its script that share state with it.
// The list has the first of each kind at its front.
func (s *search) pairs(samples []sample, most int) (pairs []callPair) {
	type plan struct {
		sample
		other, prepared int
		kind            pairKind
	}
	var plans []plan
	for _, m := range samples {
		for other, step := range m.script.Steps {
			isRelated := m.find(func(t *target) bool {
				return step.Op == t.Op || slices.Contains(t.Related, step.Op) || slices.Contains(t.Callers, step.Op)
			}) != nil
			if step.Op < 0 || other != m.step && !isRelated {
				continue
			}
			for prepared := range warm + 1 {
				if _, ok := s.receiverFor(step.Op, m.op(), "x"); ok {
					plans = append(plans, plan{m, other, prepared, pairKind{m.op(), step.Op, true}})
				}
				plans = append(plans, plan{m, other, prepared, pairKind{m.op(), step.Op, false}})
			}
		}
	}
	plans = byRank(plans, func(p plan) string { return fmt.Sprint(p.kind, p.prepared, p.sites) })
	for _, each := range byRank(plans, func(p plan) pairKind { return p.kind }) {
		p := s.pairOf(each.sample, each.other, each.prepared, each.kind)
		if s.generator.Public(p.Script) {
			if pairs = append(pairs, p); len(pairs) == most {
				break
			}
		}
	}
	return pairs
}

// receiverFor returns how a method takes the receiver that another was given as ref, if both have the same type.
func (s *search) receiverFor(op, other int, ref string) (*wire.Node, bool) {
	receiverOf := func(op int) (base int, byPointer, ok bool) {
		signature, isCallable := s.catalog.Ops[op]
		if op < 0 || !isCallable || !s.plan.Ops[op].Method {
			return 0, false, false
		}
		t := s.catalog.Types[signature].In[0]
		if s.catalog.Types[t].Kind == reflect.Pointer {
			return s.catalog.Types[t].Elem, true, true
		}
		return t, false, true
	}
	wanted, wantsPointer, isMethod := receiverOf(op)
	given, isPointer, otherIsMethod := receiverOf(other)
	switch {
	case !isMethod || !otherIsMethod || wanted != given:
		return nil, false
	case wantsPointer == isPointer:
	case strings.ContainsAny(ref[:1], "*&"):
		ref = ref[1:]
	case wantsPointer:
		ref = "&" + ref
	default:
		ref = "*" + ref
	}
	return &wire.Node{Ref: ref}, true
}

// pairOf takes each call from a copy of the script, so that it has arguments of its own.
func (s *search) pairOf(m sample, other, prepared int, kind pairKind) callPair {
	count := len(m.script.Steps)
	joined := generate.Join(m.script, m.script).Steps
	mine, theirs := joined[:count], joined[count:]
	call := func(id string, step wire.Step) wire.Step {
		return wire.Step{ID: id, Op: step.Op, Args: slices.Clone(step.Args)}
	}
	first, second := call("first", mine[m.step]), call("second", theirs[other])
	// Two calls that share a buffer do no harm if they fill it alike.
	pools := m.find(func(t *target) bool { return t.State.Pools }) != nil
	if other == m.step && (prepared == warm || prepared == cold && pools) {
		changeValues(second)
	}
	before := []int{cold: 0, asSampled: min(m.step, other), warm: max(m.step, other) + 1}[prepared]
	isBefore := func(i int) bool { return i < before }

	receiver := ""
	if s.plan.Ops[first.Op].Method {
		if receiver = first.Args[0].Ref; receiver == "" && prepared == warm {
			receiver = mine[m.step].ID + "a0"
			first.Args[0] = &wire.Node{Ref: receiver}
		} else if receiver == "" {
			receiver = first.ID + "a0"
		}
	}
	if kind.shared {
		second.Args[0], _ = s.receiverFor(second.Op, first.Op, receiver)
	}
	apart := withNeeds(theirs, func(i int) bool { return !kind.shared && isBefore(i) }, second)
	steps := slices.Concat(withNeeds(mine, isBefore, first), apart, []wire.Step{first, second}, s.observers(m, mine, receiver))

	p := callPair{sample: m, Script: wire.Script{Steps: steps}, kind: kind, prepared: prepared}
	p.First, p.Second, p.Apart = first.ID, second.ID, []string{second.ID}
	for _, step := range apart {
		p.Apart = append(p.Apart, step.ID)
	}
	return p
}

// changeValues makes each text and integer of a call a little different.
func changeValues(step wire.Step) {
	wire.Script{Steps: []wire.Step{step}}.Walk(func(n *wire.Node) {
		if len(n.Text) > 0 && n.Kind == reflect.String {
			n.Text = append([]byte{n.Text[0] ^ 1}, n.Text[1:]...)
		}
		if n.Kind >= reflect.Int && n.Kind <= reflect.Uint64 {
			n.Bits ^= 1
		}
	})
}

// observers are the calls that show what two calls have left: the related methods that take no
// argument, and then the calls of the sample's script again.
func (s *search) observers(m sample, steps []wire.Step, receiver string) (observers []wire.Step) {
	const mostOfEach = 4
	add := func(op int, args []*wire.Node) {
		step := wire.Step{ID: fmt.Sprint("then", len(observers), "_"), Op: op, Args: slices.Clone(args)}
		if receiver != "" {
			if shared, ok := s.receiverFor(op, m.op(), receiver); ok {
				step.Args[0] = shared
			}
		}
		observers = append(observers, step)
	}
	returnsSomething := func(op int) bool {
		signature, isCallable := s.catalog.Ops[op]
		return isCallable && len(s.catalog.Types[signature].Out) > 0
	}
	for _, op := range m.find(func(t *target) bool { return t.mayKeep() }).Related {
		if len(observers) == mostOfEach || !returnsSomething(op) || !s.plan.Ops[op].Public {
			continue
		}
		in := s.catalog.Types[s.catalog.Ops[op]].In
		if _, isSibling := s.receiverFor(op, m.op(), "x"); len(in) == 1 && isSibling || len(in) == 0 && receiver == "" {
			add(op, make([]*wire.Node, len(in)))
		}
	}
	for _, step := range steps[m.step:] {
		if len(observers) < 2*mostOfEach && returnsSomething(step.Op) {
			add(step.Op, step.Args)
		}
	}
	return observers
}

// schedule is one way to play a pair.
type schedule struct {
	swap            bool
	stop, times     int
	explain, finely bool
}

var serialOrders = []schedule{{stop: wire.AtEnd}, {stop: wire.AtEnd, swap: true}}

// stopsIn lists a schedule for each stop that the first call came to in some trace, up to a number.
func stopsIn(got traces, most int) (schedules []schedule) {
	stops := 0
	for _, t := range got {
		if t != nil && t.Overlap != nil {
			stops = max(stops, t.Overlap.Stops)
		}
	}
	for i := range min(stops, most) {
		schedules = append(schedules, schedule{stop: 1 + i*stops/min(stops, most)})
	}
	return schedules
}

// playPair plays a pair once for each schedule.
func (s *search) playPair(in *session, p callPair, schedules ...schedule) ([]traces, error) {
	for _, each := range schedules {
		together := p.Together
		// A loop is stopped in its first turns.
		together.Swap, together.Stop, together.Times, together.Arrivals = each.swap, each.stop, each.times, 2
		if each.finely {
			together.Arrivals = 4
		}
		options := wire.Options{Time: ampleLimits.Time / 2, Together: &together, Explain: each.explain, Here: s.homeOf(p.Script)}
		if err := in.send(options, p.Script); err != nil {
			return nil, err
		}
	}
	all := make([]traces, len(schedules))
	for i := range all {
		all[i] = in.receive()
	}
	return all, nil
}

// overlapOf returns nil if the two calls were not made, or their process ended.
func overlapOf(t *wire.Trace) *wire.Overlap {
	if t == nil {
		return nil
	}
	return t.Overlap
}

// isShared reports whether there is a sign that goroutines make the calls of a pair at the same time.
func (s *search) isShared(p callPair) bool {
	// With a receiver each, the calls share only the package's variables. A sync.Pool among those is there for goroutines.
	if !p.kind.shared && p.find(func(t *target) bool { return t.State.Goroutines || t.State.Pools }) != nil {
		return true
	}
	// A patch that adds a lock or an atomic expects goroutines.
	if p.find(func(t *target) bool { return t.State.Synchronizes && !t.State.Starts && !t.State.Pools }) != nil {
		return true
	}
	if own := s.ownTarget(p.op()); own != nil {
		return own.Concurrent
	}
	return p.find(func(t *target) bool { return t.Concurrent && t.Func.Versions[change.Old] != nil }) != nil
}

func mayRace(t *target) bool { return t.State.MayRace() }
