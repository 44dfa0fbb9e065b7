package sample

import (
	"cmp"
	"go/ast"
	"go/types"
	"slices"

	"whet.example/whet/internal/toolchain/source"
)

// uses maps each function and variable of a package to the objects that its declaration names.
// It only chooses what to record and what to link, so it may say too much.
type uses map[types.Object][]types.Object

func usesIn(pkg *source.Package) uses {
	u, methods := uses{}, map[string][]types.Object{}
	add := func(name *ast.Ident, declaration ast.Node) {
		owner := pkg.Info.Defs[name]
		if owner == nil {
			return
		}
		for n := range ast.Preorder(declaration) {
			id, _ := n.(*ast.Ident)
			switch used := pkg.Info.Uses[id].(type) {
			case *types.Func:
				u[owner] = append(u[owner], used.Origin())
			case *types.Var, *types.TypeName:
				u[owner] = append(u[owner], used)
			}
		}
	}
	for _, file := range pkg.Syntax {
		for n := range ast.Preorder(file.Syntax) {
			if fn, ok := n.(*ast.FuncDecl); ok {
				add(fn.Name, fn)
				if fn.Recv != nil {
					methods[fn.Name.Name] = append(methods[fn.Name.Name], pkg.Info.Defs[fn.Name])
				}
			} else if spec, ok := n.(*ast.ValueSpec); ok {
				for _, name := range spec.Names {
					add(name, spec)
				}
			}
		}
	}
	// A method of an interface stands for each of the package's methods of that name.
	for _, used := range pkg.Info.Uses {
		if fn, ok := used.(*types.Func); ok && fn.Signature().Recv() != nil && types.IsInterface(fn.Signature().Recv().Type()) {
			u[fn.Origin()] = methods[fn.Name()]
		}
	}
	return u
}

// from lists what can be reached from an object, the nearest first.
func (u uses) from(start types.Object) []types.Object {
	reached, seen := []types.Object{start}, map[types.Object]bool{start: true}
	for i := 0; i < len(reached); i++ {
		for _, next := range u[reached[i]] {
			if !seen[next] {
				reached, seen[next] = append(reached, next), true
			}
		}
	}
	return reached
}

// reversed maps each object to those that name it.
func (u uses) reversed() uses {
	users := uses{}
	for user, objects := range u {
		for _, used := range objects {
			users[used] = append(users[used], user)
		}
	}
	for _, list := range users {
		slices.SortFunc(list, func(a, b types.Object) int { return cmp.Compare(a.Pos(), b.Pos()) })
	}
	return users
}
