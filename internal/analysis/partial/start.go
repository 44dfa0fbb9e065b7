package partial

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"

	"golang.org/x/tools/go/ssa"

	"whet.example/whet/internal/analysis/effects"
)

// This file finds where the code of a question starts and ends, and gives the subject its value.

// run follows all paths through the code, and hands their ends to conclude.
func (q Question) run(probe byte, assume func(*evaluator, *path) value, conclude func(*evaluator, []stop)) error {
	bodies, fn := effects.BodiesOf(q.Func)
	if fn == nil {
		return errors.New("whet cannot analyse its package")
	}
	e := &evaluator{
		bodies: bodies, allowed: ASCII, probe: probe, outer: map[ssa.Value]value{}, visited: map[token.Pos]bool{},
		flags: q.Flags, unsettled: q.Unsettled, checked: map[*ssa.Function]bool{},
		subject: subjectCode{name: types.ExprString(q.Subject), typ: q.Func.Package.Info.TypeOf(q.Subject)},
	}
	p := &path{values: map[ssa.Value]value{}, heap: map[*cell]value{}, set: map[*unknown]bool{}}
	e.subject.value = assume(e, p)
	first := q.prepare(e, fn)
	if first == nil {
		return errors.New("whet cannot tell where the code starts")
	}
	e.calling = []*ssa.Function{first.Parent()}
	failed := e.attempt(func() {
		e.needSameInAllBuilds(fn)
		conclude(e, e.run(p, first.Block(), slices.Index(first.Block().Instrs, first), nil))
	})
	if failed == nil {
		return nil
	}
	place := q.Func.Package.Program.Fset.Position(cmp.Or(failed.at, q.Func.Decl.Pos()))
	return fmt.Errorf("it %w (%s:%d)", failed.obstacle, filepath.Base(place.Filename), place.Line)
}

func (q Question) isWholeFunction() bool { return q.Expr == nil && q.Stmts == nil && !q.After }

// prepare gives the subject its value, and returns the first instruction of the code, or nil.
func (q Question) prepare(e *evaluator, fn *ssa.Function) (first ssa.Instruction) {
	root := rootOf(q.Subject)
	variable, ok := q.Func.Package.Info.ObjectOf(root).(*types.Var)
	if !ok {
		return nil
	}
	var holder ssa.Value
	isAddress := false
	if q.Expr == nil && q.Stmts == nil {
		for result := range fn.Signature.Results().Variables() {
			e.resultTypes = append(e.resultTypes, result.Type())
		}
	}
	switch ref := referenceTo(fn, root); {
	case q.isWholeFunction():
		first = fn.Blocks[0].Instrs[0]
		for _, param := range fn.Params {
			if param.Object() == variable {
				holder = param
			}
			if name := param.Object().Name(); name != "" && name != "_" {
				e.outer[param] = &unknown{outer: true, code: code{text: name}, typ: param.Type()}
			}
		}
	case ref == nil:
	case q.After:
		// A composite literal is built in place, so the reference would be to the variable's value before it.
		if !q.isAssignedLiteral() {
			first, holder = ref, ref.X
		}
	default:
		holder, isAddress = ref.X, ref.IsAddr
		if q.Expr != nil {
			first = q.prepareExpr(e, fn)
		} else {
			first = q.prepareStatements(e)
		}
		// A variable that lives in memory is read within the code.
		if load, ok := holder.(*ssa.UnOp); ok && load.Op == token.MUL && load.Pos() == root.Pos() {
			holder, isAddress = load.X, true
		}
	}
	if holder == nil || is[*ssa.Const](holder) || !q.bind(e, holder, isAddress) {
		return nil
	}
	return first
}

func (q Question) isAssignedLiteral() bool {
	c, _ := q.Func.Cursor.FindNode(q.Subject)
	return slices.ContainsFunc(c.Parent().Node().(*ast.AssignStmt).Rhs, func(e ast.Expr) bool { return is[*ast.CompositeLit](ast.Unparen(e)) })
}

func (q Question) prepareExpr(e *evaluator, fn *ssa.Function) ssa.Instruction {
	ref := referenceTo(fn, ast.Unparen(q.Expr))
	if ref == nil || !is[*ssa.Call](ref.X) && !is[*ssa.BinOp](ref.X) {
		return nil
	}
	e.until = ref.X.(ssa.Instruction)
	if t := ref.X.Type(); !is[*types.Tuple](t) {
		e.resultTypes = []types.Type{types.Default(t)}
	}
	return effects.Of(q.Func, q.Expr).In(q.Expr).Entry()
}

// bind makes the chain of fields from a variable lead to the subject. No pointer in it is nil: a guard
// for a whole function has to test that, and any other code reads the chain itself.
func (q Question) bind(e *evaluator, holder ssa.Value, isAddress bool) bool {
	info := q.Func.Package.Info
	var steps []int
	if isAddress {
		steps = []int{pointee}
	}
	var fields []*ast.SelectorExpr
	for expr := q.Subject; is[*ast.SelectorExpr](expr); expr = expr.(*ast.SelectorExpr).X {
		fields = append(fields, expr.(*ast.SelectorExpr))
	}
	for _, expr := range slices.Backward(fields) {
		selection := info.Selections[expr]
		if selection == nil || selection.Kind() != types.FieldVal {
			return false
		}
		t, name := selection.Recv(), types.ExprString(expr.X)
		for _, i := range selection.Index() {
			if is[*types.Pointer](t.Underlying()) {
				steps, t = append(steps, pointee), elementOf(t)
				if q.isWholeFunction() {
					e.needed = append(e.needed, name)
				}
			}
			field := t.Underlying().(*types.Struct).Field(i)
			steps, t, name = append(steps, i), field.Type(), name+"."+field.Name()
		}
	}
	v := e.subject.value
	for _, step := range slices.Backward(steps) {
		v = &unknown{outer: true, notNil: step == pointee, parts: map[int]value{step: v}}
	}
	if named, ok := e.outer[holder].(*unknown); ok && len(steps) > 0 {
		v.(*unknown).code, v.(*unknown).typ = named.code, named.typ
	}
	e.outer[holder] = v
	return true
}

func rootOf(e ast.Expr) *ast.Ident {
	if field, ok := e.(*ast.SelectorExpr); ok {
		return rootOf(field.X)
	}
	id, _ := e.(*ast.Ident)
	return id
}

// referenceTo returns the instruction that ties an expression to its value, in a function or its closures, or nil.
func referenceTo(fn *ssa.Function, e ast.Expr) *ssa.DebugRef {
	for _, block := range fn.Blocks {
		for _, instr := range block.Instrs {
			if ref, ok := instr.(*ssa.DebugRef); ok && ref.Expr == e {
				return ref
			}
		}
	}
	for _, inner := range fn.AnonFuncs {
		if ref := referenceTo(inner, e); ref != nil {
			return ref
		}
	}
	return nil
}

// statements is a run of statements that is to be skipped.
type statements struct {
	start    *ssa.BasicBlock
	pos, end token.Pos
	// assigned has the places at which they assign to a variable that outlives them.
	assigned map[token.Pos]bool
}

func (q Question) prepareStatements(e *evaluator) ssa.Instruction {
	info, first := q.Func.Package.Info, effects.Of(q.Func, q.Stmts[0]).In(q.Stmts[0]).Entry()
	if first == nil {
		return nil
	}
	run := &statements{first.Block(), q.Stmts[0].Pos(), q.Stmts[len(q.Stmts)-1].End(), map[token.Pos]bool{}}
	for _, stmt := range q.Stmts {
		for n := range ast.Preorder(stmt) {
			var targets []ast.Expr
			switch n := n.(type) {
			case *ast.AssignStmt:
				targets = n.Lhs
			case *ast.IncDecStmt:
				targets = []ast.Expr{n.X}
			case *ast.RangeStmt:
				targets = []ast.Expr{n.Key, n.Value}
			}
			for _, target := range targets {
				if id, ok := ast.Unparen(target).(*ast.Ident); ok && info.Uses[id] != nil && !run.has(info.Uses[id].Pos()) {
					run.assigned[id.Pos()] = true
				}
			}
		}
	}
	e.skipped = run
	return first
}

func (s *statements) has(pos token.Pos) bool { return s.pos <= pos && pos < s.end }

// endsSkipped reports whether an instruction of the outermost function comes after the statements that are to be skipped.
func (e *evaluator) endsSkipped(instr ssa.Instruction) bool {
	if e.skipped == nil || len(e.calling) > 1 || is[*ssa.Phi](instr) {
		return false
	}
	switch isInside := e.skipped.has(instr.Pos()); {
	case is[*ssa.Return](instr) && isInside:
		panic(obstacle("returns"))
	case e.skipped.assigned[instr.Pos()]:
		panic(obstacle("assigns to a variable that is declared before"))
	default:
		return is[*ssa.Return](instr) || (instr.Pos().IsValid() && !isInside)
	}
}
