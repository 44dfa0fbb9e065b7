package partial

import (
	"go/token"
	"go/types"
	"maps"
	"slices"
	"unicode/utf8"

	"golang.org/x/tools/go/ssa"

	"whet.example/whet/internal/analysis/effects"
)

// This file follows the paths through a function, and keeps what is known on each.

// mostSteps bounds the time of one evaluation. A fork counts for the state that it copies.
const mostSteps = 150_000

// evaluator is one evaluation.
type evaluator struct {
	bodies effects.Bodies
	// allowed is the set of bytes that the subject is assumed to be made of. It always has the probe.
	allowed ByteSet
	probe   byte
	subject subjectCode
	// resultTypes are those of the code.
	resultTypes []types.Type
	symbols     symbol
	steps       int
	// outer has the values that were worked out before the code, and the package variables.
	outer map[ssa.Value]value
	// needed names the pointers that the code follows without a test for nil.
	needed []string
	// flags and unsettled are those of the question.
	flags     map[string]bool
	unsettled func(name string)
	// skipped is set if the code is a run of statements.
	skipped *statements
	// until, if set, is the last instruction of the code.
	until   ssa.Instruction
	calling []*ssa.Function
	// checked has the functions that are the same in all builds.
	checked map[*ssa.Function]bool
	// visited has the positions in the outermost function that the probe can reach.
	visited map[token.Pos]bool
}

// path is the state of one way through the code.
type path struct {
	values map[ssa.Value]value
	heap   map[*cell]value
	// facts are sums that are not negative.
	facts []sum
	// bytes are what the branches have said of single bytes of the subject.
	bytes []byteFact
	// set says whether an unknown is true, or is not nil.
	set   map[*unknown]bool
	spent []*buffer
	// forks counts the branches that were taken both ways, other than those on a byte.
	forks int
	// work estimates the cost of the path: see Outcome.Work.
	work int
}

type byteFact struct {
	index sum
	among ByteSet
}

// stop is the end of a path: a return, or an edge that leaves a turn of a loop.
type stop struct {
	*path
	from, to *ssa.BasicBlock
	results  []value
	at       token.Pos // of the return
}

// obstacle is why one path cannot be skipped, and failure is why none can. Both are passed by a panic.
type (
	obstacle string
	failure  struct {
		obstacle
		at token.Pos
	}
)

const tooManyPaths = obstacle("has too many paths to follow")

func (o obstacle) Error() string { return string(o) }

func (e *evaluator) newSymbol() sum {
	e.symbols++
	return sum{terms: []term{{e.symbols, 1}}}
}

func (e *evaluator) fork(p *path) *path {
	e.steps += (len(p.values) + len(p.heap)) / 8
	q := *p
	q.values, q.heap, q.set = maps.Clone(p.values), maps.Clone(p.heap), maps.Clone(p.set)
	q.facts, q.bytes, q.spent = slices.Clip(p.facts), slices.Clip(p.bytes), slices.Clip(p.spent)
	return &q
}

// knows reports whether a sum is sure not to be negative.
func (p *path) knows(s sum) bool { return follows(s, p.facts) }

func (p *path) areEqual(a, b sum) bool { return p.knows(a.minus(b)) && p.knows(b.minus(a)) }

// possible returns what the subject's byte at an index can be.
func (e *evaluator) possible(p *path, index sum) ByteSet {
	set := e.allowed
	for _, fact := range p.bytes {
		if fact.index.equals(index) {
			set = set.And(fact.among)
		}
	}
	return set
}

// exclude narrows the set of bytes, unless that would lose the probe.
func (e *evaluator) exclude(bytes ByteSet) bool {
	if bytes.Has(e.probe) {
		return false
	}
	e.allowed = e.allowed.Without(bytes)
	return true
}

// fitsProbe reports whether a subject made only of the probe can take a path.
func (e *evaluator) fitsProbe(p *path) bool {
	return !slices.ContainsFunc(p.bytes, func(fact byteFact) bool { return !fact.among.Has(e.probe) })
}

// isDead reports whether a path needs a byte that is no longer in the set.
func (e *evaluator) isDead(p *path) bool {
	return slices.ContainsFunc(p.bytes, func(fact byteFact) bool { return e.possible(p, fact.index) == ByteSet{} })
}

// reject narrows the set of bytes so that no subject takes a path. The evaluation fails if the probe can take it.
func (e *evaluator) reject(p *path, why obstacle, at token.Pos) {
	if e.isDead(p) {
		return
	}
	for _, fact := range slices.Backward(p.bytes) {
		if e.exclude(e.possible(p, fact.index)) {
			return
		}
	}
	panic(failure{why, at})
}

// attempt runs a part of the evaluation that may fail without ending it. The set of bytes is then as it was before.
func (e *evaluator) attempt(part func()) (failed *failure) {
	allowed, calling := e.allowed, e.calling
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			failed, e.allowed, e.calling = &r, allowed, calling
		default:
			panic(r)
		}
	}()
	part()
	return nil
}

// run follows a path from an instruction to all its ends. Within a loop, those are the ends of one turn.
func (e *evaluator) run(p *path, block *ssa.BasicBlock, from int, within *loop) (stops []stop) {
	var at token.Pos
	defer func() {
		switch r := recover().(type) {
		case nil:
		case obstacle:
			e.reject(p, r, at)
		default:
			panic(r)
		}
	}()
	for i := from; ; i++ {
		if i > from && block.Instrs[i-1] == e.until {
			return []stop{e.finish(p)}
		}
		instr := block.Instrs[i]
		if e.endsSkipped(instr) {
			return []stop{{path: p}}
		}
		if instr.Pos().IsValid() && !is[*ssa.Phi](instr) {
			at = instr.Pos()
			if len(e.calling) == 1 && e.fitsProbe(p) {
				e.visited[at] = true
			}
		}
		e.steps++
		if e.steps > mostSteps {
			panic(failure{tooManyPaths, at})
		}
		switch in := instr.(type) {
		case *ssa.Jump:
			return e.jump(p, block, block.Succs[0], within)
		case *ssa.If:
			for side, q := range e.branch(p, e.get(p, in.Cond)) {
				if q != nil && !e.isDead(q) {
					stops = append(stops, e.jump(q, block, block.Succs[side], within)...)
				}
			}
			return stops
		case *ssa.Return:
			return []stop{{path: p, results: e.getAll(p, in.Results), at: in.Pos()}}
		case *ssa.Call:
			for _, end := range e.call(p, in) {
				end.values[in] = tuple(end.results)
				if len(end.results) == 1 {
					end.values[in] = end.results[0]
				}
				if instr == e.until {
					stops = append(stops, e.finish(end.path))
				} else {
					stops = append(stops, e.run(end.path, block, i+1, within)...)
				}
			}
			return stops
		default:
			e.execute(p, instr)
		}
	}
}

// finish ends a path at the last instruction of an expression.
func (e *evaluator) finish(p *path) stop {
	return stop{path: p, results: []value{p.values[e.until.(ssa.Value)]}}
}

// jump follows an edge.
func (e *evaluator) jump(p *path, from, to *ssa.BasicBlock, within *loop) (stops []stop) {
	if within != nil && (to == within.header || !within.blocks[to]) {
		return []stop{{path: p, from: from, to: to}}
	}
	e.enter(p, from, to)
	inner := loopAt(to)
	if inner == nil {
		return e.run(p, to, 0, within)
	}
	if e.skipped != nil && inner.blocks[e.skipped.start] {
		return []stop{{path: p}} // the loop around the statements starts its next turn
	}
	for _, exit := range e.runLoop(p, inner) {
		if exit.to == nil {
			panic(failure{notFollowed, exit.at}) // part of the loop is not among the statements
		}
		if !e.isDead(exit.path) {
			stops = append(stops, e.jump(exit.path, exit.from, exit.to, within)...)
		}
	}
	return stops
}

// enter gives the phis of a block their values, all at once.
func (e *evaluator) enter(p *path, from, to *ssa.BasicBlock) {
	edge, phis := slices.Index(to.Preds, from), phisOf(to)
	values := make([]value, len(phis))
	for i, phi := range phis {
		values[i] = e.get(p, phi.Edges[edge])
	}
	for i, phi := range phis {
		p.values[phi] = values[i]
	}
}

func phisOf(block *ssa.BasicBlock) (phis []*ssa.Phi) {
	for _, instr := range block.Instrs {
		if phi, ok := instr.(*ssa.Phi); ok {
			phis = append(phis, phi)
		}
	}
	return phis
}

// branch returns the path on which a bool is true and the one on which it is false. Either is nil if there is none.
func (e *evaluator) branch(p *path, v value) (sides [2]*path) {
	if u, ok := v.(*unknown); ok {
		v = condition{kind: subjectIsSet, subject: u}
	}
	if known, ok := e.settle(p, v).(sum); ok && known.isConstant() {
		sides[1-known.constant] = p
	} else {
		sides = [2]*path{e.fork(p), e.fork(p)}
	}
	forked := sides[0] != nil && sides[1] != nil
	for side, q := range sides {
		if q == nil {
			continue
		}
		switch v := v.(type) {
		case varying:
			if forked {
				q.bytes = append(q.bytes, byteFact{v.index, BytesWhere(func(c byte) bool { return (v.of[c] != 0) == (side == 0) })})
			}
			continue
		case condition:
			q.learn(v, side == 0)
			if forked && e.unsettled != nil && v.subject != nil && v.subject.flag() != "" {
				e.unsettled(v.subject.flag())
			}
		}
		q.forks += int(bit(forked))
	}
	return sides
}

func (p *path) learn(c condition, holds bool) {
	holds = holds != c.negated
	opposite := sum{}.minus(c.sum)
	var facts []sum
	switch {
	case c.kind == subjectIsSet:
		p.set[c.subject] = holds
	case c.kind == sumIsNotNegative && holds:
		facts = []sum{c.sum}
	case c.kind == sumIsNotNegative:
		facts = []sum{opposite.offset(-1)}
	case holds:
		facts = []sum{c.sum, opposite}
	case p.knows(c.sum):
		facts = []sum{c.sum.offset(-1)}
	case p.knows(opposite):
		facts = []sum{opposite.offset(-1)}
	}
	p.facts = append(p.facts, facts...)
}

// settle returns a constant for a value that can be only one on a path, and otherwise the value itself.
func (e *evaluator) settle(p *path, v value) value {
	switch v := v.(type) {
	case varying:
		bytes := e.possible(p, v.index).List()
		if len(bytes) > 0 && !slices.ContainsFunc(bytes, func(c byte) bool { return v.of[c] != v.of[bytes[0]] }) {
			return number(v.of[bytes[0]])
		}
	case condition:
		var yes, no bool
		below, above := sum{}.minus(v.sum).offset(-1), v.sum.offset(-1)
		switch v.kind {
		case subjectIsSet:
			set, known := p.set[v.subject]
			if assumed, ok := e.flags[v.subject.flag()]; ok {
				set, known = assumed, true
			}
			yes, no = set || v.subject.notNil, known && !set
		case sumIsNotNegative:
			yes, no = p.knows(v.sum), p.knows(below)
		case sumIsZero:
			yes, no = p.areEqual(v.sum, sum{}), p.knows(below) || p.knows(above)
		}
		if yes || no {
			return truth(yes != v.negated)
		}
	}
	return v
}

// typicalByte returns the probe, or else the first byte that the subject can have at an index.
func (e *evaluator) typicalByte(p *path, index sum) byte {
	possible := e.possible(p, index)
	if possible.Has(e.probe) {
		return e.probe
	}
	if possible == (ByteSet{}) {
		panic(obstacle("cannot be reached"))
	}
	return possible.List()[0]
}

// pin makes a constant of a varying number, by narrowing the set of bytes to those for which it is as for the probe.
func (e *evaluator) pin(p *path, v value) value {
	table, ok := v.(varying)
	if !ok {
		return v
	}
	want := table.of[e.typicalByte(p, table.index)]
	e.exclude(e.possible(p, table.index).And(BytesWhere(func(c byte) bool { return table.of[c] != want })))
	return number(want)
}

// choose applies a function to a number that is a constant or varies. If its results are not all constants,
// the set of bytes is narrowed to those that give the same one.
func (e *evaluator) choose(p *path, v value, f func(int64) value) value {
	if known, ok := e.settle(p, v).(sum); ok && known.isConstant() {
		return f(known.constant)
	}
	table, ok := v.(varying)
	if !ok {
		return &unknown{}
	}
	possible, typical := e.possible(p, table.index), f(table.of[e.typicalByte(p, table.index)])
	result := varying{table.index, new([utf8.RuneSelf]int64)}
	e.steps += utf8.RuneSelf / 8
	for _, c := range possible.List() {
		n, ok := f(table.of[c]).(sum)
		if !ok || !n.isConstant() {
			if is[*unknown](typical) {
				return &unknown{}
			}
			others := BytesWhere(func(c byte) bool { return possible.Has(c) && !e.same(p, f(table.of[c]), typical) })
			if !e.exclude(others) {
				return &unknown{}
			}
			return typical
		}
		result.of[c] = n.constant
	}
	return result
}

// combine applies a function to two numbers that are constants, or that vary with the same byte.
func (e *evaluator) combine(p *path, a, b value, f func(x, y int64) value) value {
	left, leftVaries := a.(varying)
	right, rightVaries := b.(varying)
	if leftVaries && rightVaries {
		if !left.index.equals(right.index) {
			return &unknown{}
		}
		return e.choose(p, byteAt(left.index), func(c int64) value { return f(left.of[c], right.of[c]) })
	}
	if rightVaries {
		a, b = b, a
	}
	fixed, ok := e.settle(p, b).(sum)
	if !ok || !fixed.isConstant() {
		return &unknown{}
	}
	return e.choose(p, a, func(x int64) value {
		if rightVaries {
			return f(fixed.constant, x)
		}
		return f(x, fixed.constant)
	})
}
