package change

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"maps"
	"slices"
)

// values is what is known of the constants that something may equal. The zero value allows any.
type values struct {
	// among, if it is not nil, lists all that are possible. It is empty if none is.
	among []constant.Value
	// Otherwise they are not in except, and an integer lies within the bounds that are not nil.
	except      []constant.Value
	least, most constant.Value
}

// mostListed is the widest range of integers that is turned into a list.
const mostListed = 16

func exactly(v constant.Value) values { return values{among: []constant.Value{v}} }

func truth(b bool) values { return exactly(constant.MakeBool(b)) }

func between(least, most int64) values {
	return values{least: constant.MakeInt64(least), most: constant.MakeInt64(most)}
}

func impossible() values { return values{among: []constant.Value{}} }

func (v values) isImpossible() bool { return v.among != nil && len(v.among) == 0 }

func (v values) is(b bool) bool {
	return len(v.among) == 1 && v.among[0].Kind() == constant.Bool && constant.BoolVal(v.among[0]) == b
}

func listHas(list []constant.Value, c constant.Value) bool {
	return slices.ContainsFunc(list, func(other constant.Value) bool { return constant.Compare(other, token.EQL, c) })
}

// where keeps the values x for which "x op c" is true.
func (v values) where(op token.Token, c constant.Value) values {
	if v.among != nil {
		fails := func(x constant.Value) bool { return !constant.Compare(x, op, c) }
		return values{among: slices.DeleteFunc(slices.Clone(v.among), fails)}
	}
	one := constant.MakeInt64(1)
	switch {
	case op == token.EQL && v.allows(c):
		return exactly(c)
	case op == token.EQL:
		return impossible()
	case op == token.NEQ && c.Kind() == constant.Bool:
		return truth(!constant.BoolVal(c))
	case op == token.NEQ:
		v.except = append(slices.Clip(v.except), c)
	case c.Kind() != constant.Int:
	case op == token.LSS:
		return v.where(token.LEQ, constant.BinaryOp(c, token.SUB, one))
	case op == token.GTR:
		return v.where(token.GEQ, constant.BinaryOp(c, token.ADD, one))
	case op == token.LEQ && (v.most == nil || constant.Compare(c, token.LSS, v.most)):
		v.most = c
	case op == token.GEQ && (v.least == nil || constant.Compare(c, token.GTR, v.least)):
		v.least = c
	}
	return v.listed()
}

func (v values) allows(c constant.Value) bool {
	below := v.least != nil && constant.Compare(c, token.LSS, v.least)
	above := v.most != nil && constant.Compare(c, token.GTR, v.most)
	return !below && !above && !listHas(v.except, c)
}

// listed turns a narrow range into a list, so that it is seen when nothing is left of it.
func (v values) listed() values {
	if v.least == nil || v.most == nil {
		return v
	}
	if constant.Compare(constant.BinaryOp(v.most, token.SUB, v.least), token.GTR, constant.MakeInt64(mostListed)) {
		return v
	}
	list := impossible()
	for c := v.least; constant.Compare(c, token.LEQ, v.most); c = constant.BinaryOp(c, token.ADD, constant.MakeInt64(1)) {
		if v.allows(c) {
			list.among = append(list.among, c)
		}
	}
	return list
}

// or allows all that either allows, and maybe more.
func (v values) or(w values) values {
	switch {
	case v.isImpossible():
		return w
	case w.isImpossible():
		return v
	case v.among != nil && w.among != nil:
		others := slices.DeleteFunc(slices.Clone(w.among), func(c constant.Value) bool { return listHas(v.among, c) })
		return values{among: slices.Concat(v.among, others)}
	}
	// A restriction of one holds for both if the other has no value that breaks it.
	var both values
	for _, pair := range [][2]values{{v, w}, {w, v}} {
		one, other := pair[0], pair[1]
		if one.least != nil && other.where(token.LSS, one.least).isImpossible() {
			both.least = one.least
		}
		if one.most != nil && other.where(token.GTR, one.most).isImpossible() {
			both.most = one.most
		}
		for _, c := range one.except {
			if other.where(token.EQL, c).isImpossible() && !listHas(both.except, c) {
				both.except = append(both.except, c)
			}
		}
	}
	return both
}

// aspect is a property of a value that can be known.
type aspect int

const (
	itself     aspect = iota // of an integer, a string or a boolean
	length                   // of a string or a slice
	isNil                    // a boolean
	neverFails               // a boolean: it is a writer that returns no error
	aspects
)

// knowledge is what is known of one value.
type knowledge [aspects]values

func (k knowledge) or(other knowledge) knowledge {
	for i := range k {
		k[i] = k[i].or(other[i])
	}
	return k
}

// term is an aspect of a local variable.
type term struct {
	variable *types.Var
	aspect   aspect
}

// subject is what a fact is about: a term, or with a second term the sign of their difference.
type subject struct{ term, minus term }

// facts is what holds at a place in a function. It is nil at a place that cannot be reached.
// A facts is never modified once it has been passed on.
type facts map[subject]values

// with returns the facts in which a subject has these values.
func (f facts) with(s subject, v values) facts {
	if f == nil || v.isImpossible() {
		return nil
	}
	next := maps.Clone(f)
	next[s] = v
	return next
}

// without returns the facts that are not about some variables.
func (f facts) without(drop func(*types.Var) bool) facts {
	next := maps.Clone(f)
	maps.DeleteFunc(next, func(s subject, _ values) bool {
		return drop(s.term.variable) || (s.minus.variable != nil && drop(s.minus.variable))
	})
	return next
}

// or returns what holds where two paths meet.
func (f facts) or(other facts) facts {
	if f == nil {
		return other
	}
	if other == nil {
		return f
	}
	both := facts{}
	for s, v := range f {
		if w, ok := other[s]; ok {
			both[s] = v.or(w)
		}
	}
	return both
}

var (
	opposite = map[token.Token]token.Token{
		token.EQL: token.NEQ, token.NEQ: token.EQL,
		token.LSS: token.GEQ, token.GEQ: token.LSS, token.GTR: token.LEQ, token.LEQ: token.GTR,
	}
	mirrored = map[token.Token]token.Token{
		token.EQL: token.EQL, token.NEQ: token.NEQ,
		token.LSS: token.GTR, token.GTR: token.LSS, token.LEQ: token.GEQ, token.GEQ: token.LEQ,
	}
)

// split returns what holds where a condition is true, and where it is false.
func (r *reach) split(f facts, condition ast.Expr) (yes, no facts) {
	if f == nil {
		return nil, nil
	}
	defer func() { r.outcomes[condition] = outcomes{yes != nil, no != nil} }()
	switch e := ast.Unparen(condition).(type) {
	case *ast.UnaryExpr:
		if e.Op == token.NOT {
			no, yes = r.split(f, e.X)
			return yes, no
		}
	case *ast.BinaryExpr:
		switch {
		case constantOf(r.info, e) != nil:
		case e.Op == token.LAND:
			first, notFirst := r.split(f, e.X)
			yes, no = r.split(first, e.Y)
			return yes, no.or(notFirst)
		case e.Op == token.LOR:
			first, notFirst := r.split(f, e.X)
			yes, no = r.split(notFirst, e.Y)
			return yes.or(first), no
		default:
			return r.compare(f, e.X, e.Op, e.Y)
		}
	}
	return r.test(f, r.operandOf(f, condition), token.EQL, constant.MakeBool(true))
}

// operand is one side of a comparison. Its subject is zero if nothing can be learned about it.
type operand struct {
	subject subject
	values  values
}

func (r *reach) operandOf(f facts, e ast.Expr) operand {
	o := operand{values: r.known(f, e)[itself]}
	if v := r.tracked(e); v != nil && isDiscrete(v.Type()) {
		o.subject.term = term{v, itself}
	} else if v := r.tracked(r.lengthOf(e)); v != nil {
		o.subject.term = term{v, length}
	}
	return o
}

// isDiscrete reports whether the values of a type compare as constants do. Floats do not, because of NaN.
func isDiscrete(t types.Type) bool { return isBasic(t, types.IsInteger|types.IsString|types.IsBoolean) }

// compare is split for the condition "x op y".
func (r *reach) compare(f facts, x ast.Expr, op token.Token, y ast.Expr) (yes, no facts) {
	if f == nil {
		return nil, nil
	}
	if r.info.Types[x].IsNil() {
		x, y = y, x
	}
	if r.info.Types[y].IsNil() {
		o := operand{values: r.known(f, x)[isNil]}
		if v := r.tracked(x); v != nil {
			o.subject.term = term{v, isNil}
		}
		return r.test(f, o, op, constant.MakeBool(true))
	}
	if !isDiscrete(typeOf(r.info, x)) || !isDiscrete(typeOf(r.info, y)) {
		return f, f
	}
	left, right := r.operandOf(f, x), r.operandOf(f, y)
	a, b := left.subject.term, right.subject.term
	switch {
	case len(right.values.among) == 1:
		return r.test(f, left, op, right.values.among[0])
	case len(left.values.among) == 1:
		return r.test(f, right, mirrored[op], left.values.among[0])
	case a.variable == nil || b.variable == nil || a.variable == b.variable:
		return f, f
	case a.variable.Pos() > b.variable.Pos():
		a, b, op = b, a, mirrored[op]
	}
	sign, ok := f[subject{a, b}]
	if !ok {
		sign = between(-1, 1)
	}
	return r.test(f, operand{subject{a, b}, sign}, op, constant.MakeInt64(0))
}

func (r *reach) test(f facts, o operand, op token.Token, c constant.Value) (yes, no facts) {
	narrow := func(op token.Token) facts {
		v := o.values.where(op, c)
		if o.subject == (subject{}) && !v.isImpossible() {
			return f
		}
		return f.with(o.subject, v)
	}
	return narrow(op), narrow(opposite[op])
}
