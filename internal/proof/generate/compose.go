package generate

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	"whet.example/whet/internal/proof/inside/wire"
)

// builder makes one script. It owns every node of its steps.
type builder struct {
	*Generator
	target *target
	public bool // the script has to be public
	noReal bool // it may not name real values

	steps []wire.Step
	fail  string
	vars  []variable // those that the steps declare
	// reduces is set if the script is a shorter form of a seed.
	reduces *reduction

	budget  int  // how many more values an argument may have; the rest stay zero
	nesting int  // how many constructors wait for their arguments
	stuck   bool // a value was needed that this kind of script cannot get
	spare   bool // slices get spare capacity
	inMade  bool // the value is part of a made-up type, whose functions are never nil

	// A script uses its values again, so that keys meet and elements tie.
	reuse   float64
	texts   []string
	numbers []int64
	// few limits it to a few short texts and small numbers, so that a structure fills up and its keys recur.
	few bool
}

type variable struct {
	name     string
	typ      int
	isResult bool
}

const mostSteps = 60

func (g *Generator) newBuilder(t *target, public bool) *builder {
	b := &builder{Generator: g, target: t, public: public}
	b.reuse, b.spare = pick(b, []float64{0, 0.4, 0.8}), b.oneIn(4)
	return b
}

func (b *builder) script() wire.Script { return wire.Script{Steps: b.steps, Fail: b.fail} }

func (b *builder) oneIn(n int) bool { return b.rand.IntN(n) == 0 }

func pick[T any](b *builder, list []T) T { return list[b.rand.IntN(len(list))] }

// pickEarly prefers the start of a list.
func pickEarly[T any](b *builder, list []T) T { return list[b.rand.IntN(1+b.rand.IntN(len(list)))] }

// weighted chooses an index below n, or returns -1 if all weights are zero.
func weighted(random *rand.Rand, n int, weight func(int) int) int {
	total := 0
	for i := range n {
		total += weight(i)
	}
	if total == 0 {
		return -1
	}
	left := random.IntN(total)
	for i := range n {
		if left -= weight(i); left < 0 {
			return i
		}
	}
	return -1
}

// usable returns the ops of a list that this kind of script may call.
func (b *builder) usable(ops []int) []int {
	private := func(op int) bool { return !b.mayBePublic(op) }
	if !b.public || !slices.ContainsFunc(ops, private) {
		return ops
	}
	return slices.DeleteFunc(slices.Clone(ops), private)
}

// compose makes a new script around a call that leads to the target, and reports whether it could.
func (b *builder) compose() bool {
	leading := b.usable(b.target.leading)
	if len(leading) == 0 {
		return false
	}
	main := pickEarly(b, leading)
	if !b.public && b.oneIn(2) {
		main = leading[0]
	}
	related := b.usable(b.target.related)
	length := pick(b, []int{1, 1, 1, 2, 2, 4})
	if len(related) > 0 && !b.oneIn(4) || b.plan.Ops[main].Method && b.oneIn(2) {
		length = 1 + b.rand.IntN(pick(b, []int{3, 3, 6, 6, 12, 30}))
		if b.few = b.oneIn(3); b.few {
			length += 6
		}
	}
	other := func() int {
		if len(related) == 0 || b.oneIn(len(related)+1) {
			return main
		}
		return pickEarly(b, related)
	}
	// One op is called most often, so that some scripts fill a structure before they look at it.
	frequent := other()
	if op := other(); b.few && len(b.signature(op).In) > len(b.signature(frequent).In) {
		frequent = op // what stores a value takes more arguments than what asks for one
	}
	mainAt, last := b.rand.IntN(length), -1
	if !b.plan.Ops[main].Method && b.oneIn(2) {
		mainAt = 0 // it may make what the others work on
	}
	for i := 0; i < length && (len(b.steps) < mostSteps || last < 0); i++ {
		switch {
		case i == mainAt || b.oneIn(4):
			if !b.step(main) {
				return false
			}
			last = b.lastCall()
		case b.oneIn(2):
			b.step(frequent)
		default:
			b.step(other())
		}
	}
	b.observeStep(last, 2)
	for range min(len(related), b.rand.IntN(4)) {
		b.step(pickEarly(b, related))
	}
	for b.readClock && b.oneIn(3) {
		b.addWait()
	}
	return true
}

// lastCall is the index of the last step that calls an op.
func (b *builder) lastCall() int {
	i := len(b.steps) - 1
	for i > 0 && b.steps[i].Op < 0 {
		i--
	}
	return i
}

// step adds a call that is like an earlier one, like a real one, or new. It reports whether it could.
func (b *builder) step(op int) bool {
	var earlier []int
	for i, s := range b.steps {
		if s.Op == op {
			earlier = append(earlier, i)
		}
	}
	ok := true
	if len(earlier) > 0 && b.oneIn(2) && (!b.few || b.oneIn(4)) {
		b.nearCopy(pick(b, earlier))
	} else {
		ok = b.call(op, nil)
	}
	if ok && !b.spare && b.oneIn(5) {
		b.steps[b.lastCall()].Then = pick(b, thens)
	}
	return ok
}

var thens = []string{wire.ChangeArguments, wire.ChangeResults, wire.AppendToResults}

// call adds a step, after any that make its arguments, and then calls the functions that it returns.
// The receiver may be nil. If it cannot get an argument it adds nothing, and returns false.
func (b *builder) call(op int, receiver *wire.Node) bool {
	steps, vars, wasStuck, budget := len(b.steps), len(b.vars), b.stuck, b.budget
	defer func() { b.stuck, b.budget = wasStuck, budget }()
	b.stuck = false

	// A constructor more often starts from a real call, since it rejects most made-up input.
	var model []sample
	if calls := b.calls[op]; len(calls) > 0 && (b.nesting > 0 && !b.oneIn(4) || !b.few && b.oneIn(2)) {
		model = pick(b, calls)
	}
	in := b.signature(op).In
	args := make([]*wire.Node, len(in))
	for i, t := range in {
		b.budget = fullBudget
		var from *wire.Node
		if i < len(model) && b.mayUse(model[i]) && !b.oneIn(8) {
			from = model[i].node
		}
		switch allowed := b.plan.Ops[op].Constants[i]; {
		case i == 0 && receiver != nil:
			args[i] = receiver
		case i == 0 && b.plan.Ops[op].Method:
			args[i] = b.receiver(op, t, from)
		case len(allowed) > 0:
			args[i] = constantNode(pick(b, allowed), b.typ(t).Kind)
		case from != nil:
			args[i] = b.copyOf(from, t)
		default:
			args[i] = b.draw(t, 0)
		}
	}
	if b.stuck {
		b.steps, b.vars = b.steps[:steps], b.vars[:vars]
		return false
	}
	if b.plan.Ops[op].Method && len(args) > 0 && namesResult(args[0]) && b.oneIn(8) {
		b.assign(args[0].Ref)
	}
	b.add(wire.Step{Op: op, Args: args})
	if b.nesting == 0 {
		b.callResults(len(b.steps)-1, 2)
	}
	return true
}

func (b *builder) mayUse(s sample) bool {
	if s.node == nil || b.public && !s.public {
		return false
	}
	return !b.noReal || !namesReal(s.node)
}

func namesReal(n *wire.Node) bool {
	return n != nil && (n.Real != "" || slices.ContainsFunc(n.Kids, namesReal))
}

// copyOf copies a sample, sometimes with an edit.
func (b *builder) copyOf(from *wire.Node, t int) *wire.Node {
	n := cloneNode(from)
	n.Name, n.Private = "", false
	if b.oneIn(3) {
		b.editPart(n, t, 1)
	}
	return n
}

// add gives a step its ID, and declares its variables.
func (b *builder) add(step wire.Step) {
	step.ID = b.newID()
	b.steps = append(b.steps, step)
	b.declare(len(b.steps) - 1)
}

func (b *builder) declare(i int) {
	step := b.steps[i]
	for k, t := range b.argTypes(b.steps, i) {
		if k < len(step.Args) && step.Args[k].Ref == "" && step.Op != wire.Assign {
			b.vars = append(b.vars, variable{argName(step.ID, k), t, false})
		}
	}
	for k, t := range b.resultTypes(b.steps, i) {
		b.vars = append(b.vars, variable{resultName(step.ID, k), t, true})
	}
}

// callResults calls each function that a step returns twice, since it may keep state.
func (b *builder) callResults(i, levels int) {
	for k, t := range b.resultTypes(b.steps, i) {
		if b.typ(t).Kind != reflect.Func || levels == 0 {
			continue
		}
		b.stuck = false
		args := []*wire.Node{{Ref: resultName(b.steps[i].ID, k)}}
		for _, in := range b.typ(t).In {
			b.budget = fullBudget
			args = append(args, b.draw(in, 0))
		}
		if b.stuck {
			continue
		}
		b.add(wire.Step{Op: wire.CallFirst, Args: args})
		first := len(b.steps) - 1
		b.nearCopy(first)
		b.callResults(first, levels-1)
	}
}

// observeStep calls some methods of a step's results and receiver, and of what those return in turn.
func (b *builder) observeStep(i, levels int) {
	step := b.steps[i]
	for k, t := range b.resultTypes(b.steps, i) {
		b.observe(variable{resultName(step.ID, k), t, true}, 1+b.rand.IntN(2*levels), levels)
	}
	if step.Op >= 0 && b.plan.Ops[step.Op].Method && len(step.Args) > 0 && levels > 1 {
		name := step.Args[0].Ref
		if name == "" {
			name = argName(step.ID, 0)
		}
		if t := b.variableType(b.steps, name); t != unknown {
			b.observe(variable{trimOperator(name), t, namesResult(step.Args[0])}, b.rand.IntN(3), 1)
		}
	}
}

func (b *builder) observe(v variable, count, levels int) {
	methods := b.usable(b.methods[b.base(v.typ)])
	for range min(count, len(methods)) {
		op := pick(b, methods)
		if other := pick(b, methods); len(b.signature(other).In) < len(b.signature(op).In) {
			op = other // a method with fewer arguments is more likely to report than to change
		}
		ref := b.refTo(v, b.signature(op).In[0])
		if len(b.steps) >= mostSteps || ref == "" || b.public && !b.publicOp(op) && !v.isResult {
			continue
		}
		if b.call(op, &wire.Node{Ref: ref}) && levels > 1 {
			b.observeStep(b.lastCall(), levels-1)
		}
	}
}

// assign sets one of the exported fields that the target reads, if a variable has any.
func (b *builder) assign(ref string) {
	if len(b.target.Fields) == 0 {
		return
	}
	name := trimOperator(ref)
	f := b.field(b.base(b.variableType(b.steps, name)), pick(b, b.target.Fields))
	if f.Type == unknown || f.Private {
		return
	}
	b.budget = fullBudget
	if value, ok := b.tryDraw(f.Type, 1); ok {
		value.Name = f.Name
		b.add(wire.Step{Op: wire.Assign, Args: []*wire.Node{{Ref: name}, value}})
	}
}

// addWait moves the clock before one step, by a usual span or by about one that the code names.
func (b *builder) addWait() {
	const year = 365 * 24 * time.Hour
	wait := pick(b, []time.Duration{
		time.Millisecond, 100 * time.Millisecond, time.Second, 10 * time.Second, time.Minute, 10 * time.Minute,
		time.Hour, 24 * time.Hour, 31 * 24 * time.Hour, year, 20 * year,
	})
	if ints := b.target.own.ints; len(ints) > 0 && b.oneIn(2) {
		n := pick(b, ints)
		unit := int64(1)
		if n < int64(time.Millisecond) {
			unit = int64(pick(b, []time.Duration{time.Millisecond, time.Second, time.Second, time.Minute, time.Hour}))
		}
		if named := time.Duration(n * unit); n > 0 && named < 20*year {
			wait = named + pick(b, []time.Duration{0, 1, -1, time.Millisecond, -named / 2, named / 2})
		}
	}
	i := len(b.steps) - 1
	if i > 1 && b.oneIn(2) {
		i = 1 + b.rand.IntN(i)
	}
	b.steps[i].Wait = wait
}
