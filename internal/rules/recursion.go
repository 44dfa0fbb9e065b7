package rules

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/toolchain/source"
)

// Recursion explains a hot function that solves the same smaller problems again and again, as the
// textbook Fibonacci does. Both results are empty for any other, such as one that walks a tree or halves its input.
func Recursion(fn *source.Func) (cause, advice string) {
	if fn == nil || fn.Decl.Type.Results == nil {
		return "", ""
	}
	f := newFunction(fn)
	if !effects.Immutable(f.typeOf(f.Decl.Type.Results.List[0].Type)) {
		return "", "" // it builds something, and each call's result must be its own
	}
	byBlock := map[cursor][]*ast.CallExpr{} // calls in one block all run
	for _, c := range own[*ast.CallExpr](f.Cursor) {
		call := c.Node().(*ast.CallExpr)
		if !f.stepsDown(call) {
			continue
		}
		for block := range c.Enclosing((*ast.BlockStmt)(nil), (*ast.CaseClause)(nil), (*ast.CommClause)(nil)) {
			byBlock[block] = append(byBlock[block], call)
			if calls := byBlock[block]; len(calls) == 2 && !f.remembers() {
				return fmt.Sprintf("%s and %s solve the same smaller problems again, so the work grows exponentially", shortExpr(calls[0]), shortExpr(calls[1])),
					"compute each result once: build them up in a loop from the smallest, or keep them in a table"
			}
			break
		}
	}
	return "", ""
}

// stepsDown reports whether a call is of the function itself, with each parameter as it is or moved by a constant.
func (f *function) stepsDown(call *ast.CallExpr) bool {
	self := f.info.Defs[f.Decl.Name].(*types.Func)
	callee, params := typeutil.StaticCallee(f.info, call), self.Signature().Params()
	if callee == nil || callee.Origin() != self || len(call.Args) != params.Len() {
		return false
	}
	isVar := func(e ast.Expr, v *types.Var) bool { return is[*ast.Ident](e) && f.root(e) == v }
	if recv := self.Signature().Recv(); recv != nil && !isVar(methodOperand(call), recv) {
		return false
	}
	moved := false
	for i, arg := range call.Args {
		base := arg
		switch e := arg.(type) {
		case *ast.BinaryExpr:
			if (e.Op == token.ADD || e.Op == token.SUB) && f.isConst(e.Y) && hasInfo(f.typeOf(e), types.IsInteger) {
				base = e.X
			}
		case *ast.SliceExpr:
			if e.High == nil && f.isConst(e.Low) {
				base = e.X
			}
		}
		if !isVar(base, params.At(i)) {
			return false
		}
		moved = moved || base != arg
	}
	return moved
}

// remembers reports whether the function stores into a map, a slice or a field, as one that keeps its results or marks its way does.
func (f *function) remembers() bool {
	return slices.ContainsFunc(own[ast.Expr](f.Cursor), func(c cursor) bool { return isWrite(c) && !is[*ast.Ident](c.Node()) })
}
