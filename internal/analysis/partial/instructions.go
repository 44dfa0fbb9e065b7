package partial

import (
	"go/token"
	"go/types"
	"slices"
	"unicode/utf8"

	"golang.org/x/tools/go/ssa"
)

// This file runs the instructions that neither branch nor call.

// These are the units of Outcome.Work.
const (
	cheapWork  = 1 // a scan, a turn of a search, or a question to reflect
	costlyWork = 3 // an allocation, a look-up in a map, or a search in a table of Unicode
)

const (
	mayPanic     = obstacle("may panic")
	changesState = obstacle("changes memory that other code can see")
	notFollowed  = obstacle("does what whet cannot follow")
)

func (e *evaluator) get(p *path, v ssa.Value) value {
	if known, ok := p.values[v]; ok {
		return known
	}
	if c, ok := v.(*ssa.Const); ok {
		return constantOf(c.Value, c.Type())
	}
	if e.outer[v] == nil {
		switch v := v.(type) {
		case *ssa.Function:
			e.outer[v] = &closure{fn: v}
		case *ssa.Global:
			e.outer[v] = e.global(v)
		default:
			e.outer[v] = &unknown{outer: true, notNil: is[*ssa.Alloc](v) || is[*ssa.FreeVar](v)}
		}
	}
	return e.outer[v]
}

func (e *evaluator) getAll(p *path, operands []ssa.Value) []value {
	values := make([]value, len(operands))
	for i, v := range operands {
		values[i] = e.get(p, v)
	}
	return values
}

func (e *evaluator) execute(p *path, instr ssa.Instruction) {
	switch in := instr.(type) {
	case *ssa.DebugRef, *ssa.Phi:
	case *ssa.RunDefers:
		// A defer statement in the code is an obstacle. Those before it run also after a guard's return.
	case *ssa.Store:
		e.store(p, e.get(p, in.Addr), e.get(p, in.Val))
	case *ssa.MapUpdate:
		made, ok := e.get(p, in.Map).(madeMap)
		if !ok {
			panic(changesState)
		}
		needHashable(in.Key.Type(), e.get(p, in.Key))
		p.heap[made.cell], p.work = &unknown{}, p.work+costlyWork
	case *ssa.Panic:
		panic(mayPanic)
	case ssa.Value:
		p.values[in] = e.compute(p, in)
	default:
		panic(obstacle("defers a call, starts a goroutine or sends on a channel"))
	}
}

func (e *evaluator) compute(p *path, v ssa.Value) value {
	switch in := v.(type) {
	case *ssa.Alloc:
		if in.Comment == "makeslice" || in.Comment == "new" {
			p.work += costlyWork
		}
		return pointer{cell: p.newCell(zeroOf(elementOf(in.Type())))}
	case *ssa.UnOp:
		return e.unary(p, in)
	case *ssa.BinOp:
		return e.binary(p, in, e.get(p, in.X), e.get(p, in.Y))
	case *ssa.Convert:
		return e.convert(p, e.get(p, in.X), in.X.Type(), in.Type())
	case *ssa.ChangeType:
		// With a type parameter, the two types can hold their values in different ways.
		if isTypeParam(in.Type()) || isTypeParam(in.X.Type()) {
			return &unknown{}
		}
		return e.get(p, in.X)
	case *ssa.ChangeInterface:
		return e.get(p, in.X)
	case *ssa.MakeInterface:
		if hasTypeParam(in.X.Type()) {
			return &unknown{}
		}
		return boxed{in.X.Type(), e.get(p, in.X)}
	case *ssa.TypeAssert:
		return assert(e.get(p, in.X), in)
	case *ssa.MakeClosure:
		return &closure{in.Fn.(*ssa.Function), e.getAll(p, in.Bindings)}
	case *ssa.MakeMap:
		p.work += costlyWork
		return madeMap{p.newCell(&unknown{length: &sum{}})}
	case *ssa.MakeSlice:
		length, capacity := e.index(p, in.Len), e.index(p, in.Cap)
		if !p.knows(length) || !p.knows(capacity.minus(length)) {
			panic(mayPanic)
		}
		p.work += costlyWork
		return e.makeSlice(in.Type(), length)
	case *ssa.Extract:
		if results, ok := e.get(p, in.Tuple).(tuple); ok {
			return results[in.Index]
		}
		return &unknown{outer: true} // the call was made before the code
	case *ssa.Field:
		return partOf(e.get(p, in.X), in.Field)
	case *ssa.FieldAddr:
		base := e.get(p, in.X)
		if base, ok := base.(pointer); ok {
			return base.to(in.Field)
		}
		part := partOf(e.load(p, base), in.Field)
		e.nameFlag(base, part, in)
		return addressWithin(base, part)
	case *ssa.Index:
		return e.elementAt(p, e.get(p, in.X), in.X.Type(), e.get(p, in.Index))
	case *ssa.IndexAddr:
		return e.elementAddress(p, in)
	case *ssa.Lookup:
		return e.lookup(p, in)
	case *ssa.Slice:
		return e.slice(p, in)
	case *ssa.Range:
		if mayChange(e.get(p, in.X), in.X.Type()) {
			panic(notFollowed)
		}
		return e.startRange(p, e.get(p, in.X), hasInfo(in.X.Type(), types.IsString))
	case *ssa.Next:
		return e.next(p, e.get(p, in.Iter))
	}
	panic(notFollowed)
}

// nameFlag names a bool in a field of a parameter, if a guard can read it.
func (e *evaluator) nameFlag(base, part value, in *ssa.FieldAddr) {
	owner, isUnknown := base.(*unknown)
	flag, _ := part.(*unknown)
	fields, _ := elementOf(in.X.Type()).Underlying().(*types.Struct)
	if !isUnknown || flag == nil || fields == nil || !owner.outer || owner.code.text == "" || !types.Identical(owner.typ, in.X.Type()) {
		return
	}
	field := fields.Field(in.Field)
	if hasInfo(field.Type(), types.IsBoolean) && (field.Exported() || field.Pkg() == e.calling[0].Pkg.Pkg) {
		flag.field = owner.code.text + "." + field.Name()
	}
}

func (p *path) newCell(contents value) *cell {
	c := new(cell)
	p.heap[c] = contents
	return c
}

func (e *evaluator) makeSlice(t types.Type, length sum) value {
	if isTextSlice(t) && length.equals(sum{}) {
		return text{copied: true, buffer: e.newBuffer()}
	}
	return &unknown{own: true, notNil: true, length: &length}
}

func (e *evaluator) load(p *path, address value) value {
	switch address := address.(type) {
	case pointer:
		contents := address.cell.table
		if contents == nil {
			contents = p.heap[address.cell]
		}
		for _, step := range address.steps {
			contents = partOf(contents, step)
		}
		return contents
	case textElement:
		return address.value
	case *unknown:
		if isSet, tested := p.set[address]; !address.notNil && !isSet {
			if tested || address.code.text == "" || !address.outer {
				panic(obstacle("may panic on a nil pointer"))
			}
			if !slices.Contains(e.needed, address.code.text) {
				e.needed = append(e.needed, address.code.text)
			}
		}
		return address.part(pointee)
	}
	panic(mayPanic)
}

// textElement is the address of an element of a slice of bytes or runes.
type textElement struct{ value value }

func (e *evaluator) store(p *path, address, v value) {
	switch address := address.(type) {
	case pointer:
		if address.cell.table == nil {
			p.heap[address.cell] = withPart(p.heap[address.cell], address.steps, v)
			return
		}
	case textElement:
		// A text never changes, so only the value that is there can be stored.
		differs := e.combine(p, address.value, v, func(x, y int64) value { return truth(x != y) })
		if known, ok := e.pin(p, differs).(sum); ok && known.constant == 0 {
			return
		}
		panic(obstacle("changes the text"))
	case *unknown:
		if address.own {
			return
		}
	}
	panic(changesState)
}

func withPart(whole value, steps []int, part value) value {
	if len(steps) == 0 {
		return part
	}
	parts, ok := whole.(aggregate)
	if !ok {
		return &unknown{}
	}
	parts = slices.Clone(parts)
	parts[steps[0]] = withPart(parts[steps[0]], steps[1:], part)
	return parts
}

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

func (e *evaluator) convert(p *path, v value, from, to types.Type) value {
	t, isText := asText(v)
	fromText, toText := hasInfo(from, types.IsString) || isTextSlice(from), hasInfo(to, types.IsString) || isTextSlice(to)
	switch {
	case isKind(from, types.UnsafePointer) || isKind(to, types.UnsafePointer):
		panic(obstacle("uses unsafe"))
	case fromText && toText:
		p.work += cheapWork
		runes := isKind(elementOf(from), types.Rune) || isKind(elementOf(to), types.Rune)
		if runes {
			p.work += cheapWork
		}
		if isText && (!runes || t.literalsHaveOnly(ASCII)) {
			t = text{pieces: t.pieces, copied: true}
			if isTextSlice(to) {
				t.buffer = e.newBuffer()
			}
			return t
		}
		return &unknown{own: isTextSlice(to)}
	case hasInfo(from, types.IsInteger) && hasInfo(to, types.IsString):
		if t, ok := e.character(p, v); ok {
			t.copied = true
			return t
		}
	case hasInfo(from, types.IsInteger) && hasInfo(to, types.IsInteger) && !is[*unknown](v):
		return e.choose(p, v, func(n int64) value { return wrap(n, to) })
	case is[*types.Basic](to):
		return converted(v, to)
	}
	return &unknown{}
}

// wrap returns n as an integer of a type. It is unknown if that depends on the system, or does not fit an int64.
func wrap(n int64, t types.Type) value {
	basic, _ := t.Underlying().(*types.Basic)
	switch basic.Kind() {
	case types.Int8:
		n = int64(int8(n))
	case types.Int16:
		n = int64(int16(n))
	case types.Int32:
		n = int64(int32(n))
	case types.Uint8:
		n = int64(uint8(n))
	case types.Uint16:
		n = int64(uint16(n))
	case types.Uint32:
		n = int64(uint32(n))
	case types.Int64:
	default:
		if n != int64(int32(n)) || (n < 0 && hasInfo(t, types.IsUnsigned)) {
			return &unknown{}
		}
	}
	return number(n)
}

func (e *evaluator) unary(p *path, in *ssa.UnOp) value {
	x := e.get(p, in.X)
	switch in.Op {
	case token.MUL:
		return e.load(p, x)
	case token.NOT:
		return e.negate(p, x)
	case token.SUB:
		return e.choose(p, x, func(n int64) value { return arithmetic(token.SUB, 0, n, in.Type()) })
	case token.XOR:
		return e.choose(p, x, func(n int64) value { return wrap(^n, in.Type()) })
	}
	panic(obstacle("receives from a channel"))
}

func (e *evaluator) negate(p *path, v value) value {
	switch v := v.(type) {
	case condition:
		return v.not()
	case *unknown:
		return condition{kind: subjectIsSet, subject: v, negated: true}
	}
	return e.choose(p, v, func(n int64) value { return truth(n == 0) })
}

// isASCIIRune reports whether a number is an ASCII character.
func isASCIIRune(n int64) bool { return 0 <= n && n < utf8.RuneSelf }
