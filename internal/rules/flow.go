package rules

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"
)

// variable is a local variable, parameter or result, with every use of it.
type variable struct {
	*types.Var
	def  cursor
	uses []cursor
}

// variable returns the local that e names, or nil.
func (f *function) variable(e ast.Expr) *variable {
	id, ok := ast.Unparen(e).(*ast.Ident)
	if !ok {
		return nil
	}
	obj, ok := f.info.ObjectOf(id).(*types.Var)
	if !ok || obj.IsField() || !declaredIn(obj, f.Decl) {
		return nil
	}
	v := &variable{Var: obj}
	v.def, v.uses = f.references(obj)
	if !v.def.Valid() {
		return nil // declared by a type switch
	}
	return v
}

func (f *function) references(obj types.Object) (def cursor, uses []cursor) {
	for c := range f.Cursor.Preorder((*ast.Ident)(nil)) {
		if id := c.Node().(*ast.Ident); f.info.Defs[id] == obj {
			def = c
		} else if f.info.Uses[id] == obj {
			uses = append(uses, c)
		}
	}
	return def, uses
}

// declaration returns the statement that declares only the name at def, if it stands in a
// block, and the initial value, if there is one.
func declaration(def cursor) (stmt cursor, value ast.Expr, ok bool) {
	switch parent := def.Parent().Node().(type) {
	case *ast.AssignStmt:
		if _, value, _ = single(parent); value != nil {
			return def.Parent(), value, inList(def.Parent())
		}
	case *ast.ValueSpec:
		decl := def.Parent().Parent()
		if len(parent.Values) == 1 && len(parent.Names) == 1 {
			value = parent.Values[0]
		}
		alone := len(parent.Names) == 1 && !decl.Node().(*ast.GenDecl).Lparen.IsValid()
		return decl.Parent(), value, alone && inList(decl.Parent())
	}
	return cursor{}, nil, false
}

// startsZero reports whether a variable is declared with no value.
func (v *variable) startsZero() bool {
	spec, ok := v.def.Parent().Node().(*ast.ValueSpec)
	return v.Kind() == types.ResultVar || (ok && len(spec.Values) == 0)
}

// isWrite reports whether the expression at c is assigned to.
func isWrite(c cursor) bool {
	switch c.UnparenEnclosing().ParentEdgeKind() {
	case edge.AssignStmt_Lhs, edge.IncDecStmt_X, edge.RangeStmt_Key, edge.RangeStmt_Value:
		return true
	}
	return false
}

// isAddressed reports whether a pointer is taken to the expression at c, or into it.
func (f *function) isAddressed(c cursor) bool {
	c = c.UnparenEnclosing()
	t := f.typeOf(c.Node().(ast.Expr)).Underlying()
	switch parent := c.Parent().Node().(type) {
	case *ast.UnaryExpr:
		return parent.Op == token.AND
	case *ast.SliceExpr:
		return c.ParentEdgeKind() == edge.SliceExpr_X && is[*types.Array](t)
	case *ast.IndexExpr:
		return c.ParentEdgeKind() == edge.IndexExpr_X && is[*types.Array](t) && f.isAddressed(c.Parent())
	case *ast.SelectorExpr:
		selection := f.info.Selections[parent]
		if selection == nil || is[*types.Pointer](t) {
			return false
		}
		if method, ok := selection.Obj().(*types.Func); ok {
			return is[*types.Pointer](method.Signature().Recv().Type().Underlying())
		}
		return f.isAddressed(c.Parent())
	}
	return false
}

func (v *variable) captured(use cursor) bool { return bodyOf(use) != bodyOf(v.def) }

// private reports whether only the statements that name v can change it.
func (f *function) private(v *variable) bool {
	return !slices.ContainsFunc(v.uses, func(use cursor) bool { return f.isAddressed(use) || (v.captured(use) && isWrite(use)) })
}

// shared reports whether anything but the statements of v's own function can see it.
func (f *function) shared(v *variable) bool {
	return slices.ContainsFunc(v.uses, func(use cursor) bool { return f.isAddressed(use) || v.captured(use) })
}

// usesBetween returns the uses from start up to end.
func (v *variable) usesBetween(start, end token.Pos) []cursor {
	return slices.DeleteFunc(slices.Clone(v.uses), func(use cursor) bool { return use.Node().Pos() < start || use.Node().Pos() >= end })
}

func (v *variable) usesIn(n ast.Node) []cursor { return v.usesBetween(n.Pos(), n.End()) }

// leaksAsResult reports whether v is a named result that can leave its function from within
// stmt without being named: by a bare return, or by a panic that a deferred call recovers.
func (v *variable) leaksAsResult(stmt cursor) bool {
	bare := func(c cursor) bool { return len(c.Node().(*ast.ReturnStmt).Results) == 0 }
	return v.Kind() == types.ResultVar &&
		(slices.ContainsFunc(own[*ast.ReturnStmt](stmt), bare) || len(own[*ast.DeferStmt](bodyOf(v.def))) > 0)
}

// meansSameAt reports whether every name in e would refer to the same thing if e stood at pos.
func (f *function) meansSameAt(e ast.Node, pos token.Pos) bool {
	for c := range f.cursorOf(e).Preorder((*ast.Ident)(nil)) {
		id := c.Node().(*ast.Ident)
		obj := f.info.Uses[id]
		if obj != nil && obj.Parent() != nil && c.ParentEdgeKind() != edge.SelectorExpr_Sel && f.lookup(id.Name, pos) != obj {
			return false
		}
	}
	return true
}

func calleeIdent(call *ast.CallExpr) *ast.Ident {
	id, _ := ast.Unparen(call.Fun).(*ast.Ident)
	return id
}

// wholeExpr returns the largest expression or simple statement that is evaluated along with c.
func wholeExpr(c cursor) ast.Node {
	for is[ast.Expr](c.Parent().Node()) {
		c = c.Parent()
	}
	switch parent := c.Parent().Node().(type) {
	case *ast.AssignStmt, *ast.ReturnStmt, *ast.SendStmt, *ast.ValueSpec:
		return parent
	}
	return c.Node()
}
