package query

import (
	"fmt"
	"go/ast"
	"go/types"

	"whet.example/whet/internal/analysis/effects"
)

// This file puts questions to the analysis of effects. The answers are facts, on which a rewrite may rest.

// Analysis returns the analysis of the function or the closure that a node is directly in.
func (f *Function) Analysis(n ast.Node) *effects.Func { return effects.Of(f.Func, n) }

// CodeOf returns the code of some nodes, which are in one function or closure.
func (f *Function) CodeOf(first ast.Node, more ...ast.Node) effects.Code {
	return f.Analysis(first).In(append([]ast.Node{first}, more...)...)
}

// ValueOf returns the memory that an expression refers to.
func (f *Function) ValueOf(e ast.Expr) effects.Value { return f.Analysis(e).Value(e) }

// MemoryOf returns the memory of a local variable whose address is taken.
func (f *Function) MemoryOf(v *Variable) effects.Value {
	return f.Analysis(v.Def.Node()).Variable(v.Var)
}

// IsPure reports whether running n once more, or once less, changes nothing. It may panic.
func (f *Function) IsPure(n ast.Node) bool {
	code := f.CodeOf(n)
	return code.CanRepeat() == nil && code.Lacks(effects.Synchronises) == nil
}

func (f *Function) MayPanic(n ast.Node) bool { return f.CodeOf(n).Lacks(effects.Panics) != nil }

// CanHoist checks that e can be written in front of a statement, and has there the value that it has in its place.
func (f *Function) CanHoist(e ast.Expr, stmt ast.Node) error {
	if !f.MeansSameAt(e, stmt.Pos()) {
		return fmt.Errorf("a name in %s is declared after line %d", ShortExpr(e), f.File.Line(stmt.Pos()))
	}
	return f.Analysis(e).CanHoist(e, stmt)
}

// CanRunDeeper checks that some code does the same if it is moved into a function of its own.
func (f *Function) CanRunDeeper(body *ast.BlockStmt) error {
	for n := range ast.Preorder(body) {
		if f.CallTo(n, "recover") != nil {
			return fmt.Errorf("line %d calls recover", f.File.Line(n.Pos()))
		}
	}
	return f.CodeOf(body).CanRunDeeper()
}

// OrderFree reports whether the operands, which lie in scope, have the same values however they are
// ordered among the calls in scope. Go does not say when a variable is read relative to the calls in its
// statement, and a rewrite can move that moment.
func (f *Function) OrderFree(operands []ast.Expr, scope ast.Node) bool {
	for _, e := range operands {
		var others []ast.Node
		for n := range ast.Preorder(scope) {
			if f.IsCallOrReceive(n) && !Inside(e, n) && !Inside(n, e) {
				others = append(others, n)
			}
		}
		if len(others) > 0 && f.Analysis(e).In(others...).Preserves(f.unorderedReads(e)) != nil {
			return false
		}
	}
	return true
}

// unorderedReads returns what e reads outside of calls, which always happen in the order in which they are written.
func (f *Function) unorderedReads(e ast.Expr) effects.Memory {
	e = ast.Unparen(e)
	if f.IsConst(e) {
		return effects.Memory{}
	}
	if operand := f.Conversion(e); operand != nil {
		return f.unorderedReads(operand)
	}
	if binary, ok := e.(*ast.BinaryExpr); ok {
		return f.unorderedReads(binary.X).And(f.unorderedReads(binary.Y))
	}
	elements := f.Analysis(e).Elements(e)
	if call, ok := e.(*ast.CallExpr); ok && !Is[*types.Builtin](f.Info.Uses[CalleeIdent(call)]) {
		return elements
	}
	return elements.And(f.CodeOf(e).Reads())
}

// KeepsContainer checks that while some code runs, e goes on naming one slice or map, with the same elements.
func (f *Function) KeepsContainer(code effects.Code, e ast.Expr) error {
	return code.Preserves(f.CodeOf(e).Reads().And(f.Analysis(e).Elements(e)))
}

// IsLastUsedSoon checks that no long wait lies between a statement and the later uses of a variable, other than those in closures.
func (f *Function) IsLastUsedSoon(v *Variable, stmt ast.Node) error {
	var readers []ast.Node
	for _, use := range v.UsesBetween(stmt.End(), f.Decl.End()) {
		readers = append(readers, WholeExpr(use))
	}
	return f.Analysis(stmt).Between(stmt, readers...).EndsSoon()
}
