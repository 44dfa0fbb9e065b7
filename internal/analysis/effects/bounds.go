package effects

import (
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// This file shows that an index is in range, from the tests that were passed on the way to it.
//
// Every fact has the form "a - b <= c", where a and b are integers of the program or lengths, and c is a constant.
// The test i+1 < len(s) gives i - len(s) <= -2, and a counter that goes up from zero gives 0 - i <= 0. A question of
// the same form holds if a chain of facts adds up to it.

// quantity is an int of the program, or the length of a list or a string. The zero quantity is the number 0.
type quantity struct {
	value    ssa.Value
	isLength bool
}

// term is a quantity plus a constant.
type term struct {
	quantity
	offset int64
}

func (t term) plus(n int64) term { return term{t.quantity, t.offset + n} }

// difference is the fact that from - to <= most.
type difference struct {
	from, to quantity
	most     int64
}

// ranges holds the facts that are known on entry to one block.
type ranges struct {
	quantities []quantity
	facts      []difference
	// unequal are pairs that were tested to differ. That says something only of a value at the end of its range.
	unequal [][2]term
	// searches are the results of strings.Index and the like, of which more is known if they found something.
	searches []*ssa.Call
}

const (
	// largestStep bounds the constants in facts, so that no sum of them overflows.
	largestStep = 1 << 20
	// mostQuantities keeps the search short in a function with very many tests.
	mostQuantities = 48
)

// staysInRange reports whether, in a block, 0 <= low <= high <= len(list)-margin. A bound that is nil is left out.
func staysInRange(list, low, high ssa.Value, margin int64, at *ssa.BasicBlock) bool {
	if isTypeParam(list.Type()) || slices.ContainsFunc([]ssa.Value{low, high}, func(v ssa.Value) bool { return v != nil && !isInt(v) }) {
		return false
	}
	r := new(ranges)
	chain := []term{{}}
	for _, bound := range []ssa.Value{low, high} {
		if bound != nil {
			chain = append(chain, r.term(bound))
		}
	}
	chain = append(chain, r.length(list).plus(-margin))
	for _, test := range conditionsAt(at) {
		r.assume(test)
	}
	r.sharpen()
	for i := range len(chain) - 1 {
		if !r.shows(chain[i], chain[i+1]) {
			return false
		}
	}
	return true
}

func isInt(v ssa.Value) bool { return types.Identical(types.Default(v.Type()), types.Typ[types.Int]) }

func smallConst(v ssa.Value) (int64, bool) {
	n, ok := constInt(v)
	return n, ok && -largestStep < n && n < largestStep
}

func constText(v ssa.Value) (string, bool) {
	if c, ok := v.(*ssa.Const); ok && c.Value != nil && c.Value.Kind() == constant.String {
		return constant.StringVal(c.Value), true
	}
	return "", false
}

// stepOf splits a sum or a difference with a small constant.
func stepOf(v ssa.Value) (base ssa.Value, step int64, ok bool) {
	sum, ok := v.(*ssa.BinOp)
	if !ok || (sum.Op != token.ADD && sum.Op != token.SUB) {
		return nil, 0, false
	}
	step, ok = smallConst(sum.Y)
	if sum.Op == token.SUB {
		step = -step
	}
	return sum.X, step, ok
}

// isModerate reports whether an int is so far from the ends of its type that a small step cannot wrap it around.
// A counter that starts at such a value would need centuries to get there.
func isModerate(v ssa.Value, assumed []ssa.Value) bool {
	if _, ok := smallConst(v); ok || lengthOf(v) != nil || slices.Contains(assumed, v) || textSearch(v) != nil || rangedText(v) != nil {
		return true
	}
	if base, _, ok := stepOf(v); ok {
		return isModerate(base, assumed)
	}
	phi, ok := v.(*ssa.Phi)
	return ok && len(assumed) < longestPath &&
		!slices.ContainsFunc(phi.Edges, func(edge ssa.Value) bool { return !isModerate(edge, append(assumed, v)) })
}

// textFunction returns the name of the function of package strings or bytes that a value is the result of, or "".
func textFunction(v ssa.Value) string {
	call, ok := v.(*ssa.Call)
	if !ok || call.Call.StaticCallee() == nil {
		return ""
	}
	pkg, name, _ := strings.Cut(call.Call.StaticCallee().String(), ".")
	if pkg != "strings" && pkg != "bytes" {
		return ""
	}
	return name
}

// textSearch returns the value as a call of strings.Index or one of its relatives, or nil.
func textSearch(v ssa.Value) *ssa.Call {
	if strings.HasPrefix(strings.TrimPrefix(textFunction(v), "Last"), "Index") {
		return v.(*ssa.Call)
	}
	return nil
}

// rangedText returns the string of which a value is the index in a range loop, or nil.
func rangedText(v ssa.Value) ssa.Value {
	if part, ok := v.(*ssa.Extract); ok && part.Index == 1 {
		if next, ok := part.Tuple.(*ssa.Next); ok && next.IsString {
			return next.Iter.(*ssa.Range).X
		}
	}
	return nil
}

// quantity returns the one name for a value, and reports whether it is new.
func (r *ranges) quantity(q quantity) (_ term, isNew bool) {
	for _, known := range r.quantities {
		if known.isLength == q.isLength && (same(known.value, q.value) || isReload(known.value, q.value) || isReload(q.value, known.value)) {
			return term{quantity: known}, false
		}
	}
	r.quantities = append(r.quantities, q)
	return term{quantity: q}, len(r.quantities) <= mostQuantities
}

func (r *ranges) term(v ssa.Value) term {
	if n, ok := smallConst(v); ok {
		return term{offset: n}
	}
	if list := lengthOf(v); list != nil && !mayBe[*types.Map](list.Type()) && !is[*types.Chan](list.Type().Underlying()) {
		return r.length(list)
	}
	if base, step, ok := stepOf(v); ok && isModerate(base, nil) {
		return r.term(base).plus(step)
	}
	t, isNew := r.quantity(quantity{value: v})
	if !isNew {
		return t
	}
	if search := textSearch(v); search != nil {
		r.atMost(term{offset: -1}, t)
		r.searches = append(r.searches, search)
	}
	if text := rangedText(v); text != nil {
		r.atMost(term{}, t)
		r.atMost(t.plus(1), r.length(text))
	}
	if start, rises, falls := counterOf(v); rises {
		r.atMost(r.term(start), t)
	} else if falls {
		r.atMost(t, r.term(start))
	}
	return t
}

// counterOf returns the start of a loop's counter, and whether every turn takes it strictly one way.
func counterOf(v ssa.Value) (start ssa.Value, rises, falls bool) {
	phi, ok := v.(*ssa.Phi)
	if !ok || !isInt(v) || !isModerate(v, nil) {
		return nil, false, false
	}
	rises, falls = true, true
	for i, edge := range phi.Edges {
		if !phi.Block().Dominates(phi.Block().Preds[i]) {
			if start != nil {
				return nil, false, false
			}
			start = edge
			continue
		}
		base, step, ok := stepOf(edge)
		rises, falls = rises && ok && base == v && step > 0, falls && ok && base == v && step < 0
	}
	return start, rises && start != nil, falls && start != nil
}

func (r *ranges) length(list ssa.Value) term {
	if n, ok := arrayLength(list); ok {
		return term{offset: min(n, largestStep)}
	}
	if text, ok := constText(list); ok {
		return term{offset: int64(len(text))}
	}
	t, isNew := r.quantity(quantity{list, true})
	if !isNew {
		return t
	}
	r.atMost(term{}, t)
	if made, ok := origin(list).(*ssa.MakeSlice); ok && isInt(made.Len) {
		r.equal(t, r.term(made.Len))
	}
	if textFunction(list) == "Split" && isFilledString(list.(*ssa.Call).Call.Args[1]) {
		r.atMost(term{offset: 1}, t)
	}
	return t
}

func (r *ranges) atMost(a, b term) {
	r.facts = append(r.facts, difference{a.quantity, b.quantity, b.offset - a.offset})
}

func (r *ranges) equal(a, b term) {
	r.atMost(a, b)
	r.atMost(b, a)
}

var negations = map[token.Token]token.Token{
	token.LSS: token.GEQ, token.GEQ: token.LSS, token.GTR: token.LEQ, token.LEQ: token.GTR, token.EQL: token.NEQ, token.NEQ: token.EQL,
}

func (r *ranges) assume(test condition) {
	if name := textFunction(test.value); test.holds && (name == "HasPrefix" || name == "HasSuffix" || name == "Contains") {
		args := test.value.(*ssa.Call).Call.Args
		r.atMost(r.length(args[1]), r.length(args[0]))
	}
	comparison, ok := test.value.(*ssa.BinOp)
	if !ok {
		return
	}
	op := comparison.Op
	if !test.holds {
		op = negations[op]
	}
	var a, b term
	switch text, isText := constText(comparison.Y); {
	case isInt(comparison.X):
		a, b = r.term(comparison.X), r.term(comparison.Y)
	case isText && (op == token.EQL || (op == token.NEQ && text == "")):
		a, b = r.length(comparison.X), r.length(comparison.Y)
	default:
		return
	}
	switch op {
	case token.LSS:
		r.atMost(a.plus(1), b)
	case token.LEQ:
		r.atMost(a, b)
	case token.GTR:
		r.atMost(b.plus(1), a)
	case token.GEQ:
		r.atMost(b, a)
	case token.EQL:
		r.equal(a, b)
	case token.NEQ:
		r.unequal = append(r.unequal, [2]term{a, b})
	}
}

// sharpen adds the facts that follow from others, as i >= 0 does from i >= -1 and i != -1.
func (r *ranges) sharpen() {
	for _, pair := range r.unequal {
		if a, b := pair[0], pair[1]; r.shows(a, b) {
			r.atMost(a.plus(1), b)
		} else if r.shows(b, a) {
			r.atMost(b.plus(1), a)
		}
	}
	for _, search := range r.searches {
		found, args := r.term(search), search.Call.Args
		if !r.shows(term{}, found) {
			continue
		}
		width := int64(1)
		if strings.HasSuffix(textFunction(search), "Index") { // it looks for a text, which may be empty
			text, _ := constText(args[1])
			width = int64(len(text))
		}
		r.atMost(found.plus(width), r.length(args[0]))
	}
}

// shows reports whether the facts add up to a <= b. It finds the shortest path from a to b, as Bellman and Ford do.
func (r *ranges) shows(a, b term) bool {
	least := map[quantity]int64{a.quantity: 0}
	for round, changed := 0, true; changed && round < mostQuantities; round++ {
		changed = false
		for _, fact := range r.facts {
			from, reached := least[fact.from]
			if to, known := least[fact.to]; reached && (!known || from+fact.most < to) {
				least[fact.to], changed = from+fact.most, true
			}
		}
	}
	distance, reached := least[b.quantity]
	return reached && distance <= b.offset-a.offset
}

// isReload reports whether second reads the field that first has read, and nothing in between can have changed it.
func isReload(first, second ssa.Value) bool {
	a, b := loadedField(first), loadedField(second)
	if a == nil || b == nil || a.Field != b.Field || !types.Identical(a.X.Type(), b.X.Type()) || !same(a.X, b.X) && !isReload(a.X, b.X) {
		return false
	}
	start, end := first.(ssa.Instruction), second.(ssa.Instruction)
	seen := map[*ssa.BasicBlock]bool{}
	var unchanged func(block *ssa.BasicBlock, before int) bool
	unchanged = func(block *ssa.BasicBlock, before int) bool {
		for _, instr := range slices.Backward(block.Instrs[:before]) {
			if instr == start {
				return true
			}
			if mayChangeField(instr, a) {
				return false
			}
		}
		return len(block.Preds) > 0 && !slices.ContainsFunc(block.Preds, func(from *ssa.BasicBlock) bool {
			isNew := !seen[from]
			seen[from] = true
			return isNew && !unchanged(from, len(from.Instrs))
		})
	}
	return unchanged(end.Block(), slices.Index(end.Block().Instrs, end))
}

func loadedField(v ssa.Value) *ssa.FieldAddr {
	if load, ok := v.(*ssa.UnOp); ok && load.Op == token.MUL {
		field, _ := load.X.(*ssa.FieldAddr)
		return field
	}
	return nil
}

// mayChangeField goes by the instruction alone, so it takes nearly every call to change everything.
func mayChangeField(instr ssa.Instruction, field *ssa.FieldAddr) bool {
	switch in := instr.(type) {
	case *ssa.Store:
		read := cellsOf(field.Type().Underlying().(*types.Pointer).Elem(), labelAt(field))
		return slices.ContainsFunc(cellsOf(in.Val.Type(), labelAt(in.Addr)), func(c cell) bool { return slices.ContainsFunc(read, c.overlaps) })
	case *ssa.Call:
		return lengthOf(in) == nil
	case *ssa.UnOp:
		return in.Op == token.ARROW
	case *ssa.Go, *ssa.Send, *ssa.Select, *ssa.RunDefers:
		return true
	}
	return false
}

// countsToAnEnd reports whether a block starts a loop whose counter moves towards a length or a constant on every turn.
func countsToAnEnd(header *ssa.BasicBlock) bool {
	branch, ok := header.Instrs[len(header.Instrs)-1].(*ssa.If)
	if !ok || header.Comment != "for.loop" {
		return false
	}
	test, ok := branch.Cond.(*ssa.BinOp)
	if !ok {
		return false
	}
	counter, ok := test.X.(*ssa.Phi)
	if !ok || counter.Block() != header || header.Succs[1].Comment != "for.done" {
		return false
	}
	limit := test.Y
	if base, _, ok := stepOf(limit); ok {
		limit = base
	}
	_, isFixed := smallConst(limit)
	if list := lengthOf(limit); list != nil && !mayBe[*types.Map](list.Type()) && !is[*types.Chan](list.Type().Underlying()) {
		made, isMade := list.(ssa.Instruction)
		isFixed = !isMade || !header.Dominates(made.Block())
	}
	_, rises, falls := counterOf(counter)
	return isFixed && ((rises && (test.Op == token.LSS || test.Op == token.LEQ)) || (falls && (test.Op == token.GTR || test.Op == token.GEQ)))
}
