package query

import (
	"go/ast"
	"go/types"
	"strings"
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
func (f *Function) TypeMayVary(e ast.Expr) bool {
	if f.IsTypePerBuild(f.TypeOf(e)) {
		return true
	}
	if origin := f.OriginOf(e); origin != ast.Unparen(e) {
		return f.TypeMayVary(origin)
	}
	v := f.NamedBy(e)
	return v != nil && f.isDeclaredPerBuild(v)
}

// IsTypePerBuild reports whether another build that has the function may declare a type in another way.
func (f *Function) IsTypePerBuild(t types.Type) bool {
	named, ok := t.(interface{ Obj() *types.TypeName })
	return ok && f.isDeclaredPerBuild(named.Obj())
}

// isDeclaredPerBuild reports whether a declaration is one of a system's interface, or is in another file of
// the package that only some builds have.
func (f *Function) isDeclaredPerBuild(obj types.Object) bool {
	switch pkg := obj.Pkg(); {
	case pkg == nil:
		return false
	case pkg != f.Package.Types:
		return pkg.Path() == "syscall" || strings.HasPrefix(pkg.Path(), "golang.org/x/sys/")
	}
	return !f.Package.AlwaysDeclares(obj) && !DeclaredIn(obj, f.File.Syntax)
}
