package partial

import (
	"go/types"

	"golang.org/x/tools/go/ssa"
)

// This file runs the instructions that index, slice or range over a text, a list or a map.

// length returns that of a string, a slice or a map.
func (e *evaluator) length(p *path, v value) sum {
	switch v := v.(type) {
	case null:
		return sum{}
	case text:
		return v.length()
	case list:
		return number(int64(v.high - v.low))
	case *lookupTable:
		return number(int64(len(*v)))
	case madeMap:
		return e.length(p, p.heap[v.cell])
	case *unknown:
		if v.length != nil {
			return *v.length
		}
		n := e.newSymbol()
		v.length = &n
		return n
	}
	panic(notFollowed)
}

// index returns an operand that has to be a sum.
func (e *evaluator) index(p *path, operand ssa.Value) sum {
	n, ok := e.pin(p, e.get(p, operand)).(sum)
	if !ok {
		panic(mayPanic)
	}
	return n
}

// needInRange checks that an index is less than a length, and not negative.
func (e *evaluator) needInRange(p *path, index value, length sum) {
	switch index := index.(type) {
	case sum:
		if p.knows(index) && p.knows(length.minus(index).offset(-1)) {
			return
		}
	case varying:
		outside := BytesWhere(func(c byte) bool { return index.of[c] < 0 || !p.knows(length.offset(-1-index.of[c])) })
		if e.exclude(outside.And(e.possible(p, index.index))) {
			return
		}
	}
	panic(mayPanic)
}

// elementAt returns an element of a string, a slice or an array.
func (e *evaluator) elementAt(p *path, container value, t types.Type, index value) value {
	if isTypeParam(t) {
		panic(notFollowed)
	}
	if array, ok := t.Underlying().(*types.Array); ok {
		e.needInRange(p, index, number(array.Len()))
	} else {
		e.needInRange(p, index, e.length(p, container))
	}
	switch container := container.(type) {
	case text:
		return e.element(p, container, index)
	case aggregate:
		return e.choose(p, index, func(i int64) value { return container[i] })
	case list:
		return e.choose(p, index, func(i int64) value { return e.load(p, container.array.to(container.low+int(i))) })
	case *unknown:
		return &unknown{outer: container.outer}
	}
	panic(notFollowed)
}

func (e *evaluator) elementAddress(p *path, in *ssa.IndexAddr) value {
	base, t, index := e.get(p, in.X), in.X.Type(), e.get(p, in.Index)
	container := base
	if is[*types.Pointer](t.Underlying()) {
		container, t = e.load(p, base), elementOf(t)
	}
	element := e.elementAt(p, container, t, index)
	at, isSum := index.(sum)
	switch base := base.(type) {
	case pointer:
		if isSum && at.isConstant() {
			return base.to(int(at.constant))
		}
		needTable(base)
	case list:
		if isSum && at.isConstant() {
			return base.array.to(base.low + int(at.constant))
		}
		needTable(base.array)
	case text:
		return textElement{element}
	case *unknown:
		if base.own && is[*types.Slice](in.X.Type().Underlying()) {
			return &unknown{own: true, notNil: true}
		}
	}
	return addressWithin(base, element)
}

// addressWithin returns a pointer to a part of what base refers to. It keeps the part's value only if that cannot change.
func addressWithin(base, part value) *unknown {
	if u, ok := base.(*unknown); ok && !u.outer {
		return &unknown{notNil: true}
	}
	return pointingTo(part)
}

// mayChange reports whether a map could be one that the code has made, and is no longer tracked.
func mayChange(m value, t types.Type) bool {
	u, ok := m.(*unknown)
	return ok && !u.outer && (is[*types.Map](t.Underlying()) || isTypeParam(t))
}

// needTable checks that an array never changes, so that a pointer to an element can stand for the element's value.
func needTable(array pointer) {
	if array.cell.table == nil {
		panic(notFollowed)
	}
}

func (e *evaluator) slice(p *path, in *ssa.Slice) value {
	base := e.get(p, in.X)
	var length sum
	if array, ok := elementOf(in.X.Type()).Underlying().(*types.Array); ok && is[*types.Pointer](in.X.Type().Underlying()) {
		e.load(p, base)
		length = number(array.Len())
		if start, ok := base.(pointer); ok {
			base = list{start, 0, int(array.Len())}
		} else {
			base = &unknown{}
		}
	} else if isTypeParam(in.X.Type()) {
		panic(notFollowed)
	} else {
		length = e.length(p, base)
	}
	low, high := sum{}, length
	if in.Low != nil {
		low = e.index(p, in.Low)
	}
	if in.High != nil {
		high = e.index(p, in.High)
	}
	if in.Max != nil || !p.knows(low) || !p.knows(high.minus(low)) || !p.knows(length.minus(high)) {
		panic(mayPanic)
	}
	size := high.minus(low)
	// This is how SSA spells make with a constant capacity, and an empty literal.
	if array, ok := in.X.(*ssa.Alloc); ok && (array.Comment == "makeslice" || array.Comment == "slicelit" && size.equals(sum{})) {
		return e.makeSlice(in.Type(), size)
	}
	switch base := base.(type) {
	case null:
		return base
	case text:
		if part, ok := p.cut(base, low, high); ok {
			return part
		}
	case list:
		if low.isConstant() && high.isConstant() {
			return list{base.array, base.low + int(low.constant), base.low + int(high.constant)}
		}
	case *unknown:
		return &unknown{outer: base.outer, own: base.own, length: &size}
	}
	return &unknown{length: &size}
}

// needHashable checks that a map cannot panic on a key. Even an empty map does so for a key such as a slice in an interface.
func needHashable(t types.Type, key value) {
	if inner, ok := key.(boxed); ok {
		t = inner.typ
	}
	if !is[*types.Basic](t.Underlying()) && !is[*types.Pointer](t.Underlying()) {
		panic(mayPanic)
	}
}

func (e *evaluator) lookup(p *path, in *ssa.Lookup) value {
	table, key := e.get(p, in.X), e.get(p, in.Index)
	if !is[*types.Map](in.X.Type().Underlying()) {
		return e.elementAt(p, table, in.X.Type(), key)
	}
	needHashable(in.Index.Type(), key)
	zero := zeroOf(elementOf(in.X.Type()))
	other, isUnknown := table.(*unknown)
	result := tuple{&unknown{outer: isUnknown && other.outer}, &unknown{}}
	if entries, ok := table.(*lookupTable); ok {
		entry := func(key any) tuple {
			if found := (*entries)[key]; found != nil {
				return tuple{found, truth(true)}
			}
			return tuple{zero, truth(false)}
		}
		if t, isText := key.(text); !isText {
			result[1] = e.choose(p, key, func(n int64) value { return entry(n)[1] })
			result[0] = e.choose(p, key, func(n int64) value { return entry(n)[0] })
		} else if word, ok := t.constant(); ok {
			result = entry(word)
		}
	} else if p.areEqual(e.length(p, table), sum{}) {
		result = tuple{zero, truth(false)}
		p.work -= costlyWork
	}
	p.work += costlyWork
	if in.CommaOk {
		return result
	}
	return result[0]
}

func (e *evaluator) startRange(p *path, over value, isString bool) value {
	it := &iterator{over: over, turns: e.length(p, over), cell: p.newCell(sum{})}
	t, isText := over.(text)
	switch {
	case isText && t.literalsHaveOnly(ASCII), p.areEqual(it.turns, sum{}):
	case is[madeMap](over):
		// The loop could add entries for ever.
		panic(notFollowed)
	case isString:
		it.over, it.turns = &unknown{}, e.newSymbol()
	}
	return it
}

func (e *evaluator) next(p *path, v value) value {
	it, ok := v.(*iterator)
	if !ok {
		panic(notFollowed)
	}
	done, ok := p.heap[it.cell].(sum)
	if !ok {
		panic(notFollowed)
	}
	p.heap[it.cell] = done.offset(1)
	more := condition{kind: sumIsNotNegative, sum: it.turns.minus(done).offset(-1)}
	if t, ok := it.over.(text); ok {
		if _, isSubject := t.start(); isSubject || p.knows(more.sum) {
			return tuple{more, done, e.element(p, t, done)}
		}
	}
	return tuple{more, &unknown{}, &unknown{}}
}
