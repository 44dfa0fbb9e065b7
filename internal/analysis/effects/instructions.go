package effects

import (
	"go/token"
	"go/types"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// This file says what each instruction does to the graph of objects.

func (f *flow) step(instr ssa.Instruction) {
	switch in := instr.(type) {
	case *ssa.Alloc, *ssa.MakeSlice, *ssa.MakeMap, *ssa.MakeChan:
		f.set(in.(ssa.Value), refTo(f.allocate(in, innerRoot)))
	case *ssa.MakeClosure:
		f.closure(in)
	case *ssa.Phi:
		for _, edge := range in.Edges {
			f.set(in, f.of(edge))
		}
	case *ssa.ChangeType, *ssa.ChangeInterface, *ssa.MakeInterface, *ssa.SliceToArrayPointer, *ssa.FieldAddr, *ssa.IndexAddr, *ssa.Range:
		f.set(in.(ssa.Value), f.of(*in.Operands(nil)[0]))
	case *ssa.TypeAssert:
		f.set(in, f.of(in.X))
	case *ssa.Extract:
		f.set(in, f.values[component{in.Tuple, in.Index}])
	case *ssa.Slice:
		f.slice(in)
	case *ssa.Field:
		label := anyLabel
		if fields, ok := in.X.Type().Underlying().(*types.Struct); ok {
			label = fields.Field(in.Field).Name()
		}
		f.set(in, part(f.of(in.X), in.Type(), label))
	case *ssa.Index:
		f.set(in, part(f.of(in.X), in.Type(), elementLabel))
		if isTypeParam(in.X.Type()) { // it may be a slice
			f.reads(f.of(in.X), anyCell)
			f.set(in, f.load(f.of(in.X), anyLabel))
		}
	case *ssa.Convert:
		f.convert(in, in.X)
	case *ssa.MultiConvert:
		f.convert(in, in.X)
	case *ssa.BinOp:
		f.binary(in)
	case *ssa.UnOp:
		f.unary(in)
	case *ssa.Store:
		if strings.HasPrefix(labelAt(in.Addr), variablePrefix+"os.") {
			f.does(Outside, token.NoPos) // as in os.Stdout = f
		}
		f.writes(f.of(in.Addr), cellsOf(in.Val.Type(), labelAt(in.Addr))...)
		f.storeValue(f.of(in.Addr), f.of(in.Val), in.Val.Type(), labelAt(in.Addr))
	case *ssa.Lookup:
		f.hashes(in.Index)
		f.reads(f.of(in.X), elementCells(in.X.Type())...)
		f.set(in, f.load(f.of(in.X), elementLabel))
	case *ssa.MapUpdate:
		f.hashes(in.Key)
		f.writes(f.of(in.Map), mapCell)
		f.store(f.of(in.Map), f.of(in.Key).labelled(anyLabel).as(keyLabel), f.here(token.NoPos))
		f.store(f.of(in.Map), f.of(in.Value).labelled(anyLabel).as(elementLabel), f.here(token.NoPos))
	case *ssa.Next:
		if !in.IsString {
			f.reads(f.of(in.Iter), mapCell)
			f.setPart(in, 1, f.load(f.of(in.Iter), keyLabel))
			f.setPart(in, 2, f.load(f.of(in.Iter), elementLabel))
		}
	case *ssa.Send:
		f.does(Blocks|Idles, token.NoPos)
		f.writes(f.of(in.Chan), channelCell)
		f.expose(f.of(in.X), kept, f.here(token.NoPos))
	case *ssa.Select:
		f.selection(in)
	case *ssa.Panic:
		f.expose(f.of(in.X), handed, f.here(token.NoPos))
	case *ssa.Call:
		for i, result := range f.call(&in.Call) {
			f.setPart(in, i, result)
		}
	case *ssa.Defer:
		f.does(Defers, token.NoPos)
		f.call(&in.Call)
	case *ssa.Go:
		f.does(Spawns|Unknown, token.NoPos)
		f.expose(f.operands(in), kept, f.here(token.NoPos))
	case *ssa.If, *ssa.Jump, *ssa.Return, *ssa.RunDefers, *ssa.DebugRef:
	default:
		// An instruction from a later release of package ssa.
		f.does(Unknown, token.NoPos)
		f.expose(f.operands(in), handed, f.here(token.NoPos))
		if v, ok := in.(ssa.Value); ok {
			f.set(v, refTo(f.shared))
		}
	}
}

// operands returns what any operand of an instruction may refer to.
func (f *flow) operands(instr ssa.Instruction) (all refs) {
	for _, operand := range instr.Operands(nil) {
		all = all.add(f.of(*operand))
	}
	return all
}

func (f *flow) closure(in *ssa.MakeClosure) {
	closure := refTo(f.allocate(in, innerRoot))
	f.set(in, closure)
	body := loopBody(in)
	for i, binding := range in.Bindings {
		if body != nil {
			f.set(body.FreeVars[i], f.of(binding))
		} else {
			f.store(closure, f.of(binding).labelled(anyLabel).as(captureLabel(i)), f.here(token.NoPos))
		}
	}
	if body != nil {
		for _, param := range body.Params {
			f.set(param, f.load(closure, yieldLabel))
		}
	}
}

func (f *flow) slice(in *ssa.Slice) {
	if max, ok := constInt(in.Max); ok && max == 0 {
		// With no capacity it shares nothing, but it is nil if the slice is.
		f.inspects(f.of(in.X))
		return
	}
	f.set(in, f.of(in.X))
	// A bound may lie past the length, and then the capacity decides what happens.
	if mayBe[*types.Slice](in.X.Type()) && in.High != nil && !withinLength(in.High, in.X) {
		f.inspects(f.of(in.X))
	}
}

func (f *flow) convert(result ssa.Value, operand ssa.Value) {
	isUnsafe := func(v ssa.Value) bool { return types.Identical(v.Type().Underlying(), types.Typ[types.UnsafePointer]) }
	switch {
	case isUnsafe(result) || isUnsafe(operand):
		f.expose(f.of(operand), handed, f.here(token.NoPos))
		f.set(result, f.of(operand).add(refTo(f.shared)))
	case len(labelsOf(result.Type(), anyLabel)) == 0 && !isAggregate(result.Type()):
	default:
		f.reads(f.of(operand), elementCells(operand.Type())...)
		f.set(result, refTo(f.allocate(f.current, innerRoot)))
		if is[*ssa.MultiConvert](result) || isTypeParam(result.Type()) || isTypeParam(operand.Type()) {
			f.set(result, f.reach(f.of(operand))) // for some type arguments it makes no copy
		}
	}
}

func (f *flow) binary(in *ssa.BinOp) {
	switch t := in.X.Type(); {
	case in.Op == token.ADD && refers(t):
		// The sum of a string and an empty one is the first string itself.
		f.set(in, refTo(f.allocate(in, innerRoot)))
		if !isFilledString(in.X) && !isFilledString(in.Y) {
			f.set(in, f.operands(in))
		}
	case in.Op != token.EQL && in.Op != token.NEQ, hasInfo(t, types.IsString):
	case mayBe[*types.Slice](t), mayBe[*types.Map](t), !isNil(in.X) && !isNil(in.Y):
		f.inspects(f.operands(in))
	}
}

// hashes records that a value is used as a map's key, which tells two pointers apart as == does.
func (f *flow) hashes(key ssa.Value) {
	if comparesByAddress(key.Type()) {
		f.inspects(f.of(key))
	}
}

func (f *flow) unary(in *ssa.UnOp) {
	switch in.Op {
	case token.ARROW:
		f.does(Blocks|Idles, token.NoPos)
		f.writes(f.of(in.X), channelCell)
		f.set(in, refTo(f.shared))
	case token.MUL:
		if onlyValue(in.X) == nil { // a variable that is set once is as good as a constant
			f.reads(f.of(in.X), cellsOf(in.Type(), labelAt(in.X))...)
		}
		f.set(in, f.loadValue(f.of(in.X), in.Type(), labelAt(in.X)))
	}
}

func (f *flow) selection(in *ssa.Select) {
	if in.Blocking {
		f.does(Blocks|Idles, token.NoPos)
	}
	f.does(Synchronises, token.NoPos)
	for _, state := range in.States {
		f.writes(f.of(state.Chan), channelCell)
		f.expose(f.of(state.Send), kept, f.here(token.NoPos))
	}
	// The index of the case and the flag for a closed channel come before the received values.
	for i := 2; i < in.Type().(*types.Tuple).Len(); i++ {
		f.setPart(in, i, refTo(f.shared))
	}
}

func (f *flow) builtin(name string, args []ssa.Value) refs {
	var first refs
	if len(args) > 0 {
		first = f.of(args[0])
	}
	switch name {
	case "len", "cap":
		switch t := args[0].Type(); {
		case is[*types.Chan](t.Underlying()):
			f.does(Synchronises, token.NoPos)
		case name == "cap":
			f.inspects(first)
		case mayBe[*types.Map](t):
			f.reads(first, mapCell)
		}
	case "append":
		// The result is the old array if that has room, and otherwise a new one.
		result := first.add(refTo(f.allocate(f.current, innerRoot)))
		f.inspects(first)
		f.copyElements(result[len(result)-1:], args[0])
		f.copyElements(result, args[1])
		f.writes(result, elementCells(args[0].Type())...)
		return result
	case "copy":
		f.copyElements(first, args[1])
		f.writes(first, elementCells(args[0].Type())...)
	case "clear", "delete":
		if name == "delete" {
			f.hashes(args[1])
		}
		f.writes(first, elementCells(args[0].Type())...)
	case "close":
		f.does(Synchronises|Panics, token.NoPos)
		f.writes(first, channelCell)
	case "print", "println":
		f.does(Prints, token.NoPos)
	case "recover":
		// It acts only in the function that is itself deferred, so like a defer it is nothing to a caller.
		f.does(Defers, token.NoPos)
		return refTo(f.shared)
	case "panic": // as the call of a defer statement
		f.does(Panics, token.NoPos)
		f.expose(first, handed, f.here(token.NoPos))
	default:
		// These are min, max, the functions of package unsafe and ssa's own, which return an argument or a view of one.
		return f.operands(f.current)
	}
	return nil
}

func (f *flow) copyElements(into refs, from ssa.Value) {
	f.reads(f.of(from), elementCells(from.Type())...)
	if slice, ok := from.Type().Underlying().(*types.Slice); ok {
		f.storeValue(into, f.loadValue(f.of(from), slice.Elem(), elementLabel), slice.Elem(), elementLabel)
	} else if isTypeParam(from.Type()) {
		f.store(into, f.load(f.of(from), anyLabel), f.here(token.NoPos))
	}
}
