package change

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
)

// enumOf lists the values of a private integer type if its package can only ever give it
// constants. Otherwise it returns nil.
func (a *analysis) enumOf(t types.Type) []constant.Value {
	named, ok := types.Unalias(t).(*types.Named)
	if !ok || named.Obj().Exported() || !isBasic(named, types.IsInteger) || Key(named.Obj()) == "" {
		return nil
	}
	key := Key(named.Obj())
	if constants, ok := a.enums[key]; ok {
		return constants
	}
	a.enums[key] = nil
	pkg := a.change.loaded[a.side][named.Obj().Pkg().Path()]
	if pkg == nil || pkg.Err != nil || pkg.Types != named.Obj().Pkg() || leavesPackage(pkg.Info, named) {
		return nil
	}
	all := exactly(constant.MakeInt64(0))
	for e, tv := range pkg.Info.Types {
		switch {
		case !types.Identical(tv.Type, named):
			if isMadeOf(tv.Type, named) {
				return nil // a pointer or a slice lets reflection set it
			}
		case tv.Value != nil:
			all = all.or(exactly(constant.ToInt(tv.Value)))
		case tv.IsValue() && computes(pkg.Info, e):
			return nil
		}
	}
	for cursor := range pkg.Root.Preorder((*ast.AssignStmt)(nil), (*ast.IncDecStmt)(nil), (*ast.RangeStmt)(nil)) {
		assign, ok := cursor.Node().(*ast.AssignStmt)
		if ok && (assign.Tok == token.ASSIGN || assign.Tok == token.DEFINE) {
			continue
		}
		for _, target := range targetsOf(cursor.Node()) {
			if target != nil && types.Identical(typeOf(pkg.Info, target), named) {
				return nil
			}
		}
	}
	a.enums[key] = all.among
	return all.among
}

// computes reports whether an expression may give a value that no variable held before.
func computes(info *types.Info, e ast.Expr) bool {
	switch e := e.(type) {
	case *ast.BinaryExpr, *ast.UnaryExpr, *ast.TypeAssertExpr:
		return true
	case *ast.CallExpr:
		return info.Types[e.Fun].IsType()
	}
	return false
}

// isMadeOf reports whether t is a pointer to a named type, or a slice, array, map or channel of it.
func isMadeOf(t types.Type, named *types.Named) bool {
	if m, ok := t.Underlying().(*types.Map); ok && types.Identical(m.Key(), named) {
		return true
	}
	container, ok := t.Underlying().(interface{ Elem() types.Type })
	return ok && types.Identical(container.Elem(), named)
}

// leavesPackage reports whether other packages, or generic code, can make values of a private type.
func leavesPackage(info *types.Info, named *types.Named) bool {
	mentions := func(t types.Type) (found bool) {
		EachNamed(t, map[types.Type]bool{}, func(other *types.Named) bool {
			found = found || other == named
			return !hasKind[*types.Struct](other)
		})
		return found
	}
	for _, obj := range info.Defs {
		if obj != nil && obj.Exported() && mentions(obj.Type()) {
			return true
		}
	}
	for _, instance := range info.Instances {
		if slices.ContainsFunc(slices.Collect(instance.TypeArgs.Types()), mentions) {
			return true
		}
	}
	return false
}
