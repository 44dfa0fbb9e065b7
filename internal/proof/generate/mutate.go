package generate

import (
	"reflect"
	"slices"
	"strconv"

	"whet.example/whet/internal/proof/inside/wire"
)

// load replaces the builder's script with a copy of another.
func (b *builder) load(s wire.Script) {
	s = clone(s)
	b.steps, b.fail, b.vars = s.Steps, s.Fail, nil
	b.texts, b.numbers = nil, nil
	const mostRemembered = 32
	s.Walk(func(n *wire.Node) {
		if isText(n) && len(n.Text) <= longestWord && len(b.texts) < mostRemembered {
			b.texts = append(b.texts, string(n.Text))
		} else if isNumber(n) && len(b.numbers) < mostRemembered {
			b.numbers = append(b.numbers, int64(n.Bits))
		}
	})
}

// insertAt runs a function with the script cut off before a step, so that what it adds comes before
// that step, and uses only earlier variables.
func (b *builder) insertAt(i int, add func()) {
	rest := b.steps[i:]
	b.steps, b.vars = b.steps[:i:i], b.vars[:0]
	for k := range b.steps {
		b.declare(k)
	}
	b.budget, b.stuck = fullBudget, false
	add()
	b.steps = append(b.steps, rest...)
}

// mutate makes a few changes to a copy of a kept script.
func (b *builder) mutate(e *entry) {
	e.picks++
	b.load(e.script)
	if e.size > largeScript && (b.allowance <= 0 || b.oneIn(2)) {
		b.reduce(largeScript / 4)
	}
	for range pick(b, []int{1, 1, 1, 1, 2, 2, 3, 5}) {
		if !b.editSteps(e) {
			b.editArgument()
		}
	}
}

// editSteps sometimes changes something other than one argument, and reports whether it did.
func (b *builder) editSteps(e *entry) bool {
	i := b.rand.IntN(len(b.steps))
	switch n := b.rand.IntN(100); {
	case n < 8:
		return len(e.operands) > 0 && b.useOperands(pickEarly(b, e.operands), b.rand.IntN(operandRounds))
	case n < 16:
		return b.repeatStep()
	case n < 22:
		return b.insertCall()
	case n < 25:
		return b.extend()
	case n < 30:
		return b.dropSteps()
	case n < 32 && b.public:
		b.steps[i].Then = pick(b, thens)
		return b.oneIn(2) || b.repeatStep()
	case n < 34 && i > 0:
		swapped := slices.Clone(b.steps)
		swapped[i-1], swapped[i] = swapped[i], swapped[i-1]
		if len(b.playable(swapped)) == len(b.steps) {
			b.steps = swapped
			return true
		}
	case n < 36 && len(b.steps[i].Args) > 0 && b.steps[i].Args[0].Ref != "":
		ref, before := b.steps[i].Args[0].Ref, len(b.steps)
		b.insertAt(i, func() { b.assign(ref) })
		return len(b.steps) > before
	case n < 42 && e.readClock:
		b.addWait()
		return true
	case n >= 42 && n < 46 && len(e.failable) > 0:
		b.fail = pick(b, e.failable)
		return true
	case n >= 46 && n < 56 && b.fail != "":
		b.fail = ""
	case n >= 56 && n < 62:
		return b.makeAlike(b.steps[i])
	}
	return false
}

// makeAlike makes two values of one step equal or nearly so, which is where code that compares them does most.
func (b *builder) makeAlike(step wire.Step) bool {
	leaves := appendLeaves(nil, &wire.Node{Kids: step.Args})
	if len(leaves) < 2 {
		return false
	}
	i := b.rand.IntN(len(leaves))
	from, to := leaves[i], leaves[(i+1+b.rand.IntN(1+b.rand.IntN(len(leaves)-1)))%len(leaves)]
	if from.Kind != to.Kind || from.Whole != to.Whole {
		return false
	}
	to.Text, to.Bits = from.Text, from.Bits
	switch n := b.rand.IntN(3); {
	case n == 0 && from.Whole:
		pair := pick(b, lookalikes)
		from.Text, to.Text = slices.Concat(from.Text, []byte(pair[0])), slices.Concat(from.Text, []byte(pair[1]))
	case n == 1 && from.Whole:
		to.Text = []byte(b.nearText(string(from.Text)))
	case n == 1 && isNumber(to):
		setInt(to, b.nearInt(int64(from.Bits)))
	}
	return true
}

// insertCall adds a call of a related or a leading op at any place.
func (b *builder) insertCall() bool {
	ops := b.usable(b.target.related)
	if len(ops) == 0 || b.oneIn(3) {
		ops = b.usable(b.target.leading)
	}
	if len(ops) == 0 || len(b.steps) >= mostSteps {
		return false
	}
	i := 1 + b.rand.IntN(len(b.steps))
	if b.oneIn(2) {
		b.hoistReceiver(ops)
		return true
	}
	added := false
	b.insertAt(i, func() { added = b.step(pickEarly(b, ops)) })
	return added
}

// hoistReceiver calls an op on the receiver of some step before that step does. If the step spelled its
// receiver out, as a real call does, the new call takes that recipe over and the step refers to it.
func (b *builder) hoistReceiver(ops []int) {
	i, op := b.rand.IntN(len(b.steps)), pickEarly(b, ops)
	args := b.steps[i].Args
	sameReceiver := len(args) > 0 && b.plan.Ops[op].Method && at(b.argTypes(b.steps, i), 0) == at(b.signature(op).In, 0)
	b.insertAt(i, func() {
		if !sameReceiver {
			b.step(op)
		} else if b.call(op, cloneNode(args[0])) && args[0].Ref == "" {
			args[0] = &wire.Node{Ref: argName(b.steps[b.lastCall()].ID, 0)}
		}
	})
}

// extend adds related calls and observers at the end, where they may show what the script left behind.
func (b *builder) extend() bool {
	before := len(b.steps)
	if before >= mostSteps {
		return false
	}
	b.insertAt(before, func() {
		last := b.lastCall()
		if related := b.usable(b.target.related); len(related) > 0 {
			for range b.rand.IntN(4) {
				b.step(pickEarly(b, related))
			}
		}
		b.callResults(last, 1)
		b.observeStep(last, 2)
		if b.oneIn(2) {
			b.nearCopy(last)
		}
	})
	return len(b.steps) > before
}

// dropSteps removes a step or a run of them, and those that need them.
func (b *builder) dropSteps() bool {
	start := b.rand.IntN(len(b.steps))
	end := start + 1
	if b.oneIn(2) {
		end += b.rand.IntN(len(b.steps) - start)
	}
	rest := b.playable(slices.Concat(b.steps[:start], b.steps[end:]))
	if !b.target.calledBy(wire.Script{Steps: rest}) {
		return false
	}
	b.steps = rest
	return true
}

// reduce shortens long lists, and texts towards a length.
func (b *builder) reduce(length int) {
	b.script().Walk(func(n *wire.Node) {
		for tries := 1 + b.rand.IntN(3); tries > 0 && isText(n) && len(n.Text) > length; tries-- {
			if text, ok := cutDown(b, string(n.Text)); ok {
				n.Text = []byte(text)
			}
		}
		if unit := stride(n); unit > 0 && len(n.Kids) > 16*unit {
			keep := 1 + b.rand.IntN(8)
			start := unit * b.rand.IntN(len(n.Kids)/unit-keep)
			n.Kids = n.Kids[start : start+unit*keep]
		}
	})
}

// repeatStep adds a near copy of some step, right after it or at the end.
func (b *builder) repeatStep() bool {
	if len(b.steps) >= mostSteps {
		return false
	}
	i := b.rand.IntN(len(b.steps))
	if !slices.Contains(b.target.leading, b.steps[i].Op) {
		i = b.rand.IntN(len(b.steps))
	}
	b.insertAt(pick(b, []int{i + 1, len(b.steps)}), func() { b.nearCopy(i) })
	return true
}

// nearCopy adds a step whose arguments differ from an earlier one's in one small way, or not at all.
// That is what shows a cache whose key leaves something out.
func (b *builder) nearCopy(i int) {
	step, copies, originals := b.copyStep(i)
	switch {
	case b.oneIn(6):
	case len(copies) > 0 && !b.oneIn(5):
		b.varyLeaf(copies, originals)
	case len(step.Args) > 0:
		if k := b.rand.IntN(len(step.Args)); k > 0 || step.Op >= 0 && !b.plan.Ops[step.Op].Method {
			b.budget = fullBudget
			b.edit(step.Args[k], at(b.argTypes(b.steps, i), k), 0)
		}
	}
	b.add(step)
}

// copyStep returns a step like an earlier one, mostly on the same receiver, with its leaves and the earlier one's.
func (b *builder) copyStep(i int) (step wire.Step, copies, originals []*wire.Node) {
	earlier := b.steps[i]
	step = wire.Step{Op: earlier.Op, Args: cloneNodes(earlier.Args)}
	types := b.argTypes(b.steps, i)
	for k, arg := range step.Args {
		isReceiver := k == 0 && step.Op >= 0 && b.plan.Ops[step.Op].Method
		isPointer := b.typ(at(types, k)).Kind == reflect.Pointer
		shared := isReceiver && (isPointer || b.oneIn(2)) || isPointer && arg.Real != "" && b.oneIn(2)
		if shared && arg.Ref == "" && !arg.Nil {
			step.Args[k] = &wire.Node{Ref: argName(earlier.ID, k)}
			continue
		}
		copies, originals = appendLeaves(copies, arg), appendLeaves(originals, earlier.Args[k])
	}
	return step, copies, originals
}

// appendLeaves collects the texts, numbers and bools of a recipe, other than the keys of maps.
func appendLeaves(leaves []*wire.Node, n *wire.Node) []*wire.Node {
	if isScalar(n) {
		return append(leaves, n)
	}
	for i, kid := range n.Kids {
		if n.Kind != reflect.Map || i%2 == 1 {
			leaves = appendLeaves(leaves, kid)
		}
	}
	return leaves
}

func isScalar(n *wire.Node) bool {
	return spelled(n) && (n.Whole || n.Kind == reflect.Bool || isInteger(n.Kind) || isFloat(n.Kind))
}

// keySeparators are what the parts of a cache's key are usually joined with.
var keySeparators = []string{":", "/", "|", ",", ".", "-", "_", " ", "\x00"}

// joinAlike changes a text of one call and the next text of its copy, so that the two texts of
// either call join to left + separator + separator + right.
func joinAlike(left, copiedRight *wire.Node, separator string) {
	left.Text = slices.Concat(left.Text, []byte(separator))
	copiedRight.Text = slices.Concat([]byte(separator), copiedRight.Text)
}

// varyLeaf changes one leaf of a copied step, or two neighbours so that they join to the same key.
func (b *builder) varyLeaf(copies, originals []*wire.Node) {
	i := b.rand.IntN(len(copies))
	left, right := copies[i], copies[(i+1)%len(copies)]
	alike := left != right && left.Kind == right.Kind && left.Whole == right.Whole
	switch {
	case alike && b.oneIn(5):
		left.Text, right.Text, left.Bits, right.Bits = right.Text, left.Text, right.Bits, left.Bits
	case alike && left.Whole && b.oneIn(4):
		cut := b.rand.IntN(len(left.Text) + 1)
		left.Text, right.Text = left.Text[:cut:cut], slices.Concat(left.Text[cut:], right.Text)
	case alike && left.Whole && b.oneIn(3):
		separator := b.word()
		if b.oneIn(3) {
			separator = pick(b, keySeparators)
		}
		joinAlike(originals[i], right, separator)
	case alike && isNumber(left) && left.Bits < 1000 && right.Bits < 1000 && b.oneIn(3):
		// 1 and 23 are written like 12 and 3.
		joined := strconv.FormatUint(left.Bits, 10) + strconv.FormatUint(right.Bits, 10)
		cut := 1 + b.rand.IntN(len(joined)-1)
		first, _ := strconv.ParseInt(joined[:cut], 10, 64)
		second, _ := strconv.ParseInt(joined[cut:], 10, 64)
		setInt(left, first)
		setInt(right, second)
	case left.Whole && !b.oneIn(4):
		left.Text = []byte(b.nearText(string(left.Text)))
	default:
		b.editScalar(left)
	}
}
