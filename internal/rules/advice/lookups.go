package advice

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// OnMapAccess is for a look-up or a store.
func OnMapAccess(s *Spot) string {
	access, ok := onLine(s, func(e *ast.IndexExpr) bool { return s.isMap(e.X) })
	if !ok {
		return ""
	}
	stores := all(s.Decl.Body, func(a *ast.AssignStmt) bool {
		return slices.ContainsFunc(a.Lhs, func(e ast.Expr) bool { return same(e, access) })
	})
	uses := all(s.Decl.Body, func(e *ast.IndexExpr) bool { return same(e, access) })
	if reads := len(uses) - len(stores); reads > 1 {
		return fmt.Sprintf("%s is looked up in %d places in %s: where one follows another, keep the first result", text(access), reads, s.name())
	}
	if key, ok := underlying[*types.Basic](s, access.Index); ok && slices.Contains([]types.BasicKind{types.Uint8, types.Int8, types.Bool}, key.Kind()) {
		return fmt.Sprintf("%s has at most 256 keys: make it an array", text(access.X))
	}
	if len(stores) > 0 && s.loop() != nil && s.isMadeEmpty(access.X) {
		return fmt.Sprintf("give %s its size where it is made, so that %s does not make it grow", text(access.X), s.theLoop())
	}
	if len(stores) == 0 && s.isString(access.Index) && s.isParameter(access.Index) && s.Counted() != nil {
		return fmt.Sprintf("where a caller of %s always passes the same %s, let it keep what it got from %s", s.name(), text(access.Index), text(access.X))
	}
	return ""
}

// isMadeEmpty reports whether the function makes a map with no size.
func (s *Spot) isMadeEmpty(m ast.Expr) bool {
	return len(all(s.Decl.Body, func(a *ast.AssignStmt) bool {
		if len(a.Lhs) != 1 || !same(a.Lhs[0], m) {
			return false
		}
		call, isCall := a.Rhs[0].(*ast.CallExpr)
		_, isLiteral := a.Rhs[0].(*ast.CompositeLit)
		return isLiteral || isCall && isCallOf(call, "make") && len(call.Args) == 1
	})) > 0
}

func (s *Spot) isParameter(e ast.Expr) bool {
	return len(all(s.Decl.Type.Params, func(id *ast.Ident) bool { return same(id, e) })) > 0
}

// OnMapRange is for a loop over a map.
func OnMapRange(s *Spot) string {
	loop, ok := onLine(s, func(r *ast.RangeStmt) bool { return s.isMap(r.X) })
	if !ok {
		return ""
	}
	comparisons := all(loop.Body, func(b *ast.BinaryExpr) bool {
		return b.Op == token.EQL && loop.Key != nil && (same(b.X, loop.Key) || same(b.Y, loop.Key))
	})
	if len(comparisons) > 0 {
		return fmt.Sprintf("the loop searches %s for the key with %s: look that key up", text(loop.X), text(comparisons[0]))
	}
	return fmt.Sprintf("if %s seldom changes, keep its entries in a slice too, and range over that", text(loop.X))
}

// OnComparison is for a comparison of strings.
func OnComparison(s *Spot) string {
	comparison, ok := onLine(s, func(b *ast.BinaryExpr) bool { return b.Op == token.EQL && s.isString(b.X) })
	loop, isRange := s.loop().(*ast.RangeStmt)
	if !ok || !isRange || s.isMap(loop.X) {
		return ""
	}
	return fmt.Sprintf("if %s searches %s for %s, keep a map beside it", s.theLoop(), text(loop.X), text(comparison))
}
