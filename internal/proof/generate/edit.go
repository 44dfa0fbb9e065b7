package generate

import (
	"math"
	"reflect"
	"slices"

	"whet.example/whet/internal/proof/inside/wire"
)

// editArgument changes one argument of one step.
func (b *builder) editArgument() {
	i := weighted(b.rand, len(b.steps), func(i int) int {
		total := 0
		for _, arg := range b.steps[i].Args {
			total += editWeight(arg)
		}
		return total
	})
	if i < 0 {
		return
	}
	step := b.steps[i]
	k := weighted(b.rand, len(step.Args), func(k int) int { return editWeight(step.Args[k]) })
	arg, t := step.Args[k], at(b.argTypes(b.steps, i), k)
	if k == 0 && step.Op < 0 {
		return // the step's other types depend on it
	}
	if calls := b.calls[step.Op]; len(calls) > 0 && b.oneIn(10) {
		if call := pick(b, calls); k < len(call) && b.mayUse(call[k]) {
			replace(arg, cloneNode(call[k].node))
			return
		}
	}
	if isScalar(arg) && !b.oneIn(8) {
		b.editScalar(arg)
		return
	}
	b.insertAt(i, func() {
		isReceiver := k == 0 && b.plan.Ops[step.Op].Method
		switch {
		case !isReceiver:
			b.edit(arg, t, 0)
		case arg.Ref == "" && b.editPart(arg, t, 0):
		default:
			if other := b.receiver(step.Op, t, nil); !b.stuck {
				replace(arg, other)
			}
		}
	})
}

// editWeight favours texts, since that is what most real inputs are.
func editWeight(n *wire.Node) int {
	switch {
	case n.Ref != "":
		return 1
	case isText(n):
		return 16 + min(len(n.Text)/4, 32)
	case n.Real != "":
		return 6
	case len(n.Kids) > 0:
		return min(max(editWeight(n.Kids[0]), 12)+4*len(n.Kids), 48)
	}
	return 10
}

// edit changes a recipe in one place. It may add steps, so the recipe must belong to a step that is yet to be added.
func (b *builder) edit(n *wire.Node, t, depth int) {
	if (t == unknown || !b.oneIn(8)) && b.editPart(n, t, depth) {
		return
	}
	if t == unknown {
		return
	}
	if other, ok := b.tryDraw(t, depth); ok {
		replace(n, other)
	}
}

// editPart changes a part of a recipe, and reports whether it has one to change.
func (b *builder) editPart(n *wire.Node, t, depth int) bool {
	switch {
	case n.Real != "":
		return b.editReal(n)
	case !spelled(n):
		return false
	case isScalar(n):
		b.editScalar(n)
		return true
	case stride(n) > 0 && (len(n.Kids) == 0 || b.oneIn(3)):
		return b.editList(n, t, depth)
	case n.Kind == reflect.Struct && b.oneIn(5) && b.editFields(n, t, depth):
		return true
	case len(n.Kids) == 0:
		return false
	}
	i := b.rand.IntN(len(n.Kids))
	if n.Kind == reflect.Map && !b.oneIn(4) {
		i = min(i|1, len(n.Kids)-1) // a value, since most keys are the ones that the code looks for
	}
	kid, kidType := n.Kids[i], b.kidType(n, t, i)
	switch {
	case n.Kind == reflect.Func:
		return b.editPart(kid, kidType, depth+2)
	case n.Kind == reflect.Interface && kid.Kind == reflect.Pointer, n.Kind == reflect.Pointer && kid.Kind == reflect.Struct:
		// To draw these afresh is the parent's job, which knows whether they may be nil or made up.
		return b.editPart(kid, kidType, depth+1)
	}
	b.edit(kid, kidType, depth+1)
	return true
}

func (b *builder) editScalar(n *wire.Node) {
	switch {
	case n.Whole:
		n.Text = []byte(b.otherText(string(n.Text)))
	case n.Kind == reflect.Bool:
		n.Bits ^= 1
	case isFloat(n.Kind) && b.oneIn(2):
		n.Bits = math.Float64bits(b.nearFloat(math.Float64frombits(n.Bits)))
	case isFloat(n.Kind):
		n.Bits = math.Float64bits(b.someFloat())
	case b.oneIn(2):
		setInt(n, b.nearInt(int64(n.Bits)))
	case b.oneIn(6) && len(b.texts) > 0:
		setInt(n, int64(len(pick(b, b.texts)))+b.offByOne()) // it may be an index into a text
	default:
		setInt(n, b.someInt())
	}
}

func (b *builder) otherText(text string) string {
	switch n := b.rand.IntN(16); {
	case len(b.target.planted.words) > 0 && b.oneIn(2):
		return b.plant(text)
	case len(text) <= longestWord && b.usesPattern():
		return b.patternText()
	case n < 2:
		return b.nearText(text)
	case n < 3 && len(b.texts) > 0:
		if other := pick(b, b.texts); other != text && b.oneIn(3) {
			return other
		}
		return b.nearText(pick(b, b.texts))
	case n < 5 && len(text) < 16:
		return b.freshText(1)
	}
	return b.editText(text)
}

// editReal changes one leaf of a real value.
func (b *builder) editReal(n *wire.Node) bool {
	value := b.reals[n.Real]
	if value == nil || len(value.leaves) == 0 {
		return false
	}
	for range 4 {
		leaf := pickEarly(b, value.leaves)
		if leaf.Private && b.public || !isScalar(leaf) {
			continue
		}
		b.editScalar(editedLeaf(n, leaf))
		return true
	}
	return false
}

// editedLeaf returns the child of a real value that stands for a leaf, and adds it if need be.
func editedLeaf(n, leaf *wire.Node) *wire.Node {
	for _, kid := range n.Kids {
		if kid.Name == leaf.Name {
			return kid
		}
	}
	n.Kids = append(n.Kids, cloneNode(leaf))
	return n.Kids[len(n.Kids)-1]
}

// editFields sets a field that is zero, or makes one zero.
func (b *builder) editFields(n *wire.Node, t, depth int) bool {
	fields := b.typ(t).Fields
	if len(fields) == 0 {
		return false
	}
	f := pick(b, fields)
	if i := slices.IndexFunc(n.Kids, func(kid *wire.Node) bool { return kid.Name == f.Name }); i < 0 {
		b.addField(n, t, f, depth)
	} else if kind := b.typ(f.Type).Kind; kind != reflect.Func && kind != reflect.Pointer && kind != reflect.Interface {
		n.Kids = slices.Delete(n.Kids, i, i+1)
	} else {
		return false // code that does not expect nil would only panic
	}
	return true
}

// editList changes which elements a list or a map has.
func (b *builder) editList(n *wire.Node, t, depth int) bool {
	unit := stride(n)
	length := len(n.Kids) / unit
	if length == 0 {
		return b.resize(n, t, 1+b.rand.IntN(3), depth)
	}
	i, k := unit*b.rand.IntN(length), unit*b.rand.IntN(length)
	switch choice := b.rand.IntN(12); {
	case choice < 3:
		n.Kids = slices.Delete(n.Kids, i, i+unit)
	case choice < 5:
		element := cloneNodes(n.Kids[i : i+unit])
		if unit == 2 || b.oneIn(2) {
			b.edit(element[0], b.kidType(n, t, 0), depth+1)
		}
		n.Kids = slices.Insert(n.Kids, pick(b, []int{i + unit, k}), element...)
	case choice < 6:
		n.Kids[i+unit-1], n.Kids[k+unit-1] = n.Kids[k+unit-1], n.Kids[i+unit-1]
	case choice < 7:
		n.Kids = n.Kids[:i]
	case choice < 8 && unit == 1:
		if sortElements(n); b.oneIn(4) {
			slices.Reverse(n.Kids)
		}
	case choice < 9 && n.Kind == reflect.Slice:
		n.Spare = pick(b, []int{0, 1, 4, 64})
	case choice < 10 && depth < 3:
		return b.resize(n, t, b.count(0), depth)
	default:
		return b.resize(n, t, length+1, depth)
	}
	return true
}

// resize cuts a list or a map, or adds to it. If its type is unknown it repeats the elements that it has.
func (b *builder) resize(n *wire.Node, t, length, depth int) bool {
	unit := stride(n)
	had := len(n.Kids) / unit
	switch {
	case length <= had:
		n.Kids = n.Kids[:length*unit]
	case t != unknown:
		b.addElements(n, t, length-had, depth)
	case had == 0:
		return false
	default:
		for i := had; i < length; i++ {
			start := i % had * unit
			element := cloneNodes(n.Kids[start : start+unit])
			b.makeDistinct(element[0])
			n.Kids = append(n.Kids, element...)
		}
	}
	return true
}
