package query

import (
	"go/ast"
	"go/token"
	"slices"
)

// IsLastUse reports whether nothing that names a variable can run after, or along with, its use at c. A closure
// that captures the variable may still run.
func (f *Function) IsLastUse(v *Variable, c Cursor) bool {
	whole := WholeExpr(c)
	if len(v.UsesIn(whole)) > 1 || HasGoto(c) {
		return false
	}
	return Is[*ast.ReturnStmt](whole) || (!v.IsInLoop(c) && v.Uses[len(v.Uses)-1].Node().Pos() < whole.End())
}

// IsInLoop reports whether a loop can repeat c for one and the same variable.
func (v *Variable) IsInLoop(c Cursor) bool {
	loops := LoopsAround(c)
	return len(loops) > 0 && !DeclaredIn(v, LoopBlock(loops[0].Node()))
}

// Writes returns the uses that assign to a variable.
func (v *Variable) Writes() []Cursor {
	return slices.DeleteFunc(slices.Clone(v.Uses), func(use Cursor) bool { return !IsWrite(use) })
}

// IsLength reports whether e is sure to be a number that is not negative, and has no effect: a small
// constant, the length of something at hand, or a sum of those.
func (f *Function) IsLength(e ast.Expr) bool {
	if sum, ok := e.(*ast.BinaryExpr); ok && sum.Op == token.ADD {
		return f.IsLength(sum.X) && f.IsLength(sum.Y)
	}
	n, isConst := f.ConstInt(e)
	return (isConst && n >= 0 && n < 1<<20) || (f.CallTo(e, "len") != nil && f.CodeOf(e).CanDrop() == nil)
}
