package rules

import (
	"go/ast"
	"go/types"
	"slices"
)

// safeDuringInit finds a place for new package-level variables where they change nothing in
// the package's initialization: above the function, or above the first initializer that runs it.
//
// Go would otherwise put that initializer off until they are set, which reorders it among the
// others. And it does not look through interface calls, so one of those would find nil.
func (r *rewriter) safeDuringInit() error {
	target := r.info.Defs[r.Decl.Name]
	for _, file := range r.Package.Syntax {
		for _, decl := range file.Syntax.Decls {
			if decl == ast.Decl(r.Decl) {
				return nil // the new variables need no other, so they are set before all later ones
			}
			gen, ok := decl.(*ast.GenDecl)
			if !ok {
				continue
			}
			for _, spec := range gen.Specs {
				if spec, ok := spec.(*ast.ValueSpec); !ok || !r.mayRun(spec, target) {
					continue
				} else if file != r.File {
					return withhold("the initializer of %s, in an earlier file, may run this function, and a new package-level variable would change when", spec.Names[0].Name)
				}
				r.globalsAbove = gen
				return nil
			}
		}
	}
	return nil
}

// reach is what some code refers to within its package, directly or not.
type reach struct {
	*function
	objects map[types.Object]bool
	types   []*types.Named
	dynamic bool // it calls a method through an interface, or lets another package do so
}

func (f *function) mayRun(spec *ast.ValueSpec, target types.Object) bool {
	if !has(spec, func(n ast.Node) bool { return is[*ast.CallExpr](n) }) {
		return false // nothing runs
	}
	r := &reach{function: f, objects: map[types.Object]bool{}}
	r.walk(spec)
	if r.objects[target] || !r.dynamic {
		return r.objects[target]
	}
	for i := 0; i < len(r.types); i++ {
		for method := range types.NewMethodSet(types.NewPointer(r.types[i])).Methods() {
			r.add(method.Obj())
		}
	}
	return r.objects[target]
}

func (r *reach) walk(n ast.Node) {
	for n := range ast.Preorder(n) {
		switch n := n.(type) {
		case *ast.Ident:
			r.add(r.info.Uses[n])
		case *ast.CallExpr:
			r.dynamic = r.dynamic || r.dispatches(n)
		}
	}
}

func (r *reach) dispatches(call *ast.CallExpr) bool {
	sel, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr)
	if !ok {
		return false
	}
	callee, ok := r.info.Uses[sel.Sel].(*types.Func)
	if !ok || callee.Pkg() != r.Package.Types {
		return ok && (isAbstract(callee) || slices.ContainsFunc(call.Args, func(arg ast.Expr) bool {
			return !is[*types.Basic](types.Unalias(r.typeOf(arg)))
		}))
	}
	return isAbstract(callee)
}

func isAbstract(fn *types.Func) bool {
	return fn.Signature().Recv() != nil && types.IsInterface(fn.Signature().Recv().Type())
}

func (r *reach) add(obj types.Object) {
	if fn, ok := obj.(*types.Func); ok {
		r.dynamic = r.dynamic || isAbstract(fn)
		obj = fn.Origin()
	}
	if obj == nil || obj.Pkg() != r.Package.Types || r.objects[obj] {
		return
	}
	r.objects[obj] = true
	if fn := r.Package.Func(obj); fn != nil {
		r.walk(fn.Decl)
	} else if obj.Parent() == r.Package.Types.Scope() {
		if named, ok := obj.Type().(*types.Named); ok && is[*types.TypeName](obj) {
			r.types = append(r.types, named)
		}
		// The declaration of a variable or a type names the types that it holds.
		if c, ok := r.Package.Root.FindByPos(obj.Pos(), obj.Pos()+1); ok {
			r.walk(c.Parent().Node())
		}
	}
}
