package effects

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"whet.example/whet/internal/toolchain/source"
)

// This file has the questions about what becomes of a result: whether it is read at all, and whether it can serve twice.

// Use is all that a function does with a value that it never looks into.
type Use struct {
	// Compared is set if the value is compared with nil.
	Compared bool
	// Returned has the indexes of the function's results that it may become.
	Returned []int
}

// UseOf follows the result of an expression that has this index, leaving out the uses in the code of some nodes.
// It fails if the function reads the value in any other way than a Use describes.
func (f *Func) UseOf(e ast.Expr, index int, ignoring ...ast.Node) (use Use, err error) {
	made := f.valueOf(e)
	if made == nil || made.Referrers() == nil {
		return use, Value{Func: f}.notFound()
	}
	pending := []ssa.Value{made}
	if is[*types.Tuple](made.Type()) {
		pending = nil
		for _, instr := range *made.Referrers() {
			if part, ok := instr.(*ssa.Extract); ok && part.Index == index {
				pending = append(pending, part)
			}
		}
	}
	for i := 0; i < len(pending); i++ {
		for _, instr := range *pending[i].Referrers() {
			copies, ok := f.noteUse(&use, pending[i], instr)
			if !ok && !slices.ContainsFunc(ignoring, f.spans[instr].within) {
				return use, f.obstacle(site{instr: instr}, "reads it")
			}
			for _, each := range copies {
				if !slices.Contains(pending, each) {
					pending = append(pending, each)
				}
			}
		}
	}
	return use, nil
}

// noteUse records what one instruction does with a value, and returns the copies that it makes.
// It reports false if the instruction reads the value.
func (f *Func) noteUse(use *Use, v ssa.Value, instr ssa.Instruction) (copies []ssa.Value, ok bool) {
	switch in := instr.(type) {
	case *ssa.DebugRef:
		return nil, true
	case *ssa.Phi, *ssa.ChangeInterface, *ssa.MakeInterface:
		return []ssa.Value{in.(ssa.Value)}, true
	case *ssa.BinOp:
		use.Compared = true
		return nil, isNil(in.X) || isNil(in.Y)
	case *ssa.Return:
		for i, result := range in.Results {
			if result == v && !slices.Contains(use.Returned, i) {
				use.Returned = append(use.Returned, i)
			}
		}
		return nil, in.Parent() == f.fn
	case *ssa.Store:
		// A function that defers a call keeps its results in memory.
		variable, isLocal := in.Addr.(*ssa.Alloc)
		if !isLocal || variable.Heap {
			return nil, false
		}
		for _, access := range *variable.Referrers() {
			if load, isLoad := access.(*ssa.UnOp); isLoad {
				copies = append(copies, load)
			} else if !is[*ssa.Store](access) && !is[*ssa.DebugRef](access) {
				return nil, false
			}
		}
		return copies, true
	}
	return nil, false
}

// NeverNil reports whether an expression is sure to yield a pointer or an interface that is not nil.
func (f *Func) NeverNil(e ast.Expr) bool {
	v := f.valueOf(e)
	return v != nil && f.neverNil(v, 0)
}

// NotNilHere is NeverNil that also counts a test, or a use that would have panicked, on every way to the expression.
func (f *Func) NotNilHere(e ast.Expr) bool {
	v, at := f.valueOf(e), f.evaluated(e)
	return v != nil && at != nil && f.notNil(v, at)
}

// OnlyCall keeps the call itself, and leaves out the code that works out its arguments.
func (c Code) OnlyCall(call *ast.CallExpr) Code {
	return c.without(func(instr ssa.Instruction) bool { return !is[*ssa.Call](instr) || instr.Pos() != call.Lparen })
}

// Precedes reports whether an expression has always been worked out by the time that control comes to a later one.
func (f *Func) Precedes(first, second ast.Expr) bool {
	starts, ends := f.evaluated(first), f.evaluated(second)
	if starts == nil || ends == nil {
		return false
	}
	return !walk(f.next, f.instrs[:1], starts)[ends]
}

// evaluated returns the instruction at which an expression has just been worked out, or nil.
func (f *Func) evaluated(e ast.Expr) ssa.Instruction {
	if f.flow == nil {
		return nil
	}
	for _, instr := range f.instrs {
		if ref, ok := instr.(*ssa.DebugRef); ok && ref.Expr == ast.Unparen(e) {
			return ref
		}
	}
	// An expression with several values has no debug reference.
	var at token.Pos
	switch e := ast.Unparen(e).(type) {
	case *ast.CallExpr:
		at = e.Lparen
	case *ast.IndexExpr:
		at = e.Lbrack
	}
	for _, instr := range f.instrs {
		if (is[*ssa.Call](instr) || is[*ssa.Lookup](instr)) && at.IsValid() && instr.Pos() == at {
			return instr
		}
	}
	return nil
}

// SameInputs reports whether second, if it only computes from what first reads, finds all of that as first did.
// It then cannot panic either where first did not, so first may be code that panics.
func (f *Func) SameInputs(first, second ast.Expr) error {
	if !f.Precedes(first, second) {
		return &Obstacle{Line: f.file.Line(second.Pos()), Does: "can be reached without the earlier one"}
	}
	code := f.In(first)
	if err := code.CanRepeat(); err != nil {
		return err
	}
	if err := code.Lacks(Synchronises); err != nil {
		return err
	}
	return f.Between(first, second).Except(second).Preserves(code.Reads().And(f.In(second).Reads()))
}

// IsInterchangeable reports whether no code can tell the result of an expression from that of an equal one, whatever
// it does with them. For a call with several results, t is the type of the first.
func (f *Func) IsInterchangeable(e ast.Expr, t types.Type) bool {
	if Interchangeable(t) {
		return true
	}
	if !Immutable(t) {
		return false
	}
	// It has a pointer, which is the same each time unless the expression makes what that points to.
	v, own := f.Value(e).Deep(), f.In(e).instrs
	return v.found && !slices.ContainsFunc(v.objects, func(r ref) bool { return slices.Contains(own, r.to.made) })
}

// CanServeTwice reports whether the memory that an expression makes can stand in for that which an equal one makes later.
// Neither is changed, kept or told apart from the other.
func (f *Func) CanServeTwice(first, second ast.Expr) error {
	for _, e := range []ast.Expr{first, second} {
		if err := f.Value(e).New().CanShare(e); err != nil {
			return err
		}
	}
	return nil
}

// CanDropAfter is CanDrop for the turns of a loop that follow a run of one of its statements. A pointer from
// outside the loop that was followed on the way to each of them is not nil.
func (c Code) CanDropAfter(stmts ...ast.Node) error {
	wasFollowed := func(v ssa.Value) bool {
		made, isMade := origin(v).(ssa.Instruction)
		return (!isMade || !slices.Contains(c.Func.In(c.nodes...).instrs, made)) && !slices.ContainsFunc(stmts, func(stmt ast.Node) bool {
			entries := c.In(stmt).entries()
			return len(entries) == 0 || !c.notNil(v, entries[0])
		})
	}
	risky := c.without(func(instr ssa.Instruction) bool {
		act := c.actionOf(instr)
		return len(act.needs) > 0 && len(act.effects) == 0 && !slices.ContainsFunc(act.needs, func(n need) bool { return !wasFollowed(n.value) })
	})
	if err := risky.Lacks(Anything &^ (Loops | Varies | SeesCallers)); err != nil {
		return err
	}
	return c.ChangesNoMemory()
}

// libraryError stands for the type of any error that the library makes from text and numbers. Formatting one runs
// none of the program's code. Nothing is known of its other methods, or of what it holds.
var libraryError = types.NewNamed(types.NewTypeName(token.NoPos, nil, "libraryError", nil), types.Typ[types.UnsafePointer], nil)

// makesLibraryError reports whether a result of a function in the table is such an error.
func makesLibraryError(m *model, signature *types.Signature, index int) bool {
	if m.opaque || signature.Recv() != nil || signature.Results().At(index).Type().String() != "error" {
		return false
	}
	// The text of fmt.Errorf is made at once, so its arguments are not formatted again.
	return m.wraps || !slices.ContainsFunc(slices.Collect(signature.Params().Variables()), func(p *types.Var) bool { return !Immutable(p.Type()) })
}

// recovering runs some steps of the analysis, and forgets the panics that they find.
func (f *flow) recovering(steps func()) {
	act := f.action()
	effects, needs := len(act.effects), len(act.needs)
	steps()
	found := slices.DeleteFunc(slices.Clone(act.effects[effects:]), func(c caused) bool { return c.effect&(Panics|libraryPanics) != 0 })
	for i := range found {
		found[i].fatal = false // the panic that follows it ends here
	}
	act.effects, act.needs = append(act.effects[:effects], found...), act.needs[:needs]
}

// BoxedTypes returns the types that a package puts into an interface, or takes out of one. Code that the compiler
// does not check may rely on what they are. It reports false if the package cannot be analysed.
func BoxedTypes(pkg *source.Package) (boxed []types.Type, known bool) {
	u := analysisOf(pkg.Program).unit(pkg.Package)
	if u == nil {
		return nil, false
	}
	for _, fn := range u.functions() {
		for _, block := range fn.Blocks {
			for _, instr := range block.Instrs {
				switch in := instr.(type) {
				case *ssa.MakeInterface:
					boxed = append(boxed, in.X.Type())
				case *ssa.TypeAssert:
					boxed = append(boxed, in.AssertedType)
				}
			}
		}
	}
	return boxed, true
}
