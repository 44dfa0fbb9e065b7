package query

import (
	"go/ast"
	"go/types"
	"slices"

	"whet.example/whet/internal/toolchain/source"
)

// HasMethod reports whether a type has a method of this name, in this build or in another.
func (f *Function) HasMethod(t types.Type, method string) bool {
	return types.NewMethodSet(t).Lookup(nil, method) != nil || f.MethodDeclarations(t, method) > 0
}

// MethodDeclarations counts those of a method in all the files of a type's package, since another system or a
// build tag may give it one.
func (f *Function) MethodDeclarations(t types.Type, method string) (count int) {
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		t = pointer.Elem()
	}
	named, ok := types.Unalias(t).(*types.Named)
	if !ok || named.Obj().Pkg() == nil {
		return 0
	}
	program := f.Package.Program
	pkg := program.Graph.Package(named.Obj().Pkg().Path())
	if pkg == nil || pkg.Standard {
		return 0
	}
	name := named.Obj().Name()
	for _, file := range program.Siblings(pkg.Dir) {
		for _, decl := range file.Syntax.Decls {
			if fn, ok := decl.(*ast.FuncDecl); ok && slices.Contains([]string{name + "." + method, "(*" + name + ")." + method}, source.DeclName(fn)) {
				count++
			}
		}
	}
	return count
}
