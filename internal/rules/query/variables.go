package query

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/toolchain/source"
)

// Variable is a local variable, parameter or result, with every use of it.
type Variable struct {
	*types.Var
	Def  Cursor
	Uses []Cursor
}

// Variable returns the local that e names, or nil.
func (f *Function) Variable(e ast.Expr) *Variable {
	id, ok := ast.Unparen(e).(*ast.Ident)
	if !ok {
		return nil
	}
	obj, ok := f.Info.ObjectOf(id).(*types.Var)
	if !ok || obj.IsField() || !DeclaredIn(obj, f.Decl) {
		return nil
	}
	v := &Variable{Var: obj}
	v.Def, v.Uses = f.References(obj)
	if !v.Def.Valid() {
		return nil // declared by a type switch
	}
	return v
}

func (f *Function) References(obj types.Object) (def Cursor, uses []Cursor) {
	for c := range f.Cursor.Preorder((*ast.Ident)(nil)) {
		if id := c.Node().(*ast.Ident); f.Info.Defs[id] == obj {
			def = c
		} else if f.Info.Uses[id] == obj {
			uses = append(uses, c)
		}
	}
	return def, uses
}

// Declaration returns the statement that declares only the name at def, if it stands in a
// block, and the initial value, if there is one.
func Declaration(def Cursor) (stmt Cursor, value ast.Expr, ok bool) {
	switch parent := def.Parent().Node().(type) {
	case *ast.AssignStmt:
		_, value, _ = Single(parent)
		if value != nil {
			return def.Parent(), value, InList(def.Parent())
		}
	case *ast.ValueSpec:
		decl := def.Parent().Parent()
		if len(parent.Values) == 1 && len(parent.Names) == 1 {
			value = parent.Values[0]
		}
		alone := len(parent.Names) == 1 && !decl.Node().(*ast.GenDecl).Lparen.IsValid()
		return decl.Parent(), value, alone && InList(decl.Parent())
	}
	return Cursor{}, nil, false
}

// StartsZero reports whether a variable is declared with no value.
func (v *Variable) StartsZero() bool {
	spec, ok := v.Def.Parent().Node().(*ast.ValueSpec)
	return v.Kind() == types.ResultVar || (ok && len(spec.Values) == 0)
}

// IsWrite reports whether the expression at c is assigned to.
func IsWrite(c Cursor) bool {
	switch c.UnparenEnclosing().ParentEdgeKind() {
	case edge.AssignStmt_Lhs, edge.IncDecStmt_X, edge.RangeStmt_Key, edge.RangeStmt_Value:
		return true
	}
	return false
}

// IsWrittenInPlace reports whether the expression at c is assigned to: as a whole or, for a struct or an array,
// in a part of its own memory.
func (f *Function) IsWrittenInPlace(c Cursor) bool {
	c = c.UnparenEnclosing()
	t, kind := f.TypeOf(c.Node().(ast.Expr)).Underlying(), c.ParentEdgeKind()
	if (kind == edge.SelectorExpr_X && Is[*types.Struct](t)) || (kind == edge.IndexExpr_X && Is[*types.Array](t)) {
		return f.IsWrittenInPlace(c.Parent())
	}
	return IsWrite(c)
}

// IsAddressed reports whether a pointer is taken to the expression at c, or into it.
func (f *Function) IsAddressed(c Cursor) bool {
	c = c.UnparenEnclosing()
	t := f.TypeOf(c.Node().(ast.Expr)).Underlying()
	switch parent := c.Parent().Node().(type) {
	case *ast.UnaryExpr:
		return parent.Op == token.AND
	case *ast.SliceExpr:
		return c.ParentEdgeKind() == edge.SliceExpr_X && Is[*types.Array](t)
	case *ast.IndexExpr:
		return c.ParentEdgeKind() == edge.IndexExpr_X && Is[*types.Array](t) && f.IsAddressed(c.Parent())
	case *ast.SelectorExpr:
		selection := f.Info.Selections[parent]
		if selection == nil || Is[*types.Pointer](t) {
			return false
		}
		if method, ok := selection.Obj().(*types.Func); ok {
			return Is[*types.Pointer](method.Signature().Recv().Type().Underlying())
		}
		return f.IsAddressed(c.Parent())
	}
	return false
}

func (v *Variable) Captured(use Cursor) bool { return BodyOf(use) != BodyOf(v.Def) }

// Private reports whether only the statements that name v can change it.
func (f *Function) Private(v *Variable) bool {
	return !slices.ContainsFunc(v.Uses, func(use Cursor) bool {
		return f.IsAddressed(use) || (v.Captured(use) && f.IsWrittenInPlace(use))
	})
}

// Shared reports whether anything but the statements of v's own function can see it.
func (f *Function) Shared(v *Variable) bool {
	return slices.ContainsFunc(v.Uses, func(use Cursor) bool { return f.IsAddressed(use) || v.Captured(use) })
}

// UsesBetween returns the uses from start up to end.
func (v *Variable) UsesBetween(start, end token.Pos) []Cursor {
	return slices.DeleteFunc(slices.Clone(v.Uses), func(use Cursor) bool {
		return use.Node().Pos() < start || use.Node().Pos() >= end
	})
}

func (v *Variable) UsesIn(n ast.Node) []Cursor { return v.UsesBetween(n.Pos(), n.End()) }

// LeaksAsResult reports whether v is a named result that can leave its function from within
// stmt without being named: by a bare return, or by a panic that a deferred call recovers.
func (v *Variable) LeaksAsResult(stmt Cursor) bool {
	bare := func(c Cursor) bool { return len(c.Node().(*ast.ReturnStmt).Results) == 0 }
	return v.Kind() == types.ResultVar &&
		(slices.ContainsFunc(Own[*ast.ReturnStmt](stmt), bare) || len(Own[*ast.DeferStmt](BodyOf(v.Def))) > 0)
}

// MeansSameAt reports whether every name in e would refer to the same thing if e stood at pos.
func (f *Function) MeansSameAt(e ast.Node, pos token.Pos) bool {
	for c := range f.CursorOf(e).Preorder((*ast.Ident)(nil)) {
		id := c.Node().(*ast.Ident)
		obj := f.Info.Uses[id]
		if obj != nil && obj.Parent() != nil && c.ParentEdgeKind() != edge.SelectorExpr_Sel && f.Lookup(id.Name, pos) != obj {
			return false
		}
	}
	return true
}

// WholeExpr returns the largest expression or simple statement that is evaluated along with c.
func WholeExpr(c Cursor) ast.Node {
	for Is[ast.Expr](c.Parent().Node()) {
		c = c.Parent()
	}
	switch parent := c.Parent().Node().(type) {
	case *ast.AssignStmt, *ast.ReturnStmt, *ast.SendStmt, *ast.ValueSpec:
		return parent
	}
	return c.Node()
}

// DeclaredLocals returns the variables that the function's statements declare, each alone.
func (f *Function) DeclaredLocals() (locals []*Variable) {
	for c := range f.Cursor.Preorder((*ast.Ident)(nil)) {
		if id := c.Node().(*ast.Ident); Is[*types.Var](f.Info.Defs[id]) {
			if _, _, alone := Declaration(c); alone {
				if v := f.Variable(id); v != nil {
					locals = append(locals, v)
				}
			}
		}
	}
	return locals
}

func (v *Variable) ReadBy(e ast.Expr) bool { return len(v.UsesIn(e)) > 0 }

func (f *Function) IsPackageVariable(e ast.Expr) bool {
	sel, ok := e.(*ast.SelectorExpr)
	return ok && f.Info.Selections[sel] == nil && Is[*types.Var](f.Info.Uses[sel.Sel])
}

// Holder returns the local variable that takes a call's first result, or nil. A variable of
// an interface type is none: what is done through it cannot be followed.
func (f *Function) Holder(call Cursor) *Variable {
	call = call.UnparenEnclosing()
	var name ast.Expr
	switch parent := call.Parent().Node().(type) {
	case *ast.AssignStmt:
		if call.ParentEdgeKind() == edge.AssignStmt_Rhs {
			name = parent.Lhs[call.ParentEdgeIndex()]
		}
	case *ast.ValueSpec:
		name = parent.Names[call.ParentEdgeIndex()]
	}
	if name == nil {
		return nil
	}
	if v := f.Variable(name); v != nil && v.Kind() != types.ResultVar && !types.IsInterface(v.Type()) {
		return v
	}
	return nil
}

// FixedValue returns the string that e is sure to be in every build: a constant, or a local that is set once to one.
func (f *Function) FixedValue(e ast.Expr) (string, bool) {
	if value, ok := f.PortableString(e); ok {
		return value, true
	}
	if parts := f.Operands(e); len(parts) > 1 {
		var joined strings.Builder
		for _, part := range parts {
			value, ok := f.FixedValue(part)
			if !ok {
				return "", false
			}
			joined.WriteString(value)
		}
		return joined.String(), true
	}
	if v := f.Variable(e); v != nil && f.Private(v) && !slices.ContainsFunc(v.Uses, IsWrite) {
		if _, value, _ := Declaration(v.Def); value != nil {
			return f.FixedValue(value)
		}
	}
	return "", false
}

func (f *Function) IsLocal(n ast.Node) bool {
	id, ok := n.(*ast.Ident)
	return ok && f.Info.Uses[id] != nil && DeclaredIn(f.Info.Uses[id], f.Decl)
}

// IsStoredValue reports whether e reads a value that is already in memory, and so could be pointed to.
func (f *Function) IsStoredValue(e ast.Expr) bool {
	switch ast.Unparen(e).(type) {
	case *ast.Ident, *ast.SelectorExpr, *ast.IndexExpr, *ast.StarExpr:
		return true
	}
	return false
}

func (f *Function) IsParameter(e ast.Expr) bool {
	v := f.Variable(e)
	return v != nil && v.Kind() == types.ParamVar
}

// AssignedIn returns what the statements in n assign to, apart from the variables that they declare.
func (f *Function) AssignedIn(n ast.Node) (targets []ast.Expr) {
	for n := range ast.Preorder(n) {
		switch n := n.(type) {
		case *ast.AssignStmt:
			targets = append(targets, n.Lhs...)
		case *ast.IncDecStmt:
			targets = append(targets, n.X)
		case *ast.RangeStmt:
			targets = append(targets, n.Key, n.Value)
		}
	}
	return slices.DeleteFunc(targets, func(e ast.Expr) bool {
		id, ok := e.(*ast.Ident)
		return e == nil || (ok && f.Info.Uses[id] == nil)
	})
}

// NamedBy returns the variable or field that e ends in, or nil.
func (f *Function) NamedBy(e ast.Expr) *types.Var {
	if sel, ok := ast.Unparen(e).(*ast.SelectorExpr); ok {
		e = sel.Sel
	}
	id, _ := ast.Unparen(e).(*ast.Ident)
	if v, ok := f.Info.ObjectOf(id).(*types.Var); ok {
		return v.Origin()
	}
	return nil
}

// PackageUses returns every expression in the package that names a variable or field.
func (f *Function) PackageUses(v *types.Var) (uses []Cursor) {
	for c := range f.Package.Root.Preorder((*ast.Ident)(nil)) {
		if used, ok := f.Info.Uses[c.Node().(*ast.Ident)].(*types.Var); ok && used.Origin() == v {
			if c.ParentEdgeKind() == edge.SelectorExpr_Sel {
				c = c.Parent()
			}
			uses = append(uses, c)
		}
	}
	return uses
}

// MentionedOutsideBuild reports whether a name occurs in one of the package's files that this build leaves
// out: a test, or a file for another system. Those have no types, so it goes by the name.
func (f *Function) MentionedOutsideBuild(name string) bool {
	return slices.ContainsFunc(f.Package.Program.Siblings(f.Package.Dir), func(file *source.File) bool {
		inBuild := slices.ContainsFunc(f.Package.Syntax, func(own *source.File) bool { return own.Path == file.Path })
		return !inBuild && Mentions(file.Syntax, name)
	})
}

// StartOf returns the variable at the start of a chain of fields, indexes and pointers, or nil.
func (f *Function) StartOf(e ast.Expr) *types.Var {
	switch e := ast.Unparen(e).(type) {
	case *ast.IndexExpr:
		return f.StartOf(e.X)
	case *ast.SliceExpr:
		return f.StartOf(e.X)
	case *ast.StarExpr:
		return f.StartOf(e.X)
	case *ast.UnaryExpr:
		return f.StartOf(e.X)
	case *ast.SelectorExpr:
		if f.Info.Selections[e] == nil {
			return f.Root(e.Sel)
		}
		return f.StartOf(e.X)
	}
	return f.Root(e)
}

// ReadsVar reports whether n names a variable, other than a field, that satisfies match.
func (f *Function) ReadsVar(n ast.Node, match func(*types.Var) bool) bool {
	return Has(n, func(n ast.Node) bool {
		id, _ := n.(*ast.Ident)
		v, ok := f.Info.Uses[id].(*types.Var)
		return ok && !v.IsField() && match(v)
	})
}

// InitialValue returns what a local is declared with, if nothing assigns to it afterwards. For the
// first of several results, that is the call.
func (f *Function) InitialValue(e ast.Expr) ast.Expr {
	if v := f.Variable(e); v != nil && !slices.ContainsFunc(v.Uses, IsWrite) {
		return DeclaredWith(v)
	}
	return nil
}

func DeclaredWith(v *Variable) ast.Expr {
	var values []ast.Expr
	switch parent := v.Def.Parent().Node().(type) {
	case *ast.AssignStmt:
		values = parent.Rhs
	case *ast.ValueSpec:
		values = parent.Values
	}
	if len(values) > 0 && v.Def.ParentEdgeIndex() < len(values) {
		return ast.Unparen(values[v.Def.ParentEdgeIndex()])
	}
	return nil
}
