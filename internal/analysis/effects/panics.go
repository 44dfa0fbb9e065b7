package effects

import (
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// This file decides which instructions may panic, and which loops may not end.

// own returns an effect as it arises in the function's own code.
func (f *flow) own(effect Effect) Effect {
	switch {
	case !f.unit.Standard:
		return effect
	case effect == Loops:
		return libraryLoops
	}
	return libraryPanics
}

// needs records that the current instruction panics if the value is nil.
func (f *flow) needs(v ssa.Value) {
	f.action().needs = append(f.action().needs, need{v, f.own(Panics), token.NoPos})
}

func (f *flow) notePanics(instr ssa.Instruction) {
	if pointer := followed(instr); pointer != nil {
		f.needs(pointer)
	}
	if mayPanic(instr) {
		f.does(f.own(Panics), token.NoPos)
	}
	if closesOpenLoop(instr) {
		f.does(f.own(Loops), token.NoPos)
	}
}

// followed returns the value that makes an instruction panic if it is nil, if there is one.
func followed(instr ssa.Instruction) ssa.Value {
	var pointer ssa.Value
	switch in := instr.(type) {
	case *ssa.FieldAddr:
		return in.X
	case *ssa.Store:
		return in.Addr
	case *ssa.MapUpdate:
		return in.Map
	case *ssa.UnOp:
		if in.Op == token.MUL {
			return in.X
		}
	case *ssa.IndexAddr:
		pointer = in.X
	case *ssa.Slice:
		pointer = in.X
	case *ssa.Call:
		if !is[*ssa.Builtin](in.Call.Value) {
			return in.Call.Value
		}
	}
	if pointer != nil && is[*types.Pointer](pointer.Type().Underlying()) {
		return pointer
	}
	return nil
}

// mayPanic reports whether an instruction may panic for another reason than a nil pointer or a callee.
func mayPanic(instr ssa.Instruction) bool {
	switch in := instr.(type) {
	case *ssa.Panic:
		// The checks that an iterator keeps its contract are no part of the user's code.
		return in.Block().Comment != "yield-invalid" && !strings.HasPrefix(in.Block().Comment, "rangefunc.")
	case *ssa.IndexAddr, *ssa.Index, *ssa.Slice:
		return indexMayPanic(in, in.Block())
	case *ssa.Lookup:
		m, ok := in.X.Type().Underlying().(*types.Map)
		return !ok || (holdsInterface(m.Key()) && !holdsComparable(in.Index))
	case *ssa.MapUpdate:
		return holdsInterface(in.Key.Type())
	case *ssa.TypeAssert:
		return !in.CommaOk
	case *ssa.MakeSlice:
		return !isSize(in.Len) || !isSize(in.Cap) || (in.Len != in.Cap && !isZero(in.Len))
	case *ssa.MakeChan:
		return !isSize(in.Size)
	case *ssa.BinOp:
		return operationMayPanic(in)
	case *ssa.Select:
		return slices.ContainsFunc(in.States, func(s *ssa.SelectState) bool { return s.Send != nil })
	case *ssa.Send, *ssa.SliceToArrayPointer, *ssa.MultiConvert:
		return true
	case *ssa.Call:
		builtin, ok := in.Call.Value.(*ssa.Builtin)
		if ok && builtin.Name() == "delete" {
			return holdsInterface(in.Call.Args[1].Type())
		}
		return ok && slices.Contains([]string{"ssa:wrapnilchk", "Slice", "String"}, builtin.Name())
	}
	return false
}

// indexMayPanic reports whether an instruction uses an index that may be out of range, if it runs in the block.
func indexMayPanic(instr ssa.Instruction, at *ssa.BasicBlock) bool {
	switch in := instr.(type) {
	case *ssa.IndexAddr:
		return !inBounds(in.Index, in.X, at) && !staysInRange(in.X, in.Index, nil, 1, at)
	case *ssa.Index:
		return !inBounds(in.Index, in.X, at) && !staysInRange(in.X, in.Index, nil, 1, at)
	case *ssa.Slice:
		return !slicesSafely(in) && (in.Max != nil || !staysInRange(in.X, in.Low, in.High, 0, at))
	}
	return false
}

// isSize reports whether make is sure to accept a number. An unsigned one may have wrapped around.
func isSize(v ssa.Value) bool {
	return notNegative(v, nil) && (is[*ssa.Const](v) || !hasInfo(v.Type(), types.IsUnsigned))
}

func operationMayPanic(in *ssa.BinOp) bool {
	switch in.Op {
	case token.QUO, token.REM:
		divisor, known := constInt(in.Y)
		return !hasInfo(in.Type(), types.IsFloat|types.IsComplex) && (!known || divisor == 0)
	case token.SHL, token.SHR:
		return !notNegative(in.Y, nil)
	case token.EQL, token.NEQ:
		return holdsInterface(in.X.Type()) && !holdsComparable(in.X) && !holdsComparable(in.Y)
	}
	return false
}

// holdsComparable reports whether an interface is nil, or is made here from a value that can always be compared.
func holdsComparable(v ssa.Value) bool {
	boxed, ok := v.(*ssa.MakeInterface)
	return isNil(v) || (ok && types.Comparable(boxed.X.Type()) && !holdsInterface(boxed.X.Type()))
}

// closesOpenLoop reports whether an instruction jumps back to the start of a loop that may not end.
func closesOpenLoop(instr ssa.Instruction) bool {
	if !is[*ssa.Jump](instr) && !is[*ssa.If](instr) {
		return false
	}
	from := instr.Block()
	return slices.ContainsFunc(from.Succs, func(to *ssa.BasicBlock) bool {
		counted := slices.Contains([]string{"rangeindex.loop", "rangeiter.loop"}, to.Comment) || (to.Comment == "rangeint.body" && hasBoundedCount(instr))
		// A goto can make a loop that has two ways in, so that no block of it dominates the others.
		labelled := !strings.Contains(to.Comment, ".") && to.Index <= from.Index && to.Comment != "yield-continue"
		return labelled || (to.Dominates(from) && !counted && !countsToAnEnd(to))
	})
}

// hasBoundedCount reports whether the test that ends a turn of a loop over an integer compares with a constant or
// a length. Any other number may be so large that the loop never ends in practice.
func hasBoundedCount(instr ssa.Instruction) bool {
	branch, ok := instr.(*ssa.If)
	if !ok {
		return false
	}
	test, ok := branch.Cond.(*ssa.BinOp)
	return ok && (is[*ssa.Const](test.Y) || lengthOf(test.Y) != nil)
}

func constInt(v ssa.Value) (int64, bool) {
	if c, ok := v.(*ssa.Const); ok && c.Value != nil && c.Value.Kind() == constant.Int {
		return constant.Int64Val(c.Value)
	}
	return 0, false
}

func isZero(v ssa.Value) bool {
	n, ok := constInt(v)
	return ok && n == 0
}

func isNil(v ssa.Value) bool {
	c, ok := v.(*ssa.Const)
	return ok && c.IsNil()
}

// isFilledString reports whether a string is sure not to be empty.
func isFilledString(v ssa.Value) bool {
	if sum, ok := v.(*ssa.BinOp); ok {
		return isFilledString(sum.X) || isFilledString(sum.Y)
	}
	c, ok := v.(*ssa.Const)
	return ok && c.Value != nil && c.Value.Kind() == constant.String && constant.StringVal(c.Value) != ""
}

// lengthOf returns the operand of a call of len, or nil.
func lengthOf(v ssa.Value) ssa.Value {
	if call, ok := v.(*ssa.Call); ok {
		if builtin, ok := call.Call.Value.(*ssa.Builtin); ok && builtin.Name() == "len" {
			return call.Call.Args[0]
		}
	}
	return nil
}

// notNegative reports whether an integer is a length, or a counter that starts at zero or above and
// only goes up in small steps. Such a counter would need centuries to overflow.
func notNegative(v ssa.Value, assumed []ssa.Value) bool {
	if n, ok := constInt(v); ok {
		return n >= 0
	}
	if hasInfo(v.Type(), types.IsUnsigned) && is[*ssa.BinOp](v) {
		return true
	}
	if lengthOf(v) != nil || slices.Contains(assumed, v) || isRangeIndex(v) {
		return true
	}
	if !types.Identical(v.Type(), types.Typ[types.Int]) {
		return false
	}
	switch v := v.(type) {
	case *ssa.Phi:
		return !slices.ContainsFunc(v.Edges, func(edge ssa.Value) bool { return !notNegative(edge, append(assumed, v)) })
	case *ssa.BinOp:
		step, isConst := constInt(v.Y)
		small := (isConst && step >= 0 && step < 1<<10) || lengthOf(v.Y) != nil
		return v.Op == token.ADD && small && notNegative(v.X, assumed)
	}
	return false
}

// isRangeIndex recognises the index of a range loop, which ssa starts at -1 and steps before each turn.
func isRangeIndex(v ssa.Value) bool {
	step, ok := v.(*ssa.BinOp)
	return ok && step.Op == token.ADD && step.Block().Comment == "rangeindex.loop"
}

// loadsRangeElement recognises the indexing that a range loop does itself, which has the position of the loop's operand.
func loadsRangeElement(instr ssa.Instruction) bool {
	return instr.Block().Comment == "rangeindex.body" && instr == instr.Block().Instrs[0]
}

// arrayLength returns the length of the array that a value is or points to.
func arrayLength(v ssa.Value) (int64, bool) {
	t := v.Type().Underlying()
	if pointer, ok := t.(*types.Pointer); ok {
		t = pointer.Elem().Underlying()
	}
	if array, ok := t.(*types.Array); ok {
		return array.Len(), true
	}
	return 0, false
}

func inBounds(index, list ssa.Value, at *ssa.BasicBlock) bool {
	length, isArray := arrayLength(list)
	if _, isConst := constInt(index); isArray && isConst {
		return true // the compiler has checked it
	}
	if isArray && length >= 256 && kindOf(index.Type()) == "uint8" {
		return true
	}
	below := func(index ssa.Value, test condition) bool {
		comparison, ok := test.value.(*ssa.BinOp)
		if !ok || comparison.Op != token.LSS || !test.holds || !same(comparison.X, index) {
			return false
		}
		limit, isConst := constInt(comparison.Y)
		return (isArray && isConst && limit <= length) || (lengthOf(comparison.Y) != nil && same(lengthOf(comparison.Y), list))
	}
	if !notNegative(index, nil) {
		return false
	}
	if slices.ContainsFunc(conditionsAt(at), func(test condition) bool { return below(index, test) }) {
		return true
	}
	// A loop over an integer tests each value of its counter on the way in.
	counter, ok := index.(*ssa.Phi)
	if !ok {
		return false
	}
	for i, edge := range counter.Edges {
		if test, ok := conditionOn(counter.Block().Preds[i], counter.Block()); !ok || !below(edge, test) {
			return false
		}
	}
	return true
}

func slicesSafely(in *ssa.Slice) bool {
	_, isArray := arrayLength(in.X)
	return !slices.ContainsFunc([]ssa.Value{in.Low, in.High, in.Max}, func(bound ssa.Value) bool {
		_, isConst := constInt(bound)
		return bound != nil && !isZero(bound) && (!isArray || !isConst)
	})
}

// withinLength reports whether a bound is zero, or the list's length less a constant.
func withinLength(bound, list ssa.Value) bool {
	if difference, ok := bound.(*ssa.BinOp); ok && difference.Op == token.SUB && notNegative(difference.Y, nil) {
		bound = difference.X
	}
	return isZero(bound) || (lengthOf(bound) != nil && same(lengthOf(bound), list))
}

// condition is a test whose outcome is known.
type condition struct {
	value ssa.Value
	holds bool
}

func conditionOn(from, to *ssa.BasicBlock) (condition, bool) {
	branch, ok := from.Instrs[len(from.Instrs)-1].(*ssa.If)
	if !ok || from.Succs[0] == from.Succs[1] {
		return condition{}, false
	}
	return condition{branch.Cond, from.Succs[0] == to}, true
}

// conditionsAt returns the tests that every path to a block has passed.
func conditionsAt(block *ssa.BasicBlock) (known []condition) {
	for ; block != nil; block = block.Idom() {
		if len(block.Preds) != 1 {
			continue
		}
		if test, ok := conditionOn(block.Preds[0], block); ok {
			known = append(known, test)
		}
	}
	return known
}

// notNil reports whether a value is sure not to be nil when control reaches an instruction.
func (f *flow) notNil(v ssa.Value, at ssa.Instruction) bool {
	return f.neverNil(v, 0) || testedBefore(v, at) || followedBefore(v, at)
}

func (f *flow) neverNil(v ssa.Value, depth int) bool {
	if depth > longestPath {
		return false
	}
	switch v := origin(v).(type) {
	case *ssa.Alloc, *ssa.Global, *ssa.FieldAddr, *ssa.IndexAddr, *ssa.MakeMap, *ssa.MakeClosure, *ssa.Function:
		return true
	case *ssa.FreeVar:
		return v.Parent().Syntax() != nil && v.Parent().Parent() != nil // a variable's address, and not a bound receiver
	case *ssa.MakeInterface:
		// A method that is called through the interface will follow the pointer that is in it.
		return !is[*types.Pointer](v.X.Type().Underlying()) || f.neverNil(v.X, depth+1)
	case *ssa.ChangeType:
		return f.neverNil(v.X, depth+1)
	case *ssa.Phi:
		return !slices.ContainsFunc(v.Edges, func(edge ssa.Value) bool { return !f.neverNil(edge, depth+1) })
	case *ssa.Call:
		return f.resultOf(v, 0).notNil
	case *ssa.Extract:
		call, ok := v.Tuple.(*ssa.Call)
		return ok && f.resultOf(call, v.Index).notNil
	case *ssa.UnOp:
		global, ok := v.X.(*ssa.Global)
		if !ok {
			return false
		}
		if global.Pkg != f.unit.ssa {
			meta := f.analysis.source.Graph.Package(global.Pkg.Pkg.Path())
			return meta != nil && meta.Standard && is[*types.Pointer](v.Type())
		}
		s := f.unit.slotAt(global)
		return s != nil && s.initialized &&
			!slices.ContainsFunc(s.values, func(value ssa.Value) bool { return !f.neverNil(value, depth+1) })
	}
	return false
}

func testedBefore(v ssa.Value, at ssa.Instruction) bool {
	return slices.ContainsFunc(conditionsAt(at.Block()), func(test condition) bool {
		comparison, ok := test.value.(*ssa.BinOp)
		return ok && isNil(comparison.Y) && same(comparison.X, v) && test.holds == (comparison.Op == token.NEQ) && !types.IsInterface(v.Type())
	})
}

// followedBefore reports whether an instruction that always runs earlier would have panicked on a nil value.
func followedBefore(v ssa.Value, at ssa.Instruction) bool {
	earlier := at.Block().Instrs[:slices.Index(at.Block().Instrs, at)]
	for block := at.Block(); ; earlier = block.Instrs {
		for _, instr := range earlier {
			if pointer := followed(instr); pointer != nil && !is[*ssa.Call](instr) && same(pointer, v) {
				return true
			}
			if call, ok := instr.(*ssa.Call); ok && len(call.Call.Args) > 0 && same(call.Call.Args[0], v) &&
				followsReceiver(call) {
				return true
			}
		}
		block = block.Idom()
		if block == nil {
			return false
		}
	}
}

// followsReceiver recognises the methods that are the usual first use of a request's URL, and of a buffer.
func followsReceiver(call *ssa.Call) bool {
	callee := call.Call.StaticCallee()
	if callee == nil {
		return false
	}
	name := callee.String()
	return name == "(*net/url.URL).Query" || strings.HasPrefix(name, "(*bytes.Buffer).Write") || strings.HasPrefix(name, "(*strings.Builder).Write")
}

// same reports whether two values are sure to be equal.
func same(a, b ssa.Value) bool {
	a, b = origin(a), origin(b)
	if x, ok := constInt(a); ok {
		y, ok := constInt(b)
		return ok && x == y
	}
	if x, y := requestOfURL(a), requestOfURL(b); x != nil && y != nil {
		return same(x, y)
	}
	return a == b
}

// requestOfURL returns r if the value is r.URL, in a function that does not set that field. A server
// sets it before it calls a handler, and net/http tells handlers not to change the request.
func requestOfURL(v ssa.Value) ssa.Value {
	isURL := func(address ssa.Value) bool {
		field, ok := address.(*ssa.FieldAddr)
		return ok && labelAt(field) == "URL" && field.X.Type().String() == "*net/http.Request"
	}
	load, ok := v.(*ssa.UnOp)
	if !ok || !isURL(load.X) {
		return nil
	}
	for _, block := range load.Parent().Blocks {
		for _, instr := range block.Instrs {
			if store, ok := instr.(*ssa.Store); ok && isURL(store.Addr) {
				return nil
			}
		}
	}
	return load.X.(*ssa.FieldAddr).X
}
