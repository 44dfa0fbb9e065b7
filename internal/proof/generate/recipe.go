package generate

import (
	"bytes"
	"cmp"
	"math"
	"reflect"
	"slices"

	"whet.example/whet/internal/proof/inside/wire"
)

const (
	fullBudget = 400 // values in one argument, unless it is a long list
	deepest    = 7
	// Lists and texts get this long only beside a number that the code names or compares with.
	longestList, longestText = 20000, 1 << 17
)

// draw returns a new recipe for a value of a type. It may add the steps that construct the value or its parts.
func (b *builder) draw(t, depth int) *wire.Node {
	kind := b.typ(t).Kind
	b.budget--
	if t == unknown || b.leaveNil(t, depth) {
		return &wire.Node{Kind: kind, Nil: true}
	}
	isStruct := b.typ(b.base(t)).Kind == reflect.Struct && b.declared(b.base(t))
	if depth == 0 && kind != reflect.Chan && b.oneIn(10) || isStruct && depth <= 1 && b.oneIn(2) {
		if n := b.existing(t, false); n != nil {
			return n
		}
	}
	if n := b.obtain(t, depth); n != nil {
		return n
	}
	return b.makeUp(t, depth)
}

// tryDraw is draw for a value that can be done without.
func (b *builder) tryDraw(t, depth int) (n *wire.Node, ok bool) {
	wasStuck := b.stuck
	b.stuck = false
	n = b.draw(t, depth)
	ok, b.stuck = !b.stuck, wasStuck
	return n, ok
}

// leaveNil decides on nil. A pointer is nil only if the old code looks for that, or to end a chain.
func (b *builder) leaveNil(t, depth int) bool {
	typ := b.typ(t)
	exhausted := b.budget < 0 || depth > deepest
	switch typ.Kind {
	case reflect.Map, reflect.Slice:
		return exhausted || b.oneIn(16)
	case reflect.Func:
		return !b.inMade && (exhausted || b.target.ExpectsNil && b.oneIn(10))
	case reflect.Pointer, reflect.Interface:
		if exhausted || typ.Name == wire.ErrorType && b.oneIn(2) {
			return true
		}
		if b.typ(b.base(t)).Name == wire.RequestType {
			return false
		}
		isAny := typ.Name == "any" || typ.Name == "interface {}"
		return (b.target.ExpectsNil || isAny || depth > 3) && b.oneIn(max(2, 12-2*depth))
	}
	return false
}

// makeUp spells out a value that is not nil.
func (b *builder) makeUp(t, depth int) *wire.Node {
	typ := b.typ(t)
	n := &wire.Node{Kind: typ.Kind}
	switch {
	case typ.Text:
		n.Text, n.Whole = []byte(b.textFor(typ, depth)), true
	case typ.Name == wire.RequestType:
		n.Kids = b.request()
	case typ.Kind == reflect.Bool:
		n.Bits = b.rand.Uint64N(2)
	case isInteger(typ.Kind):
		setInt(n, b.intFor(typ))
	case isFloat(typ.Kind):
		n.Bits = math.Float64bits(b.someFloat())
	case typ.Kind == reflect.Complex64 || typ.Kind == reflect.Complex128:
		for range 2 {
			n.Kids = append(n.Kids, &wire.Node{Kind: reflect.Float64, Bits: math.Float64bits(b.someFloat())})
		}
	case typ.Kind == reflect.Pointer && b.typ(typ.Elem).Kind == reflect.Struct:
		n.Kids = []*wire.Node{b.makeUp(typ.Elem, depth+1)}
	case typ.Kind == reflect.Pointer:
		n.Kids = []*wire.Node{b.draw(typ.Elem, depth+1)}
	case typ.Kind == reflect.Array:
		b.addElements(n, t, min(typ.Len, 300), depth)
	case typ.Kind == reflect.Map:
		b.addElements(n, t, b.count(depth), depth)
	case typ.Kind == reflect.Slice || typ.Kind == reflect.Chan:
		b.addElements(n, t, b.count(depth), depth)
		if b.oneIn(3) {
			sortElements(n)
		}
	case typ.Kind == reflect.Struct:
		b.addFields(n, t, depth)
	case typ.Kind == reflect.Interface:
		b.addHeld(n, typ, depth)
	case typ.Kind == reflect.Func:
		b.addAnswers(n, typ, depth)
	}
	if b.spare && depth < 3 && typ.Kind == reflect.Slice {
		n.Spare = pick(b, []int{1, 4, 64})
	}
	return n
}

// count is the size of a collection, which is smaller the deeper it lies.
func (b *builder) count(depth int) int {
	switch {
	case depth < 3 && b.roomForLong() && b.oneIn(10):
		if b.allowance > 0 && b.oneIn(6) {
			return b.threshold(longestList)
		}
		return b.threshold(300)
	case b.oneIn(8):
		return 0
	case depth < 2 && b.oneIn(8):
		return b.rand.IntN(40)
	}
	return 1 + b.rand.IntN(max(1, 6-depth))
}

// roomForLong is false once an argument has many values, so that the elements of a long list are not long too.
func (b *builder) roomForLong() bool { return b.budget > fullBudget-100 }

// addElements adds elements to a list, or entries to a map.
func (b *builder) addElements(n *wire.Node, t, count, depth int) {
	typ := b.typ(t)
	const long, perElement = 40, 8
	if count > long {
		b.budget = min(b.budget, fullBudget/2)
	}
	// A long list is often of distinct values, since repeats would keep a map or a set small.
	distinct := count > long && b.oneIn(2)
	for range count {
		if count > long || depth < 2 {
			b.budget = max(b.budget, perElement) // so that the end of a list is not all zeros
		}
		var key *wire.Node
		if typ.Kind == reflect.Map {
			key = b.draw(typ.Key, depth+1)
		}
		value, ok := b.tryDraw(typ.Elem, depth+1)
		if !ok {
			return
		}
		if distinct {
			b.makeDistinct(cmp.Or(key, value))
		}
		if key != nil {
			n.Kids = append(n.Kids, key)
		}
		n.Kids = append(n.Kids, value)
	}
}

// sortElements sorts a list by the first number or text of each element.
func sortElements(n *wire.Node) {
	slices.SortStableFunc(n.Kids, func(a, b *wire.Node) int {
		a, b = firstLeaf(a), firstLeaf(b)
		switch {
		case isFloat(a.Kind):
			return cmp.Compare(math.Float64frombits(a.Bits), math.Float64frombits(b.Bits))
		case a.Kind >= reflect.Uint && a.Kind <= reflect.Uint64:
			return cmp.Compare(a.Bits, b.Bits)
		}
		return cmp.Or(cmp.Compare(int64(a.Bits), int64(b.Bits)), bytes.Compare(a.Text, b.Text))
	})
}

func firstLeaf(n *wire.Node) *wire.Node {
	for len(n.Kids) > 0 {
		n = n.Kids[0]
	}
	return n
}

func (b *builder) addFields(n *wire.Node, t, depth int) {
	for _, f := range b.typ(t).Fields {
		b.addField(n, t, f, depth)
	}
}

// addField leaves a field zero if this kind of script may not set it, or cannot get a value for it.
func (b *builder) addField(n *wire.Node, t int, f wire.Field, depth int) {
	if f.Private && b.public && !b.open[t] {
		return
	}
	if value, ok := b.tryDraw(f.Type, depth+1); ok {
		value.Name, value.Private = f.Name, f.Private
		n.Kids = append(n.Kids, value)
	}
}

// addHeld chooses what an interface holds.
func (b *builder) addHeld(n *wire.Node, typ *wire.Type, depth int) {
	const attempts = 4
	for range attempts {
		i := weighted(b.rand, len(typ.Holders), func(i int) int {
			holder := typ.Holders[i]
			if !b.public && !holder.Made {
				return 16 * max(1, holder.Weight) // a private function may rely on what its callers pass
			}
			return max(1, holder.Weight)
		})
		if i < 0 {
			break
		}
		holder := typ.Holders[i]
		wasInMade := b.inMade
		b.inMade = b.inMade || holder.Made
		held, ok := b.tryDraw(holder.Type, depth+1)
		b.inMade = wasInMade
		// An interface that holds a nil pointer is rarely what a caller means.
		if ok && (!held.Nil || held.Kind != reflect.Pointer || b.target.ExpectsNil && !holder.Made) {
			n.Type, n.Kids = holder.Name, []*wire.Node{held}
			return
		}
	}
	n.Nil = true
}

// addAnswers gives a stand-in function the results among which its arguments choose.
func (b *builder) addAnswers(n *wire.Node, typ *wire.Type, depth int) {
	if depth > deepest {
		return // it answers with zeros
	}
	if b.oneIn(16) && (!b.inMade || b.oneIn(4)) {
		n.Bits = wire.Panics
	}
	for range 1 + b.rand.IntN(4) {
		answer := &wire.Node{}
		for _, out := range typ.Out {
			answer.Kids = append(answer.Kids, b.draw(out, depth+3))
		}
		n.Kids = append(n.Kids, answer)
	}
}
