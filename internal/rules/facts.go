package rules

import (
	"go/ast"
	"go/types"

	"whet.example/whet/internal/analysis/effects"
)

// This file puts questions to the analysis of effects. The answers are facts, on which a rewrite may rest.

// analysis returns the analysis of the function or the closure that a node is directly in.
func (f *function) analysis(n ast.Node) *effects.Func { return effects.Of(f.Func, n) }

// codeOf returns the code of some nodes, which are in one function or closure.
func (f *function) codeOf(first ast.Node, more ...ast.Node) effects.Code {
	return f.analysis(first).In(append([]ast.Node{first}, more...)...)
}

// valueOf returns the memory that an expression refers to.
func (f *function) valueOf(e ast.Expr) effects.Value { return f.analysis(e).Value(e) }

// memoryOf returns the memory of a local variable whose address is taken.
func (f *function) memoryOf(v *variable) effects.Value {
	return f.analysis(v.def.Node()).Variable(v.Var)
}

// isPure reports whether running n once more, or once less, changes nothing. It may panic.
func (f *function) isPure(n ast.Node) bool {
	code := f.codeOf(n)
	return code.CanRepeat() == nil && code.Lacks(effects.Synchronises) == nil
}

func (f *function) mayPanic(n ast.Node) bool { return f.codeOf(n).Lacks(effects.Panics) != nil }

// canHoist checks that e can be written in front of a statement, and has there the value that it has in its place.
func (f *function) canHoist(e ast.Expr, stmt ast.Node) error {
	if !f.meansSameAt(e, stmt.Pos()) {
		return withhold("a name in %s is declared after line %d", shortExpr(e), f.File.Line(stmt.Pos()))
	}
	return f.analysis(e).CanHoist(e, stmt)
}

// orderFree reports whether the operands, which lie in scope, have the same values however they are
// ordered among the calls in scope. Go does not say when a variable is read relative to the calls in its
// statement, and a rewrite can move that moment.
func (f *function) orderFree(operands []ast.Expr, scope ast.Node) bool {
	for _, e := range operands {
		var others []ast.Node
		for n := range ast.Preorder(scope) {
			if f.isCallOrReceive(n) && !inside(e, n) && !inside(n, e) {
				others = append(others, n)
			}
		}
		if len(others) > 0 && f.analysis(e).In(others...).Preserves(f.unorderedReads(e)) != nil {
			return false
		}
	}
	return true
}

// unorderedReads returns what e reads outside of calls, which always happen in the order in which they are written.
func (f *function) unorderedReads(e ast.Expr) effects.Memory {
	e = ast.Unparen(e)
	if f.isConst(e) {
		return effects.Memory{}
	}
	if operand := f.conversion(e); operand != nil {
		return f.unorderedReads(operand)
	}
	if binary, ok := e.(*ast.BinaryExpr); ok {
		return f.unorderedReads(binary.X).And(f.unorderedReads(binary.Y))
	}
	elements := f.analysis(e).Elements(e)
	if call, ok := e.(*ast.CallExpr); ok && !is[*types.Builtin](f.info.Uses[calleeIdent(call)]) {
		return elements
	}
	return elements.And(f.codeOf(e).Reads())
}

// keepsContainer checks that while some code runs, e goes on naming one slice or map, with the same elements.
func (f *function) keepsContainer(code effects.Code, e ast.Expr) error {
	return code.Preserves(f.codeOf(e).Reads().And(f.analysis(e).Elements(e)))
}
