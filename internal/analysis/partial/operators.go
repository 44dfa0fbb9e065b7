package partial

import (
	"go/constant"
	"go/token"
	"go/types"

	"golang.org/x/tools/go/ssa"
)

func (e *evaluator) binary(p *path, in *ssa.BinOp, x, y value) value {
	t := in.X.Type()
	switch {
	case isTypeParam(t):
		panic(notFollowed)
	case hasInfo(t, types.IsInteger|types.IsBoolean):
		return e.onIntegers(p, in, x, y)
	case in.Op == token.EQL:
		return e.equal(p, t, x, y)
	case in.Op == token.NEQ:
		return e.negate(p, e.equal(p, t, x, y))
	case in.Op == token.ADD && hasInfo(t, types.IsString):
		// A chain of concatenations is one allocation.
		if inner, ok := in.X.(*ssa.BinOp); !ok || inner.Op != token.ADD {
			p.work += costlyWork
		}
		left, leftKnown := x.(text)
		if right, ok := y.(text); ok && leftKnown {
			return p.join(left, right)
		}
	}
	return &unknown{}
}

func isComparison(op token.Token) bool { return op.Precedence() == token.EQL.Precedence() }

func (e *evaluator) onIntegers(p *path, in *ssa.BinOp, x, y value) value {
	e.needOperandSafe(p, in, y)
	isSymbolic := func(v value) bool {
		s, ok := v.(sum)
		return ok && !s.isConstant()
	}
	if (isSymbolic(x) || isSymbolic(y)) && !isComparison(in.Op) {
		x, y = e.pin(p, x), e.pin(p, y)
	}
	left, leftIsSum := x.(sum)
	right, rightIsSum := y.(sum)
	if leftIsSum && rightIsSum && isKind(in.X.Type(), types.Int) && left.isSmall() && right.isSmall() {
		// A comparison stays a condition also if it is of constants, since a loop's end is shown by it.
		if isComparison(in.Op) {
			return compare(in.Op, left, right)
		}
		if isSymbolic(x) || isSymbolic(y) {
			return e.onSums(p, in.Op, left, right)
		}
	}
	return e.combine(p, x, y, func(a, b int64) value { return arithmetic(in.Op, a, b, in.Type()) })
}

// needOperandSafe checks that a divisor is not zero, and that a shift is not negative.
func (e *evaluator) needOperandSafe(p *path, in *ssa.BinOp, y value) {
	right, isSum := y.(sum)
	switch in.Op {
	case token.QUO, token.REM:
		if !isSum || !p.knows(right.offset(-1)) {
			panic(mayPanic)
		}
	case token.SHL, token.SHR:
		if !hasInfo(in.Y.Type(), types.IsUnsigned) {
			e.needInRange(p, y, number(1<<16))
		}
	}
}

func compare(op token.Token, a, b sum) condition {
	switch op {
	case token.EQL:
		return condition{kind: sumIsZero, sum: a.minus(b)}
	case token.NEQ:
		return compare(token.EQL, a, b).not()
	case token.GEQ:
		return condition{kind: sumIsNotNegative, sum: a.minus(b)}
	case token.LSS:
		return compare(token.GEQ, a, b).not()
	case token.LEQ:
		return compare(token.GEQ, b, a)
	}
	return compare(token.LSS, b, a)
}

func (e *evaluator) onSums(p *path, op token.Token, a, b sum) value {
	var result sum
	switch {
	case op == token.ADD:
		result = a.plus(b)
	case op == token.SUB:
		result = a.minus(b)
	case op == token.MUL && a.isConstant():
		result = result.plusTimes(a.constant, b)
	case op == token.MUL && b.isConstant():
		result = result.plusTimes(b.constant, a)
	case (op == token.QUO || op == token.REM || op == token.SHR) && p.knows(a):
		result = e.newSymbol()
		p.facts = append(p.facts, a.minus(result))
	default:
		return &unknown{}
	}
	if !result.isSmall() {
		return &unknown{}
	}
	return result
}

// arithmetic applies an operator to two constants. The result has the type t.
func arithmetic(op token.Token, a, b int64, t types.Type) value {
	const widest = 64
	x, y := constant.MakeInt64(a), constant.MakeInt64(b)
	var exact constant.Value
	switch {
	case isComparison(op):
		return truth(constant.Compare(x, op, y))
	case op == token.SHL || op == token.SHR:
		exact = constant.Shift(x, op, uint(min(b, widest)))
	case op == token.QUO:
		exact = constant.BinaryOp(x, token.QUO_ASSIGN, y) // which is how package constant spells the division of integers
	default:
		exact = constant.BinaryOp(x, op, y)
	}
	if n, fits := constant.Int64Val(exact); fits && hasInfo(t, types.IsInteger) {
		return wrap(n, t)
	}
	return &unknown{}
}

// equal compares two values of a type other than an integer or a bool.
func (e *evaluator) equal(p *path, t types.Type, x, y value) value {
	if is[null](x) {
		x, y = y, x
	}
	if is[null](y) {
		switch x := x.(type) {
		case null:
			return truth(true)
		case *unknown:
			return condition{kind: subjectIsSet, subject: x, negated: true}
		case text:
			return &unknown{}
		}
		return truth(false)
	}
	if hasInfo(t, types.IsString) {
		return e.equalTexts(p, x, y)
	}
	if is[*types.Basic](t.Underlying()) || is[*types.Pointer](t.Underlying()) {
		return &unknown{}
	}
	if t.String() == "reflect.Type" {
		left, leftKnown := x.(reflectedType)
		if right, ok := y.(reflectedType); ok && leftKnown {
			return identical(left.Type, right.Type)
		}
		return &unknown{}
	}
	left, leftKnown := x.(boxed)
	right, rightKnown := y.(boxed)
	if leftKnown && rightKnown && e.same(p, identical(left.typ, right.typ), truth(false)) {
		return truth(false)
	}
	// Comparing two interfaces panics if both hold the same type, and that is one such as a slice.
	if leftKnown && is[*types.Basic](left.typ.Underlying()) || rightKnown && is[*types.Basic](right.typ.Underlying()) {
		return &unknown{}
	}
	panic(mayPanic)
}

func (e *evaluator) equalTexts(p *path, x, y value) value {
	lengths := compare(token.EQL, e.length(p, x), e.length(p, y))
	if p.areEqual(e.length(p, x), sum{}) || p.areEqual(e.length(p, y), sum{}) || e.same(p, lengths, truth(false)) {
		return lengths
	}
	left, leftKnown := x.(text)
	right, rightKnown := y.(text)
	if !leftKnown || !rightKnown {
		return &unknown{}
	}
	if p.sameText(left, right) {
		return truth(true)
	}
	if _, ok := left.constant(); ok {
		left, right = right, left
	}
	word, isWord := right.constant()
	if other, ok := left.constant(); ok && isWord {
		return truth(other == word)
	}
	if isWord && e.avoidWord(left, word) {
		return truth(false)
	}
	return &unknown{}
}

// identical reports whether two types are the same. The answer is unknown if they only look so, since each
// package is checked on its own, and has its own object for a named type.
func identical(a, b types.Type) value {
	switch {
	case hasTypeParam(a) || hasTypeParam(b):
	case types.Identical(a, b):
		return truth(true)
	case IsPredeclared(a) || IsPredeclared(b):
		return truth(false)
	}
	return &unknown{}
}

// IsPredeclared reports whether a type is made only of the basic types and of the empty interface.
func IsPredeclared(t types.Type) bool {
	switch t := types.Unalias(t).(type) {
	case *types.Basic:
		return true
	case *types.Interface:
		return t.Empty()
	case *types.Slice:
		return IsPredeclared(t.Elem())
	case *types.Map:
		return IsPredeclared(t.Key()) && IsPredeclared(t.Elem())
	}
	return false
}

// hasTypeParam reports whether a type may mention a type parameter.
func hasTypeParam(t types.Type) bool {
	switch t := types.Unalias(t).(type) {
	case *types.Basic:
		return false
	case *types.Named:
		return t.TypeArgs().Len() > 0 || (t.Obj().Pkg() != nil && t.Obj().Parent() != t.Obj().Pkg().Scope())
	case *types.Interface:
		return !t.Empty()
	case *types.Map:
		return hasTypeParam(t.Key()) || hasTypeParam(t.Elem())
	case *types.Slice, *types.Pointer, *types.Array, *types.Chan:
		return hasTypeParam(elementOf(t))
	}
	return true
}

// implements reports whether a dynamic type satisfies an interface, where that is certain.
func implements(dynamic, t types.Type) value {
	methods, ok := t.Underlying().(*types.Interface)
	switch {
	case !ok || isTypeParam(t):
		return &unknown{}
	case methods.Empty():
		return truth(true)
	case IsPredeclared(dynamic) && !types.IsInterface(dynamic):
		return truth(false)
	}
	return &unknown{}
}

func assert(x value, in *ssa.TypeAssert) value {
	result := tuple{&unknown{}, &unknown{}}
	switch x := x.(type) {
	case null:
		result[1] = truth(false)
	case boxed:
		if types.IsInterface(in.AssertedType) {
			result = tuple{x, implements(x.typ, in.AssertedType)}
		} else {
			result = tuple{x.value, identical(x.typ, in.AssertedType)}
		}
	}
	holds, known := result[1].(sum)
	switch {
	case !in.CommaOk && (!known || holds.constant == 0):
		panic(mayPanic)
	case !in.CommaOk:
		return result[0]
	case !known:
		result[0] = &unknown{}
	case holds.constant == 0:
		result[0] = zeroOf(in.AssertedType)
	}
	return result
}
