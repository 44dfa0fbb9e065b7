package source

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"strings"
)

// This file says which types could differ in another build. It follows the syntax of declarations, because the type
// checker keeps neither the constant behind an array's length nor the type that a named one was defined from.

// VaryingType returns the name by which an expression, or a type as it is spelled, may get another type in another
// build. It returns nil if there is none. The fields of a struct count only where one is selected.
func (pkg *Package) VaryingType(e ast.Expr) types.Object {
	if e == nil {
		return nil
	}
	if named, ok := pkg.Info.TypeOf(e).(interface{ Obj() *types.TypeName }); ok {
		if cause := pkg.VaryingTypeOf(named.Obj(), e.Pos()); cause != nil {
			return cause
		}
	}
	switch e := e.(type) {
	case *ast.Ident:
		return pkg.VaryingTypeOf(pkg.Info.ObjectOf(e), e.Pos())
	case *ast.ArrayType:
		if e.Len == nil {
			return pkg.VaryingType(e.Elt)
		}
		return cmp.Or(pkg.VaryingConstant(e.Len), pkg.VaryingType(e.Elt))
	}
	return pkg.firstVaryingType(pkg.typeSources(e))
}

func (pkg *Package) firstVaryingType(list []ast.Expr) types.Object {
	for _, e := range list {
		if cause := pkg.VaryingType(e); cause != nil {
			return cause
		}
	}
	return nil
}

// typeSources returns the parts of an expression from which it has its type.
func (pkg *Package) typeSources(e ast.Expr) (parts []ast.Expr) {
	switch e := e.(type) {
	case *ast.ParenExpr:
		return []ast.Expr{e.X}
	case *ast.StarExpr:
		return []ast.Expr{e.X}
	case *ast.UnaryExpr:
		return []ast.Expr{e.X}
	case *ast.IndexExpr:
		return []ast.Expr{e.X}
	case *ast.SliceExpr:
		return []ast.Expr{e.X}
	case *ast.SelectorExpr:
		return []ast.Expr{e.Sel}
	case *ast.CompositeLit:
		return []ast.Expr{e.Type}
	case *ast.TypeAssertExpr:
		return []ast.Expr{e.Type}
	case *ast.MapType:
		return []ast.Expr{e.Key, e.Value}
	case *ast.BinaryExpr:
		if isComparison := e.Op.Precedence() == token.EQL.Precedence(); !isComparison {
			return []ast.Expr{e.X, e.Y}
		}
	case *ast.CallExpr:
		if !pkg.Info.Types[e.Fun].IsBuiltin() {
			return []ast.Expr{e.Fun}
		}
		if name := types.ExprString(e.Fun); name != "len" && name != "cap" && name != "copy" {
			return e.Args[:min(1, len(e.Args))]
		}
	case *ast.FuncType:
		if e.Results != nil {
			for _, result := range e.Results.List {
				parts = append(parts, result.Type)
			}
		}
	}
	return parts
}

// VaryingTypeOf is VaryingType for a type, a variable or the results of a function that the code at a position names.
func (pkg *Package) VaryingTypeOf(obj types.Object, at token.Pos) types.Object {
	switch obj.(type) {
	case *types.TypeName, *types.Var, *types.Func:
	default:
		return nil
	}
	if obj.Pkg() == nil {
		return nil
	}
	if obj.Pkg() == pkg.Types && pkg.isRedeclared(obj, at) {
		return obj
	}
	cause, known := pkg.varyingTypes[obj]
	if known {
		return cause
	}
	pkg.varyingTypes[obj] = nil // a type can be its own element
	if obj.Pkg() == pkg.Types {
		cause = pkg.firstVaryingType(pkg.declaredWith(obj))
	} else if pkg.importedTypeVaries(obj) {
		cause = obj
	}
	pkg.varyingTypes[obj] = cause
	return cause
}

// isRedeclared reports whether a build that has the code at a position may take one of the package's objects from another file.
func (pkg *Package) isRedeclared(obj types.Object, at token.Pos) bool {
	if pkg.Program.Fset.File(obj.Pos()) == pkg.Program.Fset.File(at) || len(pkg.declaredElsewhere()) == 0 || pkg.AlwaysDeclares(obj) {
		return false
	}
	name := obj.Name()
	if field, ok := obj.(*types.Var); ok && field.IsField() {
		def, _ := pkg.Root.FindByPos(obj.Pos(), obj.Pos()+1)
		for spec := range def.Enclosing((*ast.TypeSpec)(nil)) {
			name = spec.Node().(*ast.TypeSpec).Name.Name
		}
	}
	return pkg.declaredElsewhere()[name]
}

// declaredWith returns the type that one of the package's objects is declared with, or else the values that give it one.
func (pkg *Package) declaredWith(obj types.Object) []ast.Expr {
	name, ok := pkg.Root.FindByPos(obj.Pos(), obj.Pos()+token.Pos(len(obj.Name())))
	if !ok {
		return nil
	}
	switch decl := name.Parent().Node().(type) {
	case *ast.TypeSpec:
		return []ast.Expr{decl.Type}
	case *ast.Field:
		return []ast.Expr{decl.Type}
	case *ast.FuncDecl:
		return []ast.Expr{decl.Type}
	case *ast.RangeStmt:
		return []ast.Expr{decl.X}
	case *ast.AssignStmt:
		return decl.Rhs
	case *ast.ValueSpec:
		if decl.Type != nil {
			return []ast.Expr{decl.Type}
		}
		return decl.Values
	}
	return nil
}

// importedTypeVaries goes by name, since an importer has its own copy of each object.
func (pkg *Package) importedTypeVaries(obj types.Object) bool {
	path := obj.Pkg().Path()
	// These describe the system, and their files for other builds are too many to read.
	if path == "syscall" || strings.HasPrefix(path, "golang.org/x/sys/") {
		return true
	}
	meta := pkg.Program.Graph.Package(cmp.Or(pkg.ImportMap[path], path))
	if meta == nil || meta.Standard {
		return false
	}
	home, err := pkg.Program.Check(meta)
	if err != nil || home.Types == nil {
		return true
	}
	if obj.Parent() == obj.Pkg().Scope() {
		return home.VaryingTypeOf(home.Types.Scope().Lookup(obj.Name()), token.NoPos) != nil
	}
	for id, member := range home.Info.Defs {
		if id.Name == obj.Name() && member != nil && member.Parent() == nil && home.VaryingTypeOf(member, token.NoPos) != nil {
			return true
		}
	}
	return false
}

// varyingLength is VaryingType for an array, or a pointer to one. It returns nil for any other expression.
func (pkg *Package) varyingLength(e ast.Expr) types.Object {
	t := pkg.Info.TypeOf(e)
	if t == nil {
		return nil
	}
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		t = pointer.Elem()
	}
	if _, isArray := t.Underlying().(*types.Array); !isArray {
		return nil
	}
	return pkg.VaryingType(e)
}
