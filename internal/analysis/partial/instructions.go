package partial

import (
	"go/token"
	"go/types"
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
