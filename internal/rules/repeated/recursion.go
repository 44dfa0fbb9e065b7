package repeated

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/toolchain/source"
)

// Recursion explains a hot function that solves the same smaller problems again and again, as the
// textbook Fibonacci does. Both results are empty for any other, such as one that walks a tree or halves its input.
func Recursion(fn *source.Func) (cause, advice string) {
	if fn == nil || fn.Decl.Type.Results == nil {
		return "", ""
	}
	f := query.NewFunction(fn)
	if !effects.SeemsImmutable(f.TypeOf(f.Decl.Type.Results.List[0].Type)) {
		return "", "" // it builds something, and each call's result must be its own
	}
	byBlock := map[query.Cursor][]*ast.CallExpr{} // calls in one block all run
	for _, c := range query.Own[*ast.CallExpr](f.Cursor) {
		call := c.Node().(*ast.CallExpr)
		if !stepsDown(f, call) {
			continue
		}
		for block := range c.Enclosing((*ast.BlockStmt)(nil), (*ast.CaseClause)(nil), (*ast.CommClause)(nil)) {
			byBlock[block] = append(byBlock[block], call)
			if calls := byBlock[block]; len(calls) == 2 && !remembers(f) {
				return fmt.Sprintf("%s and %s solve the same smaller problems again, so the work grows exponentially", query.ShortExpr(calls[0]), query.ShortExpr(calls[1])),
					"compute each result once: build them up in a loop from the smallest, or keep them in a table"
			}
			break
		}
	}
	return "", ""
}

// stepsDown reports whether a call is of the function itself, with each parameter as it is or moved by a constant.
func stepsDown(f *query.Function, call *ast.CallExpr) bool {
	self := f.Info.Defs[f.Decl.Name].(*types.Func)
	callee, params := typeutil.StaticCallee(f.Info, call), self.Signature().Params()
	if callee == nil || callee.Origin() != self || len(call.Args) != params.Len() {
		return false
	}
	isVar := func(e ast.Expr, v *types.Var) bool { return query.Is[*ast.Ident](e) && f.Root(e) == v }
	if recv := self.Signature().Recv(); recv != nil && !isVar(query.MethodOperand(call), recv) {
		return false
	}
	moved := false
	for i, arg := range call.Args {
		base := arg
		switch e := arg.(type) {
		case *ast.BinaryExpr:
			if (e.Op == token.ADD || e.Op == token.SUB) && f.IsConst(e.Y) && query.HasInfo(f.TypeOf(e), types.IsInteger) {
				base = e.X
			}
		case *ast.SliceExpr:
			if e.High == nil && f.IsConst(e.Low) {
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
func remembers(f *query.Function) bool {
	return slices.ContainsFunc(query.Own[ast.Expr](f.Cursor), func(c query.Cursor) bool {
		return query.IsWrite(c) && !query.Is[*ast.Ident](c.Node())
	})
}
