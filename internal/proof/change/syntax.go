package change

import (
	"go/ast"
	"go/constant"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"
)

// This file has small questions about typed syntax. A package that uses cgo has holes in its types.

func isNode[T ast.Node](n ast.Node) bool {
	_, ok := n.(T)
	return ok
}

func isBlank(e ast.Expr) bool {
	id, ok := e.(*ast.Ident)
	return ok && id.Name == "_"
}

// typeOf is never nil.
func typeOf(info *types.Info, e ast.Expr) types.Type {
	if t := info.TypeOf(e); t != nil {
		return t
	}
	return types.Typ[types.Invalid]
}

func hasKind[T types.Type](t types.Type) bool {
	_, ok := t.Underlying().(T)
	return ok
}

// isBasic reports whether a type is a basic one with any of some properties.
func isBasic(t types.Type, properties types.BasicInfo) bool {
	basic, ok := t.Underlying().(*types.Basic)
	return ok && basic.Info()&properties != 0
}

func isTypeParam(t types.Type) bool {
	_, ok := types.Unalias(t).(*types.TypeParam)
	return ok
}

// structOf returns the struct that t is or points to, or nil.
func structOf(t types.Type) *types.Struct {
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		t = pointer.Elem()
	}
	fields, _ := t.Underlying().(*types.Struct)
	return fields
}

// builtinOf returns the name of the built-in function that is called, or "".
func builtinOf(info *types.Info, call *ast.CallExpr) string {
	if builtin, ok := typeutil.Callee(info, call).(*types.Builtin); ok {
		return builtin.Name()
	}
	return ""
}

// variableOf returns the variable that an expression names, or nil.
func variableOf(info *types.Info, e ast.Expr) *types.Var {
	e = ast.Unparen(e)
	if selector, ok := e.(*ast.SelectorExpr); ok && isQualified(info, selector) {
		e = selector.Sel
	}
	id, ok := e.(*ast.Ident)
	if !ok {
		return nil
	}
	v, _ := info.ObjectOf(id).(*types.Var)
	return v
}

// storageOf returns the variable in whose own memory an expression lies. It is nil if the
// expression goes through a pointer, a slice or a map.
func storageOf(info *types.Info, e ast.Expr) *types.Var {
	switch e := ast.Unparen(e).(type) {
	case *ast.SelectorExpr:
		if selection := info.Selections[e]; selection != nil && !selection.Indirect() {
			return storageOf(info, e.X)
		}
	case *ast.IndexExpr:
		if hasKind[*types.Array](typeOf(info, e.X)) {
			return storageOf(info, e.X)
		}
	}
	return variableOf(info, e)
}

// rootOf returns the variable from which an expression such as &v.f[i] starts, or nil.
func rootOf(info *types.Info, e ast.Expr) *types.Var {
	switch e := ast.Unparen(e).(type) {
	case *ast.SelectorExpr:
		if !isQualified(info, e) {
			return rootOf(info, e.X)
		}
	case *ast.IndexExpr:
		return rootOf(info, e.X)
	case *ast.SliceExpr:
		return rootOf(info, e.X)
	case *ast.StarExpr:
		return rootOf(info, e.X)
	case *ast.UnaryExpr:
		return rootOf(info, e.X)
	}
	return variableOf(info, e)
}

// targetsOf returns what a statement itself assigns to. Any of them may be nil.
func targetsOf(n ast.Node) []ast.Expr {
	switch n := n.(type) {
	case *ast.AssignStmt:
		return n.Lhs
	case *ast.IncDecStmt:
		return []ast.Expr{n.X}
	case *ast.RangeStmt:
		return []ast.Expr{n.Key, n.Value}
	}
	return nil
}

// assertedBy returns the types that a type assertion or a case of a type switch tests for.
func assertedBy(info *types.Info, n ast.Node) []ast.Expr {
	switch n := n.(type) {
	case *ast.TypeAssertExpr:
		if n.Type != nil {
			return []ast.Expr{n.Type}
		}
	case *ast.CaseClause:
		if slices.ContainsFunc(n.List, func(e ast.Expr) bool { return info.Types[e].IsType() }) {
			return n.List
		}
	}
	return nil
}

// constantOf returns the value of a constant expression, or nil. One that depends on the system
// does not count, since code for another system can run although not here.
func constantOf(info *types.Info, e ast.Expr) constant.Value {
	value := info.Types[e].Value
	if value == nil || isNode[*ast.BasicLit](e) {
		return value
	}
	for n := range ast.Preorder(e) {
		if id, ok := n.(*ast.Ident); ok && strings.HasPrefix(id.Name, "GO") && strings.HasPrefix(Key(info.Uses[id]), "runtime.") {
			return nil
		}
	}
	return value
}
