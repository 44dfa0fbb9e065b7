package rules

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"
)

// readsSafely reports whether selecting a field through a pointer cannot panic, where it stands.
func (f *function) readsSafely(sel *ast.SelectorExpr) bool {
	selection, c := f.info.Selections[sel], f.cursorOf(sel)
	return selection != nil && selection.Kind() == types.FieldVal && len(selection.Index()) == 1 && c.Valid() && f.notNil(sel.X, c)
}

// notNil reports whether a pointer was just made, was tested, or has been followed on every path to c.
func (f *function) notNil(pointer ast.Expr, c cursor) bool {
	if sel, ok := pointer.(*ast.SelectorExpr); ok {
		// A field can change between two statements. A request's URL is not one that code sets to nil.
		assigned := slices.ContainsFunc(f.assignedIn(f.Decl), func(target ast.Expr) bool { return f.same(target, pointer) })
		return f.typeOf(sel.X).String() == "*net/http.Request" && sel.Sel.Name == "URL" && !assigned && f.notNil(sel.X, c) && f.followedBefore(pointer, c)
	}
	v := f.variable(pointer)
	if v == nil || v.Kind() == types.ResultVar || !f.private(v) || slices.ContainsFunc(v.uses, isWrite) || hasGoto(c) {
		return false
	}
	tested := slices.ContainsFunc(f.conditionsAt(c), func(k knownCondition) bool {
		test, ok := k.test.(*ast.BinaryExpr)
		return ok && f.same(test.X, pointer) && f.info.Types[test.Y].IsNil() && (test.Op == token.NEQ) == k.held
	})
	return tested || f.isNew(f.originOf(pointer), 0) || f.followedBefore(pointer, c)
}

// isNew reports whether e is the address of a new value, or a call of a helper that returns only such.
func (f *function) isNew(e ast.Expr, depth int) bool {
	if address, ok := e.(*ast.UnaryExpr); ok {
		return address.Op == token.AND
	}
	helper := f.helperCalled(e)
	if helper == nil {
		return f.callTo(e, "new") != nil
	}
	// A deferred call could recover, and leave the result nil.
	return depth < deepestHelper && helper.lastResult() != nil && len(own[*ast.DeferStmt](helper.Cursor)) == 0 &&
		!slices.ContainsFunc(own[*ast.ReturnStmt](helper.Cursor), func(c cursor) bool {
			results := c.Node().(*ast.ReturnStmt).Results
			return len(results) != 1 || !helper.isNew(helper.originOf(results[0]), depth+1)
		})
}

// followedBefore reports whether a statement that always runs before c's reads a field through the pointer.
// Calls that stand alone do not count, since another rewrite may guard or drop them, as it does a log call.
func (f *function) followedBefore(pointer ast.Expr, c cursor) bool {
	for ; c != bodyOf(c); c = c.Parent() {
		if !inList(c) || is[*ast.CaseClause](c.Node()) || is[*ast.CommClause](c.Node()) {
			continue
		}
		for earlier, ok := c.PrevSibling(); ok; earlier, ok = earlier.PrevSibling() {
			if earlier.ParentEdgeKind() == c.ParentEdgeKind() && f.follows(earlier, pointer) {
				return true
			}
		}
	}
	return false
}

func (f *function) follows(stmt cursor, pointer ast.Expr) (found bool) {
	switch stmt.Node().(type) {
	case *ast.IfStmt:
		stmt = stmt.ChildAt(edge.IfStmt_Cond, -1)
	case *ast.AssignStmt:
	default:
		return false
	}
	stmt.Inspect(nil, func(c cursor) bool {
		if both, ok := c.Parent().Node().(*ast.BinaryExpr); ok && c.ParentEdgeKind() == edge.BinaryExpr_Y && (both.Op == token.LAND || both.Op == token.LOR) {
			return false
		}
		switch n := c.Node().(type) {
		case *ast.SelectorExpr:
			selection := f.info.Selections[n]
			field := selection != nil && selection.Kind() == types.FieldVal
			query := selection != nil && selection.Obj().Name() == "Query" && f.typeOf(n.X).String() == "*net/url.URL" && c.ParentEdgeKind() == edge.CallExpr_Fun
			found = found || (f.same(n.X, pointer) && (field || query))
		case *ast.FuncLit:
			return false
		case ast.Expr:
			if f.isConst(n) { // as len of an array is, whose operand is not evaluated
				return false
			}
		}
		return true
	})
	return found
}
