package partial

import (
	"go/constant"
	"go/types"
	"slices"
	"unicode/utf8"

	"golang.org/x/tools/go/ssa"
)

// value is what is known of a value: a sum, a text, or one of the types in this file or in reflection.go.
// None is ever changed, so paths can share them.
type value any

// varying is a number that depends on one byte of the subject.
type varying struct {
	index sum
	of    *[utf8.RuneSelf]int64
}

// byteAt returns the subject's byte at an index.
func byteAt(index sum) varying {
	v := varying{index, new([utf8.RuneSelf]int64)}
	for c := range v.of {
		v.of[c] = int64(c)
	}
	return v
}

// unknown is a value of which little is known. Two that are the same pointer are equal.
type unknown struct {
	// outer is set if it leads only to memory that was there before the code ran, which the code cannot change.
	outer bool
	// own is set for a slice that the code has made and whose elements are not tracked, and for a pointer into one.
	own    bool
	notNil bool
	// length and parts are filled on first use. The parts are the fields of a struct, and what a pointer points to.
	length *sum
	parts  map[int]value
	// code is an expression for it, of the type typ, if there is one.
	code code
	typ  types.Type
	// field names it, if it is a bool in a field of a parameter.
	field string
}

// flag returns the name by which a guard can test an unknown bool, or "".
func (u *unknown) flag() string {
	if u.outer && u.typ != nil && hasInfo(u.typ, types.IsBoolean) && !u.code.unboxes {
		return u.code.text
	}
	return u.field
}

// pointee is the key in unknown.parts of what a pointer points to.
const pointee = -1

// condition is a bool that is not known yet. The branch that tests it learns something.
type condition struct {
	kind    conditionKind
	sum     sum
	subject *unknown
	negated bool
}

type conditionKind int

const (
	sumIsNotNegative conditionKind = iota
	sumIsZero
	subjectIsSet // it is true, or is not nil
)

func (c condition) not() condition {
	c.negated = !c.negated
	return c
}

// null is nil.
type null struct{}

// boxed is an interface whose dynamic type is known.
type boxed struct {
	typ   types.Type
	value value
}

// aggregate is a struct or an array.
type aggregate []value

// tuple is the results of a call.
type tuple []value

// cell is a variable or an allocation. Its contents are in each path's heap, unless it is a table that never changes.
type cell struct{ table value }

// pointer points to a cell, or to a field or an element within one.
type pointer struct {
	cell  *cell
	steps []int
}

func (p pointer) to(step int) pointer { return pointer{p.cell, append(slices.Clip(p.steps), step)} }

// list is a slice of an array whose elements are tracked.
type list struct {
	array     pointer
	low, high int
}

// madeMap is a map that the code has made. Its cell holds an unknown, of which only the length may be known.
type madeMap struct{ cell *cell }

// lookupTable is a map that never changes. Its keys are int64 or string.
type lookupTable map[any]value

// iterator is the state of a range statement over a string or a map. Its cell holds the number of turns so far.
type iterator struct {
	over  value
	turns sum
	cell  *cell
}

type closure struct {
	fn       *ssa.Function
	bindings []value
}

func is[T any](x any) bool {
	_, ok := x.(T)
	return ok
}

func hasInfo(t types.Type, info types.BasicInfo) bool {
	basic, ok := t.Underlying().(*types.Basic)
	return ok && basic.Info()&info != 0
}

func isKind(t types.Type, kinds ...types.BasicKind) bool {
	basic, ok := t.Underlying().(*types.Basic)
	return ok && slices.Contains(kinds, basic.Kind())
}

func isTypeParam(t types.Type) bool { return is[*types.TypeParam](types.Unalias(t)) }

// elementOf returns the type of what a pointer, a slice, an array or a map holds, or the invalid type.
func elementOf(t types.Type) types.Type {
	if container, ok := t.Underlying().(interface{ Elem() types.Type }); ok {
		return container.Elem()
	}
	return types.Typ[types.Invalid]
}

// isTextSlice reports whether a type is a slice of bytes or of runes.
func isTextSlice(t types.Type) bool {
	return is[*types.Slice](t.Underlying()) && isKind(elementOf(t), types.Byte, types.Rune)
}

// longestArray is the length above which the elements of an array are not tracked.
const longestArray = 1024

func zeroOf(t types.Type) value {
	if isTypeParam(t) {
		return &unknown{}
	}
	switch under := t.Underlying().(type) {
	case *types.Basic:
		switch {
		case hasInfo(t, types.IsString):
			return text{}
		case hasInfo(t, types.IsInteger|types.IsBoolean):
			return sum{}
		case hasInfo(t, types.IsFloat):
			return constantOf(constant.MakeInt64(0), t)
		case hasInfo(t, types.IsComplex):
			return &unknown{}
		}
	case *types.Struct:
		if name := types.Unalias(t).String(); name == "strings.Builder" || name == "bytes.Buffer" {
			return text{}
		}
		fields := make(aggregate, under.NumFields())
		for i := range fields {
			fields[i] = zeroOf(under.Field(i).Type())
		}
		return fields
	case *types.Array:
		if under.Len() > longestArray {
			return &unknown{}
		}
		return slices.Repeat(aggregate{zeroOf(under.Elem())}, int(under.Len()))
	}
	return null{}
}

func constantOf(c constant.Value, t types.Type) value {
	switch {
	case c == nil:
		return zeroOf(t)
	case hasInfo(t, types.IsBoolean):
		return truth(constant.BoolVal(c))
	case hasInfo(t, types.IsString):
		return literal(constant.StringVal(c))
	case hasInfo(t, types.IsInteger):
		if n, exact := constant.Int64Val(constant.ToInt(c)); exact {
			return number(n)
		}
	case hasInfo(t, types.IsFloat) && constant.Sign(c) == 0:
		return &unknown{code: code{text: "0.0", isConstant: true}, typ: types.Typ[types.UntypedFloat]}
	}
	return &unknown{}
}

// same reports whether two values are sure to be equal on a path.
func (e *evaluator) same(p *path, a, b value) bool {
	a, b = e.settle(p, a), e.settle(p, b)
	switch a := a.(type) {
	case sum:
		b, ok := b.(sum)
		return ok && p.areEqual(a, b)
	case text:
		b, ok := b.(text)
		return ok && a.buffer == b.buffer && a.copied == b.copied && p.sameText(a, b)
	case aggregate:
		b, ok := b.(aggregate)
		return ok && slices.EqualFunc(a, b, func(x, y value) bool { return e.same(p, x, y) })
	case boxed:
		b, ok := b.(boxed)
		return ok && types.Identical(a.typ, b.typ) && e.same(p, a.value, b.value)
	case pointer:
		b, ok := b.(pointer)
		return ok && a.cell == b.cell && slices.Equal(a.steps, b.steps)
	case list:
		b, ok := b.(list)
		return ok && a.low == b.low && a.high == b.high && e.same(p, a.array, b.array)
	case varying:
		b, ok := b.(varying)
		return ok && a.of == b.of && a.index.equals(b.index)
	case condition:
		b, ok := b.(condition)
		return ok && a.kind == b.kind && a.subject == b.subject && a.negated == b.negated && a.sum.equals(b.sum)
	case reflectedValue:
		b, ok := b.(reflectedValue)
		return ok && e.same(p, boxed(a), boxed(b))
	case reflectedType:
		b, ok := b.(reflectedType)
		return ok && types.Identical(a.Type, b.Type)
	case *unknown, null, madeMap, *closure, *iterator, *lookupTable, *replacer, *pattern, rangeTable:
		return a == b
	}
	return false
}

// part returns a field of an unknown struct, or what an unknown pointer points to.
func (u *unknown) part(key int) value {
	if known := u.parts[key]; known != nil {
		return known
	}
	found := &unknown{outer: u.outer}
	// Memory that the code has made can differ from one read to the next.
	if key != pointee || u.outer {
		u.setPart(key, found)
	}
	return found
}

func (u *unknown) setPart(key int, v value) {
	if u.parts == nil {
		u.parts = map[int]value{}
	}
	u.parts[key] = v
}

// pointingTo returns a pointer through which only v can be read.
func pointingTo(v value) *unknown {
	return &unknown{outer: true, notNil: true, parts: map[int]value{pointee: v}}
}

func partOf(whole value, step int) value {
	switch whole := whole.(type) {
	case aggregate:
		return whole[step]
	case *unknown:
		return whole.part(step)
	}
	return &unknown{}
}
