package query

import (
	"go/ast"
	"go/token"
	"go/types"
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
// constant, the length of something at hand, a sum of those, or one that is scaled by a small constant.
func (f *Function) IsLength(e ast.Expr) bool {
	if both, ok := ast.Unparen(e).(*ast.BinaryExpr); ok && !f.IsConst(e) {
		isScaled := (both.Op == token.QUO && f.IsConst(both.Y)) || (both.Op == token.MUL && (f.isSmallFactor(both.X) || f.isSmallFactor(both.Y)))
		return (both.Op == token.ADD || isScaled) && f.IsLength(both.X) && f.IsLength(both.Y)
	}
	n, isConst := f.ConstInt(e)
	return (isConst && n >= 0 && n < 1<<20) || (f.CallTo(e, "len") != nil && f.CodeOf(e).CanDrop() == nil)
}

func (f *Function) isSmallFactor(e ast.Expr) bool {
	n, isConst := f.ConstInt(e)
	return isConst && n <= 4
}

// HasOwnDeclaration reports whether a variable is declared alone in a block, or on a line of its own in a group there.
func (v *Variable) HasOwnDeclaration() bool {
	stmt, _, alone := Declaration(v.Def)
	spec, ok := v.Def.Parent().Node().(*ast.ValueSpec)
	return alone || (ok && len(spec.Names) == 1 && InList(stmt))
}

// SeparateLocals is DeclaredLocals with those too that have a line of their own in a group.
func (f *Function) SeparateLocals() (locals []*Variable) {
	for c := range f.Cursor.Preorder((*ast.Ident)(nil)) {
		id := c.Node().(*ast.Ident)
		if defined, ok := f.Info.Defs[id].(*types.Var); !ok || defined.Kind() != types.LocalVar {
			continue
		}
		if v := f.Variable(id); v != nil && v.HasOwnDeclaration() {
			locals = append(locals, v)
		}
	}
	return locals
}
