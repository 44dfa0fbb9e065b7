package query

import (
	"go/ast"
	"go/types"
)

// This file asks what holds also in a build for another system, or with other tags. A rewrite has to be right there too.

// PortableString is ConstString for a rewrite that depends on the value: it must be the same in every build.
func (f *Function) PortableString(e ast.Expr) (string, bool) {
	if text, ok := f.ConstString(e); ok && f.Package.VaryingConstant(e) == nil {
		return text, true
	}
	return "", false
}

// PortableInt is the same for ConstInt.
func (f *Function) PortableInt(e ast.Expr) (int64, bool) {
	if n, ok := f.ConstInt(e); ok && f.Package.VaryingConstant(e) == nil {
		return n, true
	}
	return 0, false
}

// TypeMayVary reports whether another build that has the function may give an expression another underlying type.
func (f *Function) TypeMayVary(e ast.Expr) bool { return f.Package.VaryingType(e) != nil }

// IsTypePerBuild reports whether another build that has the function may declare a type in another way.
func (f *Function) IsTypePerBuild(t types.Type) bool {
	named, ok := t.(interface{ Obj() *types.TypeName })
	return ok && f.Package.VaryingTypeOf(named.Obj(), f.File.Syntax.Pos()) != nil
}

// SizedPerBuild returns a number or an array in some code that may have another type in another build, or nil.
// It leaves out the results of a function that each build has for itself, which nearly always have one type in all.
func (f *Function) SizedPerBuild(code ast.Node) (found ast.Expr) {
	ast.Inspect(code, func(n ast.Node) bool {
		e, ok := n.(ast.Expr)
		if !ok || found != nil || !f.Info.Types[e].IsValue() || f.IsConst(e) {
			return found == nil
		}
		if t := f.TypeOf(e); !HasInfo(t, types.IsNumeric) && ArrayOf(t) == nil {
			return true
		}
		if cause := f.Package.VaryingType(e); cause != nil && !Is[*types.Func](cause) {
			found = e
		}
		// A conversion is how portable code deals with such a number.
		return f.Conversion(e) == nil
	})
	return found
}
