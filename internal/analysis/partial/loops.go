package partial

import (
	"maps"
	"slices"
	"strconv"

	"golang.org/x/tools/go/ssa"
)

// This file proves what a loop does in any number of turns.
//
// Each variable that the loop carries gets a hypothesis about its value after k turns. The first is that it stays
// the same. One turn is run for a symbolic k, and where a variable does not then have its value for k+1, its
// hypothesis is weakened and the turn is run again. When all hold, they hold for every k by induction, and the
// paths that leave that turn are all the ways out of the loop.

// mostUnrolled is how many turns of a loop are run one by one.
const mostUnrolled = 600

type loop struct {
	header *ssa.BasicBlock
	blocks map[*ssa.BasicBlock]bool
}

// loopAt returns the loop that starts with a block, or nil.
func loopAt(header *ssa.BasicBlock) *loop {
	pending := slices.DeleteFunc(slices.Clone(header.Preds), func(b *ssa.BasicBlock) bool { return !header.Dominates(b) })
	if len(pending) == 0 {
		return nil
	}
	l := &loop{header, map[*ssa.BasicBlock]bool{header: true}}
	for ; len(pending) > 0; pending = pending[1:] {
		if !l.blocks[pending[0]] {
			l.blocks[pending[0]], pending = true, append(pending, pending[0].Preds...)
		}
	}
	return l
}

// turn runs one turn. It returns the paths that go round again, as they are at the start of the next, and those that leave.
func (e *evaluator) turn(p *path, l *loop) (again []*path, exits []stop) {
	for _, end := range e.run(p, l.header, 0, l) {
		switch {
		case e.isDead(end.path):
		case end.to == l.header:
			e.enter(end.path, end.from, end.to)
			again = append(again, end.path)
		default:
			exits = append(exits, end)
		}
	}
	return again, exits
}

// runLoop returns the ways out of a loop.
func (e *evaluator) runLoop(p *path, l *loop) []stop {
	allowed := e.allowed
	if exits, ok := e.unroll(p, l); ok {
		return exits
	}
	in := &induction{evaluator: e, entry: p, loop: l, k: e.newSymbol(), hypotheses: map[variable]hypothesis{}}
	for first := true; ; first = false {
		e.allowed = allowed
		if exits, proved := in.try(first); proved {
			return exits
		}
	}
}

// unroll runs a loop whose course depends only on constants and on bytes of the subject, as a search in a table does.
func (e *evaluator) unroll(p *path, l *loop) (all []stop, ok bool) {
	pending := []*path{e.fork(p)}
	for turns := 0; len(pending) > 0; turns++ {
		again, exits := e.turn(pending[0], l)
		if turns == mostUnrolled || slices.ContainsFunc(again, func(q *path) bool { return q.forks > p.forks }) {
			return nil, false
		}
		for _, q := range again {
			q.work += cheapWork
			q.facts = slices.DeleteFunc(slices.Clone(q.facts), sum.isConstant)
		}
		pending, all = append(pending[1:], again...), append(all, exits...)
	}
	return all, true
}

// variable is a phi or a cell, or a field or an element of one.
type variable struct {
	holder any
	steps  string
}

func (v variable) part(i int) variable { return variable{v.holder, v.steps + "." + strconv.Itoa(i)} }

// hypothesis says what a variable is after k turns.
type hypothesis struct {
	kind hypothesisKind
	step int64
	from sum
}

// The kinds are in the order in which they are tried.
type hypothesisKind int

const (
	staysSame  hypothesisKind = iota
	counts                    // its first value plus k times step
	copies                    // its first value followed by subject[from:from+k]
	staysOwn                  // some slice that the code has made
	isAnything                // nothing is known
)

type induction struct {
	*evaluator
	entry      *path
	loop       *loop
	k          sum
	hypotheses map[variable]hypothesis
	// bounds are sums of k and older symbols that are not negative at the start of each turn.
	bounds []sum
}

// try runs one turn under the hypotheses, and weakens those that do not hold.
func (in *induction) try(first bool) (exits []stop, proved bool) {
	start := in.fork(in.entry)
	start.facts = append(start.facts, in.bounds...)
	for _, phi := range phisOf(in.loop.header) {
		start.values[phi] = in.assume(start, variable{holder: phi}, in.entry.values[phi])
	}
	for c, before := range in.entry.heap {
		start.heap[c] = in.assume(start, variable{holder: c}, before)
	}
	known, spent := len(start.facts), len(start.spent)
	again, exits := in.turn(start, in.loop)
	hypotheses, bounds := maps.Clone(in.hypotheses), len(in.bounds)
	weakened, work := false, 0
	for _, p := range again {
		if in.fitsProbe(p) {
			weakened = !in.holds(p, hypotheses, true) || weakened
			in.bounds = slices.DeleteFunc(in.bounds, func(bound sum) bool { return !in.keeps(p, bound) })
			work = max(work, p.work-in.entry.work)
		}
	}
	weakened = weakened || len(in.bounds) < bounds
	if first && weakened {
		in.guessBounds(again, known)
	}
	if weakened {
		return nil, false
	}
	at := in.loop.header.Parent().Pos()
	for _, p := range again {
		switch {
		case !in.holds(p, hypotheses, false) || slices.ContainsFunc(in.bounds, func(bound sum) bool { return !in.keeps(p, bound) }):
			in.reject(p, "has a loop that whet cannot follow", at)
		case slices.ContainsFunc(p.spent[spent:], func(b *buffer) bool { return b.since < in.k.newest() }):
			in.reject(p, "appends to one slice on every turn", at)
		case !slices.ContainsFunc(p.facts[known:], in.limitsTurns):
			in.reject(p, "has a loop that may not end", at)
		}
	}
	for _, exit := range exits {
		exit.work += work
	}
	return exits, true
}

// limitsTurns reports whether a fact can hold for only so many turns.
func (in *induction) limitsTurns(fact sum) bool {
	return fact.newest() == in.k.newest() && fact.factorOf(in.k.newest()) < 0
}

// keeps reports whether a bound holds at the start of the next turn.
func (in *induction) keeps(p *path, bound sum) bool {
	return p.knows(bound.offset(bound.factorOf(in.k.newest())))
}

// guessBounds takes each test that the first turn has passed for one that has one less to spare on each later turn.
func (in *induction) guessBounds(again []*path, known int) {
	for _, p := range again {
		for _, fact := range p.facts[known:] {
			bound := fact.offset(1).minus(in.k)
			if fact.newest() < in.k.newest() && in.entry.knows(fact.offset(1)) && !slices.ContainsFunc(in.bounds, bound.equals) {
				in.bounds = append(in.bounds, bound)
			}
		}
	}
}

// assume returns the value of a variable after k turns.
func (in *induction) assume(p *path, v variable, first value) value {
	h := in.hypotheses[v]
	if parts, ok := first.(aggregate); ok && h.kind == staysSame {
		assumed := make(aggregate, len(parts))
		for i, part := range parts {
			assumed[i] = in.assume(p, v.part(i), part)
		}
		return assumed
	}
	if h.kind == staysSame {
		return first
	}
	// The loop takes over the spare capacity of a slice that it changes.
	canAppend := is[null](first)
	if t, ok := first.(text); ok && t.buffer != nil {
		canAppend = p.spend(t.buffer)
	}
	switch h.kind {
	case counts:
		return first.(sum).plusTimes(h.step, in.k)
	case copies:
		t := h.copied(p, first, in.k)
		if canAppend {
			t.buffer = in.newBuffer()
		}
		return t
	}
	return &unknown{own: h.kind == staysOwn}
}

func (h hypothesis) copied(p *path, first value, turns sum) text {
	t, _ := asText(first)
	return p.join(t, subjectPart(h.from, h.from.plus(turns)))
}

// holds reports whether all variables are as the hypotheses say at the end of a turn. If weaken is set, those that are
// not get the next hypothesis.
func (in *induction) holds(p *path, hypotheses map[variable]hypothesis, weaken bool) bool {
	all := true
	var buffers []*buffer
	var check func(v variable, first, now value)
	check = func(v variable, first, now value) {
		h := hypotheses[v]
		before, wasAggregate := first.(aggregate)
		if after, ok := now.(aggregate); ok && wasAggregate && h.kind == staysSame {
			for i := range before {
				check(v.part(i), before[i], after[i])
			}
			return
		}
		fits := in.fits(p, h, first, now)
		if t, ok := now.(text); ok && h.kind == copies && hasBuffer(first) {
			// On the next turn it will be taken to have spare capacity of its own.
			fits = fits && t.buffer != nil && t.buffer.since >= in.k.newest() && !slices.Contains(p.spent, t.buffer) && !slices.Contains(buffers, t.buffer)
			buffers = append(buffers, t.buffer)
		}
		if !fits {
			all = false
			if next := in.weaker(p, h, first, now); weaken && next.kind > in.hypotheses[v].kind {
				in.hypotheses[v] = next
			}
		}
	}
	for _, phi := range phisOf(in.loop.header) {
		check(variable{holder: phi}, in.entry.values[phi], p.values[phi])
	}
	for c, first := range in.entry.heap {
		check(variable{holder: c}, first, p.heap[c])
	}
	return all
}

func hasBuffer(v value) bool {
	t, ok := v.(text)
	return is[null](v) || (ok && t.buffer != nil)
}

func (in *induction) fits(p *path, h hypothesis, first, now value) bool {
	next := in.k.offset(1)
	switch h.kind {
	case staysSame:
		return in.same(p, first, now)
	case counts:
		return in.same(p, first.(sum).plusTimes(h.step, next), now)
	case copies:
		t, ok := now.(text)
		return ok && p.sameText(t, h.copied(p, first, next))
	case staysOwn:
		return isOwn(now)
	}
	return true
}

func isOwn(slice value) bool {
	u, ok := slice.(*unknown)
	return is[null](slice) || (ok && u.own && u.parts == nil)
}

// weaker returns the hypothesis that one turn suggests, in place of one that did not hold.
func (in *induction) weaker(p *path, h hypothesis, first, now value) hypothesis {
	if table, ok := now.(varying); ok {
		now = number(table.of[in.probe])
	}
	before, wasSum := first.(sum)
	after, isSum := now.(sum)
	if step := after.minus(before); h.kind == staysSame && wasSum && isSum && step.isConstant() && step.constant != 0 &&
		before.plusTimes(step.constant, in.k).isSmall() {
		return hypothesis{kind: counts, step: step.constant}
	}
	_, wasText := asText(first)
	if t, ok := now.(text); ok && wasText && h.kind == staysSame && len(t.pieces) > 0 {
		last := t.pieces[len(t.pieces)-1]
		if from := last.high.offset(-1); !last.isLiteral() && from.newest() < in.k.newest() && p.knows(from) {
			return hypothesis{kind: copies, from: from}
		}
	}
	if h.kind < staysOwn && isOwn(first) && isOwn(now) {
		return hypothesis{kind: staysOwn}
	}
	return hypothesis{kind: isAnything}
}

func (e *evaluator) newBuffer() *buffer { return &buffer{since: e.symbols} }

// spend uses up the spare capacity of a slice, and reports whether it had any that was not used yet.
func (p *path) spend(b *buffer) bool {
	if b == nil || slices.Contains(p.spent, b) {
		return false
	}
	p.spent = append(p.spent, b)
	return true
}
